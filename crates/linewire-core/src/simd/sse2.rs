//! SSE2: a block is four registers.

#![allow(unsafe_code)]

use core::arch::x86_64::*;
use core::mem::transmute;

use super::{BLOCK, Simd};

#[derive(Clone, Copy)]
pub(super) struct Sse2;

impl Simd for Sse2 {
    type Block = [__m128i; 4];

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
    fn equal(self, block: Self::Block, byte: u8) -> u64 {
        // SAFETY: this module is compiled only for targets with SSE2.
        unsafe {
            let byte = _mm_set1_epi8(byte as i8);
            self.non_ascii(block.map(|lane| _mm_cmpeq_epi8(lane, byte)))
        }
    }

    #[inline(always)]
    fn below(self, block: Self::Block, bound: u8) -> u64 {
        // SAFETY: this module is compiled only for targets with SSE2.
        unsafe {
            let lift = _mm_set1_epi8((0x80 - bound) as i8);
            !self.non_ascii(block.map(|lane| _mm_adds_epu8(lane, lift)))
        }
    }

    #[inline(always)]
    fn non_ascii(self, block: Self::Block) -> u64 {
        // SAFETY: this module is compiled only for targets with SSE2.
        unsafe {
            let [a, b, c, d] = block.map(|lane| _mm_movemask_epi8(lane) as u64);
            a | b << 16 | c << 32 | d << 48
        }
    }

    #[inline(always)]
    fn with_bits(self, block: Self::Block, bits: u8) -> Self::Block {
        // SAFETY: this module is compiled only for targets with SSE2.
        unsafe { block.map(|lane| _mm_or_si128(lane, _mm_set1_epi8(bits as i8))) }
    }
}
