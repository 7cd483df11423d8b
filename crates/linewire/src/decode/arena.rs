//! Memory for the strings of one payload that cannot be borrowed from its text.

use std::mem;

use linewire_core::internal::UNESCAPE_SLACK;

use crate::memory::release;

/// Hands out the front of a buffer, piece by piece. No string grows when it is unescaped, so the
/// payload's length is enough for all of them.
pub(super) struct Arena<'a> {
    /// The buffer, until the first string needs it.
    untouched: Option<&'a mut Vec<u8>>,
    payload_len: usize,
    free: &'a mut [u8],
}

impl<'a> Arena<'a> {
    #[inline]
    pub(super) fn new(buffer: &'a mut Vec<u8>, payload_len: usize) -> Self {
        Self {
            untouched: Some(buffer),
            payload_len,
            free: &mut [],
        }
    }

    /// Takes all of the free part. What is not used must be [given back](Self::give_back).
    #[inline]
    pub(super) fn take(&mut self) -> &'a mut [u8] {
        let Some(buffer) = self.untouched.take() else {
            return mem::take(&mut self.free);
        };
        let needed = self.payload_len + UNESCAPE_SLACK;
        if buffer.len() < needed {
            release(buffer);
            // Fresh zeroed memory costs nothing until it is written.
            *buffer = vec![0; needed.next_multiple_of(4096)];
        }
        buffer
    }

    #[inline]
    pub(super) fn give_back(&mut self, unused: &'a mut [u8]) {
        self.free = unused;
    }

    pub(super) fn copy(&mut self, text: &str) -> &'a str {
        let (copy, unused) = linewire_core::internal::copy_text(text, self.take());
        self.give_back(unused);
        copy
    }
}
