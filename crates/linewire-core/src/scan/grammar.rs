//! Checks JSON's whole grammar on masks.
//!
//! Each kind of token allows few kinds after it, and one addition finds the successors of all the
//! tokens of a kind in a block. Only brackets, literals and unusual numbers are visited singly.

use super::mask::{Escapes, Positions, through_first};
use super::stride;
use super::string::escapes_are_valid;
use super::utf8::Watch;
use crate::simd::{BLOCK, Simd};
use crate::syntax;

/// Finds, from block to block, the tokens that follow the tokens of one kind.
#[derive(Default)]
struct Successors {
    carry: u64,
}

impl Successors {
    /// For each bit of `ends`, the first later byte that is not `skipped`.
    ///
    /// ```text
    /// text      [ 1,  2]
    /// ends      1..1....
    /// skipped   .1..11..
    /// result    ..1...1.     the addition carries each bit across the skipped bytes after it
    /// ```
    #[inline(always)]
    fn next(&mut self, ends: u64, skipped: u64) -> u64 {
        let (sum, overflow) = (ends << 1 | self.carry).overflowing_add(skipped);
        self.carry = ends >> 63 | u64::from(overflow);
        sum & !skipped
    }
}

/// The open brackets, innermost in the lowest bit: 1 for an object, 0 for an array. One more bit
/// stands above them.
struct Nesting(u64);

impl Nesting {
    const EMPTY: u64 = 1;

    /// Follows a block's brackets. Returns the bytes whose innermost container is an object, and
    /// the bracket that closes the outermost, if any. `None` if brackets do not match, or nest
    /// deeper than the bits allow.
    ///
    /// ```text
    /// text        {"a":[1],"b":2}
    /// in_object   11111..1111111.
    /// last        ..............1
    /// ```
    #[inline(always)]
    fn follow(&mut self, opening: u64, closing: u64, braces: u64) -> Option<(u64, u64)> {
        let mut in_object = (self.0 & 1).wrapping_neg();
        let mut faults = 0;
        let mut last = 0;
        for at in Positions(opening | closing) {
            let (before, brace, closes) = (self.0, braces >> at & 1, closing >> at & 1);
            self.0 =
                core::hint::select_unpredictable(closes != 0, before >> 1, before << 1 | brace);
            faults |= (before ^ brace) & closes | before >> 63;
            in_object ^= ((before ^ self.0) & 1).wrapping_neg() << at;
            if self.0 == Self::EMPTY {
                last = 1 << at;
                break;
            }
        }
        (faults == 0).then_some((in_object, last))
    }
}

/// Whether the numbers and literals that begin at `starts` are valid. `block` is the front of
/// `bytes`, and `scalars` are its bytes that lie outside strings and are no other token.
///
/// ```text
/// text      [-1.5,07,true]
/// scalars   .1111.11.1111.
/// usual     .1111..1......
/// unusual   ......1..1111.     each of these two is read a byte at a time
/// ```
#[inline(always)]
fn scalars_are_valid<S: Simd>(
    simd: S,
    block: S::Block,
    bytes: &[u8],
    scalars: u64,
    starts: u64,
) -> bool {
    // One that began in the block before was checked there.
    let scalars = scalars & scalars.wrapping_add(scalars & !starts & 1);
    let digits = simd.mask(simd.except(
        simd.find_below(block, b'9' + 1),
        simd.find_below(block, b'0'),
    ));
    let (minuses, points) = (simd.equal(block, b'-'), simd.equal(block, b'.'));
    let before_digit = digits >> 1;
    let after_fraction = (points << 1 & scalars).wrapping_add(digits & scalars);
    let leading_zeros = simd.equal(block, b'0') & (starts | minuses << 1) & before_digit;
    let usual = digits & !leading_zeros
        | minuses & starts & before_digit
        | points & digits << 1 & before_digit & !after_fraction;

    let mut unusual = scalars & (!usual | 1 << 63);
    while unusual != 0 {
        let start = (starts & through_first(unusual) | 1).ilog2() as usize;
        match syntax::scalar_end(bytes, start) {
            Ok(end)
                if bytes
                    .get(end)
                    .is_some_and(|&byte| syntax::is_delimiter(byte)) =>
            {
                unusual &= u64::MAX.unbounded_shl(end.min(BLOCK) as u32);
            }
            _ => return false,
        }
    }
    true
}

/// The deepest nesting that [`container_len`] follows.
pub(crate) const MAX_DEPTH: usize = 62;

/// The length of the object or array at the front of `bytes`, if it is valid and not too deep.
///
/// ```text
/// text            {"a":1,"b":[]}
/// keys            .1.....1......     each must start a string
/// key_ends        ...1.....1....
/// wanted_colons   ....1.....1...     these must be exactly the colons
/// empty_ends      ............1.
/// values          .....1.....11.     each must start a value, or end an empty container
/// delimiters      ......1......1     each must be a comma or a closing bracket
/// ```
#[inline(always)]
pub(crate) fn container_len<S: Simd>(
    simd: S,
    bytes: &[u8],
    watch: &mut impl Watch<S>,
) -> Option<usize> {
    let mut escapes = Escapes::default();
    let mut string_carry = 0u64;
    let mut nesting = Nesting(Nesting::EMPTY);
    let mut after_opening = Successors::default();
    let mut before_key = Successors::default();
    let mut key_start = Successors::default();
    let mut key_end = Successors::default();
    let mut before_value = Successors::default();
    let mut value_end = Successors::default();
    let mut scalar_carry = 0;

    let mut rest = bytes;
    loop {
        let block = simd.load_front(rest);
        watch.see(simd, block);
        let all_quotes = simd.equal(block, b'"');
        let backslashes = simd.equal(block, b'\\');
        let controls = simd.below(block, b' ');
        let escaped = escapes.next(backslashes);
        let quotes = all_quotes & !escaped;
        let escaped = escaped & !(all_quotes | backslashes);
        if quotes | controls | !string_carry == 0 {
            if !escapes_are_valid(simd, block, rest, escaped) {
                return None;
            }
            rest = stride::checking(simd, rest, &mut escapes, watch).0;
            continue;
        }

        // From an opening quote up to, but without, the closing one.
        let in_string = simd.prefix_xor(quotes) ^ string_carry;
        string_carry = (in_string as i64 >> 63) as u64;
        let (string_starts, string_ends) = (quotes & in_string, quotes & !in_string);
        let outside = !(in_string | quotes);
        let folded = simd.with_bits(block, 0x20);
        let opening = simd.equal(folded, b'{') & outside;
        let closing = simd.equal(folded, b'}') & outside;
        let braces = !simd.below(block, b'{');
        let commas = simd.equal(block, b',') & outside;
        let colons = simd.equal(block, b':') & outside;
        let spaces = simd.below(block, b' ' + 1) & outside;
        let scalars = outside & !(opening | closing | commas | colons | spaces);
        let after_scalar = scalars << 1 | scalar_carry;
        scalar_carry = scalars >> 63;
        let scalar_starts = scalars & !after_scalar;

        let (in_object, last) = nesting.follow(opening, closing, braces)?;
        let live = through_first(last);

        let empty_ends = after_opening.next(opening, spaces) & closing;
        let keys = before_key.next((opening | commas) & in_object, spaces) & !empty_ends;
        let key_ends = key_start.next(keys, in_string & !string_starts);
        let wanted_colons = key_end.next(key_ends, spaces);
        let values = before_value.next((opening | commas) & !in_object | colons, spaces);
        // The rest of a scalar is skipped as a space is; its own check sees to what it holds.
        let value_ends = closing | string_ends & !key_ends | scalar_starts;
        let delimiters = value_end.next(value_ends, spaces | scalars & after_scalar);

        let mut faults = keys & !string_starts
            | wanted_colons ^ colons
            | values & !(empty_ends | string_starts | opening | scalar_starts)
            | delimiters & !(commas | closing);
        if controls & live != 0 {
            let allowed =
                simd.equal(block, b'\t') | simd.equal(block, b'\n') | simd.equal(block, b'\r');
            faults |= controls & !(allowed & outside);
        }
        if faults & live != 0 || !escapes_are_valid(simd, block, rest, escaped & live) {
            return None;
        }
        if scalar_starts & live != 0
            && !scalars_are_valid(simd, block, rest, scalars & live, scalar_starts)
        {
            return None;
        }
        if last != 0 {
            return Some(bytes.len() - rest.len() + last.trailing_zeros() as usize + 1);
        }
        rest = rest.get(BLOCK..)?;
    }
}
