//! NEON: a block is four registers.

#![allow(unsafe_code)]

use core::arch::aarch64::*;
use core::array::from_fn;
use core::mem::transmute;

use super::block::{BLOCK, Simd};
use super::utf8_pairs::{self, Shuffle};

#[derive(Clone, Copy)]
pub(super) struct Neon;

impl Simd for Neon {
    type Block = [uint8x16_t; 4];
    /// All bits of each byte.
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
        // SAFETY: this module is compiled only for targets with NEON.
        unsafe { block.map(|lane| vceqq_u8(lane, self.splat(byte))) }
    }

    #[inline(always)]
    fn find_below(self, block: Self::Block, bound: u8) -> Self::Set {
        // SAFETY: this module is compiled only for targets with NEON.
        unsafe { block.map(|lane| vcltq_u8(lane, self.splat(bound))) }
    }

    #[inline(always)]
    fn find_non_ascii(self, block: Self::Block) -> Self::Set {
        // SAFETY: this module is compiled only for targets with NEON.
        unsafe { block.map(|lane| vcgeq_u8(lane, self.splat(0x80))) }
    }

    #[inline(always)]
    fn either(self, a: Self::Set, b: Self::Set) -> Self::Set {
        from_fn(|lane| self.or(a[lane], b[lane]))
    }

    #[inline(always)]
    fn except(self, a: Self::Set, b: Self::Set) -> Self::Set {
        // SAFETY: this module is compiled only for targets with NEON.
        unsafe { from_fn(|lane| vbicq_u8(a[lane], b[lane])) }
    }

    #[inline(always)]
    fn is_empty(self, set: Self::Set) -> bool {
        // SAFETY: this module is compiled only for targets with NEON.
        unsafe {
            let [a, b, c, d] = set;
            vmaxvq_u32(vreinterpretq_u32_u8(self.or(self.or(a, b), self.or(c, d)))) == 0
        }
    }

    #[inline(always)]
    fn mask(self, set: Self::Set) -> u64 {
        // SAFETY: this module is compiled only for targets with NEON.
        unsafe {
            let weights = vreinterpretq_u8_u64(vdupq_n_u64(0x8040_2010_0804_0201));
            let [a, b, c, d] = set.map(|lane| vandq_u8(lane, weights));
            let nibbles = vpaddq_u8(vpaddq_u8(a, b), vpaddq_u8(c, d));
            vgetq_lane_u64::<0>(vreinterpretq_u64_u8(vpaddq_u8(nibbles, nibbles)))
        }
    }

    #[inline(always)]
    fn with_bits(self, block: Self::Block, bits: u8) -> Self::Block {
        // SAFETY: this module is compiled only for targets with NEON.
        unsafe { block.map(|lane| vorrq_u8(lane, self.splat(bits))) }
    }

    #[inline(always)]
    fn proves_utf8(self, previous: Self::Block, block: Self::Block) -> bool {
        // SAFETY: this module is compiled only for targets with NEON.
        unsafe {
            let [a, b, c, d] = block;
            let front = self.or(
                utf8_pairs::faults(self, previous[3], a),
                utf8_pairs::faults(self, a, b),
            );
            let back = self.or(
                utf8_pairs::faults(self, b, c),
                utf8_pairs::faults(self, c, d),
            );
            vmaxvq_u8(self.or(front, back)) == 0
        }
    }

    #[inline(always)]
    fn xor_lowest(self, block: Self::Block, table: [u8; 16]) -> Self::Block {
        // A byte of 16 or more is past the table, and looks up zero.
        block.map(|lane| self.xor(lane, self.lookup(table, lane)))
    }

    #[inline(always)]
    fn replace_marked(self, block: Self::Block, marked: u64, table: [u8; 16]) -> Self::Block {
        // SAFETY: this module is compiled only for targets with NEON.
        unsafe {
            // Each byte gets a copy of the mask's byte that covers it, and tests its own bit there.
            let own_bit = vreinterpretq_u8_u64(vdupq_n_u64(0x8040_2010_0804_0201));
            let marks = marked.to_le_bytes();
            from_fn(|lane| {
                let marks = vcombine_u8(vdup_n_u8(marks[2 * lane]), vdup_n_u8(marks[2 * lane + 1]));
                let entries = self.lookup(table, self.and(block[lane], self.splat(0x0F)));
                vbslq_u8(vtstq_u8(marks, own_bit), entries, block[lane])
            })
        }
    }

    const HAS_SHUFFLE: bool = true;

    #[inline(always)]
    fn shuffle(self, words: [u64; 2], order: &[u8; 16]) -> [u8; 16] {
        // SAFETY: this module is compiled only for little-endian targets with NEON. Each of these
        // types is 16 bytes long, and any bits are valid in it.
        unsafe {
            let bytes = transmute::<[u64; 2], uint8x16_t>(words);
            transmute::<uint8x16_t, [u8; 16]>(vqtbl1q_u8(bytes, vld1q_u8(order.as_ptr())))
        }
    }
}

impl Shuffle for Neon {
    type Vector = uint8x16_t;

    #[inline(always)]
    fn splat(self, byte: u8) -> Self::Vector {
        // SAFETY: this module is compiled only for targets with NEON.
        unsafe { vdupq_n_u8(byte) }
    }

    #[inline(always)]
    fn and(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        // SAFETY: this module is compiled only for targets with NEON.
        unsafe { vandq_u8(a, b) }
    }

    #[inline(always)]
    fn or(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        // SAFETY: this module is compiled only for targets with NEON.
        unsafe { vorrq_u8(a, b) }
    }

    #[inline(always)]
    fn xor(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        // SAFETY: this module is compiled only for targets with NEON.
        unsafe { veorq_u8(a, b) }
    }

    #[inline(always)]
    fn saturating_sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        // SAFETY: this module is compiled only for targets with NEON.
        unsafe { vqsubq_u8(a, b) }
    }

    #[inline(always)]
    fn high_nibbles(self, bytes: Self::Vector) -> Self::Vector {
        // SAFETY: this module is compiled only for targets with NEON.
        unsafe { vshrq_n_u8::<4>(bytes) }
    }

    #[inline(always)]
    fn lookup(self, table: [u8; 16], nibbles: Self::Vector) -> Self::Vector {
        // SAFETY: this module is compiled only for targets with NEON. The table is 16 bytes long.
        unsafe { vqtbl1q_u8(vld1q_u8(table.as_ptr()), nibbles) }
    }

    #[inline(always)]
    fn earlier(self, previous: Self::Vector, bytes: Self::Vector) -> [Self::Vector; 3] {
        // SAFETY: this module is compiled only for targets with NEON.
        unsafe {
            [
                vextq_u8::<15>(previous, bytes),
                vextq_u8::<14>(previous, bytes),
                vextq_u8::<13>(previous, bytes),
            ]
        }
    }
}
