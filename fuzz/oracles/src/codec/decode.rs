//! The decoder and the tape, against serde_json.
//!
//! Each difference that docs/lazy-parser.md lists is allowed for here, and no other.

use std::collections::BTreeSet;
use std::fmt::Debug;

use linewire::internal::Decoder;
use linewire::{DecodeError, Node, Payload, TapeReader};
use linewire_core::{Kernel, Raw};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::typed::Typed;
use crate::reference::{self, IdValue};

const MAX_DEPTH: usize = 128;

pub(super) fn check(text: &str) {
    // serde_json gives keys that start so a meaning of its own.
    if text.contains("$serde_json") {
        return;
    }
    // An allocation of its own, so that AddressSanitizer sees a read past either end.
    let text = &*Box::<str>::from(text);
    let depth = reference::depth(text);
    let json = reference::valid(text).filter(|_| depth <= MAX_DEPTH);
    let (value, typed) = (decode::<Value>(text), decode::<Typed>(text));
    let on_tape = TapeReader::new().read(Raw::new(text, Kernel::detect()), from_tape);
    let skipped = decode::<IgnoredAny>(text);
    assert_eq!(skipped.is_ok(), json.is_some(), "{skipped:?}");
    for error in [
        skipped.as_ref().err(),
        value.as_ref().err(),
        typed.as_ref().err(),
        on_tape.as_ref().err(),
    ] {
        assert_eq!(
            error.is_some_and(DecodeError::is_syntax),
            json.is_none(),
            "{error:?}"
        );
    }
    // serde_json stops one level sooner.
    let Some(json) = json.filter(|_| depth < MAX_DEPTH) else {
        return;
    };

    let value = value.ok();
    assert_eq!(value, expected_value(json));
    assert_eq!(on_tape.ok().flatten(), value);
    if let Some(value) = value {
        let payload = Payload::encode(&value).unwrap();
        assert_eq!(payload.decode::<Value>().unwrap(), value, "{payload:?}");
    }
    check_typed(json, typed);

    let mut lossy = Decoder::new().lossy_strings(true);
    let wanted = reference::string(json).map(reference::lossy);
    assert_eq!(
        lossy.decode::<&str>(Raw::new(json, Kernel::detect())).ok(),
        wanted.as_deref()
    );
}

/// Decodes `text` in place, and from copies with a kernel that its length picks.
fn decode<T: DeserializeOwned + PartialEq + Debug>(text: &str) -> Result<T, DecodeError> {
    let decoder = &mut Decoder::new();
    let other = Kernel::available().nth(text.len() % Kernel::available().count());
    let in_place = decoder.decode_borrowed(Raw::new(text, Kernel::detect()));
    assert_eq!(
        in_place,
        decoder.decode(Raw::new(text, other.unwrap())),
        "{other:?}"
    );
    in_place
}

/// What serde_json reads, but with each float rounded exactly, and `None` for a repeated key.
fn expected_value(json: &str) -> Option<Value> {
    if let Some(members) = reference::members(json) {
        let keys = BTreeSet::from_iter(members.iter().map(|(key, _)| reference::string(key)));
        let read = |&(key, value)| {
            Some((
                serde_json::from_str::<String>(key).ok()?,
                expected_value(value)?,
            ))
        };
        return members
            .iter()
            .map(read)
            .collect::<Option<Value>>()
            .filter(|_| keys.len() == members.len());
    }
    if let Some(elements) = reference::elements(json) {
        return elements.into_iter().map(expected_value).collect();
    }
    let theirs = serde_json::from_str::<Value>(json).ok();
    let Ok(nearest) = json.parse::<f64>() else {
        return theirs;
    };
    check_number(json);
    // This is so only under serde_json's `arbitrary_precision`, which keeps the digits.
    let keeps_digits = serde_json::Number::from_u128(u128::MAX).is_some();
    let is_long_integer = !json.contains(['.', 'e', 'E']) && json.len() > 18;
    match theirs {
        Some(exact) if keeps_digits && (is_long_integer || nearest.is_infinite()) => Some(exact),
        Some(integer) if !integer.is_f64() && json != "-0" => Some(integer),
        _ => nearest.is_finite().then(|| nearest.into()),
    }
}

/// Floats are those of the standard library, and a whole number is an integer however it is spelled.
fn check_number(json: &str) {
    let wide = json.parse().ok().filter(|value: &f64| value.is_finite());
    let narrow = json.parse().ok().filter(|value: &f32| value.is_finite());
    let plain = plain_integer(json).unwrap_or_default();
    // The decoder reads a number differently when more text follows it.
    for after in ["", "                        "] {
        let text = format!("[{json}{after}]");
        assert_eq!(
            decode::<[f64; 1]>(&text)
                .ok()
                .map(|[value]| value.to_bits()),
            wide.map(f64::to_bits)
        );
        assert_eq!(
            decode::<[f32; 1]>(&text)
                .ok()
                .map(|[value]| value.to_bits()),
            narrow.map(f32::to_bits)
        );
        assert_eq!(
            decode::<[i64; 1]>(&text).ok().map(|[value]| value),
            plain.parse().ok()
        );
        assert_eq!(
            decode::<[u128; 1]>(&text).ok().map(|[value]| value),
            plain.parse().ok()
        );
    }
}

/// A whole number in digits alone, unless it is far past 128 bits.
fn plain_integer(number: &str) -> Option<String> {
    match IdValue::of(number)? {
        IdValue::Zero => Some("0".to_owned()),
        IdValue::Number(digits, zeros @ 0..40) => Some(digits + &"0".repeat(zeros as usize)),
        _ => None,
    }
}

fn check_typed(json: &str, found: Result<Typed, DecodeError>) {
    const STRICTER: [&str; 3] = [
        "duplicate key",
        "name as a string",
        "array, expected struct",
    ];
    match (found, serde_json::from_str::<Typed>(&respell(json))) {
        (Ok(found), Ok(wanted)) => assert_eq!(found, wanted),
        (Ok(found), Err(error)) => panic!("{found:?}, but serde_json says: {error}"),
        (Err(error), Ok(_)) => assert!(
            STRICTER
                .iter()
                .any(|reason| error.to_string().contains(reason)),
            "{error}"
        ),
        (Err(_), Err(_)) => {}
    }
}

/// `json` as serde_json needs it: whole numbers in digits alone, and keys with no needless escape
/// and no lone surrogate.
fn respell(json: &str) -> String {
    if let Some(members) = reference::members(json) {
        let respell_member = |(key, value)| {
            let key = Value::from(reference::lossy(reference::string(key).unwrap()));
            format!("{key}:{}", respell(value))
        };
        format!(
            "{{{}}}",
            Vec::from_iter(members.into_iter().map(respell_member)).join(",")
        )
    } else if let Some(elements) = reference::elements(json) {
        format!(
            "[{}]",
            Vec::from_iter(elements.into_iter().map(respell)).join(",")
        )
    } else {
        let plain = json.parse::<f64>().ok().and_then(|_| plain_integer(json));
        plain.unwrap_or_else(|| json.to_owned())
    }
}

/// The value that a tape holds. `None` if one of its numbers fits no `Value`.
fn from_tape(node: Node<'_>) -> Option<Value> {
    if node.is_object() {
        node.members()
            .map(|(key, value)| Some((key, from_tape(value)?)))
            .collect()
    } else if node.is_array() {
        node.elements().map(from_tape).collect()
    } else if let Some(number) = node.as_number() {
        Decoder::new().decode(number).ok()
    } else if node.is_null() {
        Some(Value::Null)
    } else {
        node.as_str()
            .map(Value::from)
            .or(node.as_bool().map(Value::from))
    }
}
