//! The buffer for a line that outgrew the ring.

use std::io;
use std::mem;

use crate::memory::release;
use bytes::Bytes;

/// One allocation that is a `Vec` while a line arrives and `Bytes` once it is whole.
///
/// Its bytes are zeroed once, a step ahead of the read that first reaches them.
pub(super) struct LargeLine {
    /// The line is `filling[..len]`; the rest is initialised, and stale.
    filling: Vec<u8>,
    len: usize,
    whole: Bytes,
    /// The longest read, so that whatever follows the LF fits in the ring.
    step: usize,
    /// A line of this length is certain to be refused, so the buffer never grows past it.
    most: usize,
}

impl LargeLine {
    pub(super) fn new(step: usize, most: usize) -> Self {
        Self {
            filling: Vec::new(),
            len: 0,
            whole: Bytes::new(),
            step,
            most,
        }
    }

    /// Starts a line, in the last line's memory unless someone still holds that.
    #[cold]
    pub(super) fn begin(&mut self, start: &[u8]) {
        self.reclaim();
        if self.filling.len() < start.len() {
            self.filling.resize(start.len(), 0);
        }
        self.filling[..start.len()].copy_from_slice(start);
        self.len = start.len();
    }

    fn reclaim(&mut self) {
        if let Ok(unique) = mem::take(&mut self.whole).try_into_mut()
            && !unique.is_empty()
        {
            self.filling = unique.into();
        }
    }

    pub(super) fn line(&self) -> &[u8] {
        &self.filling[..self.len]
    }

    /// Room for the next read.
    pub(super) fn spare(&mut self) -> io::Result<&mut [u8]> {
        let end = self
            .len
            .saturating_add(self.step)
            .min(self.most)
            .max(self.len);
        if self.len == self.filling.len() {
            if end > self.filling.capacity() {
                let capacity = self.len.saturating_mul(2).min(self.most).max(end);
                self.filling
                    .try_reserve_exact(capacity - self.len)
                    .map_err(|_| io::ErrorKind::OutOfMemory)?;
            }
            self.filling.resize(end, 0);
        }
        let end = end.min(self.filling.len());
        Ok(&mut self.filling[self.len..end])
    }

    /// Takes in `count` bytes of the spare room. If they end the line, returns the line, and its LF
    /// with all that follows.
    pub(super) fn commit(&mut self, count: usize) -> Option<(&[u8], &[u8])> {
        let fresh = &self.filling[self.len..][..count];
        let end = memchr::memchr(b'\n', fresh);
        self.len += end.unwrap_or(count);
        end.map(|end| (self.line(), &fresh[end..]))
    }

    /// Ends the line. Returns it, and its buffer if holding on to that would waste at most half.
    pub(super) fn end(&mut self) -> (&[u8], Option<&Bytes>) {
        // With no spare capacity, neither this conversion nor the one back allocates.
        self.whole = mem::take(&mut self.filling).into_boxed_slice().into();
        let len = mem::take(&mut self.len);
        let shared = (len >= self.whole.len().div_ceil(2)).then_some(&self.whole);
        (&self.whole[..len], shared)
    }

    pub(super) fn is_allocated(&self) -> bool {
        !self.whole.is_empty()
    }

    pub(super) fn release(&mut self) {
        self.reclaim();
        release(&mut self.filling);
        self.len = 0;
    }
}
