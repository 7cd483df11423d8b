//! Where lines are written.

use super::error::EncodeError;

/// The most room that is ever asked of a sink at once.
pub(super) const MOST_WANTED: usize = 4096;

/// A buffer that the [`Encoder`](crate::Encoder) appends to. [`SliceSink`] is a fixed one, and
/// this one grows:
///
/// ```
/// use linewire_core::{Encoder, Sink};
///
/// #[derive(Default)]
/// struct Growing {
///     buffer: Vec<u8>,
///     len: usize,
/// }
///
/// impl Sink for Growing {
///     fn position(&self) -> usize {
///         self.len
///     }
///
///     fn truncate(&mut self, position: usize) {
///         self.len = position;
///     }
///
///     fn spare(&mut self, want: usize) -> &mut [u8] {
///         self.buffer.resize(self.buffer.len().max(self.len + want), 0);
///         &mut self.buffer[self.len..]
///     }
///
///     fn commit(&mut self, count: usize) {
///         self.len += count;
///     }
/// }
///
/// let mut sink = Growing::default();
/// Encoder::default().value(&mut sink, &"\n".repeat(5000))?;
/// assert_eq!(sink.position(), 10_002);
/// # Ok::<(), linewire_core::EncodeError>(())
/// ```
pub trait Sink {
    /// How many bytes have been written.
    fn position(&self) -> usize;

    /// Takes back all that was written after an earlier [`position`](Self::position).
    fn truncate(&mut self, position: usize);

    /// Room after the written bytes. A sink that grows gives at least `want` bytes, which is at
    /// most 4 KiB; a fixed one gives what it has left. All of the room may be overwritten.
    fn spare(&mut self, want: usize) -> &mut [u8];

    /// Counts the first `count` bytes of the last [`spare`](Self::spare) as written.
    fn commit(&mut self, count: usize);

    /// Appends `bytes`. JSON text that needs no change arrives in one call, so a sink that owns
    /// that memory may keep a reference in place of a copy.
    ///
    /// # Errors
    /// [`EncodeError::full`] if there is no room.
    #[inline]
    fn put(&mut self, mut bytes: &[u8]) -> Result<(), EncodeError> {
        while !bytes.is_empty() {
            let room = self.spare(bytes.len().min(MOST_WANTED));
            let count = room.len().min(bytes.len());
            if count == 0 {
                return Err(EncodeError::full());
            }
            room[..count].copy_from_slice(&bytes[..count]);
            self.commit(count);
            bytes = &bytes[count..];
        }
        Ok(())
    }
}

/// A [`Sink`] over a fixed slice.
#[derive(Debug)]
pub struct SliceSink<'a> {
    buffer: &'a mut [u8],
    len: usize,
}

impl<'a> SliceSink<'a> {
    /// An empty sink that can fill `buffer`.
    #[inline]
    pub fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, len: 0 }
    }

    /// The bytes written so far.
    #[inline]
    pub fn written(&self) -> &[u8] {
        &self.buffer[..self.len]
    }
}

impl Sink for SliceSink<'_> {
    #[inline]
    fn position(&self) -> usize {
        self.len
    }

    #[inline]
    fn truncate(&mut self, position: usize) {
        self.len = self.len.min(position);
    }

    #[inline]
    fn spare(&mut self, _want: usize) -> &mut [u8] {
        &mut self.buffer[self.len..]
    }

    #[inline]
    fn commit(&mut self, count: usize) {
        self.len += count;
    }
}
