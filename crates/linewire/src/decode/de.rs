//! The serde deserializer over a [`Reader`].
//!
//! Every method consumes its whole value, also when it fails. So a type that swallows an error
//! never shifts the values after it, and a fault in the grammar is found behind a wrong shape.

use linewire_core::internal::Numeral;
use serde::de::value::{BorrowedStrDeserializer, MapDeserializer, StrDeserializer};
use serde::de::{self, DeserializeSeed, Error as _, Unexpected, Visitor};

use super::error::{DecodeError, Result};
use super::key::Key;
use super::reader::{Reader, Text};
use super::{narrowing, number};

/// The name by which `serde_json::value::RawValue` asks for a value's text.
const RAW_VALUE: &str = "$serde_json::private::RawValue";

impl<'a, 't> Reader<'a, 't> {
    /// Lends the array that comes next to `visitor`, which has to read all of it.
    #[inline]
    fn visit_array<V: Visitor<'a>>(&mut self, visitor: V) -> Result<V::Value> {
        let mut entries = Entries::<b']'>::open(self)?;
        let value = visitor.visit_seq(&mut entries);
        entries.close(value)
    }

    /// As [`visit_array`](Self::visit_array), for an object that is no struct.
    fn visit_object<V: Visitor<'a>>(&mut self, visitor: V) -> Result<V::Value> {
        let first_key = self.keys.len();
        let mut map = Map {
            members: Entries::open(self)?,
            first_key,
        };
        let value = visitor.visit_map(&mut map);
        let value = map.members.close(value);
        let repeats = if value.is_ok() {
            self.refuse_repeats(first_key)
        } else {
            Ok(())
        };
        self.keys.truncate(first_key);
        repeats.and(value)
    }

    /// The slow path of a number: any spelling, and every error.
    #[cold]
    fn visit_number<V: Visitor<'a>>(
        &mut self,
        visitor: V,
        visit: fn(Numeral<'t>, V) -> Result<V::Value>,
    ) -> Result<V::Value> {
        match self.peek() {
            b'-' | b'0'..=b'9' => visit(self.number()?, visitor),
            _ => Err(self.mismatch(&visitor)),
        }
    }
}

/// Defines the methods for numbers: the usual conversion and its visit, then the slow path.
macro_rules! numbers {
    ($($convert:ident, $visit:ident, $slow:ident: $($method:ident)*;)*) => {$($(
        #[inline]
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
            match self.number_as(Numeral::$convert) {
                Some(value) => visitor.$visit(value),
                None => self.visit_number(visitor, number::$slow),
            }
        }
    )*)*};
}

impl<'a> de::Deserializer<'a> for &mut Reader<'a, '_> {
    type Error = DecodeError;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.peek() {
            b'"' => self.deserialize_str(visitor),
            b'[' => self.visit_array(visitor),
            b'{' => self.visit_object(visitor),
            b'n' => self.deserialize_unit(visitor),
            b't' | b'f' => self.deserialize_bool(visitor),
            _ => {
                let number = self.number()?;
                if number::is_whole_float(number) {
                    self.saw_whole_float = true;
                    if self.prefers_integers {
                        return number::visit_integer(number, visitor);
                    }
                } else if narrowing::may_overflow(number, &visitor) {
                    self.large_floats = self.large_floats.saturating_add(1);
                    if self.large_floats > self.unmarked_floats {
                        return visitor.visit_str(&narrowing::mark(number));
                    }
                }
                number::visit_untyped(number, visitor)
            }
        }
    }

    numbers! {
        to_integer, visit_i64, visit_integer: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64;
        to_integer, visit_u64, visit_integer: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64;
        to_integer, visit_i128, visit_i128: deserialize_i128;
        to_integer, visit_u128, visit_u128: deserialize_u128;
        to_f32, visit_f32, visit_f32: deserialize_f32;
        to_f64, visit_f64, visit_f64: deserialize_f64;
    }

    #[inline]
    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.peek() {
            b't' => self.literal("true").and_then(|()| visitor.visit_bool(true)),
            b'f' => self
                .literal("false")
                .and_then(|()| visitor.visit_bool(false)),
            _ => Err(self.mismatch(&visitor)),
        }
    }

    #[inline]
    fn deserialize_unit<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.peek() {
            b'n' => self.literal("null").and_then(|()| visitor.visit_unit()),
            _ => Err(self.mismatch(&visitor)),
        }
    }

    #[inline]
    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if self.peek() != b'"' {
            return Err(self.mismatch(&visitor));
        }
        let text = self.string()?;
        visitor.visit_borrowed_str(self.lend(text)?)
    }

    /// The visitor will copy the text, so nothing has to be lent.
    #[inline]
    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if self.peek() != b'"' {
            return Err(self.mismatch(&visitor));
        }
        visitor.visit_str(self.string()?.exact()?)
    }

    fn deserialize_char<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_string(visitor)
    }

    fn deserialize_identifier<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_bytes<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if self.peek() != b'"' {
            return self.deserialize_seq(visitor);
        }
        let text = self.string()?;
        visitor.visit_borrowed_bytes(self.lend(text)?.as_bytes())
    }

    fn deserialize_byte_buf<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_bytes(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.peek() {
            b'n' => self.literal("null").and_then(|()| visitor.visit_none()),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_unit(visitor)
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        if name != RAW_VALUE {
            return visitor.visit_newtype_struct(self);
        }
        let text = Text::Plain(self.skip()?);
        let [key, value] = [RAW_VALUE, self.lend(text)?].map(BorrowedStrDeserializer::new);
        visitor.visit_map(MapDeserializer::new([(key, value)].into_iter()))
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.peek() {
            b'[' => self.visit_array(visitor),
            _ => Err(self.mismatch(&visitor)),
        }
    }

    #[inline]
    fn deserialize_tuple<V: Visitor<'a>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    #[inline]
    fn deserialize_tuple_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.peek() {
            b'{' => self.visit_object(visitor),
            _ => Err(self.mismatch(&visitor)),
        }
    }

    /// serde itself refuses a field that is given twice.
    #[inline]
    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.peek() {
            b'{' => {
                let mut members = Members::open(self)?;
                let value = visitor.visit_map(&mut members);
                members.close(value)
            }
            // JSON-RPC lets params be given by position (https://www.jsonrpc.org/specification, 4.2).
            b'[' if self.is_at_top() => self.visit_array(visitor),
            _ => Err(self.mismatch(&visitor)),
        }
    }

    #[inline]
    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.peek() {
            b'"' => visitor.visit_enum(StrDeserializer::new(self.string()?.exact()?)),
            b'{' => {
                let mut members = Members::open(self)?;
                let value = visitor.visit_enum(&mut members);
                members.close(value)
            }
            _ => Err(self.mismatch(&visitor)),
        }
    }

    #[inline]
    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.skip()?;
        visitor.visit_unit()
    }
}

/// The entries of an open array or object, which `CLOSER` ends.
struct Entries<'r, 'a, 't, const CLOSER: u8> {
    reader: &'r mut Reader<'a, 't>,
    /// How many entries have been started.
    count: usize,
    is_closed: bool,
    /// The key whose value comes next.
    key: Option<Text<'a, 't>>,
}

type Members<'r, 'a, 't> = Entries<'r, 'a, 't, b'}'>;

impl<'r, 'a, 't, const CLOSER: u8> Entries<'r, 'a, 't, CLOSER> {
    const HAS_KEYS: bool = CLOSER == b'}';

    #[inline(always)]
    fn open(reader: &'r mut Reader<'a, 't>) -> Result<Self> {
        reader.open()?;
        Ok(Self {
            reader,
            count: 0,
            is_closed: false,
            key: None,
        })
    }

    /// Moves to the next entry, past a value that was not asked for.
    #[inline(always)]
    fn advance(&mut self) -> Result<bool> {
        if Self::HAS_KEYS && self.key.take().is_some() {
            self.reader.skip()?;
        }
        if self.is_closed || !self.reader.has_entry(self.count == 0, CLOSER)? {
            self.is_closed = true;
            return Ok(false);
        }
        self.count += 1;
        Ok(true)
    }

    /// Passes on what the visitor made of the entries, having read any that it left.
    #[inline(always)]
    fn close<T>(&mut self, value: Result<T>) -> Result<T> {
        if self.is_closed {
            return value;
        }
        let was_refused_unread = self.count == 0;
        self.skip_unread(value.is_ok())?;
        value.map_err(|error| {
            if was_refused_unread {
                error.located()
            } else {
                error
            }
        })
    }

    #[inline(never)]
    fn skip_unread(&mut self, is_refused: bool) -> Result<()> {
        let read = self.count;
        while self.advance()? {
            if Self::HAS_KEYS {
                self.reader.key()?;
            }
            self.reader.skip()?;
        }
        if self.count == read || !is_refused {
            return Ok(());
        }
        let noun = if Self::HAS_KEYS {
            "members"
        } else {
            "elements"
        };
        Err(DecodeError::custom(format_args!(
            "too many {noun}: found {}, expected {read}",
            self.count
        )))
    }
}

impl<'a> de::SeqAccess<'a> for Entries<'_, 'a, '_, b']'> {
    type Error = DecodeError;

    #[inline(always)]
    fn next_element_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        if !self.advance()? {
            return Ok(None);
        }
        match self.reader.value(|reader| seed.deserialize(reader)) {
            Ok(element) => Ok(Some(element)),
            Err(error) => Err(error.in_element(self.count - 1)),
        }
    }
}

impl<'a, 't> Members<'_, 'a, 't> {
    #[inline(always)]
    fn read_key(&mut self, names_field: bool) -> Result<Key<'_, 'a, 't>> {
        let text = self.reader.key()?;
        self.key = Some(text);
        Ok(Key {
            reader: self.reader,
            text,
            names_field,
        })
    }

    #[inline(always)]
    fn read_value<T>(&mut self, read: impl FnOnce(&mut Reader<'a, 't>) -> Result<T>) -> Result<T> {
        let Some(key) = self.key.take() else {
            return Err(DecodeError::custom("a value was read before its key"));
        };
        self.reader
            .value(read)
            .map_err(|error| error.in_member(key.lossy()))
    }
}

impl<'a> de::MapAccess<'a> for Members<'_, 'a, '_> {
    type Error = DecodeError;

    #[inline(always)]
    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        if !self.advance()? {
            return Ok(None);
        }
        seed.deserialize(self.read_key(true)?)
            .map(Some)
            .map_err(DecodeError::located)
    }

    #[inline(always)]
    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value> {
        self.read_value(|reader| seed.deserialize(reader))
    }
}

/// The members of an object whose keys are noted, so that one given twice can be refused.
struct Map<'r, 'a, 't> {
    members: Members<'r, 'a, 't>,
    /// Where its keys start among the reader's.
    first_key: usize,
}

impl<'a> de::MapAccess<'a> for Map<'_, 'a, '_> {
    type Error = DecodeError;

    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        let members = &mut self.members;
        // Looking each time that the count doubles keeps a flood of one key from using up memory.
        if members.count >= 1024 && members.count.is_power_of_two() {
            members.reader.refuse_repeats(self.first_key)?;
        }
        if !members.advance()? {
            return Ok(None);
        }
        members.reader.peek();
        let offset = members.reader.offset();
        let key = members.read_key(false)?;
        key.reader.keys.push(key.text.lossy(), offset);
        seed.deserialize(key)
            .map(Some)
            .map_err(DecodeError::located)
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value> {
        self.members.next_value_seed(seed)
    }
}

impl<'a> de::EnumAccess<'a> for &mut Members<'_, 'a, '_> {
    type Error = DecodeError;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'a>>(self, seed: V) -> Result<(V::Value, Self)> {
        match de::MapAccess::next_key_seed(self, seed)? {
            Some(variant) => Ok((variant, self)),
            None => Err(DecodeError::invalid_length(
                0,
                &"one member, named for the variant",
            )),
        }
    }
}

impl<'a> de::VariantAccess<'a> for &mut Members<'_, 'a, '_> {
    type Error = DecodeError;

    /// A unit variant is written as a string, and its JSON Schema allows nothing else.
    fn unit_variant(self) -> Result<()> {
        Err(DecodeError::invalid_type(
            Unexpected::Map,
            &"the variant's name as a string",
        ))
    }

    fn newtype_variant_seed<T: DeserializeSeed<'a>>(self, seed: T) -> Result<T::Value> {
        self.read_value(|reader| seed.deserialize(reader))
    }

    fn tuple_variant<V: Visitor<'a>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.read_value(|reader| de::Deserializer::deserialize_seq(reader, visitor))
    }

    fn struct_variant<V: Visitor<'a>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.read_value(|reader| de::Deserializer::deserialize_struct(reader, "", fields, visitor))
    }
}
