//! sonic-rs. Its `avx512` feature measured no faster, and slower on base64.

use linewire_benches::{Contender, Failure, Findings, Member};
use sonic_rs::{LazyValue, ObjectJsonIter};

pub fn contenders() -> [Contender; 2] {
    [
        Contender::parser("sonic-rs checked", |line, findings| {
            walk(sonic_rs::to_object_iter(line.text()?), findings)
        }),
        Contender::parser("sonic-rs unchecked", |line, findings| {
            let text = line.text()?;
            // SAFETY: the benchmark gives out only lines of valid JSON.
            walk(
                unsafe { sonic_rs::to_object_iter_unchecked(text) },
                findings,
            )
        }),
    ]
}

fn raw<'a>(value: &'a Option<LazyValue<'_>>) -> Option<Member<'a>> {
    value.as_ref().map(|value| Member::Json(value.as_raw_str()))
}

#[inline]
fn walk(members: ObjectJsonIter<'_>, findings: &mut Findings<'_>) -> Result<(), Failure> {
    let (mut id, mut method, mut payload) = (None, None, None);
    for member in members {
        let (key, value) = member?;
        match &*key {
            "id" => id = Some(value),
            "method" => method = Some(value),
            "params" | "result" | "error" => payload = Some(value),
            _ => {}
        }
    }
    findings.add(raw(&id), raw(&method), raw(&payload));
    Ok(())
}
