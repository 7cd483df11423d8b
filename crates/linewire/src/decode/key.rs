//! The serde deserializer for an object's key, which may stand for a number, a flag or a variant.

use linewire_core::internal::Numeral;
use serde::de::value::StrDeserializer;
use serde::de::{self, Error as _, Unexpected, Visitor};

use super::error::{DecodeError, Result};
use super::number;
use super::reader::{Reader, Text};

pub(super) struct Key<'r, 'a, 't> {
    pub(super) reader: &'r mut Reader<'a, 't>,
    pub(super) text: Text<'a, 't>,
    /// Whether it is looked up among the names of a struct's fields, and then forgotten.
    pub(super) names_field: bool,
}

impl Key<'_, '_, '_> {
    fn mismatch(&self, expected: &dyn de::Expected) -> DecodeError {
        DecodeError::invalid_type(Unexpected::Str(self.text.lossy()), expected)
    }

    fn float(&self) -> Option<Numeral<'_>> {
        let text = self.text.lossy();
        Numeral::read(text.as_bytes(), 0)
            .ok()
            .filter(|number| number.width() == text.len())
    }

    /// An integer has one spelling as a key, or `"1"` and `"1.0"` would be one key given twice.
    fn integer(&self) -> Option<Numeral<'_>> {
        self.float()
            .filter(|number| number.is_plain_integer() && number.text() != "-0")
    }
}

/// Defines the methods for numbers: how the key is read, and how it is handed on.
macro_rules! numbers {
    ($($read:ident, $visit:ident: $($method:ident)*;)*) => {$($(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
            match self.$read() {
                Some(number) => number::$visit(number, visitor),
                None => Err(self.mismatch(&visitor)),
            }
        }
    )*)*};
}

impl<'a> de::Deserializer<'a> for Key<'_, 'a, '_> {
    type Error = DecodeError;

    #[inline]
    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_borrowed_str(self.reader.lend(self.text)?)
    }

    #[inline]
    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_str(self.text.exact()?)
    }

    /// A damaged name matches no field, so it is passed over like any other unknown one.
    #[inline(always)]
    fn deserialize_identifier<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if self.names_field {
            visitor.visit_str(self.text.lossy())
        } else {
            self.deserialize_any(visitor)
        }
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.text.lossy().parse() {
            Ok(flag) => visitor.visit_bool(flag),
            Err(_) => Err(self.mismatch(&visitor)),
        }
    }

    numbers! {
        integer, visit_integer:
            deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64
            deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64;
        integer, visit_i128: deserialize_i128;
        integer, visit_u128: deserialize_u128;
        float, visit_f32: deserialize_f32;
        float, visit_f64: deserialize_f64;
    }

    fn deserialize_bytes<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_borrowed_bytes(self.reader.lend(self.text)?.as_bytes())
    }

    fn deserialize_byte_buf<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_bytes(visitor)
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_enum(StrDeserializer::new(self.text.exact()?))
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        char str unit unit_struct seq tuple tuple_struct map struct
    }
}
