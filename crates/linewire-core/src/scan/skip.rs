//! Skips a value by counting brackets outside strings, and checks nothing else.

use super::mask::{Escapes, Positions};
use super::stride;
use super::utf8::Watch;
use crate::simd::{BLOCK, Kernel, Simd, Task};

/// Where a skip stands, so that it can go on in the next piece of input.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Skip {
    /// Whether the value is a string, as against an object or an array.
    is_string: bool,
    /// Open brackets.
    depth: u64,
    /// All ones inside a string, else zero.
    in_string: u64,
    escapes: Escapes,
}

impl Skip {
    /// The state just after a value's `{` or `[`.
    #[inline(always)]
    pub(crate) fn container() -> Self {
        Self {
            depth: 1,
            ..Self::default()
        }
    }

    /// The state just after a value's opening quote.
    pub(crate) fn string() -> Self {
        Self {
            is_string: true,
            in_string: u64::MAX,
            ..Self::default()
        }
    }

    /// The offset after the value's last byte, if that is in `bytes`.
    pub(crate) fn resume(&mut self, kernel: Kernel, bytes: &[u8]) -> Option<usize> {
        kernel.run(Resume(self, bytes))
    }

    /// As [`Skip::resume`].
    #[inline(always)]
    pub(crate) fn advance<S: Simd>(
        &mut self,
        simd: S,
        bytes: &[u8],
        watch: &mut impl Watch<S>,
    ) -> Option<usize> {
        let mut rest = bytes;
        while let Some((block, after)) = rest.split_first_chunk() {
            let block = simd.load(block);
            watch.see(simd, block);
            let quotes = simd.equal(block, b'"') & !self.escapes.next(simd.equal(block, b'\\'));
            if quotes | !self.in_string == 0 {
                rest = stride::skipping(simd, rest, &mut self.escapes, watch);
            } else if let Some(last) = self.step(simd, block, quotes) {
                return Some(bytes.len() - rest.len() + last + 1);
            } else {
                rest = after;
            }
        }
        let block = simd.load_short(rest);
        watch.see(simd, block);
        let escaped = self.escapes.next(simd.equal(block, b'\\'));
        self.escapes.carry = escaped >> (rest.len() % BLOCK) & 1;
        let last = self.step(simd, block, simd.equal(block, b'"') & !escaped)?;
        Some(bytes.len() - rest.len() + last + 1)
    }

    /// The position of the value's last byte, if that is in `block`.
    #[inline(always)]
    fn step<S: Simd>(&mut self, simd: S, block: S::Block, quotes: u64) -> Option<usize> {
        if self.is_string {
            return Positions(quotes).next();
        }
        let (opening, closing) = brackets(simd, block);
        let outside = !self.strings(simd, quotes);
        let (opening, closing) = (opening & outside, closing & outside);
        let depth = self.pass(opening, closing);
        if u64::from(closing.count_ones()) < depth {
            return None;
        }
        Positions(last_bracket(simd, depth, opening, closing)).next()
    }

    /// The bytes from each opening quote up to, but without, the closing one.
    ///
    /// ```text
    /// text      "a":["}"]}
    /// quotes    1.1..1.1..
    /// result    11...11...     so the first brace does not count
    /// ```
    #[inline(always)]
    fn strings<S: Simd>(&mut self, simd: S, quotes: u64) -> u64 {
        let in_string = simd.prefix_xor(quotes) ^ self.in_string;
        self.in_string = (in_string as i64 >> 63) as u64;
        in_string
    }

    /// Counts a block's brackets, and returns the depth before them.
    #[inline(always)]
    fn pass(&mut self, opening: u64, closing: u64) -> u64 {
        let change = u64::from(opening.count_ones()).wrapping_sub(closing.count_ones().into());
        let after = self.depth.wrapping_add(change);
        core::mem::replace(&mut self.depth, after)
    }
}

/// Whether a skip that starts at `start`, just after an opening bracket, ends at the byte `last`.
/// Also says whether the bytes in between are surely ASCII. `line` must be at least a block long.
///
/// The caller has guessed `last`, so the CPU can go on with the rest of the line meanwhile.
#[inline(always)]
pub(crate) fn ends_at<S: Simd>(
    simd: S,
    line: &[u8],
    mut start: usize,
    last: usize,
) -> (bool, bool) {
    let mut skip = Skip::container();
    let (mut earlier, mut non_ascii) = (0, 0);
    let final_block = line.len() - BLOCK;
    loop {
        // Near the end of the line, the block overlaps bytes that have been seen.
        let from = start.min(final_block);
        let seen = (start - from) as u32;
        let block = simd.load_front(&line[from..from + BLOCK]);
        non_ascii |= simd.non_ascii(block);
        let escaped = skip
            .escapes
            .next(simd.equal(block, b'\\').wrapping_shr(seen));
        let outside = !skip.strings(simd, simd.equal(block, b'"').wrapping_shr(seen) & !escaped);
        let (opening, closing) = brackets(simd, block);
        let (opening, closing) = (
            opening.wrapping_shr(seen) & outside,
            closing.wrapping_shr(seen) & outside,
        );
        let depth = skip.pass(opening, closing);
        if last - start < BLOCK {
            let found = last_bracket(simd, depth, opening, closing);
            return (earlier | found ^ 1 << (last - start) == 0, non_ascii == 0);
        }
        // Few blocks before the last have enough closing brackets to end the value.
        if u64::from(closing.count_ones()) >= depth {
            earlier |= last_bracket(simd, depth, opening, closing);
        }
        start += BLOCK;
    }
}

/// The opening and the closing brackets of either kind.
#[inline(always)]
pub(crate) fn brackets<S: Simd>(simd: S, block: S::Block) -> (u64, u64) {
    // Square brackets differ from braces in this bit alone.
    let folded = simd.with_bits(block, 0x20);
    (simd.equal(folded, b'{'), simd.equal(folded, b'}'))
}

/// The bit of the bracket that closes the last of `depth` open ones, or 0.
///
/// A few brackets are moved side by side and looked up, with no loop:
///
/// ```text
/// text       "a":{"b":1}},"c":2}     at a depth of 1
/// brackets   ....1.....11......1
/// closers    .111
/// entry      ..1.
/// result     ...........1.......
/// ```
#[inline(always)]
fn last_bracket<S: Simd>(simd: S, mut depth: u64, opening: u64, closing: u64) -> u64 {
    let brackets = opening | closing;
    if S::HAS_BIT_MOVES && brackets.count_ones() <= FEW as u32 {
        let closers = simd.gather_bits(closing, brackets) as u8;
        let entry = LAST_BRACKETS[depth.min(FEW as u64 + 1) as usize][usize::from(closers)];
        return simd.spread_bits(entry.into(), brackets);
    }
    for at in Positions(closing) {
        depth = depth.wrapping_sub(1);
        let opened = (opening & ((1 << at) - 1)).count_ones();
        if depth.wrapping_add(opened.into()) == 0 {
            return 1 << at;
        }
    }
    0
}

const FEW: usize = 8;

/// By depth, and by which of [`FEW`] brackets are closing ones: the first to reach a depth of 0.
/// The last row, for all greater depths, is empty.
static LAST_BRACKETS: [[u8; 1 << FEW]; FEW + 2] = {
    let mut table = [[0; 1 << FEW]; FEW + 2];
    let mut entry = 1 << FEW;
    while entry < (FEW + 1) << FEW {
        let (row, closers) = (entry >> FEW, entry % (1 << FEW));
        let (mut depth, mut at) = (row, 0);
        while depth > 0 && at < FEW {
            depth = depth + 1 - 2 * (closers >> at & 1);
            at += 1;
        }
        if depth == 0 {
            table[row][closers] = 1 << (at - 1);
        }
        entry += 1;
    }
    table
};

struct Resume<'a>(&'a mut Skip, &'a [u8]);

impl Task for Resume<'_> {
    type Output = Option<usize>;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Option<usize> {
        let mut skip = *self.0;
        let end = skip.advance(simd, self.1, &mut ());
        *self.0 = skip;
        end
    }
}
