//! What a [`LineReader`](super::LineReader) yields.

use bytes::Bytes;
use linewire_core::{Id, Intent};

/// One step through the input.
///
/// Each line is either one `Line`, or one `Refused` and later one `Dropped`.
#[derive(Clone, Copy, Debug)]
pub enum Item<'a> {
    /// A whole line.
    Line(Line<'a>),
    /// The current line will not be delivered. This comes as soon as that can be seen.
    Refused(Refused<'a>),
    /// The refused line has ended.
    Dropped(Dropped<'a>),
}

/// A whole line, borrowed from its reader.
#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) number: u64,
    pub(super) offset: u64,
    pub(super) terminated: bool,
    pub(super) shared: Option<&'a Bytes>,
}

impl<'a> Line<'a> {
    /// The line without its LF. A BOM or a CR is still there.
    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The line's number, counted from 1.
    #[inline]
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The offset of the line's first byte in the stream.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Whether an LF ended the line, rather than the end of the input.
    #[inline]
    pub fn is_terminated(&self) -> bool {
        self.terminated
    }

    /// The buffer that holds the line, if the line is large and fills at least half of it.
    ///
    /// [`Bytes::slice_ref`] then keeps any part of the line without a copy.
    #[inline]
    pub fn shared(&self) -> Option<&'a Bytes> {
        self.shared
    }
}

/// Why a line is not delivered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// It is longer than the line limit.
    TooLong,
    /// It is UTF-16.
    Utf16,
}

/// The start of a line that will not be delivered.
#[derive(Clone, Copy, Debug)]
pub struct Refused<'a> {
    pub(super) reason: Refusal,
    pub(super) number: u64,
    pub(super) offset: u64,
    pub(super) start: &'a [u8],
}

impl<'a> Refused<'a> {
    /// Why the line is refused.
    pub fn reason(&self) -> Refusal {
        self.reason
    }

    /// The line's number, counted from 1.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The offset of the line's first byte in the stream.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The line's first bytes: up to 128 of a long line, and the two that gave UTF-16 away.
    pub fn start(&self) -> &'a [u8] {
        self.start
    }
}

/// What was learnt of a refused line while it passed.
#[derive(Clone, Copy, Debug)]
pub struct Dropped<'a> {
    pub(super) reason: Refusal,
    pub(super) intent: Intent,
    pub(super) id: Option<Id<'a>>,
    pub(super) length: u64,
}

impl<'a> Dropped<'a> {
    /// Why the line was refused.
    pub fn reason(&self) -> Refusal {
        self.reason
    }

    /// What kind of message the line was meant to be.
    pub fn intent(&self) -> Intent {
        self.intent
    }

    /// The message's id, wherever in the line it stood, if it has at most 256 bytes.
    pub fn id(&self) -> Option<Id<'a>> {
        self.id
    }

    /// The line's length in bytes, without its LF.
    pub fn length(&self) -> u64 {
        self.length
    }
}
