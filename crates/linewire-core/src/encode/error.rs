//! Why nothing was written.

use core::fmt::{self, Write as _};

/// The most bytes that are kept of a `Serialize` impl's own message.
const LONGEST_MESSAGE: usize = 118;

/// Why a message could not be encoded. None of it was written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct EncodeError(Reason);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reason {
    Full,
    ScalarParams,
    BadKey,
    Misuse,
    Custom(Excerpt),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Excerpt {
    bytes: [u8; LONGEST_MESSAGE],
    len: u8,
}

impl fmt::Write for Excerpt {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for character in text.chars() {
            let room = self.bytes[usize::from(self.len)..].get_mut(..character.len_utf8());
            self.len += character.encode_utf8(room.ok_or(fmt::Error)?).len() as u8;
        }
        Ok(())
    }
}

impl EncodeError {
    /// The error of a [`Sink`](crate::Sink) that has no more room.
    #[cold]
    pub const fn full() -> Self {
        Self(Reason::Full)
    }

    /// Whether the sink had no room, so that the same message may fit once it is drained.
    pub const fn is_full(&self) -> bool {
        matches!(self.0, Reason::Full)
    }
}

impl From<Reason> for EncodeError {
    #[cold]
    fn from(reason: Reason) -> Self {
        Self(reason)
    }
}

impl fmt::Display for EncodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match &self.0 {
            Reason::Full => "the message does not fit in the output",
            Reason::ScalarParams => "params must be an object or an array",
            Reason::BadKey => "a map key must be a string, a number or a boolean",
            Reason::Misuse => "a Serialize impl ignored an error, or left a map entry incomplete",
            Reason::Custom(excerpt) => {
                core::str::from_utf8(&excerpt.bytes[..usize::from(excerpt.len)])
                    .map_err(|_| fmt::Error)?
            }
        })
    }
}

impl fmt::Debug for EncodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "EncodeError({self})")
    }
}

impl core::error::Error for EncodeError {}

impl serde::ser::Error for EncodeError {
    #[cold]
    fn custom<T: fmt::Display>(message: T) -> Self {
        let mut excerpt = Excerpt {
            bytes: [0; LONGEST_MESSAGE],
            len: 0,
        };
        // The only error is that the message was cut.
        let _ = write!(excerpt, "{message}");
        Self(Reason::Custom(excerpt))
    }
}
