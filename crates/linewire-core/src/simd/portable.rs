//! Eight bytes at a time in ordinary integers.

use core::array::from_fn;

use super::block::{BLOCK, Simd};

const ONES: u64 = u64::from_ne_bytes([1; 8]);
const HIGH_BITS: u64 = ONES * 0x80;
/// Multiplying by this brings the top bits of all bytes into the highest byte.
const GATHER: u64 = 0x0002_0408_1020_4081;

#[derive(Clone, Copy)]
pub(super) struct Portable;

/// Sets the top bit of each byte that is less than `bound`, with no carry between bytes.
#[inline]
fn below(word: u64, bound: u8) -> u64 {
    !(((word & !HIGH_BITS) + ONES * u64::from(0x80 - bound)) | word)
}

impl Simd for Portable {
    type Block = [u64; 8];
    /// The top bit of each byte.
    type Set = Self::Block;

    #[inline]
    fn load(self, bytes: &[u8; BLOCK]) -> Self::Block {
        let words = bytes.as_chunks().0;
        from_fn(|at| u64::from_le_bytes(words[at]))
    }

    #[inline]
    fn store(self, block: Self::Block, to: &mut [u8; BLOCK]) {
        to.copy_from_slice(block.map(u64::to_le_bytes).as_flattened());
    }

    #[inline]
    fn find_equal(self, block: Self::Block, byte: u8) -> Self::Set {
        block.map(|word| below(word ^ (ONES * u64::from(byte)), 1))
    }

    #[inline]
    fn find_below(self, block: Self::Block, bound: u8) -> Self::Set {
        block.map(|word| below(word, bound))
    }

    #[inline]
    fn find_non_ascii(self, block: Self::Block) -> Self::Set {
        block
    }

    #[inline]
    fn either(self, a: Self::Set, b: Self::Set) -> Self::Set {
        from_fn(|at| a[at] | b[at])
    }

    #[inline]
    fn except(self, a: Self::Set, b: Self::Set) -> Self::Set {
        from_fn(|at| a[at] & !b[at])
    }

    #[inline]
    fn is_empty(self, set: Self::Set) -> bool {
        set.iter().fold(0, |all, word| all | word) & HIGH_BITS == 0
    }

    #[inline]
    fn mask(self, set: Self::Set) -> u64 {
        set.iter().rev().fold(0, |mask, word| {
            mask << 8 | (word & HIGH_BITS).wrapping_mul(GATHER) >> 56
        })
    }

    #[inline]
    fn with_bits(self, block: Self::Block, bits: u8) -> Self::Block {
        block.map(|word| word | (ONES * u64::from(bits)))
    }
}
