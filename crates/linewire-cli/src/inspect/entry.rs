//! What the lines of any kind of file are read as.

use linewire::internal::Item;

use super::problem::Problem;
use super::roles::Side;
use crate::recording::{Header, Record, Stream};

/// Where a line stands in the file, and what the file knows about it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub line: u64,
    pub from: Option<Side>,
    pub us: Option<u64>,
    /// In a host's log of several servers, which of them the line is about.
    pub server: Option<usize>,
}

pub enum Entry<'a> {
    /// The start of a recording.
    Header(Header),
    /// Recorded bytes.
    Bytes(Place, Stream, &'a [u8]),
    /// A record with no bytes.
    Event(Place, &'a Record<'a>),
    /// A line of a recording that is not a record.
    Damaged(Problem),
    /// A line that should be a message.
    Line(Place, Item<'a>),
    /// A message that a log quotes.
    Quoted(Place, &'a str),
    /// What is left of a message that a log has cut short or only described.
    Shortened(Place, &'a str),
    /// Any other line of a log.
    LogText(Place, &'a str),
}
