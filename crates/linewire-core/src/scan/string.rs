//! Finds and checks the end of a string.

#![allow(unsafe_code)]

use super::mask::{Escapes, Positions, find_special, through_first};
use super::stride;
use crate::simd::{BLOCK, Kernel, Simd, Task, narrow};
use crate::syntax;

/// The text of the string whose opening quote is at `start`, if it is valid and has no escapes.
#[inline(always)]
pub fn plain_string(kernel: Kernel, json: &str, start: usize) -> Option<&str> {
    let end = plain_end(kernel, json.as_bytes(), start + 1);
    between_quotes(json.as_bytes().get(start..)?, end - start - 1)
}

/// As [`plain_string`], in the few instructions that suit a key. It also gives `None` for a
/// string of 16 bytes or more, and for one near the end of `json`.
#[inline(always)]
pub fn tiny_string(json: &str, start: usize) -> Option<&str> {
    let window: &[u8; 17] = json.as_bytes().get(start..)?.first_chunk()?;
    let [_, inside @ ..] = *window;
    between_quotes(window, narrow::first_special(inside))
}

/// The `len` bytes after the first of `text`, which is a part of a `str`, if quotes enclose them.
#[inline(always)]
fn between_quotes(text: &[u8], len: usize) -> Option<&str> {
    let [b'"', inside @ .., b'"'] = text.get(..len + 2)? else {
        return None;
    };
    // SAFETY: both callers pass bytes of a `str`, and what lies between two ASCII bytes of UTF-8
    // is UTF-8.
    Some(unsafe { core::str::from_utf8_unchecked(inside) })
}

/// The offset of the first quote, backslash or control character from `start` on, or the length of
/// `bytes`. The first 32 bytes are looked at without a call into the kernel.
#[inline(always)]
fn plain_end(kernel: Kernel, bytes: &[u8], start: usize) -> usize {
    let mut at = start;
    for _ in 0..2 {
        let Some(front) = bytes.get(at..at + 16).and_then(<[u8]>::first_chunk) else {
            // Near the end, the last 16 bytes serve, less those that lie before `at`.
            return match bytes.last_chunk() {
                Some(&last) if at < bytes.len() => {
                    let last = u128::from_le_bytes(last) >> (8 * (at + 16 - bytes.len()));
                    at + narrow::first_special(last.to_le_bytes())
                }
                _ => long_plain_end(kernel, bytes, at),
            };
        };
        let len = narrow::first_special(*front);
        at += len;
        if len < 16 {
            return at;
        }
    }
    long_plain_end(kernel, bytes, at)
}

#[inline(never)]
fn long_plain_end(kernel: Kernel, bytes: &[u8], at: usize) -> usize {
    at + kernel.run(PlainLen(&bytes[at..]))
}

struct PlainLen<'a>(&'a [u8]);

impl Task for PlainLen<'_> {
    type Output = usize;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> usize {
        let mut rest = self.0;
        loop {
            // The padding of a last block counts as control characters.
            let special = find_special(simd, simd.load_front(rest));
            if !simd.is_empty(special) {
                return self.0.len() - rest.len() + simd.mask(special).trailing_zeros() as usize;
            }
            rest = &rest[BLOCK..];
        }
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

/// For a valid string whose opening quote is at `start`: the offset after its closing quote, and
/// whether it has escapes.
///
/// ```text
/// text      a\"b\n",x
/// escaped   ..1..1...
/// quotes    ......1..     the string ends at the first
/// others    .....1...     each must make a valid escape
/// ```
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
    // The narrow look gives its answer sooner, and most methods are this short.
    if let Some(&front) = inside.first_chunk::<16>() {
        let len = narrow::first_special_or_non_ascii(front);
        if len < 16 {
            return (inside[len] == b'"').then_some(len + 2);
        }
    }
    let block = simd.load_front(inside);
    let stops = simd.mask(simd.either(find_special(simd, block), simd.find_non_ascii(block)));
    let len = stops.trailing_zeros() as usize;
    (inside.get(len) == Some(&b'"')).then_some(len + 2)
}
