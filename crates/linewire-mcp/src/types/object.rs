//! The protocol's open-ended objects.
//!
//! Each revision adds members, and peers add their own. These types therefore keep the whole JSON
//! object, so that a member unknown to this crate can be set, read and passed on.

use serde_json::Value;

use crate::Revision;

pub(crate) type Object = serde_json::Map<String, Value>;

/// Builds an [`Object`], moving the values in where `json!` would copy them.
pub(crate) fn object<const N: usize>(members: [(&str, Value); N]) -> Object {
    members
        .into_iter()
        .map(|(k, v)| (k.to_owned(), v))
        .collect()
}

/// A value whose form on the wire depends on the revision.
pub(crate) trait Shaped {
    fn shape(self, revision: Revision) -> Object;
}

/// Removes the members, common to many objects, that `revision` does not have yet.
pub(super) fn drop_later_members(mut object: Object, revision: Revision) -> Object {
    if revision < Revision::V2025_11_25 {
        object.remove("icons");
    }
    if revision < Revision::V2025_06_18 {
        object.remove("title");
        object.remove("_meta");
        if let Some(Value::Object(annotations)) = object.get_mut("annotations") {
            annotations.remove("lastModified");
        }
    }
    object
}

/// Declares a wrapper of a JSON object in which the listed members must be strings.
macro_rules! open_object {
    ($(#[$doc:meta])* $name:ident requires $($required:literal),+) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, serde::Serialize)]
        #[serde(transparent)]
        pub struct $name(Object);

        impl $name {
            /// Sets any member by its name on the wire, such as `title`, `annotations` or `_meta`,
            /// in place of all that it held.
            #[must_use]
            pub fn with(mut self, member: &str, value: impl Into<serde_json::Value>) -> Self {
                self.0.insert(member.to_owned(), value.into());
                self
            }

            /// Any member, by its name on the wire.
            pub fn get(&self, member: &str) -> Option<&serde_json::Value> {
                self.0.get(member)
            }

            fn string(&self, member: &str) -> Option<&str> {
                self.get(member)?.as_str()
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let this = Self(Object::deserialize(from)?);
                $(if this.string($required).is_none() {
                    return Err(serde::de::Error::missing_field($required));
                })+
                Ok(this)
            }
        }
    };
}
pub(super) use open_object;
