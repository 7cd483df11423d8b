//! Why a value is refused, in words that name the field and the rule.

use std::fmt;

use linewire::{DecodeError, JsonError};

/// The deepest nesting that is checked. It is also the decoder's limit.
pub(super) const MAX_DEPTH: usize = 128;
/// The most characters of the peer's text that a message quotes in one place.
const MAX_QUOTE: usize = 64;

/// Why a call's arguments were refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// They are not JSON, or nest too deep.
    Malformed(String),
    /// They break the schema or do not fit the type. The sentence is for the caller to read.
    Invalid(String),
}

impl Refusal {
    pub(super) fn invalid(cause: impl fmt::Display) -> Self {
        Self::Invalid(format!("invalid arguments: {cause}"))
    }
}

impl From<JsonError> for Refusal {
    fn from(error: JsonError) -> Self {
        Self::Malformed(format!("malformed JSON: {error}"))
    }
}

impl From<DecodeError> for Refusal {
    fn from(error: DecodeError) -> Self {
        if error.is_syntax() {
            Self::Malformed(error.to_string())
        } else {
            Self::invalid(error)
        }
    }
}

impl From<Violation> for Refusal {
    fn from(violation: Violation) -> Self {
        if violation == Violation::too_deep() {
            Self::Malformed(violation.rule)
        } else {
            Self::invalid(violation)
        }
    }
}

/// A broken rule, and the place that breaks it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// The place, such as `rows[2].name`. It is empty for the whole value.
    pub path: String,
    /// What is wrong there.
    pub rule: String,
}

impl Violation {
    #[cold]
    pub(super) fn new(rule: impl fmt::Display) -> Self {
        Self {
            path: String::new(),
            rule: rule.to_string(),
        }
    }

    pub(super) fn too_deep() -> Self {
        Self::new(format_args!(
            "JSON nested more than {MAX_DEPTH} levels deep"
        ))
    }

    pub(super) fn repeated(key: impl Iterator<Item = char>) -> Self {
        Self::new(format_args!("duplicate field `{}`", quote(key)))
    }

    pub(super) fn unknown(key: impl Iterator<Item = char>) -> Self {
        Self::new(format_args!(
            "unknown field `{}` (additionalProperties)",
            quote(key)
        ))
    }

    pub(super) fn missing(key: &str) -> Self {
        Self::new(format_args!("missing field `{key}` (required)"))
    }

    pub(super) fn in_member(self, key: impl Iterator<Item = char>) -> Self {
        self.within(&quote(key))
    }

    pub(super) fn in_element(self, index: usize) -> Self {
        self.within(&format!("[{index}]"))
    }

    fn within(mut self, step: &str) -> Self {
        // Depth is a fault of the whole text, and its path would be 128 steps long.
        if self != Self::too_deep() {
            let joins = self.path.is_empty() || self.path.starts_with('[');
            self.path = format!("{step}{}{}", if joins { "" } else { "." }, self.path);
        }
        self
    }
}

impl From<JsonError> for Violation {
    fn from(error: JsonError) -> Self {
        Self::new(format_args!("malformed JSON: {error}"))
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.rule)
    }
}

impl std::error::Error for Violation {}

/// The peer's text, cut short and with control characters escaped.
pub(super) fn quote(mut text: impl Iterator<Item = char>) -> String {
    let start: String = text.by_ref().take(MAX_QUOTE).collect();
    let more = if text.next().is_some() { "…" } else { "" };
    format!("{}{more}", start.escape_debug())
}
