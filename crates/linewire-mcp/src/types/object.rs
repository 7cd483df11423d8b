//! Reading the protocol's open-ended objects.

use linewire::internal::Decoder;
use linewire::{JsonError, Raw};
use serde::de::{Deserialize, Deserializer, Error as _};
use serde_json::Value;

use super::departures::Departures;
use super::json_text::JsonText;

pub(crate) type Object = serde_json::Map<String, Value>;

/// Builds an [`Object`], moving the values in where `json!` would copy them.
pub(crate) fn object<const N: usize>(members: [(&str, Value); N]) -> Object {
    members
        .into_iter()
        .map(|(k, v)| (k.to_owned(), v))
        .collect()
}

/// A type that is read from a peer's JSON, and keeps that text.
pub(crate) trait FromJson: Sized {
    /// The error says what is wrong with `json`.
    fn from_json(json: JsonText, departures: &mut Departures) -> Result<Self, String>;
}

/// The body of `Deserialize`. It has no way to report a loss, so a loss is an error.
pub(super) fn deserialize<'de, T: FromJson, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
    let mut departures = Departures::default();
    let value = T::from_json(JsonText::deserialize(from)?, &mut departures);
    let value = departures.lost.map_or(value, Err);
    value.map_err(D::Error::custom)
}

/// Implements `Deserialize` through [`FromJson`].
macro_rules! deserialize_from_json {
    ($name:ident) => {
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                super::object::deserialize(from)
            }
        }
    };
}
pub(super) use deserialize_from_json;

pub(super) fn describe(error: JsonError) -> String {
    error.to_string()
}

/// Checks that `json` is an object in which each of `keys` stands once, as a string. These
/// strings identify things, so one with a lone surrogate is refused: mended, it would name
/// something else.
#[inline]
pub(super) fn require_strings<const N: usize>(
    json: Raw<'_>,
    keys: [&str; N],
) -> Result<(), String> {
    for (key, value) in keys.iter().zip(json.get_many(keys).map_err(describe)?) {
        let value = value.ok_or_else(|| format!("missing field `{key}`"))?;
        let string = (value.as_str()).ok_or_else(|| format!("`{key}` is not a string"))?;
        if string.as_plain().is_none() {
            let decoded = Decoder::new().decode::<String>(value);
            decoded.map_err(|error| format!("{key}: {error}"))?;
        }
    }
    Ok(())
}

/// Appends the entries of `list`, which is the member `key` of `result`. An entry that cannot be
/// read is left out, and a list that is null is empty.
pub(crate) fn read_list<T: FromJson>(
    result: &JsonText,
    (key, list): (&str, Option<Raw<'_>>),
    entries: &mut Vec<T>,
    departures: &mut Departures,
) -> Result<(), String> {
    /// In a list this long, the spare half of a `Vec` that doubles is worth a pass to count.
    const LONG: usize = 1 << 20;
    /// No entry is shorter than `{"uri":""}`.
    const SHORTEST_ENTRY: usize = 10;

    let list = list.ok_or_else(|| format!("missing field `{key}`"))?;
    if list.is_null() {
        let sentence = format!("`{key}` is null, and was read as an empty list");
        departures.tolerated.push(sentence);
        return Ok(());
    } else if list.text().len() > LONG {
        let elements = list.elements().flatten();
        entries.reserve(
            elements
                .filter(|e| e.text().len() >= SHORTEST_ENTRY)
                .count(),
        );
    }
    let (mut lost, mut first_cause) = (0, None);
    for (index, element) in list.elements().enumerate() {
        let element = element.map_err(|_| format!("`{key}` is not a list"))?;
        match T::from_json(result.part(element), departures) {
            Ok(entry) => entries.push(entry),
            Err(cause) => {
                lost += 1;
                first_cause.get_or_insert_with(|| format!("{key}[{index}]: {cause}"));
            }
        }
    }
    if let Some(cause) = first_cause {
        departures.lost = Some(format!(
            "{lost} of `{key}` could not be read, first {cause}"
        ));
    }
    Ok(())
}

/// Declares a wrapper of a JSON object in which the listed members must be strings. What it `keeps`
/// beside the object is never sent.
macro_rules! open_object {
    ($(#[$doc:meta])* $name:ident requires $($required:literal),+ $(; keeps $kept:ty)?) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, serde::Serialize)]
        #[serde(transparent)]
        pub struct $name(pub(super) super::json_text::JsonText $(, #[serde(skip)] pub(crate) $kept)?);

        impl $name {
            /// Sets any member by its name on the wire, such as `title`, `annotations` or `_meta`,
            /// in place of all that it held.
            #[must_use]
            pub fn with(mut self, member: &str, value: impl Into<serde_json::Value>) -> Self {
                self.0 = self.0.with(member, &value.into());
                self
            }

            /// Any member, by its name on the wire. Its tree is built on first use, within the
            /// limits that [`ToolResult::structured`](crate::ToolResult::structured) states.
            pub fn get(&self, member: &str) -> Option<&serde_json::Value> {
                self.0.tree(&[member])
            }

            /// The whole object as JSON text, with every member and digit as it was given.
            pub fn json(&self) -> linewire::Raw<'_> {
                self.0.raw()
            }

            fn string(&self, member: &str) -> Option<&str> {
                self.0.string(&[member])
            }
        }

        impl super::object::FromJson for $name {
            fn from_json(
                json: super::json_text::JsonText,
                _: &mut super::departures::Departures,
            ) -> Result<Self, String> {
                super::object::require_strings(json.raw(), [$($required),+])?;
                Ok(Self(json $(, <$kept>::default())?))
            }
        }

        super::object::deserialize_from_json!($name);
    };
}
pub(super) use open_object;
