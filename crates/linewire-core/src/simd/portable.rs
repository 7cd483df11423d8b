//! Eight bytes at a time in ordinary integers.

use super::{BLOCK, Simd};

const ONES: u64 = u64::from_ne_bytes([1; 8]);
const HIGH_BITS: u64 = ONES * 0x80;

#[derive(Clone, Copy)]
pub(super) struct Portable;

/// Gathers the top bit of each byte.
#[inline]
fn gather(words: [u64; 8]) -> u64 {
    words.iter().rev().fold(0, |mask, word| {
        mask << 8 | (word & HIGH_BITS).wrapping_mul(0x0002_0408_1020_4081) >> 56
    })
}

/// Sets the top bit of each byte that is less than `bound`, with no carry between bytes.
#[inline]
fn below(word: u64, bound: u8) -> u64 {
    !(((word & !HIGH_BITS) + ONES * u64::from(0x80 - bound)) | word)
}

impl Simd for Portable {
    type Block = [u64; 8];

    #[inline]
    fn load(self, bytes: &[u8; BLOCK]) -> Self::Block {
        let words = bytes.as_chunks().0;
        core::array::from_fn(|at| u64::from_le_bytes(words[at]))
    }

    #[inline]
    fn store(self, block: Self::Block, to: &mut [u8; BLOCK]) {
        to.copy_from_slice(block.map(u64::to_le_bytes).as_flattened());
    }

    #[inline]
    fn equal(self, block: Self::Block, byte: u8) -> u64 {
        gather(block.map(|word| below(word ^ (ONES * u64::from(byte)), 1)))
    }

    #[inline]
    fn below(self, block: Self::Block, bound: u8) -> u64 {
        gather(block.map(|word| below(word, bound)))
    }

    #[inline]
    fn non_ascii(self, block: Self::Block) -> u64 {
        gather(block)
    }

    #[inline]
    fn with_bits(self, block: Self::Block, bits: u8) -> Self::Block {
        block.map(|word| word | (ONES * u64::from(bits)))
    }
}
