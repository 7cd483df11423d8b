//! Sets of JSON types, and the reading of JSON text that every walk shares.

use std::borrow::Cow;
use std::fmt;
use std::ops::{BitAnd, BitOr};

use linewire::{JsonStr, Raw};
use serde_json::Value;

/// A set of JSON Schema's types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Types(u8);

const NAMES: [(&str, Types); 7] = [
    ("string", Types::STRING),
    ("number", Types::NUMBER),
    ("integer", Types::INTEGER),
    ("boolean", Types::BOOLEAN),
    ("array", Types::ARRAY),
    ("object", Types::OBJECT),
    ("null", Types::NULL),
];

impl Types {
    pub(super) const NONE: Self = Self(0);
    /// `null`.
    pub const NULL: Self = Self(1);
    /// `true` and `false`.
    pub const BOOLEAN: Self = Self(2);
    /// Whole numbers.
    pub const INTEGER: Self = Self(4);
    /// All numbers, the whole ones included.
    pub const NUMBER: Self = Self(4 | 8);
    /// Strings.
    pub const STRING: Self = Self(16);
    /// Arrays.
    pub const ARRAY: Self = Self(32);
    /// Objects.
    pub const OBJECT: Self = Self(64);
    /// Every value.
    pub const ANY: Self = Self(127);

    /// Whether every type of `other` is in this set.
    pub fn contains(self, other: Self) -> bool {
        self & other == other
    }

    /// Reads the value of a `type` keyword, if it is a valid one.
    pub(super) fn named(keyword: &Value) -> Option<Self> {
        let one = |name: &Value| Some(NAMES.iter().find(|(known, _)| name == known)?.1);
        match keyword {
            Value::Array(names) if !names.is_empty() => names
                .iter()
                .try_fold(Self::NONE, |all, name| Some(all | one(name)?)),
            name => one(name),
        }
    }

    pub(super) fn of_value(value: &Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(n) if n.as_f64().is_some_and(|n| n.fract() == 0.0) => Self::INTEGER,
            Value::Number(_) => Self::NUMBER,
            Value::String(_) => Self::STRING,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
    }

    /// The type of a JSON text. A number is an integer only if it is written as one, so `3.0` and
    /// `-0` are not.
    #[inline]
    pub(super) fn of_text(value: Raw<'_>) -> Self {
        match value.text().as_bytes() {
            [b'"', ..] => Self::STRING,
            [b'{', ..] => Self::OBJECT,
            [b'[', ..] => Self::ARRAY,
            [b't' | b'f', ..] => Self::BOOLEAN,
            [b'n', ..] => Self::NULL,
            b"-0" => Self::NUMBER,
            number if number.iter().any(|b| b".eE".contains(b)) => Self::NUMBER,
            _ => Self::INTEGER,
        }
    }
}

impl BitOr for Types {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Types {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// Writes the names as in `string or null`.
impl fmt::Display for Types {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut written = Self::NONE;
        for (name, types) in NAMES {
            if self.contains(types) && !written.contains(types) {
                let joint = if written == Self::NONE { "" } else { " or " };
                write!(f, "{joint}{name}")?;
                written = written | types;
            }
        }
        if written == Self::NONE {
            f.write_str("no value")?;
        }
        Ok(())
    }
}

/// The text that a JSON string means, borrowed if it has no escapes.
pub(super) fn unescape(string: JsonStr<'_>) -> Cow<'_, str> {
    string
        .as_plain()
        .map_or_else(|| string.to_string().into(), Cow::Borrowed)
}
