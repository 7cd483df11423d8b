//! Why nothing was written.

use core::fmt::{self, Write as _};

/// The most bytes that are kept of a path, or of a `Serialize` impl's own message.
const LONGEST_EXCERPT: usize = 118;

/// Why a message could not be encoded. None of it was written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct EncodeError(Reason);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reason {
    Full,
    ScalarParams,
    BadKey,
    Misuse,
    /// Holds the number's path, such as `.rows[2].score`.
    NotFinite(Excerpt),
    /// As `NotFinite`, when the outer steps of the path did not fit.
    NotFiniteDeep(Excerpt),
    Custom(Excerpt),
}

/// A short text that needs no allocation. A write that does not fit is cut, and fails.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Excerpt {
    bytes: [u8; LONGEST_EXCERPT],
    len: u8,
}

impl Excerpt {
    const EMPTY: Self = Self {
        bytes: [0; LONGEST_EXCERPT],
        len: 0,
    };

    fn as_str(&self) -> &str {
        core::str::from_utf8(&self.bytes[..usize::from(self.len)]).unwrap_or_default()
    }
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

    #[cold]
    #[inline(never)]
    pub(super) fn not_finite() -> Self {
        Self(Reason::NotFinite(Excerpt::EMPTY))
    }

    /// Whether the error names the place of its cause.
    pub(super) fn has_path(&self) -> bool {
        matches!(self.0, Reason::NotFinite(_))
    }

    #[cold]
    #[inline(never)]
    pub(super) fn in_member(self, key: &str) -> Self {
        self.below(format_args!(".{key}"))
    }

    #[cold]
    #[inline(never)]
    pub(super) fn in_element(self, index: usize) -> Self {
        self.below(format_args!("[{index}]"))
    }

    /// Puts `step` before the path. A path that grows too long keeps its inner steps.
    fn below(self, step: fmt::Arguments<'_>) -> Self {
        let Reason::NotFinite(inner) = self.0 else {
            return self;
        };
        let mut path = Excerpt::EMPTY;
        match write!(path, "{step}{}", inner.as_str()) {
            Ok(()) => Self(Reason::NotFinite(path)),
            Err(_) => Self(Reason::NotFiniteDeep(inner)),
        }
    }
}

/// The sink has no more room. Unlike an [`EncodeError`], it is returned in a register.
#[derive(Clone, Copy)]
pub(super) struct Full;

impl From<Full> for EncodeError {
    #[inline(always)]
    fn from(_: Full) -> Self {
        Self(Reason::Full)
    }
}

impl From<Reason> for EncodeError {
    #[inline(always)]
    fn from(reason: Reason) -> Self {
        Self(reason)
    }
}

impl fmt::Display for EncodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NOT_FINITE: &str = "the number is NaN or infinite, which JSON cannot hold";
        let cause = match &self.0 {
            Reason::Full => "the message does not fit in the output",
            Reason::ScalarParams => "params must be an object or an array",
            Reason::BadKey => "a map key must be a string, a number or a boolean",
            Reason::Misuse => "a Serialize impl ignored an error, or left a map entry incomplete",
            Reason::NotFinite(path) => {
                let path = path.as_str();
                if !path.is_empty() {
                    write!(f, "{}: ", path.strip_prefix('.').unwrap_or(path))?;
                }
                NOT_FINITE
            }
            Reason::NotFiniteDeep(path) => {
                write!(f, "…{}: ", path.as_str())?;
                NOT_FINITE
            }
            Reason::Custom(message) => message.as_str(),
        };
        f.write_str(cause)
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
        let mut excerpt = Excerpt::EMPTY;
        // The only error is that the message was cut.
        let _ = write!(excerpt, "{message}");
        Self(Reason::Custom(excerpt))
    }
}
