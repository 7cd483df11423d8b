//! The serde deserializer over a [`Source`].
//!
//! Every method consumes its whole value, also when it fails. A type that swallows an error, or
//! stops reading early, therefore never shifts the values after it.

use serde::de::value::{BorrowedStrDeserializer, MapDeserializer};
use serde::de::{self, DeserializeSeed, Error as _, Unexpected, Visitor};

use super::DecodeError;
use super::key::Key;
use super::source::{Source, Token};

type Result<T> = std::result::Result<T, DecodeError>;

/// The name by which `serde_json::value::RawValue` asks for a value's text.
const RAW_VALUE: &str = "$serde_json::private::RawValue";

/// Hands a token that opens no container to `visitor`.
#[inline]
pub(super) fn visit_scalar<'a, V: Visitor<'a>>(
    token: Token<'a, '_>,
    visitor: V,
) -> Result<V::Value> {
    match token {
        Token::Null => visitor.visit_unit(),
        Token::Bool(value) => visitor.visit_bool(value),
        Token::Unsigned(value) => visitor.visit_u64(value),
        Token::Signed(value) => visitor.visit_i64(value),
        Token::Float(value) => visitor.visit_f64(value),
        Token::Str(text) => visitor.visit_borrowed_str(text),
        Token::BigInteger(digits) => {
            let value = match (digits.parse(), digits.parse()) {
                (Ok(value), _) => visitor.visit_u128::<DecodeError>(value).ok(),
                (_, Ok(value)) => visitor.visit_i128::<DecodeError>(value).ok(),
                _ => None,
            };
            value.ok_or_else(|| DecodeError::big_integer(digits))
        }
        Token::HugeNumber(text) => Err(DecodeError::huge_number(text)),
        Token::Damaged(_) => Err(DecodeError::lone_surrogate()),
        Token::Array(_) | Token::Object(_) => Err(mismatch(token, &visitor)),
    }
}

/// As [`visit_scalar`], for a float, which holds any integer as nearly as it holds other numbers.
pub(super) fn visit_float<'a, V: Visitor<'a>>(
    token: Token<'a, '_>,
    visitor: V,
) -> Result<V::Value> {
    match token {
        Token::BigInteger(digits) => match digits.parse::<f64>() {
            Ok(value) if value.is_finite() => visitor.visit_f64(value),
            _ => Err(DecodeError::huge_number(digits)),
        },
        token => visit_scalar(token, visitor),
    }
}

#[cold]
fn mismatch(token: Token<'_, '_>, expected: &dyn de::Expected) -> DecodeError {
    let found = match token {
        Token::Null => Unexpected::Unit,
        Token::Bool(value) => Unexpected::Bool(value),
        Token::Unsigned(value) => Unexpected::Unsigned(value),
        Token::Signed(value) => Unexpected::Signed(value),
        Token::Float(value) => Unexpected::Float(value),
        Token::BigInteger(_) | Token::HugeNumber(_) => Unexpected::Other("number"),
        Token::Str(text) | Token::Damaged(text) => Unexpected::Str(text),
        Token::Array(_) => Unexpected::Seq,
        Token::Object(_) => Unexpected::Map,
    };
    DecodeError::invalid_type(found, expected)
}

impl<'a, 't> Source<'a, 't> {
    /// Skips the contents of `token`, if it opens a container, and returns it.
    #[inline]
    fn without_contents(&mut self, token: Token<'a, 't>) -> Token<'a, 't> {
        match token {
            Token::Array(len) => Entries::new(self, len, false).skip_rest(),
            Token::Object(len) => Entries::new(self, len, true).skip_rest(),
            _ => 0,
        };
        token
    }

    #[inline]
    fn next_scalar(&mut self) -> Token<'a, 't> {
        let token = self.next();
        self.without_contents(token)
    }

    /// Lends the open container to `visit`, which has to read all of it.
    #[inline]
    fn container<T>(
        &mut self,
        len: Option<usize>,
        keyed: bool,
        visit: impl FnOnce(&mut Entries<'_, 'a, 't>) -> Result<T>,
    ) -> Result<T> {
        let mut entries = Entries::new(self, len, keyed);
        let result = if entries.source.was_too_deep() {
            Err(DecodeError::too_deep())
        } else {
            visit(&mut entries)
        };
        let read = entries.count;
        match entries.skip_rest() {
            unread @ 1.. if result.is_ok() => Err(too_many(read, unread, keyed)),
            _ => result,
        }
    }
}

#[cold]
fn too_many(read: usize, unread: usize, keyed: bool) -> DecodeError {
    let noun = if keyed { "members" } else { "elements" };
    DecodeError::custom(format_args!(
        "too many {noun}: found {}, expected {read}",
        read + unread
    ))
}

/// Defines methods for types that no container can be decoded into.
macro_rules! scalar_methods {
    ($visit:ident: $($method:ident)*) => {$(
        #[inline]
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
            $visit(self.next_scalar(), visitor)
        }
    )*};
}

impl<'a> de::Deserializer<'a> for &mut Source<'a, '_> {
    type Error = DecodeError;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.next() {
            Token::Array(len) => self.container(len, false, |entries| visitor.visit_seq(entries)),
            Token::Object(len) => self.container(len, true, |entries| visitor.visit_map(entries)),
            token => visit_scalar(token, visitor),
        }
    }

    scalar_methods! { visit_scalar:
        deserialize_bool deserialize_unit
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
    }
    scalar_methods! { visit_float: deserialize_f32 deserialize_f64 }
    scalar_methods! { visit_text: deserialize_char deserialize_str deserialize_string deserialize_identifier }

    fn deserialize_bytes<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.next() {
            Token::Str(text) => visitor.visit_borrowed_bytes(text.as_bytes()),
            Token::Array(len) => self.container(len, false, |entries| visitor.visit_seq(entries)),
            token => visit_text(self.without_contents(token), visitor),
        }
    }

    fn deserialize_byte_buf<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_bytes(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if self.next_is_null() {
            self.skip_value();
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_unit_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        if name == RAW_VALUE {
            let member = (
                Key::new(RAW_VALUE, false),
                Key::new(self.raw_value(), false),
            );
            visitor.visit_map(MapDeserializer::new(std::iter::once(member)))
        } else {
            visitor.visit_newtype_struct(self)
        }
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.next() {
            Token::Array(len) => self.container(len, false, |entries| visitor.visit_seq(entries)),
            token => Err(mismatch(self.without_contents(token), &visitor)),
        }
    }

    fn deserialize_tuple<V: Visitor<'a>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.next() {
            Token::Object(len) => self.container(len, true, |entries| visitor.visit_map(entries)),
            token => Err(mismatch(self.without_contents(token), &visitor)),
        }
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.next() {
            Token::Object(len) => self.container(len, true, |entries| visitor.visit_map(entries)),
            Token::Array(len) => self.container(len, false, |entries| visitor.visit_seq(entries)),
            token => Err(mismatch(token, &visitor)),
        }
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.next() {
            Token::Str(name) => visitor.visit_enum(BorrowedStrDeserializer::new(name)),
            Token::Damaged(_) => Err(DecodeError::lone_surrogate()),
            Token::Object(len) => self.container(len, true, |entries| visitor.visit_enum(entries)),
            token => Err(mismatch(self.without_contents(token), &visitor)),
        }
    }

    #[inline]
    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.skip_value();
        visitor.visit_unit()
    }
}

#[inline]
fn visit_text<'a, V: Visitor<'a>>(token: Token<'a, '_>, visitor: V) -> Result<V::Value> {
    match token {
        Token::Str(text) => visitor.visit_borrowed_str(text),
        Token::Damaged(_) => Err(DecodeError::lone_surrogate()),
        token => Err(mismatch(token, &visitor)),
    }
}

/// The elements of an open array, or the members of an open object.
struct Entries<'s, 'a, 't> {
    source: &'s mut Source<'a, 't>,
    left: Option<usize>,
    /// How many entries have been started.
    count: usize,
    keyed: bool,
    closed: bool,
    /// The key whose value comes next.
    key: Option<&'a str>,
}

impl<'s, 'a, 't> Entries<'s, 'a, 't> {
    #[inline]
    fn new(source: &'s mut Source<'a, 't>, len: Option<usize>, keyed: bool) -> Self {
        Self {
            source,
            left: len,
            count: 0,
            keyed,
            closed: false,
            key: None,
        }
    }

    /// Moves to the next entry, past a value that was not asked for.
    #[inline]
    fn advance(&mut self) -> bool {
        if self.key.take().is_some() {
            self.source.skip_value();
        }
        self.closed = self.closed || !self.source.has_entry(self.left);
        if !self.closed {
            self.left = self.left.map(|left| left.saturating_sub(1));
            self.count += 1;
        }
        !self.closed
    }

    /// Skips the entries that are left, and returns how many those were.
    #[inline]
    fn skip_rest(&mut self) -> usize {
        if self.closed { 0 } else { self.skip_unread() }
    }

    fn skip_unread(&mut self) -> usize {
        let read = self.count;
        while self.advance() {
            if self.keyed {
                self.source.skip_value();
            }
            self.source.skip_value();
        }
        self.count - read
    }

    #[inline]
    fn next_key(&mut self) -> Option<Key<'a>> {
        if !self.advance() {
            return None;
        }
        let (text, damaged) = match self.source.next() {
            Token::Str(text) => (text, false),
            Token::Damaged(text) => (text, true),
            _ => unreachable!("the keys of valid JSON are strings"),
        };
        self.key = Some(text);
        Some(Key::new(text, damaged))
    }

    #[inline]
    fn member_value<T>(
        &mut self,
        read: impl FnOnce(&mut Source<'a, 't>) -> Result<T>,
    ) -> Result<T> {
        let key = self
            .key
            .take()
            .ok_or_else(|| DecodeError::custom("a value was read before its key"))?;
        self.source
            .value(read)
            .map_err(|error| error.in_member(key))
    }
}

impl<'a> de::SeqAccess<'a> for Entries<'_, 'a, '_> {
    type Error = DecodeError;

    #[inline]
    fn next_element_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        if !self.advance() {
            return Ok(None);
        }
        let element = self.source.value(|source| seed.deserialize(source));
        element
            .map(Some)
            .map_err(|error| error.in_element(self.count - 1))
    }

    fn size_hint(&self) -> Option<usize> {
        self.left
    }
}

impl<'a> de::MapAccess<'a> for Entries<'_, 'a, '_> {
    type Error = DecodeError;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        self.next_key().map(|key| seed.deserialize(key)).transpose()
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value> {
        self.member_value(|source| seed.deserialize(source))
    }

    fn size_hint(&self) -> Option<usize> {
        self.left
    }
}

impl<'a> de::EnumAccess<'a> for &mut Entries<'_, 'a, '_> {
    type Error = DecodeError;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'a>>(self, seed: V) -> Result<(V::Value, Self)> {
        let key = self
            .next_key()
            .ok_or_else(|| DecodeError::invalid_length(0, &"one member, named for the variant"))?;
        Ok((seed.deserialize(key)?, self))
    }
}

impl<'a> de::VariantAccess<'a> for &mut Entries<'_, 'a, '_> {
    type Error = DecodeError;

    fn unit_variant(self) -> Result<()> {
        self.member_value(|source| de::Deserialize::deserialize(source))
    }

    fn newtype_variant_seed<T: DeserializeSeed<'a>>(self, seed: T) -> Result<T::Value> {
        self.member_value(|source| seed.deserialize(source))
    }

    fn tuple_variant<V: Visitor<'a>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.member_value(|source| de::Deserializer::deserialize_seq(source, visitor))
    }

    fn struct_variant<V: Visitor<'a>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.member_value(|source| {
            de::Deserializer::deserialize_struct(source, "", fields, visitor)
        })
    }
}
