//! The faults that `inspect` finds.

use serde::Serialize;

use super::roles::Side;
use crate::term;

pub const CR_ALONE: &str = "lines end in CR alone, but only LF ends a line";

/// Something wrong at one line of the file.
#[derive(Debug, Serialize)]
pub struct Problem {
    pub line: u64,
    pub kind: ProblemKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Side>,
    pub cause: String,
    /// The start of the line, escaped.
    pub excerpt: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ProblemKind {
    /// No valid JSON-RPC message.
    BadLine,
    /// A message that its sender may not send.
    WrongDirection,
    /// A reply to no open call, or a request with the id of one.
    Mismatch,
    /// A server's message that breaks the rules of its revision.
    BadResult,
    /// A retry whose `requestState` is not the one that the server gave.
    AlteredState,
    /// The recording itself is damaged here.
    BadRecord,
}

impl Problem {
    pub fn new(line: u64, kind: ProblemKind, cause: impl ToString, text: &[u8]) -> Self {
        Self {
            line,
            kind,
            from: None,
            cause: cause.to_string(),
            excerpt: term::excerpt(text[..text.len().min(100)].trim_ascii_end(), 72),
        }
    }
}
