//! Finds and checks the end of a string.

use super::{Positions, through_first};
use crate::simd::{BLOCK, Simd};
use crate::syntax;

/// Tracks, from block to block, which bytes a backslash escapes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Escapes {
    /// 1 if the next block's first byte is escaped.
    pub(super) carry: u64,
}

impl Escapes {
    /// The escaped bytes of the next block.
    #[inline(always)]
    pub(super) fn next(&mut self, backslashes: u64) -> u64 {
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

/// Whether the `escaped` bytes of `block`, the front of `bytes`, each make a valid escape.
/// Quotes and backslashes do, and should be left out.
#[inline(always)]
pub(super) fn escapes_are_valid<S: Simd>(
    simd: S,
    block: S::Block,
    bytes: &[u8],
    escaped: u64,
) -> bool {
    let usual = simd.equal(block, b'n') | simd.equal(block, b't');
    for at in Positions(escaped & !usual) {
        if syntax::escape_end(bytes, at).is_none() {
            return false;
        }
    }
    true
}

/// For a valid string whose opening quote is at `start`: the offset after its closing quote, and
/// whether it has escapes.
#[inline(always)]
pub(crate) fn checked_end<S: Simd>(simd: S, bytes: &[u8], start: usize) -> Option<(usize, bool)> {
    let mut rest = bytes.get(start + 1..)?;
    let mut escapes = Escapes::default();
    let mut any_escape = 0;
    loop {
        let block = simd.load_front(rest);
        let mut quotes = simd.equal(block, b'"');
        let backslashes = simd.equal(block, b'\\');
        if backslashes & through_first(quotes) | escapes.carry != 0 {
            let escaped = escapes.next(backslashes);
            let others = escaped & !(quotes | backslashes);
            quotes &= !escaped;
            any_escape = 1;
            if !escapes_are_valid(simd, block, rest, others & through_first(quotes)) {
                return None;
            }
        }
        // The padding of a last block counts as control characters.
        if simd.below(block, b' ') & through_first(quotes) != 0 {
            return None;
        }
        if quotes != 0 {
            let end = bytes.len() - rest.len() + quotes.trailing_zeros() as usize + 1;
            return Some((end, any_escape != 0));
        }
        rest = rest.get(BLOCK..)?;
    }
}

/// The length, with its quotes, of the string at the front of `bytes` if it fits in a block and
/// is printable ASCII with no escape.
#[inline(always)]
pub(crate) fn simple_len<S: Simd>(simd: S, bytes: &[u8]) -> Option<usize> {
    let inside = bytes.strip_prefix(b"\"")?;
    let block = simd.load_front(inside);
    let quotes = simd.equal(block, b'"');
    let others = simd.equal(block, b'\\') | simd.below(block, b' ') | simd.non_ascii(block);
    (quotes != 0 && others & through_first(quotes) == 0)
        .then_some(quotes.trailing_zeros() as usize + 2)
}
