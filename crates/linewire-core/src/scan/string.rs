//! Finds and checks the end of a string.

use super::{Positions, stride, through_first};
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
        if backslashes | self.carry == 0 {
            return 0;
        }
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

/// How many bytes at the front of `rest`, an end of `bytes`, are no quote, backslash or control
/// character. It looks at one block at most.
#[inline(always)]
fn plain_len<S: Simd>(simd: S, bytes: &[u8], rest: &[u8]) -> usize {
    // Near the end, a block that overlaps earlier bytes is cheaper than a short one.
    let window = &bytes[bytes.len().saturating_sub(rest.len().max(BLOCK))..];
    let stops = simd.mask(find_special(simd, simd.load_front(window)));
    stops
        .wrapping_shr((window.len() - rest.len()) as u32)
        .trailing_zeros() as usize
}

/// The bytes that cannot stand for themselves in a string.
#[inline(always)]
pub(super) fn find_special<S: Simd>(simd: S, block: S::Block) -> S::Set {
    let marks = simd.either(simd.find_equal(block, b'"'), simd.find_equal(block, b'\\'));
    simd.either(marks, simd.find_below(block, b' '))
}

/// For a valid string whose opening quote is at `start`: the offset after its closing quote, and
/// whether it has escapes.
#[inline(always)]
pub(crate) fn checked_end<S: Simd>(simd: S, bytes: &[u8], start: usize) -> Option<(usize, bool)> {
    let mut rest = bytes.get(start + 1..)?;
    let end = start + 1 + plain_len(simd, bytes, rest);
    if bytes.get(end) == Some(&b'"') {
        return Some((end + 1, false));
    }
    let mut escapes = Escapes::default();
    let mut has_escapes = false;
    loop {
        let block = simd.load_front(rest);
        let mut quotes = simd.equal(block, b'"');
        let backslashes = simd.equal(block, b'\\');
        if backslashes & through_first(quotes) | escapes.carry != 0 {
            let escaped = escapes.next(backslashes);
            let others = escaped & !(quotes | backslashes);
            quotes &= !escaped;
            has_escapes = true;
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
            return Some((end, has_escapes));
        }
        let (after, passed_escape) = stride::checking(simd, rest, &mut escapes, &mut ());
        rest = after;
        has_escapes |= passed_escape;
    }
}

/// The length, with its quotes, of the string at the front of `bytes` if it fits in a block and
/// is printable ASCII with no escape.
#[inline(always)]
pub(crate) fn simple_len<S: Simd>(simd: S, bytes: &[u8]) -> Option<usize> {
    let inside = bytes.strip_prefix(b"\"")?;
    let block = simd.load_front(inside);
    let stops = simd.mask(simd.either(find_special(simd, block), simd.find_non_ascii(block)));
    let len = stops.trailing_zeros() as usize;
    (inside.get(len) == Some(&b'"')).then_some(len + 2)
}
