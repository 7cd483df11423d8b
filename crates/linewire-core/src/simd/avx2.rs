//! AVX2: a block is two registers.

#![allow(unsafe_code)]

use core::arch::x86_64::*;
use core::mem::transmute;

use super::block::{BLOCK, Simd, Task, padded, stays_in_page};
use super::utf8_pairs::{self, Shuffle};

/// Proof that the CPU has the features that [`Avx2::detect`] asks for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Avx2(());

impl Avx2 {
    pub(super) fn detect() -> Option<Self> {
        #[cfg(feature = "std")]
        let present = std::is_x86_feature_detected!("avx2")
            && std::is_x86_feature_detected!("bmi1")
            && std::is_x86_feature_detected!("bmi2")
            && std::is_x86_feature_detected!("lzcnt")
            && std::is_x86_feature_detected!("popcnt")
            && std::is_x86_feature_detected!("pclmulqdq");
        #[cfg(not(feature = "std"))]
        let present = cfg!(all(
            target_feature = "avx2",
            target_feature = "bmi1",
            target_feature = "bmi2",
            target_feature = "lzcnt",
            target_feature = "popcnt",
            target_feature = "pclmulqdq"
        ));
        present.then_some(Self(()))
    }

    #[inline(always)]
    pub(super) fn enter<T: Task>(self, task: T) -> T::Output {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt,pclmulqdq")]
        fn enabled<T: Task>(simd: Avx2, task: T) -> T::Output {
            task.run(simd)
        }
        // SAFETY: `self` exists only where `detect` found each of these features.
        unsafe { enabled(self, task) }
    }
}

impl Simd for Avx2 {
    type Block = [__m256i; 2];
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
        // SAFETY: `self` proves AVX2.
        unsafe {
            let byte = self.splat(byte);
            [
                _mm256_cmpeq_epi8(block[0], byte),
                _mm256_cmpeq_epi8(block[1], byte),
            ]
        }
    }

    #[inline(always)]
    fn find_below(self, block: Self::Block, bound: u8) -> Self::Set {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let limit = self.splat(0x7F + bound);
            [
                _mm256_subs_epu8(limit, block[0]),
                _mm256_subs_epu8(limit, block[1]),
            ]
        }
    }

    #[inline(always)]
    fn find_non_ascii(self, block: Self::Block) -> Self::Set {
        block
    }

    #[inline(always)]
    fn either(self, a: Self::Set, b: Self::Set) -> Self::Set {
        [self.or(a[0], b[0]), self.or(a[1], b[1])]
    }

    #[inline(always)]
    fn except(self, a: Self::Set, b: Self::Set) -> Self::Set {
        // SAFETY: `self` proves AVX2.
        unsafe {
            [
                _mm256_andnot_si256(b[0], a[0]),
                _mm256_andnot_si256(b[1], a[1]),
            ]
        }
    }

    #[inline(always)]
    fn is_empty(self, set: Self::Set) -> bool {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_movemask_epi8(self.or(set[0], set[1])) == 0 }
    }

    #[inline(always)]
    fn mask(self, set: Self::Set) -> u64 {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let low = _mm256_movemask_epi8(set[0]) as u32;
            let high = _mm256_movemask_epi8(set[1]) as u32;
            u64::from(low) | u64::from(high) << 32
        }
    }

    #[inline(always)]
    fn with_bits(self, block: Self::Block, bits: u8) -> Self::Block {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let bits = self.splat(bits);
            [
                _mm256_or_si256(block[0], bits),
                _mm256_or_si256(block[1], bits),
            ]
        }
    }

    #[inline(always)]
    fn load_short(self, bytes: &[u8]) -> Self::Block {
        // A masked load moves whole words of four bytes; the bytes left over are blended in.
        let Some(last) = bytes.last_chunk() else {
            let word = bytes
                .iter()
                .rev()
                .fold(0, |word, &byte| word << 8 | i32::from(byte));
            // SAFETY: `self` proves AVX2.
            return unsafe { [_mm256_setr_epi32(word, 0, 0, 0, 0, 0, 0, 0), self.splat(0)] };
        };
        if !stays_in_page(bytes) {
            return self.load(&padded(bytes));
        }
        let left_over = u64::from(u32::from_le_bytes(*last)) >> (32 - bytes.len() % 4 * 8);
        let words = bytes.as_ptr().cast::<i32>();
        // SAFETY: `self` proves AVX2. Only words whose index is below `bytes.len() / 4` are
        // selected, and a masked load needs no alignment. The others are in a page of `bytes`.
        unsafe {
            let count = _mm256_set1_epi32((bytes.len() / 4) as i32);
            let left_over = _mm256_set1_epi32(left_over as i32);
            let low = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
            let high = _mm256_setr_epi32(8, 9, 10, 11, 12, 13, 14, 15);
            [
                self.or(
                    _mm256_maskload_epi32(words, _mm256_cmpgt_epi32(count, low)),
                    self.and(left_over, _mm256_cmpeq_epi32(count, low)),
                ),
                self.or(
                    _mm256_maskload_epi32(words.wrapping_add(8), _mm256_cmpgt_epi32(count, high)),
                    self.and(left_over, _mm256_cmpeq_epi32(count, high)),
                ),
            ]
        }
    }

    #[inline(always)]
    fn prefix_xor(self, mask: u64) -> u64 {
        // SAFETY: `self` proves carry-less multiplication.
        unsafe {
            let product =
                _mm_clmulepi64_si128::<0>(_mm_cvtsi64_si128(mask as i64), _mm_set1_epi8(-1));
            _mm_cvtsi128_si64(product) as u64
        }
    }

    #[inline(always)]
    fn proves_utf8(self, previous: Self::Block, block: Self::Block) -> bool {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let faults = self.or(
                utf8_pairs::faults(self, previous[1], block[0]),
                utf8_pairs::faults(self, block[0], block[1]),
            );
            _mm256_testz_si256(faults, faults) != 0
        }
    }

    #[inline(always)]
    fn xor_lowest(self, block: Self::Block, table: [u8; 16]) -> Self::Block {
        // SAFETY: `self` proves AVX2.
        unsafe {
            // A byte of 16 or more gets its top bit from the addition, and then looks up zero.
            let low = self.lookup(table, _mm256_adds_epu8(block[0], self.splat(0x70)));
            let high = self.lookup(table, _mm256_adds_epu8(block[1], self.splat(0x70)));
            [self.xor(block[0], low), self.xor(block[1], high)]
        }
    }

    #[inline(always)]
    fn replace_marked(self, mut block: Self::Block, marked: u64, table: [u8; 16]) -> Self::Block {
        // SAFETY: `self` proves AVX2.
        unsafe {
            // Each byte gets a copy of the mask's byte that covers it, and tests its own bit there.
            const ONES: i64 = 0x0101_0101_0101_0101;
            let covering = _mm256_setr_epi64x(0, ONES, 2 * ONES, 3 * ONES);
            let own_bit = _mm256_set1_epi64x(0x8040_2010_0804_0201_u64 as i64);
            for (half, marks) in block.iter_mut().zip([marked, marked >> 32]) {
                let marks = _mm256_shuffle_epi8(_mm256_set1_epi32(marks as i32), covering);
                let is_marked = _mm256_cmpeq_epi8(self.and(marks, own_bit), own_bit);
                *half = _mm256_blendv_epi8(*half, self.lookup(table, *half), is_marked);
            }
        }
        block
    }

    const HAS_SHUFFLE: bool = true;

    #[inline(always)]
    fn shuffle(self, [low, high]: [u64; 2], order: &[u8; 16]) -> [u8; 16] {
        // SAFETY: `self` proves AVX2. `order` is 16 bytes long, and any bits are valid bytes.
        unsafe {
            let bytes = _mm_set_epi64x(high as i64, low as i64);
            let picked = _mm_shuffle_epi8(bytes, _mm_loadu_si128(order.as_ptr().cast()));
            transmute::<__m128i, [u8; 16]>(picked)
        }
    }

    const HAS_BIT_MOVES: bool = true;

    #[inline(always)]
    fn gather_bits(self, bits: u64, places: u64) -> u64 {
        // SAFETY: `self` proves BMI2.
        unsafe { _pext_u64(bits, places) }
    }

    #[inline(always)]
    fn spread_bits(self, bits: u64, places: u64) -> u64 {
        // SAFETY: `self` proves BMI2.
        unsafe { _pdep_u64(bits, places) }
    }
}

impl Shuffle for Avx2 {
    type Vector = __m256i;

    #[inline(always)]
    fn splat(self, byte: u8) -> Self::Vector {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_set1_epi8(byte as i8) }
    }

    #[inline(always)]
    fn and(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_and_si256(a, b) }
    }

    #[inline(always)]
    fn or(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_or_si256(a, b) }
    }

    #[inline(always)]
    fn xor(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_xor_si256(a, b) }
    }

    #[inline(always)]
    fn saturating_sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_subs_epu8(a, b) }
    }

    #[inline(always)]
    fn high_nibbles(self, bytes: Self::Vector) -> Self::Vector {
        // SAFETY: `self` proves AVX2.
        unsafe { self.and(_mm256_srli_epi16::<4>(bytes), self.splat(0x0F)) }
    }

    #[inline(always)]
    fn lookup(self, table: [u8; 16], nibbles: Self::Vector) -> Self::Vector {
        // SAFETY: `self` proves AVX2. The table is 16 bytes long.
        unsafe {
            let table = _mm_loadu_si128(table.as_ptr().cast());
            _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(table), nibbles)
        }
    }

    #[inline(always)]
    fn earlier(self, previous: Self::Vector, bytes: Self::Vector) -> [Self::Vector; 3] {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let lane_back = _mm256_permute2x128_si256::<0x21>(previous, bytes);
            [
                _mm256_alignr_epi8::<15>(bytes, lane_back),
                _mm256_alignr_epi8::<14>(bytes, lane_back),
                _mm256_alignr_epi8::<13>(bytes, lane_back),
            ]
        }
    }
}
