//! Typed reports of bad input and misbehaving handlers.

use std::fmt::{self, Write};

use linewire_core::{Cause, Invalid};

use crate::reader::{Line, Refusal};

const EXCERPT_BYTES: usize = 80;
const SENTENCE_BYTES: usize = 1024;

/// A report of something that the connection refused or worked around.
///
/// It reaches [`Handler::diagnostic`](crate::Handler::diagnostic), which by default calls
/// [`log`](Self::log).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    problem: Problem,
    place: Place,
    excerpt: String,
}

/// Where in the input a line begins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Place {
    pub(crate) line: u64,
    pub(crate) offset: u64,
}

/// The cause of a [`Diagnostic`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Problem {
    /// The line is no valid JSON-RPC message.
    Invalid(Cause),
    /// The line is longer than this limit, in bytes.
    LineTooLong(usize),
    /// The input ended in the middle of a message.
    CutOff,
    /// A batch came in a dialect that has none.
    BatchNotAllowed,
    /// A batch has more messages than this limit.
    BatchTooLong(usize),
    /// A request has the id of one that is still in flight.
    DuplicateId,
    /// A request was refused because a queue is full.
    Overloaded,
    /// A response answers no pending call: it is late, or its id is unknown or missing.
    UnexpectedResponse,
    /// A response's `error` is no object with an integer `code` and a string `message`.
    MalformedError,
    /// Progress came for no pending call.
    UnexpectedProgress,
    /// The message does not fit the type that a transport reads it into.
    Undecodable,
    /// A message departs from its protocol's specification, and was read as well as it could be.
    /// The diagnostic's [`excerpt`](Diagnostic::excerpt) says how it departs.
    Nonconforming,
    /// The grace period ended while this many calls were unfinished.
    Abandoned(usize),
    /// A handler or callback panicked.
    Panicked,
}

impl Problem {
    /// Whether the line is not JSON at all.
    pub(crate) fn is_syntax(self) -> bool {
        self == Self::CutOff || matches!(self, Self::Invalid(cause) if cause.is_syntax())
    }

    /// The problem of a line that did not parse.
    #[doc(hidden)] // For crates of this project, which pin this one's exact version.
    pub fn of_line(line: &Line<'_>, invalid: &Invalid<'_>) -> Self {
        let ends_inside_character =
            || str::from_utf8(line.bytes()).is_err_and(|error| error.error_len().is_none());
        match invalid.cause() {
            Cause::Torn | Cause::PrettyPrinted if !line.is_terminated() => Self::CutOff,
            Cause::InvalidUtf8 if !line.is_terminated() && ends_inside_character() => Self::CutOff,
            cause => Self::Invalid(cause),
        }
    }

    /// The problem of a line that a reader with this limit refused.
    #[doc(hidden)] // For crates of this project, which pin this one's exact version.
    pub fn of_refusal(refusal: Refusal, line_limit: usize) -> Self {
        match refusal {
            Refusal::TooLong => Self::LineTooLong(line_limit),
            Refusal::Utf16 => Self::Invalid(Cause::Utf16),
        }
    }
}

impl Diagnostic {
    /// A report on line number `line`, which begins at byte `offset` with `text`.
    #[doc(hidden)] // For crates of this project, which pin this one's exact version.
    pub fn new(problem: Problem, line: u64, offset: u64, text: &[u8]) -> Self {
        let place = Place { line, offset };
        let mut end = text.len().min(EXCERPT_BYTES);
        while end + 3 > EXCERPT_BYTES && text.get(end).is_some_and(|byte| byte & 0xC0 == 0x80) {
            end -= 1;
        }
        let more = if end < text.len() { "..." } else { "" };
        Self {
            problem,
            place,
            excerpt: format!("{}{more}", Escaped(&text[..end])),
        }
    }

    /// A report that belongs to no input line, with a sentence in the place of the excerpt.
    #[doc(hidden)]
    pub fn with_sentence(problem: Problem, sentence: impl fmt::Display) -> Self {
        let sentence = sentence.to_string();
        let kept = &sentence.as_bytes()[..sentence.len().min(SENTENCE_BYTES)];
        Self {
            problem,
            place: Place::default(),
            excerpt: Escaped(kept).to_string(),
        }
    }

    /// What went wrong.
    pub fn problem(&self) -> Problem {
        self.problem
    }

    /// The number of the input line, from 1. It is 0 for a report that belongs to no line.
    pub fn line(&self) -> u64 {
        self.place.line
    }

    /// The byte offset in the input at which that line begins.
    pub fn offset(&self) -> u64 {
        self.place.offset
    }

    /// The start of the line, escaped so that it is safe to print.
    pub fn excerpt(&self) -> &str {
        &self.excerpt
    }

    /// Writes this to stderr, without ever blocking. Past 20 in a second they are only counted.
    pub fn log(&self) {
        crate::log::write(self);
    }

    /// Gives what was logged up to 200 ms to reach stderr. A process that returns from `main` does
    /// so by itself.
    #[doc(hidden)]
    pub fn flush_log() {
        crate::log::flush();
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.place.line > 0 {
            write!(f, "line {} (byte {}): ", self.place.line, self.place.offset)?;
        }
        self.problem.fmt(f)?;
        if !self.excerpt.is_empty() {
            write!(f, ": {}", self.excerpt)?;
        }
        Ok(())
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Invalid(cause) => return cause.fmt(f),
            Self::LineTooLong(limit) => {
                return write!(f, "the line is longer than the limit of {limit} bytes");
            }
            Self::BatchTooLong(limit) => {
                return write!(f, "the batch is longer than the limit of {limit} messages");
            }
            Self::Abandoned(calls) => {
                return write!(f, "calls abandoned at the end of the grace period: {calls}");
            }
            Self::CutOff => "the message was cut off by the end of the input",
            Self::BatchNotAllowed => "batches are not allowed in this protocol",
            Self::DuplicateId => "a request with this id is still in flight",
            Self::Overloaded => "the request never ran, because a queue is full",
            Self::UnexpectedResponse => "the response answers no pending call",
            Self::MalformedError => "the error object is malformed",
            Self::UnexpectedProgress => "the progress belongs to no pending call",
            Self::Undecodable => "the message does not fit the type that it is read into",
            Self::Nonconforming => "the peer departs from the specification",
            Self::Panicked => "a handler panicked",
        })
    }
}

/// A peer's bytes, shown with everything escaped that a terminal could act on or hide.
pub(crate) struct Escaped<'a>(pub(crate) &'a [u8]);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for chunk in self.0.utf8_chunks() {
            for c in chunk.valid().chars() {
                match c {
                    '"' | '\'' | '\\' => f.write_char(c)?,
                    _ => write!(f, "{}", c.escape_debug())?,
                }
            }
            for byte in chunk.invalid() {
                write!(f, "\\x{byte:02x}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excerpt(text: &[u8]) -> String {
        Diagnostic::new(Problem::CutOff, 1, 0, text).excerpt
    }

    #[test]
    fn excerpts_are_safe_to_print() {
        let text = ["\x1b[2J\r\u{9b}\u{202e}\"漢\"".as_bytes(), b"\xff"].concat();
        assert_eq!(excerpt(&text), r#"\u{1b}[2J\r\u{9b}\u{202e}"漢"\xff"#);
    }

    #[test]
    fn excerpts_end_between_characters() {
        assert_eq!(excerpt("漢".repeat(40).as_bytes()), "漢".repeat(26) + "...");
    }
}
