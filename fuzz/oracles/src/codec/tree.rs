//! A value that can take any shape in serde's data model, and can misbehave.

use std::fmt;

use linewire_core::{Kernel, Raw};
use serde::ser::{
    Error, Serialize, SerializeMap, SerializeSeq, SerializeStruct, SerializeStructVariant,
    SerializeTuple, SerializeTupleStruct, SerializeTupleVariant, Serializer,
};
use serde_json::value::RawValue;

use crate::choices::Choices;
use crate::generate;

const NAMES: &[&str] = &[
    "a",
    "",
    "b\"\n",
    "a name that is longer than most keys are",
    "é",
];

#[derive(Debug)]
pub(super) enum Tree {
    /// Which of serde's scalar types, and its bits.
    Scalar(u8, u128),
    Text(String),
    Displayed(String, String),
    Bytes(Vec<u8>),
    /// Which of our types carries it, and JSON text that may be malformed.
    Json(u8, String),
    Wrapper(u8, &'static str, Box<Tree>),
    List(u8, &'static str, Vec<Tree>),
    Map(Vec<(Tree, Tree)>),
    Fault(u8, String),
}

pub(super) fn text(choices: &mut Choices<'_>) -> String {
    let mut text = String::new();
    for _ in 0..choices.below(6) {
        let character = match choices.below(4) {
            0 => 'a',
            1 => choices.pick(&['"', '\\', '\n', '\r', '\0', '\u{2028}', '語', '\u{1F600}']),
            _ => char::from(choices.byte()),
        };
        let count = match choices.below(64) {
            ..48 => 1,
            48..63 => choices.below(140),
            _ => 4000 + choices.below(200),
        };
        text.extend(std::iter::repeat_n(character, count));
    }
    text
}

impl Tree {
    pub(super) fn new(choices: &mut Choices<'_>, depth: usize) -> Self {
        let kind = choices.below(if depth == 0 { 16 } else { 33 });
        let (style, name) = (choices.byte(), choices.pick(NAMES));
        let child = |choices: &mut Choices<'_>| Self::new(choices, depth - 1);
        match kind {
            ..5 => {
                let bits = i64::from_le_bytes(choices.bytes());
                Self::Scalar(
                    style,
                    (i128::from(bits) as u128).rotate_left(u32::from(style) / 128 * 64),
                )
            }
            5..10 => Self::Text(text(choices)),
            10 => Self::Displayed(text(choices), text(choices)),
            11 => Self::Bytes(choices.bytes::<3>()[usize::from(style % 4)..].to_vec()),
            12..16 => {
                let mut json = String::new();
                generate::value(choices, 2, &mut json);
                let mut bytes = json.into_bytes();
                if choices.one_in(16) {
                    generate::damage(choices, &mut bytes);
                }
                Self::Json(style, String::from_utf8_lossy(&bytes).into())
            }
            16..19 => Self::Wrapper(style, name, Box::new(child(choices))),
            19..28 => Self::List(
                style,
                name,
                (0..choices.below(4)).map(|_| child(choices)).collect(),
            ),
            28..32 => {
                let entries = (0..choices.below(4)).map(|_| {
                    let key = if choices.one_in(2) {
                        child(choices)
                    } else {
                        Self::Text(text(choices))
                    };
                    (key, child(choices))
                });
                Self::Map(entries.collect())
            }
            _ => Self::Fault(style, text(choices)),
        }
    }

    /// Whether it breaks serde's contract, which serde_json does not guard against, or holds a NaN
    /// or an infinity, for which serde_json writes `null`.
    pub(super) fn misbehaves(&self) -> bool {
        match self {
            Self::Wrapper(_, _, inner) => inner.misbehaves(),
            Self::List(_, _, items) => items.iter().any(Self::misbehaves),
            Self::Map(entries) => entries
                .iter()
                .any(|(k, v)| k.misbehaves() || v.misbehaves()),
            Self::Scalar(style, bits) => match style % 18 {
                6 => !f32::from_bits(*bits as u32).is_finite(),
                7 => !f64::from_bits(*bits as u64).is_finite(),
                _ => false,
            },
            Self::Fault(..) => true,
            _ => false,
        }
    }
}

impl Serialize for Tree {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Scalar(style, bits) => scalar(*style, *bits, to),
            Self::Text(text) => to.serialize_str(text),
            Self::Displayed(front, back) => to.collect_str(&format_args!("{front}{back}")),
            Self::Bytes(bytes) => to.serialize_bytes(bytes),
            Self::Json(style, text) => json(*style, text, to),
            Self::Wrapper(style, name, inner) => match style % 3 {
                0 => to.serialize_some(inner),
                1 => to.serialize_newtype_struct(name, inner),
                _ => to.serialize_newtype_variant("", 0, name, inner),
            },
            Self::List(style, name, items) => list(*style, name, items, to),
            Self::Map(entries) => to.collect_map(entries.iter().map(|(key, value)| (key, value))),
            Self::Fault(style, message) => fault(*style, message, to),
        }
    }
}

fn scalar<S: Serializer>(style: u8, bits: u128, to: S) -> Result<S::Ok, S::Error> {
    match style % 18 {
        0 => to.serialize_unit(),
        1 => to.serialize_none(),
        2 => to.serialize_unit_struct(""),
        3 => to.serialize_unit_variant("", 0, NAMES[bits as usize % NAMES.len()]),
        4 => to.serialize_bool(bits & 1 == 1),
        5 => to.serialize_char(char::from_u32(bits as u32 & 0x1_FFFF).unwrap_or('"')),
        6 => to.serialize_f32(f32::from_bits(bits as u32)),
        7 => to.serialize_f64(f64::from_bits(bits as u64)),
        8 => to.serialize_i8(bits as i8),
        9 => to.serialize_i16(bits as i16),
        10 => to.serialize_i32(bits as i32),
        11 => to.serialize_i64(bits as i64),
        12 => to.serialize_i128(bits as i128),
        13 => to.serialize_u8(bits as u8),
        14 => to.serialize_u16(bits as u16),
        15 => to.serialize_u32(bits as u32),
        16 => to.serialize_u64(bits as u64),
        _ => to.serialize_u128(bits),
    }
}

fn json<S: Serializer>(style: u8, text: &str, to: S) -> Result<S::Ok, S::Error> {
    let raw = Raw::new(text, Kernel::detect());
    let foreign = serde_json::from_str::<&RawValue>(text);
    match (
        style % 5,
        raw.as_str(),
        raw.as_id(),
        raw.validate(),
        foreign,
    ) {
        (0, Some(string), ..) => string.serialize(to),
        (1, _, Some(id), ..) => id.serialize(to),
        (2, .., Ok(json), _) => json.serialize(to),
        (3, .., Ok(foreign)) => foreign.serialize(to),
        _ => raw.serialize(to),
    }
}

fn list<S: Serializer>(
    style: u8,
    name: &'static str,
    items: &[Tree],
    to: S,
) -> Result<S::Ok, S::Error> {
    macro_rules! fill {
        ($compound:expr, $add:ident($($key:expr)?)) => {{
            let mut compound = $compound?;
            for item in items {
                compound.$add($($key,)? item)?;
            }
            compound.end()
        }};
    }
    let len = items.len();
    match style % 6 {
        0 => fill!(to.serialize_seq(None), serialize_element()),
        1 => fill!(to.serialize_tuple(len), serialize_element()),
        2 => fill!(to.serialize_tuple_struct("", len), serialize_field()),
        3 => fill!(
            to.serialize_tuple_variant("", 0, name, len),
            serialize_field()
        ),
        4 => fill!(to.serialize_struct("", len), serialize_field(name)),
        _ => fill!(
            to.serialize_struct_variant("", 0, name, len),
            serialize_field(name)
        ),
    }
}

fn fault<S: Serializer>(style: u8, message: &str, to: S) -> Result<S::Ok, S::Error> {
    match style % 8 {
        0 => Err(S::Error::custom(message)),
        1 => crate::panic_quietly(),
        2 => to.collect_str(&FailingDisplay(message)),
        style => {
            let mut map = to.serialize_map(None)?;
            let _ignored = match style {
                3 => map.serialize_key(message),
                4 => map.serialize_value(message),
                5 => map
                    .serialize_key(message)
                    .and(map.serialize_entry(message, &1)),
                6 => map.serialize_entry(message, &Tree::Fault(0, message.into())),
                _ => map
                    .serialize_entry(&[1], &1)
                    .and(map.serialize_entry(message, &1)),
            };
            map.end()
        }
    }
}

struct FailingDisplay<'a>(&'a str);

impl fmt::Display for FailingDisplay<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0).and(Err(fmt::Error))
    }
}
