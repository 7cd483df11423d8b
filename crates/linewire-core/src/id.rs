//! Request ids.

use core::fmt;
use core::hash::{Hash, Hasher};

use serde::{Serialize, Serializer};

use crate::code_points::CodePoints;
use crate::number::Decimal;
use crate::verbatim::OneLine;
use crate::{JsonStr, Kernel, Raw};

/// A request's id: a JSON string or number. Ids compare and hash by their exact value, and are
/// written back byte for byte.
///
/// ```
/// use linewire_core::Id;
///
/// let id = |json| Id::parse(json).unwrap();
/// assert_eq!(id("1.0"), id("1"));
/// assert_ne!(id("1"), id("\"1\""));
/// assert_ne!(id("9007199254740993"), id("9007199254740992"));
/// assert_eq!(id("1.0").text(), "1.0");
/// ```
#[derive(Clone, Copy)]
pub struct Id<'a>(&'a str);

impl<'a> Id<'a> {
    /// Reads an id from JSON text, so a string needs its quotes.
    pub fn parse(json: &'a str) -> Option<Self> {
        Raw::new(json, Kernel::portable()).as_id()
    }

    /// `token` must be a valid string or number.
    #[doc(hidden)]
    #[inline(always)]
    pub fn from_token(token: &'a str) -> Self {
        Self(token)
    }

    /// The JSON text as it was received, with its quotes if it is a string.
    #[inline]
    pub fn text(&self) -> &'a str {
        self.0
    }

    /// The value of a number that is a whole one in range, however it is spelled.
    #[inline]
    pub fn as_u64(&self) -> Option<u64> {
        if self.is_string() {
            return None;
        }
        self.0
            .parse()
            .ok()
            .or_else(|| Decimal::new(self.0).to_integer())
    }

    /// The id, if it is a string.
    pub fn as_str(&self) -> Option<JsonStr<'a>> {
        Raw::new(self.0, Kernel::portable()).as_str()
    }

    #[inline]
    fn is_string(&self) -> bool {
        self.0.starts_with('"')
    }

    /// Whether two different tokens have one value.
    fn is_respelling_of(&self, other: &Self) -> bool {
        match (self.is_string(), other.is_string()) {
            (true, true) => CodePoints::new(self.0).eq(CodePoints::new(other.0)),
            (false, false) => match (self.as_u64(), other.as_u64()) {
                (None, None) => Decimal::new(self.0) == Decimal::new(other.0),
                (ours, theirs) => ours == theirs,
            },
            _ => false,
        }
    }
}

impl<'a> Raw<'a> {
    /// The value as an id, if it is a valid string or number.
    pub fn as_id(&self) -> Option<Id<'a>> {
        let is_id = self.as_str().is_some() || self.number().is_some();
        is_id.then_some(Id::from_token(self.text()))
    }
}

impl PartialEq for Id<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || self.is_respelling_of(other)
    }
}

impl Eq for Id<'_> {}

impl Hash for Id<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        if let Some(number) = self.as_u64() {
            state.write_u64(number);
        } else if self.is_string() {
            CodePoints::new(self.0).for_each(|code_point| state.write_u32(code_point));
            state.write_u32(u32::MAX);
        } else {
            Decimal::new(self.0).hash(state);
        }
    }
}

/// Shows the JSON, so that a string cannot be taken for a number.
impl fmt::Display for Id<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0)
    }
}

impl fmt::Debug for Id<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Id({})", self.0)
    }
}

impl Serialize for Id<'_> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        OneLine(self.0).serialize(serializer)
    }
}
