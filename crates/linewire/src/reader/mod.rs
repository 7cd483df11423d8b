//! Cuts a byte stream into lines of any length up to a limit.
//!
//! [`LineReader`] does no waiting of its own: give it one read at a time, and take the items
//! that the read completed. They are the same however the stream is cut into reads.
//!
//! ```
//! use linewire::internal::{Item, LineReader};
//!
//! let mut input = &b"{\"a\":1}\n{\"b\":2}"[..];
//! let mut reader = LineReader::new(64 * 1024, 1024 * 1024, Default::default());
//! let mut lines = Vec::new();
//! loop {
//!     let ended = reader.read_from(&mut input)? == 0;
//!     if ended {
//!         reader.finish();
//!     }
//!     while let Some(item) = reader.next_item() {
//!         if let Item::Line(line) = item {
//!             lines.push(line.bytes().to_vec());
//!         }
//!     }
//!     if ended {
//!         break;
//!     }
//! }
//! assert_eq!(lines, [b"{\"a\":1}", b"{\"b\":2}"]);
//! # Ok::<(), std::io::Error>(())
//! ```

mod item;
mod large;
mod place;
mod refusal;
mod ring;
#[cfg(test)]
mod tests;

use std::fmt;
use std::io::{self, Read};

use linewire_core::{IdScanner, Kernel, Piece};

pub use item::{Dropped, Item, Line, Refusal, Refused};
use large::LargeLine;
use place::Place;
use refusal::{RefusedLine, START_LEN, UNCOUNTED, counted_len, utf16_order};
use ring::Ring;

const MIN_RING_SIZE: usize = 16;

/// Where the current line is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// In the ring, all of it so far.
    Ring,
    /// In the large-line buffer, and the ring is empty.
    Large,
    /// Whole in the large-line buffer, and the ring starts with its LF.
    LargeEnded,
    /// Refused. What is left of it passes through the ring.
    Dropping(Refusal),
}

/// A line reader over a small fixed ring, which lines that outgrow it leave for a buffer.
///
/// Time is linear in the input, memory stays within the line limit plus twice the ring, and
/// nothing is allocated once the longest line has been seen.
pub struct LineReader {
    ring: Ring,
    large: LargeLine,
    state: State,
    place: Place,
    limit: usize,
    finished: bool,
    kernel: Kernel,
    refused: Box<RefusedLine>,
}

impl LineReader {
    /// Creates a reader. It takes its ring at the first read, and gives it up whenever it is empty.
    ///
    /// `line_limit` counts neither the LF, nor a CR before it, nor a BOM.
    pub fn new(ring_size: usize, line_limit: usize, kernel: Kernel) -> Self {
        // It takes two bytes to recognise UTF-16, so one byte must never count as too long.
        let limit = line_limit.max(1);
        let ring_size = ring_size.max(MIN_RING_SIZE);
        Self {
            ring: Ring::new(ring_size),
            large: LargeLine::new(ring_size, limit.saturating_add(UNCOUNTED + 1)),
            state: State::Ring,
            place: Place {
                number: 1,
                offset: 0,
                nul_due: false,
            },
            limit,
            finished: false,
            kernel,
            refused: Box::new(RefusedLine {
                scanner: IdScanner::new(kernel),
                start: [0; START_LEN],
                length: 0,
                little_endian: false,
            }),
        }
    }

    /// Reads once from `source`, straight into the reader's memory. `Ok(0)` is the source's end.
    ///
    /// # Errors
    ///
    /// Those of `source`, after which the reader can go on. It is also an error to read when
    /// there is no room because [`next_item`](Self::next_item) has not yet given `None`.
    pub fn read_from(&mut self, source: &mut (impl Read + ?Sized)) -> io::Result<usize> {
        let spare = match self.state {
            State::Ring | State::Dropping(_) => self.ring.spare(),
            State::Large => self.large.spare()?,
            State::LargeEnded => &mut [],
        };
        if spare.is_empty() {
            return Err(io::Error::other(
                "the line reader is full: take its items first",
            ));
        }
        let outcome = source.read(spare);
        let count = outcome.inspect_err(|_| self.ring.give_back())?;
        // A terminal, or a file that grows, can go on after its end.
        self.finished &= count == 0;
        if self.state != State::Large {
            self.ring.splitter.commit(count);
        } else if let Some((line, rest)) = self.large.commit(count) {
            // Without the LF, the next line starts at the ring's start, and need not be moved there
            // if it is large too. A line that will be refused is dropped up to its LF, so that stays.
            let rest = &rest[usize::from(counted_len(line) <= self.limit)..];
            // The ring is empty, and no read is longer than the ring.
            self.ring.spare()[..rest.len()].copy_from_slice(rest);
            self.ring.splitter.commit(rest.len());
            self.state = State::LargeEnded;
        }
        Ok(count)
    }

    /// Says that the input has ended, so that a last line without LF becomes an item.
    pub fn finish(&mut self) {
        self.finished = true;
    }

    /// Returns the next item, or `None` when more input is needed.
    #[inline(always)]
    pub fn next_item(&mut self) -> Option<Item<'_>> {
        let pending = self.ring.splitter.pending();
        let usual = match pending {
            [] if self.state == State::Ring => {
                self.ring.give_back();
                return None;
            }
            [b'{', second, ..] => *second != 0 && pending.len() <= self.limit,
            _ => false,
        };
        if usual && self.state == State::Ring && !self.finished && !self.place.nul_due {
            return match self.ring.splitter.next_piece()? {
                Piece::Line(bytes) => Some(Item::Line(self.place.line(bytes, true))),
                Piece::Partial(bytes) => {
                    self.large.begin(bytes);
                    self.state = State::Large;
                    None
                }
            };
        }
        self.next_unusual_item()
    }

    #[inline(never)]
    fn next_unusual_item(&mut self) -> Option<Item<'_>> {
        match self.state {
            State::Ring => self.next_in_ring(),
            State::Large | State::LargeEnded => self.next_in_large(),
            State::Dropping(reason) => self.next_dropped(reason),
        }
    }

    fn next_in_ring(&mut self) -> Option<Item<'_>> {
        let pending = self.ring.splitter.pending();
        let head = &pending[self.place.stray_nul(pending)..];
        if let Some(little_endian) = utf16_order(head) {
            self.refused.begin(&head[..2], little_endian, self.kernel);
            return Some(self.refuse(Refusal::Utf16, 2));
        }
        // Only a limit below the ring's size can be passed here.
        if head.len() > self.limit {
            let head = &head[..head.len().min(self.limit.saturating_add(UNCOUNTED + 1))];
            let line = &head[..memchr::memchr(b'\n', head).unwrap_or(head.len())];
            if counted_len(line) > self.limit {
                let kept = START_LEN.min(self.limit + 1);
                self.refused.begin(&line[..kept], false, self.kernel);
                return Some(self.refuse(Refusal::TooLong, kept));
            }
        }
        if self.finished && memchr::memchr(b'\n', pending).is_none() {
            let bytes = self.place.skip_nul(self.ring.splitter.take_rest());
            return (!bytes.is_empty()).then(|| Item::Line(self.place.line(bytes, false)));
        }
        match self.ring.splitter.next_piece()? {
            Piece::Line(bytes) => {
                let was_due = self.place.nul_due;
                let bytes = self.place.skip_nul(bytes);
                // An empty line among UTF-16LE ones is one of them, and has its own NUL to come.
                self.place.nul_due = was_due && bytes.is_empty();
                Some(Item::Line(self.place.line(bytes, true)))
            }
            Piece::Partial(bytes) => {
                self.large.begin(self.place.skip_nul(bytes));
                self.state = State::Large;
                None
            }
        }
    }

    fn next_in_large(&mut self) -> Option<Item<'_>> {
        let line = self.large.line();
        if counted_len(line) > self.limit {
            let kept = START_LEN.min(self.limit + 1);
            self.refused.begin(&line[..kept], false, self.kernel);
            self.refused.pass(line, Refusal::TooLong);
            self.large.release();
            return Some(self.refuse(Refusal::TooLong, kept));
        }
        let terminated = self.state == State::LargeEnded;
        if !terminated && !self.finished {
            return None;
        }
        self.state = State::Ring;
        let (bytes, shared) = self.large.end();
        Some(Item::Line(Line {
            shared,
            ..self.place.line(bytes, terminated)
        }))
    }

    fn refuse(&mut self, reason: Refusal, kept: usize) -> Item<'_> {
        self.state = State::Dropping(reason);
        let nul = self.place.stray_nul(self.ring.splitter.pending());
        Item::Refused(Refused {
            reason,
            number: self.place.number,
            offset: self.place.offset + nul as u64,
            start: &self.refused.start[..kept],
        })
    }

    fn next_dropped(&mut self, reason: Refusal) -> Option<Item<'_>> {
        let (bytes, terminated) = match self.ring.splitter.next_piece() {
            Some(Piece::Line(bytes)) => (bytes, true),
            Some(Piece::Partial(bytes)) => (bytes, false),
            None if self.finished => (self.ring.splitter.take_rest(), false),
            None => return None,
        };
        self.refused.pass(self.place.skip_nul(bytes), reason);
        if !terminated && !self.finished {
            return None;
        }
        self.state = State::Ring;
        self.place.advance(self.refused.length, terminated);
        self.place.nul_due = self.refused.little_endian;
        Some(Item::Dropped(Dropped {
            reason,
            intent: self.refused.scanner.intent(),
            id: self.refused.scanner.id(),
            length: self.refused.length,
        }))
    }

    /// Whether [`trim`](Self::trim) would free anything.
    pub fn has_spare_memory(&self) -> bool {
        !matches!(self.state, State::Large | State::LargeEnded) && self.large.is_allocated()
    }

    /// Frees the large-line buffer, unless a line is in it. Until then it is used again for each
    /// large line, which saves the page faults of fresh memory.
    pub fn trim(&mut self) {
        if self.has_spare_memory() {
            self.large.release();
        }
    }
}

impl fmt::Debug for LineReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LineReader")
            .field("ring_size", &self.ring.size)
            .field("limit", &self.limit)
            .field("state", &self.state)
            .field("place", &self.place)
            .finish_non_exhaustive()
    }
}
