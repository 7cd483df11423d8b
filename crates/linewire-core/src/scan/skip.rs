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
        let in_string = simd.prefix_xor(quotes) ^ self.in_string;
        self.in_string = (in_string as i64 >> 63) as u64;

        // Square brackets differ from braces in this bit alone.
        let folded = simd.with_bits(block, 0x20);
        let opening = simd.equal(folded, b'{') & !in_string;
        let closing = simd.equal(folded, b'}') & !in_string;
        let closed = u64::from(closing.count_ones());
        if closed >= self.depth {
            let mut depth = self.depth;
            for at in Positions(closing) {
                depth = depth.wrapping_sub(1);
                let opened = (opening & ((1 << at) - 1)).count_ones();
                if depth.wrapping_add(opened.into()) == 0 {
                    return Some(at);
                }
            }
        }
        self.depth = self.depth + u64::from(opening.count_ones()) - closed;
        None
    }
}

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
