//! The members of a result that this crate only keeps and passes on.

use linewire::{EncodeError, JsonStr, Raw};
use serde::ser::{Serialize, SerializeMap};
use serde_json::Value;

use super::json_text::JsonText;
use super::transcode::{Transcoded, Unescaped};
use super::writer::ObjectWriter;

/// The members of a result that have no field of their own, `_meta` among them.
#[derive(Clone, Debug, Default)]
pub(super) struct OtherMembers {
    /// For a result that was received, this is all of it.
    object: Option<JsonText>,
    /// The members of `object` that the result's fields stand for.
    known: &'static [&'static str],
}

impl OtherMembers {
    pub fn new(result: JsonText, known: &'static [&'static str]) -> Self {
        Self {
            object: Some(result),
            known,
        }
    }

    /// The whole result, if it was received.
    pub fn whole(&self) -> Option<Raw<'_>> {
        self.object.as_ref().map(JsonText::raw)
    }

    pub fn tree(&self, path: &[&str]) -> Option<&Value> {
        self.object.as_ref()?.tree(path)
    }

    pub fn meta(&self) -> Option<Raw<'_>> {
        self.object
            .as_ref()?
            .find(&["_meta"])
            .filter(Raw::is_object)
    }

    pub fn set_meta(&mut self, key: &str, value: &Value) {
        let object = self.object.get_or_insert_with(|| JsonText::of_strings(&[]));
        *object = object.with_nested("_meta", key, value);
    }

    fn members(&self) -> impl Iterator<Item = (JsonStr<'_>, Raw<'_>)> {
        let members = self.object.iter().flat_map(JsonText::members);
        members
            .filter(|(key, _)| *key != "resultType" && !self.known.iter().any(|name| key == name))
    }

    pub fn write(&self, out: &mut ObjectWriter<'_>) -> Result<(), EncodeError> {
        let mut members = self.members().filter(|(key, _)| *key != "_meta");
        members.try_for_each(|(key, value)| out.copy_member(key, value))
    }

    pub fn finish<M: SerializeMap>(&self, mut map: M) -> Result<M::Ok, M::Error> {
        for (key, value) in self.members() {
            map.serialize_entry(&Unescaped(key), &Transcoded::new(value))?;
        }
        map.end()
    }
}

/// Compares two values by what they serialize to.
pub(super) fn same_json(a: &impl Serialize, b: &impl Serialize) -> bool {
    JsonText::encode(a) == JsonText::encode(b)
}
