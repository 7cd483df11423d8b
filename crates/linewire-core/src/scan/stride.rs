//! Crosses the middle of a long string, where most bytes of most traffic lie.
//!
//! A look at the two bytes before each byte settles nearly every escape, with no masks and no
//! state from block to block. A stride stops at the first block that it cannot settle, and leaves
//! that to its caller's exact code.

use super::mask::{Escapes, find_special};
use super::utf8::Watch;
use crate::simd::{BLOCK, Simd};

const LOOK_BACK: usize = 2;

/// A block, after the bytes before it.
type Window = [u8; LOOK_BACK + BLOCK];

#[inline(always)]
fn load<S: Simd>(simd: S, window: &Window, back: usize) -> S::Block {
    simd.load_front(&window[LOOK_BACK - back..])
}

/// The bytes that follow a backslash, and the quotes that do not follow just one.
///
/// ```text
/// text        a\"b\\"c"
/// after_one   ..1..11..
/// after_two   ...1..11.
/// quotes      ......1.1     the first quote is surely escaped, and these two may end the string
/// ```
#[inline(always)]
fn classify<S: Simd>(simd: S, window: &Window) -> (S::Set, S::Set) {
    let after_one = simd.find_equal(load(simd, window, 1), b'\\');
    let after_two = simd.find_equal(load(simd, window, 2), b'\\');
    let quotes = simd.find_equal(load(simd, window, 0), b'"');
    (
        after_one,
        simd.except(quotes, simd.except(after_one, after_two)),
    )
}

/// Returns what lies after the first block of `bytes`, which the caller found to be all inside a
/// string, and after the following blocks that surely hold no closing quote.
#[inline(always)]
pub(super) fn skipping<'a, S: Simd>(
    simd: S,
    bytes: &'a [u8],
    escapes: &mut Escapes,
    watch: &mut impl Watch<S>,
) -> &'a [u8] {
    let mut rest = &bytes[BLOCK - LOOK_BACK..];
    while let Some(window) = rest.first_chunk() {
        let block = load(simd, window, 0);
        if !simd.is_empty(simd.find_equal(block, b'"')) {
            break;
        }
        watch.see(simd, block);
        rest = &rest[BLOCK..];
    }
    while let Some(window) = rest.first_chunk() {
        if !simd.is_empty(classify(simd, window).1) {
            break;
        }
        watch.see(simd, load(simd, window, 0));
        rest = &rest[BLOCK..];
    }
    land(bytes, rest, escapes)
}

/// As [`skipping`], but only over blocks that are surely valid. Also says whether they had escapes.
#[inline(always)]
pub(super) fn checking<'a, S: Simd>(
    simd: S,
    bytes: &'a [u8],
    escapes: &mut Escapes,
    watch: &mut impl Watch<S>,
) -> (&'a [u8], bool) {
    let mut rest = &bytes[BLOCK - LOOK_BACK..];
    if escapes.carry == 0 {
        while let Some(window) = rest.first_chunk() {
            let block = load(simd, window, 0);
            if !simd.is_empty(find_special(simd, block)) {
                break;
            }
            watch.see(simd, block);
            rest = &rest[BLOCK..];
        }
    }
    let len_at_first_escape = rest.len();
    while let Some(window) = rest.first_chunk() {
        let block = load(simd, window, 0);
        let (mut odd_escapes, quotes) = classify(simd, window);
        for usual in [b'"', b'\\', b'n', b't'] {
            odd_escapes = simd.except(odd_escapes, simd.find_equal(block, usual));
        }
        let controls = simd.find_below(block, b' ');
        if !simd.is_empty(simd.either(simd.either(quotes, controls), odd_escapes)) {
            break;
        }
        watch.see(simd, block);
        rest = &rest[BLOCK..];
    }
    (
        land(bytes, rest, escapes),
        rest.len() != len_at_first_escape,
    )
}

/// Brings `escapes` from the end of the first block of `bytes` up to `window`'s block.
#[inline(always)]
fn land<'a>(bytes: &'a [u8], window: &[u8], escapes: &mut Escapes) -> &'a [u8] {
    let (crossed, rest) = bytes[BLOCK..].split_at(bytes.len() - BLOCK + LOOK_BACK - window.len());
    // A run of backslashes that fills whole blocks is even, and changes nothing.
    if let Some(run) = crossed.iter().rev().position(|&byte| byte != b'\\') {
        escapes.carry = run as u64 % 2;
    }
    rest
}
