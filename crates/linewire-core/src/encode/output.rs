//! Writes single tokens into a sink.

use core::fmt::{self, Write as _};

use serde::ser::{Error as _, Serialize};

use super::sink::MOST_WANTED;
use super::value::{Mode, Shape, ValueWriter};
use super::{EncodeError, Sink};
use crate::Kernel;
use crate::scan::escape;

pub(super) struct Output<'a, S> {
    pub(super) sink: &'a mut S,
    pub(super) kernel: Kernel,
}

impl<S: Sink> Output<'_, S> {
    #[inline(always)]
    pub(super) fn writer(&mut self, mode: Mode) -> ValueWriter<'_, S> {
        let out = Output {
            sink: &mut *self.sink,
            kernel: self.kernel,
        };
        ValueWriter { out, mode }
    }

    #[inline(always)]
    pub(super) fn value(
        &mut self,
        value: &(impl Serialize + ?Sized),
    ) -> Result<Shape, EncodeError> {
        value.serialize(self.writer(Mode::Value))
    }

    /// Writes a few bytes.
    #[inline(always)]
    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<(), EncodeError> {
        self.write_between(b"", bytes, b"")
    }

    #[inline(always)]
    pub(super) fn write_between(
        &mut self,
        before: &[u8],
        bytes: &[u8],
        after: &[u8],
    ) -> Result<(), EncodeError> {
        let len = before.len() + bytes.len() + after.len();
        let room = self
            .sink
            .spare(len)
            .get_mut(..len)
            .ok_or_else(EncodeError::full)?;
        let (front, room) = room.split_at_mut(before.len());
        let (middle, back) = room.split_at_mut(bytes.len());
        front.copy_from_slice(before);
        middle.copy_from_slice(bytes);
        back.copy_from_slice(after);
        self.sink.commit(len);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn string(&mut self, text: &str) -> Result<(), EncodeError> {
        self.string_between(b"\"", text, b"\"")
    }

    /// Writes `text` escaped. The quotes are part of `before` and `after`.
    #[inline(always)]
    pub(super) fn string_between(
        &mut self,
        before: &[u8],
        text: &str,
        after: &[u8],
    ) -> Result<(), EncodeError> {
        if escape::is_short_and_plain(text.as_bytes()) {
            return self.write_between(before, text.as_bytes(), after);
        }
        self.write(before)?;
        write_escaped(self.sink, self.kernel, text.as_bytes())?;
        self.write(after)
    }

    /// Writes what `value` displays, as a string.
    pub(super) fn display(
        &mut self,
        value: &(impl fmt::Display + ?Sized),
    ) -> Result<(), EncodeError> {
        self.write(b"\"")?;
        let mut escaper = Escaper {
            out: self,
            outcome: Ok(()),
        };
        let displayed = write!(escaper, "{value}");
        escaper.outcome?;
        displayed.map_err(EncodeError::custom)?;
        self.write(b"\"")
    }

    /// Writes JSON text without its line breaks, which valid JSON has only between tokens.
    pub(super) fn without_breaks(&mut self, json: &[u8]) -> Result<(), EncodeError> {
        let mut start = 0;
        for at in memchr::memchr2_iter(b'\n', b'\r', json) {
            self.sink.put(&json[start..at])?;
            start = at + 1;
        }
        self.sink.put(&json[start..])
    }
}

pub(super) fn write_escaped(
    sink: &mut impl Sink,
    kernel: Kernel,
    mut text: &[u8],
) -> Result<(), EncodeError> {
    while !text.is_empty() {
        let room = sink.spare((text.len() + escape::BLOCK_ROOM).min(MOST_WANTED));
        let (read, written) = escape::escape(kernel, text, room);
        if read == 0 {
            return Err(EncodeError::full());
        }
        sink.commit(written);
        text = &text[read..];
    }
    Ok(())
}

struct Escaper<'a, 'o, S> {
    out: &'a mut Output<'o, S>,
    /// Kept here because a `Display` impl may drop the error.
    outcome: Result<(), EncodeError>,
}

impl<S: Sink> fmt::Write for Escaper<'_, '_, S> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        write_escaped(self.out.sink, self.out.kernel, text.as_bytes()).map_err(|error| {
            self.outcome = Err(error);
            fmt::Error
        })
    }
}
