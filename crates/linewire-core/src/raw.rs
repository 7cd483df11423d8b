//! JSON text, unchecked and checked.

use core::fmt;

use serde::ser::{Error as _, Serialize, Serializer};

use crate::cursor::{self, Known, Token};
use crate::numeral::Numeral;
use crate::simd::Kernel;
use crate::syntax::{self, JsonError};
use crate::verbatim::Verbatim;

/// A value as it stood in a line: UTF-8, but not yet checked to be JSON.
///
/// Reading a member checks the grammar of that one level and skips what is nested in it.
/// Serializing checks all of it first.
///
/// ```
/// use linewire_core::{Kernel, Raw};
///
/// let params = Raw::new(r#"{"name":"echo","arguments":{"n":1}}"#, Kernel::detect());
/// let [name, arguments, meta] = params.get_many(["name", "arguments", "_meta"])?;
/// assert_eq!(name.unwrap().as_str().unwrap(), "echo");
/// assert_eq!(arguments.unwrap().text(), r#"{"n":1}"#);
/// assert!(meta.is_none());
/// # Ok::<(), linewire_core::JsonError>(())
/// ```
#[derive(Clone, Copy)]
pub struct Raw<'a> {
    text: &'a str,
    kernel: Kernel,
    pub(crate) known: Known,
}

impl<'a> Raw<'a> {
    /// Wraps `text`, less the whitespace around it.
    #[inline]
    pub fn new(text: &'a str, kernel: Kernel) -> Self {
        let text = match text.as_bytes() {
            [b'!'..=u8::MAX, .., b'!'..=u8::MAX] => text,
            _ => text.trim_matches(|c| u8::try_from(c).is_ok_and(syntax::is_space)),
        };
        Self::known(text, kernel, Known::Nothing)
    }

    #[inline(always)]
    pub(crate) fn known(text: &'a str, kernel: Kernel, known: Known) -> Self {
        Self {
            text,
            kernel,
            known,
        }
    }

    /// The value that a walk over `source` found.
    #[inline(always)]
    pub(crate) fn of_token(source: &'a str, token: Token, kernel: Kernel) -> Self {
        Self::known(&source[token.start..token.end], kernel, token.known)
    }

    /// The text as it was received.
    #[inline]
    pub fn text(&self) -> &'a str {
        self.text
    }

    /// The kernel that reads this value.
    #[inline]
    pub fn kernel(&self) -> Kernel {
        self.kernel
    }

    /// Whether the text starts as an object does.
    #[inline]
    pub fn is_object(&self) -> bool {
        self.text.starts_with('{')
    }

    /// Whether the text starts as an array does.
    #[inline]
    pub fn is_array(&self) -> bool {
        self.text.starts_with('[')
    }

    /// Whether the text is `null`.
    #[inline]
    pub fn is_null(&self) -> bool {
        self.text == "null"
    }

    /// The value, if it is `true` or `false`.
    #[inline]
    pub fn as_bool(&self) -> Option<bool> {
        self.text.parse().ok()
    }

    /// The value, if it is a whole number in range, however it is spelled: `3`, `3.0` or `3e0`.
    pub fn as_i64(&self) -> Option<i64> {
        self.number()?.to_integer()
    }

    /// As [`as_i64`](Self::as_i64), for a number that is not negative.
    pub fn as_u64(&self) -> Option<u64> {
        self.number()?.to_integer()
    }

    /// The `f64` nearest to the value, if it is a number and not too large for one.
    pub fn as_f64(&self) -> Option<f64> {
        self.number()?.to_f64()
    }

    pub(crate) fn number(&self) -> Option<Numeral<'a>> {
        let numeral = Numeral::read(self.text.as_bytes(), 0).ok()?;
        (numeral.width() == self.text.len()).then_some(numeral)
    }

    /// Checks all of the value, with no recursion.
    ///
    /// # Errors
    /// If it is not exactly one JSON value, or nests deeper than [`MAX_DEPTH`](crate::MAX_DEPTH).
    #[inline]
    pub fn validate(&self) -> Result<Json<'a>, JsonError> {
        if self.known != Known::Nothing {
            return Ok(Json(*self));
        }
        cursor::validate(self.kernel, self.text.as_bytes())?;
        Ok(Json(Self {
            known: Known::Valid,
            ..*self
        }))
    }

    /// Takes the value for JSON with no check. If it is malformed, so is the line that it is
    /// written into, though that still holds no CR or LF.
    #[inline]
    pub fn to_json_unchecked(&self) -> Json<'a> {
        Json(*self)
    }
}

impl fmt::Debug for Raw<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Raw").field(&self.text).finish()
    }
}

/// Compares the text, not the value.
impl PartialEq for Raw<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Raw<'_> {}

impl Serialize for Raw<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.validate()
            .map_err(S::Error::custom)?
            .serialize(serializer)
    }
}

/// One checked JSON value, as text. It serializes as it is, less any CR or LF between tokens.
///
/// ```
/// use linewire_core::Json;
///
/// assert_eq!(Json::parse(" [1, 2] ").unwrap().text(), "[1, 2]");
/// assert_eq!(Json::parse("[1, 2,]").unwrap_err().offset(), 6);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Json<'a>(Raw<'a>);

impl<'a> Json<'a> {
    /// Checks `text`.
    ///
    /// # Errors
    /// As for [`Raw::validate`].
    pub fn parse(text: &'a str) -> Result<Self, JsonError> {
        let indent = syntax::skip_spaces(text.as_bytes(), 0);
        let checked = Raw::new(text, Kernel::detect()).validate();
        checked.map_err(|error| error.fault.at(indent + error.offset))
    }

    /// The text of the value.
    #[inline]
    pub fn text(&self) -> &'a str {
        self.0.text
    }

    /// The same value, for reading its members.
    #[inline]
    pub fn as_raw(&self) -> Raw<'a> {
        self.0
    }
}

impl Serialize for Json<'_> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Verbatim(self.text()).serialize(serializer)
    }
}
