//! One JSON value, kept as text.

use std::fmt;
use std::sync::{Arc, OnceLock};

use linewire::{JsonStr, Payload, Raw};
use once_cell::race::OnceBox;
use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;

use super::transcode::{Transcoded, Unescaped};
use super::tree::tree;

/// Valid JSON, as a part of the message that it came in.
///
/// It takes 24 bytes and no allocation of its own, and the shortest entry of a list takes 11 bytes
/// on the wire. So even a million tiny entries cost less than three times their text.
pub(crate) struct JsonText {
    source: Arc<Payload>,
    start: u32,
    end: u32,
    trees: Trees,
}

/// The parts that have been decoded so far, in a trie by the bits of their addresses. It only
/// grows, so it can lend them out. `OnceBox` is half the size of a `OnceLock<Box<_>>`.
type Trees = OnceBox<Decoded>;

struct Decoded {
    /// The address of the part's text, which the source keeps in place.
    address: usize,
    tree: OnceLock<Option<Value>>,
    below: [Trees; 2],
}

impl JsonText {
    /// Checks all of `payload`.
    pub fn checked(payload: Payload) -> Result<Self, String> {
        match payload.as_raw().validate() {
            Ok(_) => Self::whole(payload).map_err(|_| "it is longer than 4 GiB".into()),
            Err(error) => Err(format!("malformed JSON: {error}")),
        }
    }

    /// Takes `valid` on trust. A caller that has not checked it yet does so before any other use.
    /// A text of 4 GiB or more is given back.
    pub(super) fn whole(valid: Payload) -> Result<Self, Payload> {
        let Ok(end) = u32::try_from(valid.text().len()) else {
            return Err(valid);
        };
        Ok(Self {
            start: 0,
            end,
            source: Arc::new(valid),
            trees: Trees::default(),
        })
    }

    /// Encodes a value that is made of strings, `Value`s and valid JSON, which cannot be refused.
    pub fn encode(value: &(impl Serialize + ?Sized)) -> Self {
        let payload = Payload::encode(value).expect("JSON can be encoded");
        Self::whole(payload).expect("no message holds 4 GiB")
    }

    /// An object of strings.
    pub fn of_strings(members: &[(&str, &str)]) -> Self {
        struct Strings<'a>(&'a [(&'a str, &'a str)]);
        impl Serialize for Strings<'_> {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_map(self.0.iter().copied())
            }
        }
        Self::encode(&Strings(members))
    }

    /// The whole message that this is a part of.
    pub fn source(&self) -> &Payload {
        &self.source
    }

    pub fn raw(&self) -> Raw<'_> {
        let text = &self.source.text()[self.start as usize..self.end as usize];
        Raw::new(text, self.source.as_raw().kernel())
    }

    /// Keeps `part`, which must lie within this text, with no copy.
    pub fn part(&self, part: Raw<'_>) -> Self {
        let start = part.text().as_ptr().addr() - self.source.text().as_ptr().addr();
        debug_assert!(start + part.text().len() <= self.end as usize);
        Self {
            source: Arc::clone(&self.source),
            start: start as u32,
            end: (start + part.text().len()) as u32,
            trees: Trees::default(),
        }
    }

    /// The members of an object, in order.
    pub fn members(&self) -> impl Iterator<Item = (JsonStr<'_>, Raw<'_>)> {
        self.raw().members().flatten()
    }

    /// The value that `path` leads to, through nested objects.
    pub fn find(&self, path: &[&str]) -> Option<Raw<'_>> {
        path.iter()
            .try_fold(self.raw(), |object, key| object.get(key).ok()?)
    }

    /// The value at `path` as a tree, which is built once.
    pub fn tree(&self, path: &[&str]) -> Option<&Value> {
        self.tree_of(self.find(path)?)
    }

    /// The string at `path`. Only one with escapes is copied, once.
    pub fn string(&self, path: &[&str]) -> Option<&str> {
        self.string_of(self.find(path)?)
    }

    /// Like [`string`](Self::string), for a part of this text that has been found already.
    pub fn string_of<'a>(&'a self, part: Raw<'a>) -> Option<&'a str> {
        (part.as_str()?.as_plain()).or_else(|| self.tree_of(part)?.as_str())
    }

    fn tree_of(&self, part: Raw<'_>) -> Option<&Value> {
        let address = part.text().as_ptr().addr();
        let (mut trees, mut bits) = (&self.trees, address);
        loop {
            let decoded = trees.get_or_init(|| {
                Box::new(Decoded {
                    address,
                    tree: OnceLock::new(),
                    below: Default::default(),
                })
            });
            if decoded.address == address {
                return decoded.tree.get_or_init(|| tree(part)).as_ref();
            }
            (trees, bits) = (&decoded.below[bits & 1], bits >> 1);
        }
    }

    /// This object with the member `key` set.
    pub fn with(&self, key: &str, value: &(impl Serialize + ?Sized)) -> Self {
        Self::encode(&Edited::new(Some(self.raw()), key, Some(value)))
    }

    /// This object without the member `key`.
    pub fn without(&self, key: &str) -> Self {
        Self::encode(&Edited::new(Some(self.raw()), key, None::<&()>))
    }

    /// This object with the member `key` set in the object `parent`, which is made if need be.
    pub fn with_nested(&self, parent: &str, key: &str, value: &impl Serialize) -> Self {
        self.with(parent, &Edited::new(self.find(&[parent]), key, Some(value)))
    }
}

/// An object with one member set or removed, and the others as they were written.
struct Edited<'a, T: ?Sized> {
    object: Option<Raw<'a>>,
    key: &'a str,
    value: Option<&'a T>,
}

impl<'a, T: ?Sized> Edited<'a, T> {
    fn new(object: Option<Raw<'a>>, key: &'a str, value: Option<&'a T>) -> Self {
        Self { object, key, value }
    }
}

impl<T: Serialize + ?Sized> Serialize for Edited<'_, T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut map = to.serialize_map(None)?;
        for (key, value) in self.object.iter().flat_map(Raw::members).flatten() {
            if key != self.key {
                map.serialize_entry(&Unescaped(key), &value.to_json_unchecked())?;
            }
        }
        if let Some(value) = self.value {
            map.serialize_entry(self.key, value)?;
        }
        map.end()
    }
}

impl Clone for JsonText {
    fn clone(&self) -> Self {
        self.part(self.raw())
    }
}

/// Compares the values, whatever their spacing, escapes and order of members.
impl PartialEq for JsonText {
    fn eq(&self, other: &Self) -> bool {
        self.raw() == other.raw() || tree(self.raw()).is_some_and(|a| Some(a) == tree(other.raw()))
    }
}

impl fmt::Debug for JsonText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.raw().text())
    }
}

impl Serialize for JsonText {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        Transcoded::new(self.raw()).serialize(to)
    }
}

/// The name by which `serde_json::value::RawValue` asks a deserializer for a value's text.
const RAW_VALUE: &str = "$serde_json::private::RawValue";

/// Takes the text where the deserializer has it. `RawValue` itself would fail everywhere else,
/// such as inside an untagged enum.
impl<'de> Deserialize<'de> for JsonText {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_newtype_struct(RAW_VALUE, TextOrTree)
    }
}

struct TextOrTree;

impl<'de> Visitor<'de> for TextOrTree {
    type Value = JsonText;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, from: D) -> Result<JsonText, D::Error> {
        Ok(JsonText::encode(&Value::deserialize(from)?))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<JsonText, A::Error> {
        let mut members = serde_json::Map::new();
        while let Some(key) = map.next_key::<String>()? {
            if key == RAW_VALUE {
                let text: String = map.next_value()?;
                let json = Raw::new(&text, linewire::Kernel::detect());
                return JsonText::checked(json.into()).map_err(de::Error::custom);
            }
            members.insert(key, map.next_value()?);
        }
        Ok(JsonText::encode(&members))
    }
}
