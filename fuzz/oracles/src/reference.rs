//! What JSON text means, according to serde_json and plain arithmetic.

use std::fmt;

use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;

/// The one value that `text` holds, if it is valid JSON. There is no limit to its depth or to the
/// size of its numbers, and lone surrogates are allowed.
pub(crate) fn valid(text: &str) -> Option<&str> {
    serde_json::from_str(text).ok().map(RawValue::get)
}

/// The keys and values of a valid object, as text, repeats included.
pub(crate) fn members(json: &str) -> Option<Vec<(&str, &str)>> {
    struct Members;
    impl<'a> Visitor<'a> for Members {
        type Value = Vec<(&'a str, &'a str)>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
            let mut members = Vec::new();
            while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
                members.push((key.get(), value.get()));
            }
            Ok(members)
        }
    }
    let mut reader = serde_json::Deserializer::from_str(json);
    json.starts_with('{')
        .then(|| reader.deserialize_map(Members).unwrap())
}

/// The values of the members whose key means `name`.
pub(crate) fn named<'a>(members: &[(&str, &'a str)], name: &str) -> Vec<&'a str> {
    let found = members.iter().filter(|(key, _)| spells(key, name));
    found.map(|&(_, value)| value).collect()
}

pub(crate) fn spells(json: &str, text: &str) -> bool {
    string(json).is_some_and(|bytes| bytes == text.as_bytes())
}

/// The elements of a valid array, as text.
pub(crate) fn elements(json: &str) -> Option<Vec<&str>> {
    let parse = || serde_json::from_str::<Vec<&RawValue>>(json).unwrap();
    json.starts_with('[')
        .then(|| parse().into_iter().map(RawValue::get).collect())
}

/// What a valid string means, in WTF-8, which keeps lone surrogates apart.
pub(crate) fn string(json: &str) -> Option<Vec<u8>> {
    struct Bytes;
    impl Visitor<'_> for Bytes {
        type Value = Vec<u8>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
            Ok(bytes.to_vec())
        }
    }
    let mut reader = serde_json::Deserializer::from_str(json);
    json.starts_with('"')
        .then(|| reader.deserialize_bytes(Bytes).unwrap())
}

/// WTF-8 as text, with U+FFFD for each surrogate.
pub(crate) fn lossy(mut bytes: Vec<u8>) -> String {
    for at in 0..bytes.len() {
        if let [0xED, 0xA0..=0xBF, _, ..] = bytes[at..] {
            bytes[at..at + 3].copy_from_slice("\u{FFFD}".as_bytes());
        }
    }
    String::from_utf8(bytes).unwrap()
}

pub(crate) fn is_id(json: &str) -> bool {
    matches!(json.as_bytes(), [b'"' | b'-' | b'0'..=b'9', ..])
}

/// An id, in a form in which equal values are equal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum IdValue {
    Text(Vec<u8>),
    Zero,
    /// A sign and digits that do not end in a zero, and a power of ten.
    Number(String, i128),
}

impl IdValue {
    /// `None` for an exponent past 64 bits.
    pub(crate) fn of(json: &str) -> Option<Self> {
        if let Some(text) = string(json) {
            return Some(Self::Text(text));
        }
        let (mantissa, exponent) = json.split_once(['e', 'E']).unwrap_or((json, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = format!("{whole}{fraction}");
        let digits = all.trim_start_matches(['-', '0']);
        let kept = digits.trim_end_matches('0');
        if kept.is_empty() {
            return Some(Self::Zero);
        }
        let shift = (digits.len() - kept.len()) as i128 - fraction.len() as i128;
        let sign = if json.starts_with('-') { "-" } else { "" };
        let power = i128::from(exponent.parse::<i64>().ok()?) + shift;
        Some(Self::Number(format!("{sign}{kept}"), power))
    }

    pub(crate) fn to_u64(&self) -> Option<u64> {
        match self {
            Self::Zero => Some(0),
            Self::Number(digits, zeros @ 0..20) => {
                format!("{digits}{}", "0".repeat(*zeros as usize))
                    .parse()
                    .ok()
            }
            _ => None,
        }
    }
}

/// Each byte, with whether it is part of a string.
pub(crate) fn mark_strings(text: &str) -> impl Iterator<Item = (u8, bool)> {
    let (mut inside, mut escaped) = (false, false);
    text.bytes().map(move |byte| {
        let was_inside = inside;
        inside ^= byte == b'"' && !escaped;
        escaped = inside && byte == b'\\' && !escaped;
        (byte, inside || was_inside)
    })
}

/// The deepest nesting of brackets outside strings.
pub(crate) fn depth(text: &str) -> usize {
    let depths = mark_strings(text).scan(0usize, |depth, marked| {
        match marked {
            (b'{' | b'[', false) => *depth += 1,
            (b'}' | b']', false) => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}
