//! Writes the inside of objects and arrays.

use serde::ser::{self, Serialize};

use super::error::Reason;
use super::output::Output;
use super::value::{Mode, Shape};
use super::{EncodeError, Sink, SliceSink};
use crate::Kernel;

#[derive(Clone, Copy)]
enum State {
    Empty,
    AfterKey,
    AfterValue(Shape),
    /// Set while an entry is being written, so it stays after an error or a panic, even one that
    /// the `Serialize` impl goes on to ignore.
    Broken,
}

pub(super) struct Compound<'a, S> {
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
    pub(super) fn new(out: Output<'a, S>, closer: &'static [u8], mode: Mode) -> Self {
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
        self.state = State::AfterValue(value.serialize(self.out.writer(self.mode))?);
        Ok(())
    }

    #[inline(always)]
    fn element(&mut self, value: &(impl Serialize + ?Sized)) -> Result<(), EncodeError> {
        if self.begin()? {
            self.out.write(b",")?;
        }
        self.value(value)
            .map_err(|error| error.in_element(self.count))?;
        self.count += 1;
        Ok(())
    }

    #[inline(always)]
    fn field(&mut self, key: &str, value: &(impl Serialize + ?Sized)) -> Result<(), EncodeError> {
        if self.begin()? {
            self.out.string_between(b",\"", key, b"\":")?;
        } else if self.mode == Mode::Value {
            self.out.string_between(b"\"", key, b"\":")?;
        }
        self.value(value).map_err(|error| error.in_member(key))
    }

    #[inline(always)]
    fn close(mut self) -> Result<Shape, EncodeError> {
        match self.state {
            State::Empty | State::AfterValue(_) if self.mode == Mode::Value => {
                self.out.write(self.closer).map(|()| Shape::Container)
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
        key.serialize(self.out.writer(Mode::Key))?;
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
    let mut out = Output {
        sink: &mut SliceSink::new(&mut buffer),
        kernel: Kernel::portable(),
    };
    let name = match (key.serialize(out.writer(Mode::Key)), out.sink.written()) {
        (Ok(_), [b'"', name @ .., b'"']) => core::str::from_utf8(name).ok(),
        _ => None,
    };
    error.in_member(name.unwrap_or("…"))
}
