//! AVX-512BW with VBMI2: a block is one register.

#![allow(unsafe_code)]

use core::arch::x86_64::*;
use core::mem::transmute;

use super::block::{BLOCK, Simd, Task, stays_in_page};
use super::utf8_pairs::{self, Shuffle};

/// Proof that the CPU has the features that [`Avx512::detect`] asks for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Avx512(());

impl Avx512 {
    /// VBMI2 also marks Ice Lake, Zen 4 and later CPUs: on the ones before them,
    /// 512-bit instructions lower the clock for all other work on the core.
    pub(super) fn detect() -> Option<Self> {
        #[cfg(feature = "std")]
        let present = std::is_x86_feature_detected!("avx512f")
            && std::is_x86_feature_detected!("avx512bw")
            && std::is_x86_feature_detected!("avx512vbmi2")
            && std::is_x86_feature_detected!("avx2")
            && std::is_x86_feature_detected!("bmi1")
            && std::is_x86_feature_detected!("bmi2")
            && std::is_x86_feature_detected!("lzcnt")
            && std::is_x86_feature_detected!("popcnt")
            && std::is_x86_feature_detected!("pclmulqdq");
        #[cfg(not(feature = "std"))]
        let present = cfg!(all(
            target_feature = "avx512f",
            target_feature = "avx512bw",
            target_feature = "avx512vbmi2",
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
        #[target_feature(
            enable = "avx512f,avx512bw,avx512vbmi2,avx2,bmi1,bmi2,lzcnt,popcnt,pclmulqdq"
        )]
        fn enabled<T: Task>(simd: Avx512, task: T) -> T::Output {
            task.run(simd)
        }
        // SAFETY: `self` exists only where `detect` found each of these features.
        unsafe { enabled(self, task) }
    }
}

impl Simd for Avx512 {
    type Block = __m512i;
    /// A mask register.
    type Set = u64;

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
        // SAFETY: `self` proves AVX-512BW.
        unsafe { _mm512_cmpeq_epi8_mask(block, self.splat(byte)) }
    }

    #[inline(always)]
    fn find_below(self, block: Self::Block, bound: u8) -> Self::Set {
        // SAFETY: `self` proves AVX-512BW.
        unsafe { _mm512_cmplt_epu8_mask(block, self.splat(bound)) }
    }

    #[inline(always)]
    fn find_non_ascii(self, block: Self::Block) -> Self::Set {
        // SAFETY: `self` proves AVX-512BW.
        unsafe { _mm512_movepi8_mask(block) }
    }

    #[inline(always)]
    fn either(self, a: Self::Set, b: Self::Set) -> Self::Set {
        a | b
    }

    #[inline(always)]
    fn except(self, a: Self::Set, b: Self::Set) -> Self::Set {
        a & !b
    }

    #[inline(always)]
    fn is_empty(self, set: Self::Set) -> bool {
        set == 0
    }

    #[inline(always)]
    fn mask(self, set: Self::Set) -> u64 {
        set
    }

    #[inline(always)]
    fn with_bits(self, block: Self::Block, bits: u8) -> Self::Block {
        // SAFETY: `self` proves AVX-512BW.
        unsafe { _mm512_or_si512(block, self.splat(bits)) }
    }

    #[inline(always)]
    fn load_short(self, bytes: &[u8]) -> Self::Block {
        // SAFETY: `self` proves AVX-512BW, VBMI2 and BMI2. Each mask selects only `bytes`, and
        // each load lies in their pages: a short slice at the end of a page lies within the last
        // aligned block of that page.
        unsafe {
            let present = _bzhi_u64(u64::MAX, bytes.len() as u32);
            if stays_in_page(bytes) {
                _mm512_maskz_loadu_epi8(present, bytes.as_ptr().cast())
            } else if bytes.is_empty() {
                self.splat(0)
            } else {
                let before = bytes.as_ptr().addr() % BLOCK;
                let aligned = bytes.as_ptr().wrapping_sub(before).cast();
                let present = present << before;
                _mm512_maskz_compress_epi8(present, _mm512_maskz_loadu_epi8(present, aligned))
            }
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
        // SAFETY: `self` proves AVX-512BW.
        unsafe {
            let faults = utf8_pairs::faults(self, previous, block);
            _mm512_test_epi8_mask(faults, faults) == 0
        }
    }

    #[inline(always)]
    fn xor_lowest(self, block: Self::Block, table: [u8; 16]) -> Self::Block {
        // A byte of 16 or more gets its top bit from the addition, and then looks up zero.
        // SAFETY: `self` proves AVX-512BW.
        let indices = unsafe { _mm512_adds_epu8(block, self.splat(0x70)) };
        self.xor(block, self.lookup(table, indices))
    }

    #[inline(always)]
    fn replace_marked(self, block: Self::Block, marked: u64, table: [u8; 16]) -> Self::Block {
        // SAFETY: `self` proves AVX-512BW.
        unsafe { _mm512_mask_mov_epi8(block, marked, self.lookup(table, block)) }
    }

    const HAS_SHUFFLE: bool = true;

    /// Puts a backslash before every byte of each half, and keeps those that are wanted.
    ///
    /// ```text
    /// bytes     a"b
    /// paired    \a\"\b
    /// kept      .111.1
    /// ```
    #[inline(always)]
    fn store_with_backslashes(self, block: Self::Block, marked: u64, room: &mut [u8; 2 * BLOCK]) {
        const EVEN: u64 = 0x5555_5555_5555_5555;
        // SAFETY: `self` proves AVX-512BW and VBMI2.
        unsafe {
            let halves = [
                _mm512_castsi512_si256(block),
                _mm512_extracti64x4_epi64::<1>(block),
            ];
            let mut at = 0;
            for (half, marks) in halves
                .into_iter()
                .zip([marked as u32, (marked >> 32) as u32])
            {
                let bytes = _mm512_slli_epi16::<8>(_mm512_cvtepu8_epi16(half));
                let paired = self.or(bytes, _mm512_set1_epi16(b'\\'.into()));
                let kept = self.spread_bits(marks.into(), EVEN) | !EVEN;
                self.store_front(_mm512_maskz_compress_epi8(kept, paired), &mut room[at..]);
                at += BLOCK / 2 + marks.count_ones() as usize;
            }
        }
    }

    #[inline(always)]
    fn store_kept(self, block: Self::Block, kept: u64, room: &mut [u8; BLOCK]) {
        // SAFETY: `self` proves VBMI2.
        self.store(unsafe { _mm512_maskz_compress_epi8(kept, block) }, room);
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

impl Shuffle for Avx512 {
    type Vector = __m512i;

    #[inline(always)]
    fn splat(self, byte: u8) -> Self::Vector {
        // SAFETY: `self` proves AVX-512BW.
        unsafe { _mm512_set1_epi8(byte as i8) }
    }

    #[inline(always)]
    fn and(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        // SAFETY: `self` proves AVX-512BW.
        unsafe { _mm512_and_si512(a, b) }
    }

    #[inline(always)]
    fn or(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        // SAFETY: `self` proves AVX-512BW.
        unsafe { _mm512_or_si512(a, b) }
    }

    #[inline(always)]
    fn xor(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        // SAFETY: `self` proves AVX-512BW.
        unsafe { _mm512_xor_si512(a, b) }
    }

    #[inline(always)]
    fn saturating_sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        // SAFETY: `self` proves AVX-512BW.
        unsafe { _mm512_subs_epu8(a, b) }
    }

    #[inline(always)]
    fn high_nibbles(self, bytes: Self::Vector) -> Self::Vector {
        // SAFETY: `self` proves AVX-512BW.
        unsafe { self.and(_mm512_srli_epi16::<4>(bytes), self.splat(0x0F)) }
    }

    #[inline(always)]
    fn lookup(self, table: [u8; 16], nibbles: Self::Vector) -> Self::Vector {
        // SAFETY: `self` proves AVX-512BW. The table is 16 bytes long.
        unsafe {
            let table = _mm_loadu_si128(table.as_ptr().cast());
            _mm512_shuffle_epi8(_mm512_broadcast_i32x4(table), nibbles)
        }
    }

    #[inline(always)]
    fn earlier(self, previous: Self::Vector, bytes: Self::Vector) -> [Self::Vector; 3] {
        // SAFETY: `self` proves AVX-512BW.
        unsafe {
            let lane_back = _mm512_alignr_epi64::<6>(bytes, previous);
            [
                _mm512_alignr_epi8::<15>(bytes, lane_back),
                _mm512_alignr_epi8::<14>(bytes, lane_back),
                _mm512_alignr_epi8::<13>(bytes, lane_back),
            ]
        }
    }
}
