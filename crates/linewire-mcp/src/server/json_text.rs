//! Looks at a value's JSON, and writes it as a string, with no allocation.

use std::{fmt, io};

use serde::{Serialize, Serializer};

/// A value's JSON as a string, written piece by piece.
pub(super) struct JsonText<'a, T>(pub &'a T);

impl<T: Serialize> Serialize for JsonText<'_, T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<T: Serialize> fmt::Display for JsonText<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        serde_json::to_writer(Pieces(f), self.0).map_err(|_| fmt::Error)
    }
}

/// serde_json never splits a character between two writes.
struct Pieces<'a, 'f>(&'a mut fmt::Formatter<'f>);

impl io::Write for Pieces<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = str::from_utf8(bytes).map_err(io::Error::other)?;
        self.0.write_str(text).map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn is_object(value: &impl Serialize) -> serde_json::Result<bool> {
    let mut first = FirstByte(None);
    serde_json::to_writer(&mut first, value)?;
    Ok(first.0 == Some(b'{'))
}

struct FirstByte(Option<u8>);

impl io::Write for FirstByte {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 = self.0.or(bytes.first().copied());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
