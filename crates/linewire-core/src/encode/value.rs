//! The serde serializer.

use serde::ser::{Serialize, Serializer};

use super::compound::Compound;
use super::error::Reason;
use super::output::Output;
use super::{EncodeError, Sink, verbatim};

/// What was written. A `Serialize` impl can get one only by writing a whole value.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    Null,
    Scalar,
    Container,
}

impl Shape {
    #[inline(always)]
    fn of(json: &str) -> Self {
        match json.as_bytes().first() {
            Some(b'{' | b'[') => Self::Container,
            Some(b'n') => Self::Null,
            _ => Self::Scalar,
        }
    }
}

/// What the value being written stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Value,
    /// A map's key, which must come out as a string.
    Key,
    /// A string that is JSON text.
    Verbatim,
    /// A wrapper around JSON text with no line break.
    OneLineWrapper,
    /// The string inside that wrapper.
    OneLine,
}

pub(super) struct ValueWriter<'a, S> {
    pub(super) out: Output<'a, S>,
    pub(super) mode: Mode,
}

impl<'a, S: Sink> ValueWriter<'a, S> {
    #[inline(always)]
    fn scalar(mut self, text: &str) -> Result<Shape, EncodeError> {
        if self.mode == Mode::Key {
            self.out.write_between(b"\"", text.as_bytes(), b"\"")?;
        } else {
            self.out.write(text.as_bytes())?;
        }
        Ok(Shape::Scalar)
    }

    #[inline(always)]
    fn refuse_as_key(&self) -> Result<(), EncodeError> {
        if self.mode == Mode::Key {
            Err(Reason::BadKey.into())
        } else {
            Ok(())
        }
    }

    #[inline(always)]
    fn open(
        mut self,
        opener: &[u8],
        closer: &'static [u8],
    ) -> Result<Compound<'a, S>, EncodeError> {
        self.refuse_as_key()?;
        self.out.write(opener)?;
        Ok(Compound::new(self.out, closer, Mode::Value))
    }

    /// Opens the object that names an enum's variant.
    #[inline(always)]
    fn tag(&mut self, variant: &str) -> Result<(), EncodeError> {
        self.refuse_as_key()?;
        self.out.string_between(b"{\"", variant, b"\":")
    }
}

macro_rules! integers {
    ($($method:ident($type:ty))*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Result<Shape, EncodeError> {
            self.scalar(itoa::Buffer::new().format(value))
        }
    )*};
}

macro_rules! floats {
    ($($method:ident($type:ty))*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Result<Shape, EncodeError> {
            if value.is_finite() {
                self.scalar(zmij::Buffer::new().format_finite(value))
            } else {
                Err(EncodeError::not_finite())
            }
        }
    )*};
}

impl<'a, S: Sink> Serializer for ValueWriter<'a, S> {
    type Ok = Shape;
    type Error = EncodeError;
    type SerializeSeq = Compound<'a, S>;
    type SerializeTuple = Compound<'a, S>;
    type SerializeTupleStruct = Compound<'a, S>;
    type SerializeTupleVariant = Compound<'a, S>;
    type SerializeMap = Compound<'a, S>;
    type SerializeStruct = Compound<'a, S>;
    type SerializeStructVariant = Compound<'a, S>;

    integers! {
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
        serialize_i128(i128) serialize_u128(u128)
    }

    floats! { serialize_f32(f32) serialize_f64(f64) }

    #[inline]
    fn serialize_bool(self, value: bool) -> Result<Shape, EncodeError> {
        if value {
            self.scalar("true")
        } else {
            self.scalar("false")
        }
    }

    fn serialize_char(self, value: char) -> Result<Shape, EncodeError> {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    #[inline(always)]
    fn serialize_str(mut self, text: &str) -> Result<Shape, EncodeError> {
        match self.mode {
            Mode::OneLine => self.out.sink.put(text.as_bytes()).map(|()| Shape::of(text)),
            Mode::Verbatim => self
                .out
                .without_breaks(text.as_bytes())
                .map(|()| Shape::of(text)),
            _ => self.out.string(text).map(|()| Shape::Scalar),
        }
    }

    fn collect_str<T: core::fmt::Display + ?Sized>(
        mut self,
        value: &T,
    ) -> Result<Shape, EncodeError> {
        self.out.display(value).map(|()| Shape::Scalar)
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<Shape, EncodeError> {
        self.collect_seq(bytes)
    }

    #[inline]
    fn serialize_none(self) -> Result<Shape, EncodeError> {
        self.serialize_unit()
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Shape, EncodeError> {
        value.serialize(self)
    }

    #[inline]
    fn serialize_unit(mut self) -> Result<Shape, EncodeError> {
        self.refuse_as_key()?;
        self.out.write(b"null").map(|()| Shape::Null)
    }

    #[inline]
    fn serialize_unit_struct(self, _: &'static str) -> Result<Shape, EncodeError> {
        self.serialize_unit()
    }

    #[inline]
    fn serialize_unit_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
    ) -> Result<Shape, EncodeError> {
        self.serialize_str(variant)
    }

    #[inline(always)]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        mut self,
        name: &'static str,
        value: &T,
    ) -> Result<Shape, EncodeError> {
        if name == verbatim::ONE_LINE {
            self.refuse_as_key()?;
            self.mode = Mode::OneLineWrapper;
        }
        value.serialize(self)
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        mut self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<Shape, EncodeError> {
        self.tag(variant)?;
        self.out.value(value)?;
        self.out.write(b"}").map(|()| Shape::Container)
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Result<Compound<'a, S>, EncodeError> {
        self.open(b"[", b"]")
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<Compound<'a, S>, EncodeError> {
        self.open(b"[", b"]")
    }

    #[inline]
    fn serialize_tuple_struct(
        self,
        _: &'static str,
        _: usize,
    ) -> Result<Compound<'a, S>, EncodeError> {
        self.open(b"[", b"]")
    }

    #[inline]
    fn serialize_tuple_variant(
        mut self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Compound<'a, S>, EncodeError> {
        self.tag(variant)?;
        self.open(b"[", b"]}")
    }

    #[inline]
    fn serialize_map(self, _: Option<usize>) -> Result<Compound<'a, S>, EncodeError> {
        self.open(b"{", b"}")
    }

    #[inline(always)]
    fn serialize_struct(
        self,
        name: &'static str,
        _: usize,
    ) -> Result<Compound<'a, S>, EncodeError> {
        if !verbatim::is_wrapper(name) {
            return self.open(b"{", b"}");
        }
        self.refuse_as_key()?;
        let mode = if self.mode == Mode::OneLineWrapper {
            Mode::OneLine
        } else {
            Mode::Verbatim
        };
        Ok(Compound::new(self.out, b"", mode))
    }

    #[inline]
    fn serialize_struct_variant(
        mut self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Compound<'a, S>, EncodeError> {
        self.tag(variant)?;
        self.open(b"{", b"}}")
    }
}
