//! The ring, and the search for newlines in it. Each byte is searched once and moved at most
//! once, however the input trickles.

use crate::scan::newline;
use crate::simd::Kernel;

/// After a line this short, the next one is likely to be short too.
const SHORT_LINE: usize = 1024;

/// The memory of a [`Splitter`]. Any byte array, slice or vector is one.
pub trait Storage {
    /// The size in bytes, which must not change.
    fn capacity(&self) -> usize;

    /// Whether a window may run past the capacity, where it wraps around to the first bytes.
    fn is_mirrored(&self) -> bool;

    /// `len` bytes from `start`. Neither is more than the capacity.
    fn window(&self, start: usize, len: usize) -> &[u8];

    /// As [`window`](Self::window), for writing.
    fn window_mut(&mut self, start: usize, len: usize) -> &mut [u8];
}

impl<T: AsRef<[u8]> + AsMut<[u8]>> Storage for T {
    fn capacity(&self) -> usize {
        self.as_ref().len()
    }

    fn is_mirrored(&self) -> bool {
        false
    }

    fn window(&self, start: usize, len: usize) -> &[u8] {
        &self.as_ref()[start..start + len]
    }

    fn window_mut(&mut self, start: usize, len: usize) -> &mut [u8] {
        &mut self.as_mut()[start..start + len]
    }
}

/// What a [`Splitter`] yields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    /// The bytes up to an LF, without it: a whole line, or the end of one that came in parts.
    Line(&'a [u8]),
    /// The ring was full and held no LF. The line goes on in the next piece.
    Partial(&'a [u8]),
}

/// Cuts a stream into lines, each one contiguous slice of a fixed ring.
///
/// Read into [`spare`](Self::spare), [`commit`](Self::commit) what was read, then call
/// [`next_piece`](Self::next_piece) until it gives `None`.
///
/// ```
/// use linewire_core::{Piece, Splitter};
///
/// let mut splitter = Splitter::new([0; 64]);
/// splitter.spare()[..6].copy_from_slice(b"one\ntw");
/// splitter.commit(6);
/// assert_eq!(splitter.next_piece(), Some(Piece::Line(b"one")));
/// assert_eq!(splitter.next_piece(), None);
/// assert_eq!(splitter.take_rest(), b"tw");
/// ```
#[derive(Debug)]
pub struct Splitter<S: Storage> {
    storage: S,
    /// Where the pending bytes start; at most the capacity.
    start: usize,
    len: usize,
    /// How many of the pending bytes are known to hold no LF.
    searched: usize,
    kernel: Kernel,
}

impl<S: Storage> Splitter<S> {
    /// An empty ring over `storage`.
    ///
    /// # Panics
    /// If the storage has no capacity.
    pub fn new(storage: S) -> Self {
        assert!(storage.capacity() > 0, "a ring needs at least one byte");
        Self {
            storage,
            start: 0,
            len: 0,
            searched: 0,
            kernel: Kernel::detect(),
        }
    }

    /// The free part of the ring. It is never empty once `next_piece` has given `None`.
    pub fn spare(&mut self) -> &mut [u8] {
        if self.len == 0 {
            self.start = 0;
        } else if !self.storage.is_mirrored() && self.start > self.room() {
            let used = self.storage.window_mut(0, self.start + self.len);
            used.copy_within(self.start.., 0);
            self.start = 0;
        }
        self.storage
            .window_mut(self.wrap(self.start + self.len), self.room())
    }

    /// Takes in the first `count` bytes of the last [`spare`](Self::spare).
    ///
    /// # Panics
    /// If there was not that much room.
    pub fn commit(&mut self, count: usize) {
        assert!(count <= self.room(), "committed more than the spare room");
        self.len += count;
    }

    /// The next line or part of a line, or `None` if more input is needed.
    #[inline(always)]
    pub fn next_piece(&mut self) -> Option<Piece<'_>> {
        let unsearched = &self.pending()[self.searched..];
        let found = match unsearched {
            [b'\n', ..] => Some(0),
            _ => memchr::memchr(b'\n', unsearched),
        };
        match found {
            Some(at) => {
                let len = self.searched + at;
                // The CPU works on this search while the caller parses the line.
                let ahead = if len < SHORT_LINE {
                    newline::look_ahead(self.kernel, &unsearched[at + 1..])
                } else {
                    0
                };
                let start = self.start;
                self.take(len + 1);
                self.searched = ahead;
                Some(Piece::Line(self.storage.window(start, len)))
            }
            None if self.len == self.storage.capacity() => Some(Piece::Partial(self.take_rest())),
            None => {
                self.searched = self.len;
                None
            }
        }
    }

    /// The bytes that were committed and not yet yielded.
    #[inline]
    pub fn pending(&self) -> &[u8] {
        self.storage.window(self.start, self.len)
    }

    /// Takes all pending bytes: at the end of input, a last line that has no LF.
    pub fn take_rest(&mut self) -> &[u8] {
        self.take(self.len)
    }

    #[inline]
    fn take(&mut self, count: usize) -> &[u8] {
        let start = self.start;
        self.start = self.wrap(start + count);
        self.len -= count;
        self.searched = 0;
        self.storage.window(start, count)
    }

    #[inline]
    fn wrap(&self, offset: usize) -> usize {
        let capacity = self.storage.capacity();
        if self.storage.is_mirrored() && offset >= capacity {
            offset - capacity
        } else {
            offset
        }
    }

    /// The contiguous room after the pending bytes.
    fn room(&self) -> usize {
        let unusable = if self.storage.is_mirrored() {
            0
        } else {
            self.start
        };
        self.storage.capacity() - self.len - unusable
    }
}
