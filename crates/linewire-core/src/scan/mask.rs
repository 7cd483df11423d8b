//! Steps on masks that several scans share.
//!
//! In the worked examples of this folder, a mask is written under its text, so its lowest bit is
//! on the left. A `1` is a set bit and a `.` is a clear one.

use crate::simd::Simd;

/// The bits up to and including the lowest one of `mask`; all of them if it has none.
///
/// ```text
/// mask     ...1..1.
/// result   1111....
/// ```
#[inline(always)]
pub(super) fn through_first(mask: u64) -> u64 {
    mask ^ mask.wrapping_sub(1)
}

/// The positions of the bits of a mask, lowest first.
pub(super) struct Positions(pub(super) u64);

impl Iterator for Positions {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let mask = self.0;
        self.0 &= mask.wrapping_sub(1);
        (mask != 0).then_some(mask.trailing_zeros() as usize)
    }
}

/// The bytes that cannot stand for themselves in a string.
///
/// ```text
/// text     a\b"⏎é
/// result   .1.11.
/// ```
#[inline(always)]
pub(super) fn find_special<S: Simd>(simd: S, block: S::Block) -> S::Set {
    let marks = simd.either(simd.find_equal(block, b'"'), simd.find_equal(block, b'\\'));
    simd.either(marks, simd.find_below(block, b' '))
}

/// Tracks, from block to block, which bytes a backslash escapes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Escapes {
    /// 1 if the next block's first byte is escaped.
    pub(super) carry: u64,
}

impl Escapes {
    /// The escaped bytes of the next block.
    ///
    /// ```text
    /// text          a\"b\\"c\\\"
    /// backslashes   .1..11..111.
    /// marks         .11.1...1.11
    /// escaped       ..1..1...1.1
    /// ```
    #[inline(always)]
    pub(super) fn next(&mut self, backslashes: u64) -> u64 {
        if backslashes | self.carry == 0 {
            return 0;
        }
        self.follow(backslashes)
    }

    /// As [`next`](Self::next) with no branch, for text in which escapes come and go.
    #[inline(always)]
    pub(super) fn follow(&mut self, backslashes: u64) -> u64 {
        const ODD: u64 = 0xAAAA_AAAA_AAAA_AAAA;
        // The subtraction borrows along each run of backslashes. Whether the run starts on an odd
        // or an even bit, that leaves its first, third, fifth... backslash marked, and the byte
        // after the run if the run's length is odd.
        let unescaped = backslashes & !self.carry;
        let marks = (unescaped << 1 | ODD).wrapping_sub(unescaped) ^ ODD;
        let escaped = marks ^ (backslashes | self.carry);
        self.carry = (marks & backslashes) >> 63;
        escaped
    }
}
