//! SSE2: a block is four registers.

#![allow(unsafe_code)]

use core::arch::x86_64::*;
use core::array::from_fn;
use core::mem::transmute;

use super::block::{BLOCK, Simd};

#[derive(Clone, Copy)]
pub(super) struct Sse2;

impl Simd for Sse2 {
    type Block = [__m128i; 4];
    /// The top bit of each byte.
    type Set = Self::Block;

    #[inline(always)]
    fn load(self, bytes: &[u8; BLOCK]) -> Self::Block {
        // SAFETY: a block is 64 bytes, and any bits are valid in either type.
        unsafe { transmute::<[u8; BLOCK], Self::Block>(*bytes) }
    }

    #[inline(always)]
    fn store(self, block: Self::Block, to: &mut [u8; BLOCK]) {
        // SAFETY: a block is 64 bytes, and any bits are valid in either type.
        *to = unsafe { transmute::<Self::Block, [u8; BLOCK]>(block) };
    }

    #[inline(always)]
    fn find_equal(self, block: Self::Block, byte: u8) -> Self::Set {
        // SAFETY: this module is compiled only for targets with SSE2.
        unsafe { block.map(|lane| _mm_cmpeq_epi8(lane, _mm_set1_epi8(byte as i8))) }
    }

    #[inline(always)]
    fn find_below(self, block: Self::Block, bound: u8) -> Self::Set {
        // SAFETY: this module is compiled only for targets with SSE2.
        unsafe { block.map(|lane| _mm_subs_epu8(_mm_set1_epi8((0x7F + bound) as i8), lane)) }
    }

    #[inline(always)]
    fn find_non_ascii(self, block: Self::Block) -> Self::Set {
        block
    }

    #[inline(always)]
    fn either(self, a: Self::Set, b: Self::Set) -> Self::Set {
        // SAFETY: this module is compiled only for targets with SSE2.
        unsafe { from_fn(|lane| _mm_or_si128(a[lane], b[lane])) }
    }

    #[inline(always)]
    fn except(self, a: Self::Set, b: Self::Set) -> Self::Set {
        // SAFETY: this module is compiled only for targets with SSE2.
        unsafe { from_fn(|lane| _mm_andnot_si128(b[lane], a[lane])) }
    }

    #[inline(always)]
    fn is_empty(self, set: Self::Set) -> bool {
        // SAFETY: this module is compiled only for targets with SSE2.
        unsafe {
            let [a, b, c, d] = set;
            _mm_movemask_epi8(_mm_or_si128(_mm_or_si128(a, b), _mm_or_si128(c, d))) == 0
        }
    }

    #[inline(always)]
    fn mask(self, set: Self::Set) -> u64 {
        // SAFETY: this module is compiled only for targets with SSE2.
        unsafe {
            let [a, b, c, d] = set.map(|lane| _mm_movemask_epi8(lane) as u64);
            a | b << 16 | c << 32 | d << 48
        }
    }

    #[inline(always)]
    fn with_bits(self, block: Self::Block, bits: u8) -> Self::Block {
        // SAFETY: this module is compiled only for targets with SSE2.
        unsafe { block.map(|lane| _mm_or_si128(lane, _mm_set1_epi8(bits as i8))) }
    }
}
