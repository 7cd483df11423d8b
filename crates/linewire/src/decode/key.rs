//! The serde deserializer for an object's key, which may stand for a number, a flag or a variant.

use linewire_core::Json;
use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, IntoDeserializer, Visitor};

use super::DecodeError;
use super::de::{visit_float, visit_scalar};
use super::source::Token;
use super::text::number;

type Result<T> = std::result::Result<T, DecodeError>;

pub(super) struct Key<'a> {
    text: &'a str,
    /// Lone surrogates in it have been replaced.
    damaged: bool,
}

impl<'a> Key<'a> {
    #[inline]
    pub(super) fn new(text: &'a str, damaged: bool) -> Self {
        Self { text, damaged }
    }

    #[inline]
    fn text(&self) -> Result<&'a str> {
        if self.damaged {
            Err(DecodeError::lone_surrogate())
        } else {
            Ok(self.text)
        }
    }

    /// The number or flag that the key spells, or else the key itself.
    fn scalar(&self) -> Token<'a, 'a> {
        match self.text.as_bytes() {
            b"true" => Token::Bool(true),
            b"false" => Token::Bool(false),
            [b'-' | b'0'..=b'9', .., b'0'..=b'9'] | [b'0'..=b'9']
                if Json::parse(self.text).is_ok() =>
            {
                number(self.text)
            }
            _ => Token::Str(self.text),
        }
    }
}

/// Defines methods for types that a key can spell.
macro_rules! spelled_methods {
    ($visit:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
            $visit(self.scalar(), visitor)
        }
    )*};
}

impl<'a> de::Deserializer<'a> for Key<'a> {
    type Error = DecodeError;

    #[inline]
    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_borrowed_str(self.text()?)
    }

    /// A damaged name matches no field, so it is passed over like any other unknown one.
    #[inline]
    fn deserialize_identifier<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_borrowed_str(self.text)
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    spelled_methods! { visit_scalar:
        deserialize_bool
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
    }
    spelled_methods! { visit_float: deserialize_f32 deserialize_f64 }

    fn deserialize_bytes<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_borrowed_bytes(self.text()?.as_bytes())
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
        visitor.visit_enum(BorrowedStrDeserializer::new(self.text()?))
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        char str string unit unit_struct seq tuple tuple_struct map struct
    }
}

impl<'a> IntoDeserializer<'a, DecodeError> for Key<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
