//! Reads a typed value from named strings, which is all that prompts and URI templates carry.

use serde::de::value::{Error, MapDeserializer};
use serde::de::{DeserializeOwned, Deserializer, Error as _, IntoDeserializer, Visitor};

/// Numbers and booleans are parsed from their text. An error names the field.
pub(super) fn from_strings<T: DeserializeOwned>(pairs: &[(String, String)]) -> Result<T, Error> {
    let fields = pairs
        .iter()
        .map(|(name, text)| (name.as_str(), Field { name, text }));
    T::deserialize(MapDeserializer::new(fields))
}

#[derive(Clone, Copy)]
struct Field<'a> {
    name: &'a str,
    text: &'a str,
}

impl Field<'_> {
    fn blame(self, cause: impl std::fmt::Display) -> Error {
        Error::custom(format_args!("{}: {cause}", self.name))
    }
}

impl<'de> IntoDeserializer<'de, Error> for Field<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! parse_then_visit {
    ($($visit:ident for $($method:ident)+;)+) => {$($(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            let parsed = self.text.parse().map_err(|cause| self.blame(cause))?;
            visitor.$visit(parsed).map_err(|cause: Error| self.blame(cause))
        }
    )+)+};
}

impl<'de> Deserializer<'de> for Field<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor
            .visit_str(self.text)
            .map_err(|cause: Error| self.blame(cause))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        // Hosts send a field that the user left blank as an empty string.
        if self.text.is_empty() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor
            .visit_enum(self.text.into_deserializer())
            .map_err(|cause: Error| self.blame(cause))
    }

    parse_then_visit! {
        visit_bool for deserialize_bool;
        visit_i64 for deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64;
        visit_u64 for deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64;
        visit_i128 for deserialize_i128;
        visit_u128 for deserialize_u128;
        visit_f64 for deserialize_f32 deserialize_f64;
    }

    serde::forward_to_deserialize_any! {
        char str string bytes byte_buf unit unit_struct seq tuple tuple_struct map struct
        identifier ignored_any
    }
}
