//! The peers that are in every build.

use std::io::BufRead;

use serde::Deserialize;
use serde::de::{Deserializer as _, Error as _, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;
use simd_json::{Buffers, INPUT_PADDING, Tape};

use super::{Contender, Role, Tally, each_line, each_text};

pub(super) fn all() -> Vec<Contender> {
    let mut simd_json = SimdJson::default();
    vec![
        Contender::validating("naive serde", Role::Peer, naive),
        Contender::validating("serde_json borrowed", Role::Peer, borrowed),
        Contender::validating("simd-json tape", Role::Peer, move |bytes| {
            each_line(bytes, |line, tally| simd_json.read(line, tally))
        }),
        Contender::validating("serde_json id only", Role::StopsEarly, id_only)
            .checking_only("UTF-8, and the JSON before the id"),
        Contender::validating("memchr", Role::Limit, newlines).checking_only("nothing"),
    ]
}

fn naive(bytes: &mut [u8]) -> Option<Tally> {
    let mut tally = Tally::default();
    for line in bytes.lines() {
        let message: Value = serde_json::from_str(&line.ok()?).ok()?;
        let payload = ["params", "result", "error"]
            .iter()
            .find_map(|key| message.get(key));
        tally.count(message.get("id"), message.get("method"), payload);
    }
    Some(tally)
}

#[derive(Deserialize)]
struct Borrowed<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: Option<&'a str>,
    params: Option<&'a RawValue>,
    result: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

fn borrowed(bytes: &mut [u8]) -> Option<Tally> {
    each_text(bytes, |line, tally| {
        let message: Borrowed<'_> = serde_json::from_str(line).ok()?;
        tally.count(
            message.id,
            message.method,
            message.params.or(message.result).or(message.error),
        );
        Some(())
    })
}

#[derive(Default)]
struct SimdJson {
    /// simd-json unescapes in place, so it works on one copy of the line.
    scratch: Vec<u8>,
    buffers: Buffers,
    tape: Option<Tape<'static>>,
}

impl SimdJson {
    fn read(&mut self, line: &[u8], tally: &mut Tally) -> Option<()> {
        self.scratch.clear();
        self.scratch.extend_from_slice(line);
        self.scratch.extend_from_slice(&[0; INPUT_PADDING]);
        let mut tape = self.tape.take().unwrap_or_else(Tape::null).reset();
        simd_json::fill_tape_padded(&mut self.scratch, line.len(), &mut self.buffers, &mut tape)
            .ok()?;
        let (mut id, mut method, mut payload) = (None, None, None);
        for (key, value) in &tape.as_value().as_object()? {
            match key {
                "id" => id = Some(value),
                "method" => method = Some(value),
                "params" | "result" | "error" => payload = Some(value),
                _ => {}
            }
        }
        tally.count(id, method, payload);
        self.tape = Some(tape.reset());
        Some(())
    }
}

/// Leaves a map with an error as soon as it has the id, which is the only way out in serde.
struct FindId<'a, 'de>(&'a mut Option<&'de RawValue>);

impl<'de> Visitor<'de> for FindId<'_, 'de> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<&str>()? {
            if key == "id" {
                *self.0 = Some(map.next_value()?);
                return Err(A::Error::custom(""));
            }
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}

fn id_only(bytes: &mut [u8]) -> Option<Tally> {
    each_text(bytes, |line, tally| {
        let mut id = None;
        let ended = serde_json::Deserializer::from_str(line).deserialize_map(FindId(&mut id));
        tally.count(id, None::<()>, None::<()>);
        (id.is_some() || ended.is_ok()).then_some(())
    })
}

fn newlines(bytes: &mut [u8]) -> Option<Tally> {
    each_line(bytes, |line, tally| {
        std::hint::black_box(line);
        tally.lines += 1;
        Some(())
    })
}
