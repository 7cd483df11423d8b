//! Strings that are checked but still escaped.

use core::fmt::{self, Write as _};

use serde::{Serialize, Serializer};

use crate::code_points::{CodePoints, token_spells, unquote};
use crate::cursor::{Cursor, Known};
use crate::raw::{Json, Raw};
use crate::verbatim::OneLine;

/// A checked JSON string, still escaped. It compares and displays as the text that it means, and
/// serializes as it was received, with no second scan.
///
/// ```
/// use linewire_core::{Kernel, Raw};
///
/// let method = Raw::new(r#""tools\/call""#, Kernel::detect()).as_str().unwrap();
/// assert_eq!(method, "tools/call");
/// assert_eq!(method.as_plain(), None);
/// assert_eq!(method.to_string(), "tools/call");
/// ```
#[derive(Clone, Copy)]
pub struct JsonStr<'a>(Raw<'a>);

impl<'a> JsonStr<'a> {
    /// `token` must be known as a plain or an escaped string.
    #[inline(always)]
    pub(crate) fn new(token: Raw<'a>) -> Self {
        Self(token)
    }

    /// The text, if it has no escapes and so can be borrowed.
    #[inline]
    pub fn as_plain(&self) -> Option<&'a str> {
        (self.0.known == Known::PlainString).then(|| unquote(self.0.text()))
    }

    /// The characters that the string means. A lone surrogate becomes U+FFFD.
    pub fn chars(&self) -> impl Iterator<Item = char> + Clone + use<'a> {
        CodePoints::new(self.0.text()).map(to_char)
    }

    /// The string as JSON, with its quotes and escapes.
    #[inline]
    pub fn as_json(&self) -> Json<'a> {
        self.0.to_json_unchecked()
    }
}

impl<'a> Raw<'a> {
    /// The value as a string, if it is a valid one.
    #[inline]
    pub fn as_str(&self) -> Option<JsonStr<'a>> {
        let known = match self.known {
            Known::Nothing | Known::Valid => self.check_string()?,
            string => string,
        };
        Some(JsonStr::new(Self::known(self.text(), self.kernel(), known)))
    }

    fn check_string(&self) -> Option<Known> {
        if !self.text().starts_with('"') {
            return None;
        }
        let token = Cursor::new(self.text().as_bytes(), 0)
            .value(self.kernel())
            .ok()?;
        (token.end == self.text().len()).then_some(token.known)
    }
}

fn to_char(code_point: u32) -> char {
    char::from_u32(code_point).unwrap_or(char::REPLACEMENT_CHARACTER)
}

impl PartialEq<str> for JsonStr<'_> {
    #[inline]
    fn eq(&self, text: &str) -> bool {
        match self.as_plain() {
            Some(plain) => plain == text,
            None => token_spells(self.0.text().as_bytes(), text),
        }
    }
}

impl PartialEq<&str> for JsonStr<'_> {
    #[inline]
    fn eq(&self, text: &&str) -> bool {
        self == *text
    }
}

impl PartialEq for JsonStr<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || CodePoints::new(self.0.text()).eq(CodePoints::new(other.0.text()))
    }
}

impl Eq for JsonStr<'_> {}

impl fmt::Display for JsonStr<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = CodePoints::new(self.0.text());
        while let Some(escape) = memchr::memchr(b'\\', rest.0.as_bytes()) {
            f.write_str(&rest.0[..escape])?;
            rest.0 = &rest.0[escape..];
            f.write_char(rest.next().map(to_char).ok_or(fmt::Error)?)?;
        }
        f.write_str(rest.0)
    }
}

impl fmt::Debug for JsonStr<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.text())
    }
}

impl Serialize for JsonStr<'_> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        OneLine(self.0.text()).serialize(serializer)
    }
}
