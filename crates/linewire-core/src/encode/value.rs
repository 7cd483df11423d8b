//! The serde serializer.

use serde::ser::{self, Serialize, Serializer};

use super::error::{EncodeError, Full, Reason};
use super::output::Output;
use super::sink::{Sink, SliceSink};
use crate::simd::Kernel;
use crate::verbatim;

/// Writes `value`, and says what it was.
#[inline(always)]
pub(super) fn write_value(
    out: &mut Output<'_, impl Sink>,
    value: &(impl Serialize + ?Sized),
) -> Result<Shape, EncodeError> {
    value.serialize(ValueWriter {
        out: out.reborrow(),
        mode: Ordinary,
    })
}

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
enum Mode {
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

/// [`Mode::Value`] as a type, so that the usual writer has no mode to test or to pass on.
#[derive(Clone, Copy)]
struct Ordinary;

impl From<Ordinary> for Mode {
    #[inline(always)]
    fn from(_: Ordinary) -> Self {
        Self::Value
    }
}

struct ValueWriter<'a, S, M> {
    out: Output<'a, S>,
    mode: M,
}

impl<'a, S: Sink, M: Copy + Into<Mode>> ValueWriter<'a, S, M> {
    /// Writes a number or a boolean, in quotes if it is a key.
    #[inline(always)]
    fn scalar(
        mut self,
        write: impl FnOnce(Output<'_, S>) -> Result<(), Full>,
    ) -> Result<Shape, EncodeError> {
        if self.mode.into() == Mode::Key {
            self.out.write(b"\"")?;
        }
        write(self.out.reborrow())?;
        if self.mode.into() == Mode::Key {
            self.out.write(b"\"")?;
        }
        Ok(Shape::Scalar)
    }

    #[inline(always)]
    fn refuse_as_key(&self) -> Result<(), EncodeError> {
        if self.mode.into() == Mode::Key {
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
        Ok(self.out.name(b"{\"", variant, b"\":")?)
    }
}

macro_rules! integers {
    ($($method:ident($type:ty))*) => {$(
        #[inline]
        #[allow(clippy::unnecessary_fallible_conversions, reason = "some of the types are signed")]
        fn $method(self, value: $type) -> Result<Shape, EncodeError> {
            self.scalar(|out| match u64::try_from(value) {
                Ok(value) => out.unsigned(value),
                Err(_) => out.integer(value),
            })
        }
    )*};
}

macro_rules! floats {
    ($($method:ident($type:ty) => $write:ident)*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Result<Shape, EncodeError> {
            if value.is_finite() {
                self.scalar(|out| out.$write(value))
            } else {
                Err(EncodeError::not_finite())
            }
        }
    )*};
}

impl<'a, S: Sink, M: Copy + Into<Mode>> Serializer for ValueWriter<'a, S, M> {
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

    floats! { serialize_f32(f32) => finite_float serialize_f64(f64) => double }

    #[inline]
    fn serialize_bool(self, value: bool) -> Result<Shape, EncodeError> {
        self.scalar(|mut out| {
            if value {
                out.write(b"true")
            } else {
                out.write(b"false")
            }
        })
    }

    fn serialize_char(self, value: char) -> Result<Shape, EncodeError> {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    #[inline(always)]
    fn serialize_str(mut self, text: &str) -> Result<Shape, EncodeError> {
        match self.mode.into() {
            Mode::OneLine => self.out.sink.put(text.as_bytes()).map(|()| Shape::of(text)),
            Mode::Verbatim => self
                .out
                .without_breaks(text.as_bytes())
                .map(|()| Shape::of(text)),
            _ => {
                self.out.string(text.as_bytes())?;
                Ok(Shape::Scalar)
            }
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
        self.out.write(b"null")?;
        Ok(Shape::Null)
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
        self,
        name: &'static str,
        value: &T,
    ) -> Result<Shape, EncodeError> {
        if name == verbatim::ONE_LINE {
            self.refuse_as_key()?;
            return value.serialize(ValueWriter {
                out: self.out,
                mode: Mode::OneLineWrapper,
            });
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
        write_value(&mut self.out, value).map_err(|error| error.in_member(variant))?;
        self.out.write(b"}")?;
        Ok(Shape::Container)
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
        let mode = if self.mode.into() == Mode::OneLineWrapper {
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

/// How far an object or an array has come.
#[derive(Clone, Copy)]
enum State {
    Empty,
    AfterKey,
    AfterValue(Shape),
    /// Set while an entry is being written, so it stays after an error or a panic, even one that
    /// the `Serialize` impl goes on to ignore.
    Broken,
}

/// Writes the inside of an object or an array.
struct Compound<'a, S> {
    out: Output<'a, S>,
    closer: &'static [u8],
    /// [`Mode::Value`], unless this is a wrapper whose one field is JSON text.
    mode: Mode,
    state: State,
    /// How many elements have been written.
    count: usize,
}

impl<'a, S: Sink> Compound<'a, S> {
    #[inline(always)]
    fn new(out: Output<'a, S>, closer: &'static [u8], mode: Mode) -> Self {
        Self {
            out,
            closer,
            mode,
            state: State::Empty,
            count: 0,
        }
    }

    /// Starts an entry, and says whether it needs a comma.
    #[inline(always)]
    fn begin(&mut self) -> Result<bool, EncodeError> {
        match core::mem::replace(&mut self.state, State::Broken) {
            State::Empty => Ok(false),
            State::AfterValue(_) if self.mode == Mode::Value => Ok(true),
            _ => Err(Reason::Misuse.into()),
        }
    }

    #[inline(always)]
    fn value(&mut self, value: &(impl Serialize + ?Sized)) -> Result<(), EncodeError> {
        self.state = State::AfterValue(write_value(&mut self.out, value)?);
        Ok(())
    }

    #[inline(always)]
    fn element(&mut self, value: &(impl Serialize + ?Sized)) -> Result<(), EncodeError> {
        if self.begin()? {
            self.out.write(b",")?;
        }
        if let Err(error) = self.value(value) {
            return Err(error.in_element(self.count));
        }
        self.count += 1;
        Ok(())
    }

    #[inline(always)]
    fn field(&mut self, key: &str, value: &(impl Serialize + ?Sized)) -> Result<(), EncodeError> {
        if self.begin()? {
            self.out.name(b",\"", key, b"\":")?;
        } else if self.mode == Mode::Value {
            self.out.name(b"\"", key, b"\":")?;
        } else {
            let (out, mode) = (self.out.reborrow(), self.mode);
            self.state = State::AfterValue(value.serialize(ValueWriter { out, mode })?);
            return Ok(());
        }
        self.value(value).map_err(|error| error.in_member(key))
    }

    #[inline(always)]
    fn close(mut self) -> Result<Shape, EncodeError> {
        match self.state {
            State::Empty | State::AfterValue(_) if self.mode == Mode::Value => {
                self.out.write(self.closer)?;
                Ok(Shape::Container)
            }
            State::AfterValue(shape) => Ok(shape),
            _ => Err(Reason::Misuse.into()),
        }
    }
}

/// serde has six traits for the same two things.
macro_rules! forward {
    ($($trait:ident::$method:ident => $target:ident($($key:ident)?);)*) => {$(
        impl<S: Sink> ser::$trait for Compound<'_, S> {
            type Ok = Shape;
            type Error = EncodeError;

            #[inline(always)]
            fn $method<T: Serialize + ?Sized>(
                &mut self,
                $($key: &'static str,)?
                value: &T,
            ) -> Result<(), EncodeError> {
                self.$target($($key,)? value)
            }

            #[inline(always)]
            fn end(self) -> Result<Shape, EncodeError> {
                self.close()
            }
        }
    )*};
}

forward! {
    SerializeSeq::serialize_element => element();
    SerializeTuple::serialize_element => element();
    SerializeTupleStruct::serialize_field => element();
    SerializeTupleVariant::serialize_field => element();
    SerializeStruct::serialize_field => field(key);
    SerializeStructVariant::serialize_field => field(key);
}

impl<S: Sink> ser::SerializeMap for Compound<'_, S> {
    type Ok = Shape;
    type Error = EncodeError;

    #[inline]
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), EncodeError> {
        if self.begin()? {
            self.out.write(b",")?;
        }
        key.serialize(ValueWriter {
            out: self.out.reborrow(),
            mode: Mode::Key,
        })?;
        self.out.write(b":")?;
        self.state = State::AfterKey;
        Ok(())
    }

    #[inline]
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), EncodeError> {
        match core::mem::replace(&mut self.state, State::Broken) {
            State::AfterKey => self.value(value),
            _ => Err(Reason::Misuse.into()),
        }
    }

    #[inline]
    fn serialize_entry<K: Serialize + ?Sized, V: Serialize + ?Sized>(
        &mut self,
        key: &K,
        value: &V,
    ) -> Result<(), EncodeError> {
        self.serialize_key(key)?;
        self.serialize_value(value)
            .map_err(|error| in_entry(error, key))
    }

    #[inline]
    fn end(self) -> Result<Shape, EncodeError> {
        self.close()
    }
}

/// Adds a map's key to the path of `error`. A sink cannot be read, so the key is written again.
#[cold]
fn in_entry(error: EncodeError, key: &(impl Serialize + ?Sized)) -> EncodeError {
    if !error.has_path() {
        return error;
    }
    let mut buffer = [0; 66];
    let mut sink = SliceSink::new(&mut buffer);
    let out = Output {
        sink: &mut sink,
        kernel: Kernel::portable(),
    };
    let name = match (
        key.serialize(ValueWriter {
            out,
            mode: Mode::Key,
        }),
        sink.written(),
    ) {
        (Ok(_), [b'"', name @ .., b'"']) => core::str::from_utf8(name).ok(),
        _ => None,
    };
    error.in_member(name.unwrap_or("…"))
}
