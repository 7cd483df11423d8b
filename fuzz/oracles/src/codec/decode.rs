//! The decoder, from its tape and from text, against serde_json.

use std::collections::BTreeMap;

use linewire::{DecodeError, Decoder, Payload};
use linewire_core::{Kernel, Raw};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use crate::reference;

const MAX_DEPTH: usize = 128;

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Typed {
    a: Option<i64>,
    b: Option<Box<Typed>>,
    id: (u8, bool),
    method: BTreeMap<i32, char>,
    text: String,
    list: Vec<u128>,
    kind: Option<Kind>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    A,
    B(String),
    List(u64, ()),
    Text { a: i128 },
}

pub(super) fn check(text: &str) {
    // serde_json gives keys that start so a meaning of its own.
    if text.contains("$serde_json") {
        return;
    }
    let decoder = &mut Decoder::new();
    let depth = reference::depth(text);
    let json = reference::valid(text).filter(|_| depth <= MAX_DEPTH);
    let skipped = decode::<IgnoredAny>(decoder, text);
    assert_eq!(skipped.is_ok(), json.is_some(), "{skipped:?}");
    let Some(json) = json else {
        assert!(skipped.unwrap_err().is_syntax());
        return assert!(decode::<Value>(decoder, text).is_err_and(|error| error.is_syntax()));
    };
    // serde_json stops one level sooner.
    if depth == MAX_DEPTH {
        return;
    }

    let (found, wanted) = (
        decode_both_ways(decoder, json),
        serde_json::from_str::<Value>(json),
    );
    match (&found, &wanted) {
        (Some(found), Ok(wanted)) => assert!(is_close(found, wanted), "{found} for {wanted}"),
        (None, Err(_)) => {}
        // We refuse to round an integer, and serde_json's fast float parser can overflow early.
        _ => assert!(has_huge_number(json), "{found:?} for {wanted:?}"),
    }
    if let Some(value) = found {
        let payload = Payload::encode(&value).unwrap();
        assert_eq!(payload.decode::<Value>().unwrap(), value, "{payload:?}");
    }
    let (found, wanted) = (
        decode_both_ways::<Typed>(decoder, json),
        serde_json::from_str::<Typed>(json),
    );
    if let (Some(found), Ok(wanted)) = (&found, &wanted) {
        assert_eq!(found, wanted);
    }
    assert!(found.is_some() || wanted.is_err(), "refused {wanted:?}");

    let mut lossy = Decoder::new().lossy_strings(true);
    let wanted = reference::string(json).map(reference::lossy);
    assert_eq!(
        lossy.decode::<&str>(Raw::new(json, Kernel::detect())).ok(),
        wanted.as_deref()
    );
}

fn decode<T: DeserializeOwned>(decoder: &mut Decoder, text: &str) -> Result<T, DecodeError> {
    decoder.decode(Raw::new(text, Kernel::detect()))
}

/// Decodes it alone, and behind a lone surrogate, for which no tape can be made.
fn decode_both_ways<T>(decoder: &mut Decoder, json: &str) -> Option<T>
where
    T: DeserializeOwned + PartialEq + std::fmt::Debug,
{
    let alone = decode::<T>(decoder, json);
    let behind = decode::<(IgnoredAny, T)>(decoder, &format!(r#"["\ud800",{json}]"#));
    for error in [alone.as_ref().err(), behind.as_ref().err()]
        .into_iter()
        .flatten()
    {
        assert!(
            !error.is_syntax(),
            "valid JSON was called malformed: {error}"
        );
    }
    assert_eq!(
        alone.as_ref().ok(),
        behind.as_ref().ok().map(|(_, value)| value)
    );
    alone.ok()
}

/// Equal, but for serde_json's rounding of floats, and its reading of `-0` as one.
fn is_close(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(a), Value::Number(b)) if b.is_f64() => {
            let (a, b) = (a.as_f64().unwrap(), b.as_f64().unwrap());
            (a - b).abs() <= b.abs() * 1e-14 + f64::MIN_POSITIVE
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_close(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| is_close(a, b))
        }
        _ => one == other,
    }
}

fn has_huge_number(json: &str) -> bool {
    let outside = reference::mark_strings(json).filter(|(_, in_string)| !in_string);
    let outside = String::from_iter(outside.map(|(byte, _)| char::from(byte)));
    let mut tokens = outside.split([',', ':', '[', ']', '{', '}']).map(str::trim);
    tokens.any(|token| {
        let is_small = token.parse::<i64>().is_ok() || token.parse::<u64>().is_ok();
        let least = if token.contains(['.', 'e', 'E']) {
            1e308
        } else {
            1.0
        };
        !is_small
            && token
                .parse::<f64>()
                .is_ok_and(|number| number.abs() >= least)
    })
}
