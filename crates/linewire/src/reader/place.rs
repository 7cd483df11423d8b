//! Numbers lines, and keeps their offsets.

use super::item::Line;

/// The current line's place in the stream.
#[derive(Debug)]
pub(super) struct Place {
    pub(super) number: u64,
    pub(super) offset: u64,
    /// The last line was UTF-16LE, so a NUL that comes next is the second half of its LF.
    pub(super) nul_due: bool,
}

impl Place {
    /// Stamps `bytes` as the current line, and moves on to the next.
    #[inline]
    pub(super) fn line<'a>(&mut self, bytes: &'a [u8], terminated: bool) -> Line<'a> {
        let line = Line {
            bytes,
            number: self.number,
            offset: self.offset,
            terminated,
            shared: None,
        };
        self.advance(bytes.len() as u64, terminated);
        line
    }

    #[inline]
    pub(super) fn advance(&mut self, length: u64, terminated: bool) {
        self.number += 1;
        self.offset += length + u64::from(terminated);
    }

    /// How many bytes at the front of `bytes` belong to the line before.
    pub(super) fn stray_nul(&self, bytes: &[u8]) -> usize {
        usize::from(self.nul_due && bytes.first() == Some(&0))
    }

    pub(super) fn skip_nul<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        let nul = self.stray_nul(bytes);
        self.nul_due = false;
        self.offset += nul as u64;
        &bytes[nul..]
    }
}
