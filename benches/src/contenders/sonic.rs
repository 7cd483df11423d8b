//! sonic-rs, whose SIMD is chosen at compile time.

#![allow(unsafe_code)]

use sonic_rs::ObjectJsonIter;

use super::{Contender, Role, Tally, each_text};

pub(super) fn all() -> impl Iterator<Item = Contender> {
    let all = [
        Contender::validating("sonic-rs checked", Role::Peer, checked),
        Contender::validating("sonic-rs unchecked", Role::Peer, unchecked).checking_only("UTF-8"),
        Contender::validating("sonic-rs id only", Role::StopsEarly, id_only).checking_only("UTF-8"),
    ];
    all.into_iter().map(|contender| Contender {
        wants_native: true,
        ..contender
    })
}

#[inline]
fn walk(members: ObjectJsonIter<'_>, tally: &mut Tally) -> Option<()> {
    let (mut id, mut method, mut payload) = (None, None, None);
    for member in members {
        let (key, value) = member.ok()?;
        match &*key {
            "id" => id = Some(value),
            "method" => method = Some(value),
            "params" | "result" | "error" => payload = Some(value),
            _ => {}
        }
    }
    tally.count(id, method, payload);
    Some(())
}

fn checked(bytes: &mut [u8]) -> Option<Tally> {
    each_text(bytes, |line, tally| {
        walk(sonic_rs::to_object_iter(line), tally)
    })
}

fn unchecked(bytes: &mut [u8]) -> Option<Tally> {
    each_text(bytes, |line, tally| {
        // SAFETY: a `Corpus` holds only valid JSON.
        walk(unsafe { sonic_rs::to_object_iter_unchecked(line) }, tally)
    })
}

fn id_only(bytes: &mut [u8]) -> Option<Tally> {
    each_text(bytes, |line, tally| {
        // SAFETY: a `Corpus` holds only valid JSON.
        let id = unsafe { sonic_rs::get_from_str_unchecked(line, ["id"]) };
        tally.count(id.ok(), None::<()>, None::<()>);
        Some(())
    })
}
