//! Hands JSON text to any serde serializer, piece by piece and with no tree.

use linewire::{JsonStr, Raw};
use serde::ser::{Error as _, Serialize, SerializeMap, SerializeSeq, Serializer};

/// Each level scans its text once more, so deeper values are passed on as raw JSON.
const MAX_DEPTH: u8 = 32;

/// Valid JSON that serializes as the maps, sequences and scalars that it holds, so that
/// `json!`, pretty printers and other formats all take it.
pub(super) struct Transcoded<'a> {
    json: Raw<'a>,
    depth: u8,
}

impl<'a> Transcoded<'a> {
    pub fn new(json: Raw<'a>) -> Self {
        Self { json, depth: 0 }
    }

    fn child(&self, json: Raw<'a>) -> Self {
        let depth = self.depth + 1;
        Self { json, depth }
    }
}

impl Serialize for Transcoded<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let text = self.json.text();
        if let Some(string) = self.json.as_str() {
            return Unescaped(string).serialize(to);
        }
        match text.as_bytes().first() {
            Some(b'{') if self.depth < MAX_DEPTH => {
                let mut map = to.serialize_map(None)?;
                for member in self.json.members() {
                    let (key, value) = member.map_err(S::Error::custom)?;
                    map.serialize_entry(&Unescaped(key), &self.child(value))?;
                }
                map.end()
            }
            Some(b'[') if self.depth < MAX_DEPTH => {
                let mut list = to.serialize_seq(None)?;
                for element in self.json.elements() {
                    list.serialize_element(&self.child(element.map_err(S::Error::custom)?))?;
                }
                list.end()
            }
            Some(b'n') => to.serialize_unit(),
            Some(b't' | b'f') => to.serialize_bool(text == "true"),
            _ => match (text.parse(), text.parse(), exact_float(text)) {
                (Ok(unsigned), ..) => to.serialize_u64(unsigned),
                (_, Ok(signed), _) => to.serialize_i64(signed),
                (.., Some(float)) => to.serialize_f64(float),
                _ => self.json.serialize(to),
            },
        }
    }
}

/// The `f64` that prints with the same digits as `text`, if there is one.
fn exact_float(text: &str) -> Option<f64> {
    let digits = |text: &str| {
        let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
        mantissa
            .replace(['-', '.'], "")
            .trim_matches('0')
            .to_owned()
    };
    let float: f64 = text.parse().ok()?;
    let is_integer = !text.contains(['.', 'e', 'E']);
    (!is_integer && digits(text) == digits(&format!("{float:e}"))).then_some(float)
}

pub(super) struct Unescaped<'a>(pub JsonStr<'a>);

impl Serialize for Unescaped<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0.as_plain() {
            Some(plain) => to.serialize_str(plain),
            None => to.serialize_str(&self.0.to_string()),
        }
    }
}
