//! Why a payload could not be decoded.

use std::fmt::{self, Display, Write};

use linewire_core::{JsonError, Raw};
use serde::de::{self, Expected, Unexpected};

use super::culprit::{Culprit, MOST_PLACES, Step};
use super::narrowing;

pub(super) type Result<T> = std::result::Result<T, DecodeError>;

/// The deepest nesting that is decoded.
pub(super) const MAX_DEPTH: usize = 128;
/// The most characters of the peer's text that an error quotes in one place.
const MAX_QUOTE: usize = 64;
/// The most bytes of a message, whoever wrote it.
const MAX_MESSAGE: usize = 2048;

/// A payload that could not be decoded. It displays as the field's path and the cause, such as
/// `rows[2].name: invalid type: null, expected a string`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DecodeError(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    /// Steps such as `.name` and `[2]`, from the outside in.
    path: String,
    message: String,
    syntax: bool,
    /// The value that was refused, until it is known where that stands.
    culprit: Option<Culprit>,
}

impl DecodeError {
    /// Whether the payload is malformed or nests too deep, rather than being of the wrong shape.
    pub fn is_syntax(&self) -> bool {
        self.0.syntax
    }

    #[cold]
    fn new(cause: &dyn Display, syntax: bool) -> Self {
        let mut message = Bounded(String::new());
        if write!(message, "{cause}").is_err() {
            message.0.push('…');
        }
        Self(Box::new(Details {
            path: String::new(),
            message: message.0,
            syntax,
            culprit: None,
        }))
    }

    pub(super) fn malformed(cause: JsonError) -> Self {
        if cause.is_too_deep() {
            return Self::too_deep();
        }
        Self::new(&format_args!("malformed JSON: {cause}"), true)
    }

    #[cold]
    pub(super) fn too_deep() -> Self {
        Self::new(
            &format_args!("JSON nested more than {MAX_DEPTH} levels deep"),
            true,
        )
    }

    #[cold]
    pub(super) fn lone_surrogate() -> Self {
        Self::new(
            &"the string holds a lone surrogate, which is not Unicode text",
            false,
        )
    }

    pub(super) fn big_integer(digits: &str) -> Self {
        Self::new(
            &format_args!(
                "the integer {} is past 64 bits and does not fit",
                quote(digits)
            ),
            false,
        )
    }

    pub(super) fn out_of_range(text: &str) -> Self {
        Self::new(
            &format_args!("the number {} is out of range", quote(text)),
            false,
        )
    }

    pub(super) fn narrowed(text: &str) -> Self {
        let found = Unexpected::Float(text.parse().unwrap_or_default());
        let cause = format!("the number {} would be an infinite f32", quote(text));
        Self::new(&cause, false).blaming(found)
    }

    /// A number of the peer's, as an error names it.
    pub(super) fn name_number(text: &str) -> String {
        format!("number {}", quote(text))
    }

    pub(super) fn repeated_key(key: impl Iterator<Item = char>) -> Self {
        let key = String::from_iter(key.take(MAX_QUOTE + 1));
        Self::new(&format_args!("duplicate key `{}`", quote(&key)), false)
    }

    #[cold]
    pub(super) fn in_member(mut self, key: &str) -> Self {
        self.0.path.insert_str(0, &format!(".{}", quote(key)));
        self
    }

    #[cold]
    pub(super) fn in_element(mut self, index: usize) -> Self {
        self.0.path.insert_str(0, &format!("[{index}]"));
        self
    }

    fn blaming(mut self, found: Unexpected<'_>) -> Self {
        self.0.culprit = Culprit::of(found);
        self
    }

    /// Says that the error is about the value being read, and not about one inside it.
    #[cold]
    pub(super) fn located(mut self) -> Self {
        self.0.culprit = None;
        self
    }

    /// Gives an error that arose in `value` the path to its culprit. If several fields hold the
    /// culprit's value, it names them as `a or b`.
    pub(super) fn located_in(mut self, value: Raw<'_>) -> Self {
        let Some(culprit) = self.0.culprit.take().filter(|_| value.is_object()) else {
            return self;
        };
        let places = culprit.places(value);
        let name = |steps: &Vec<Step>| {
            String::from_iter(steps.iter().map(|step| match step {
                Step::Member(key) => format!(".{}", quote(key)),
                Step::Element(index) => format!("[{index}]"),
            }))
        };
        let mut names = Vec::from_iter(places.iter().map(name));
        if let Some(last) = names.get_mut(MOST_PLACES) {
            *last = ".another field".to_owned();
        }
        names
            .iter_mut()
            .skip(1)
            .for_each(|name| name.replace_range(..1, " or "));
        self.0.path = names.concat();
        self
    }

    fn mismatch(what: &str, found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Str(text) => format!("string \"{}\"", quote(text)),
            Unexpected::Unit => "null".to_owned(),
            Unexpected::Seq => "array".to_owned(),
            Unexpected::Map => "object".to_owned(),
            other => other.to_string(),
        };
        Self::new(
            &format_args!("invalid {what}: {found}, expected {expected}"),
            false,
        )
    }
}

impl Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { path, message, .. } = &*self.0;
        if !path.is_empty() {
            write!(f, "{}: ", path.strip_prefix('.').unwrap_or(path))?;
        }
        f.write_str(message)
    }
}

impl std::error::Error for DecodeError {}

impl de::Error for DecodeError {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(&message, false)
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        narrowing::note_refusal(found, expected);
        Self::mismatch("type", found, expected).blaming(found)
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let error = Self::mismatch("value", found, expected);
        match found {
            // A type says this of the container that it has just read.
            Unexpected::Seq | Unexpected::Map => error,
            _ => error.blaming(found),
        }
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        Self::custom(de::value::Error::unknown_variant(&quote(variant), expected))
            .blaming(Unexpected::Str(variant))
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        Self::custom(de::value::Error::unknown_field(&quote(field), expected))
    }
}

/// The peer's text, cut short and with control characters escaped.
fn quote(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTE) {
        Some((end, _)) => format!("{}…", text[..end].escape_debug()),
        None => text.escape_debug().to_string(),
    }
}

/// A string that refuses to grow past [`MAX_MESSAGE`].
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for character in text.chars() {
            if self.0.len() >= MAX_MESSAGE {
                return Err(fmt::Error);
            }
            self.0.push(character);
        }
        Ok(())
    }
}
