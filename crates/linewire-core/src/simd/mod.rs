//! The vector abstraction that the algorithms in [`crate::scan`] are written over.
//!
//! An instruction set is a zero-sized value that implements [`Simd`]. Holding one proves that the
//! CPU has it, so its methods are safe. Everything between [`Kernel::run`] and an intrinsic must
//! be `#[inline(always)]` and no closure, or it is compiled without the instruction set.

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod avx2;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod avx512;
mod kernel;
#[cfg(all(
    target_arch = "aarch64",
    target_feature = "neon",
    target_endian = "little"
))]
mod neon;
mod portable;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod sse2;
#[cfg(any(
    all(target_arch = "x86_64", target_feature = "sse2"),
    all(
        target_arch = "aarch64",
        target_feature = "neon",
        target_endian = "little"
    )
))]
mod utf8_pairs;

pub use kernel::Kernel;

/// Bytes in a block. A mask has one bit for each, the first byte's being the lowest.
pub(crate) const BLOCK: usize = 64;

/// Work that [`Kernel::run`] compiles once for each instruction set.
pub(crate) trait Task {
    type Output;

    fn run<S: Simd>(self, simd: S) -> Self::Output;
}

pub(crate) trait Simd: Copy {
    type Block: Copy;
    /// Some of a block's bytes, in the form that is cheapest to combine and to test.
    type Set: Copy;

    fn load(self, bytes: &[u8; BLOCK]) -> Self::Block;

    fn store(self, block: Self::Block, to: &mut [u8; BLOCK]);

    fn find_equal(self, block: Self::Block, byte: u8) -> Self::Set;

    /// `bound` is from 1 to 0x80.
    fn find_below(self, block: Self::Block, bound: u8) -> Self::Set;

    fn find_non_ascii(self, block: Self::Block) -> Self::Set;

    fn either(self, a: Self::Set, b: Self::Set) -> Self::Set;

    fn except(self, a: Self::Set, b: Self::Set) -> Self::Set;

    fn is_empty(self, set: Self::Set) -> bool;

    fn mask(self, set: Self::Set) -> u64;

    /// Sets `bits` in every byte.
    fn with_bits(self, block: Self::Block, bits: u8) -> Self::Block;

    #[inline(always)]
    fn equal(self, block: Self::Block, byte: u8) -> u64 {
        self.mask(self.find_equal(block, byte))
    }

    #[inline(always)]
    fn below(self, block: Self::Block, bound: u8) -> u64 {
        self.mask(self.find_below(block, bound))
    }

    #[inline(always)]
    fn non_ascii(self, block: Self::Block) -> u64 {
        self.mask(self.find_non_ascii(block))
    }

    /// Loads less than a block, padded with zeros, and touches no memory outside `bytes`.
    #[inline(always)]
    fn load_short(self, bytes: &[u8]) -> Self::Block {
        let mut padded = [0; BLOCK];
        padded[..bytes.len()].copy_from_slice(bytes);
        self.load(&padded)
    }

    /// The first block of `bytes`, padded with zeros if they end sooner.
    #[inline(always)]
    fn load_front(self, bytes: &[u8]) -> Self::Block {
        match bytes.first_chunk() {
            Some(whole) => self.load(whole),
            None => self.load_short(bytes),
        }
    }

    /// Each bit becomes the parity of itself and all lower bits.
    #[inline(always)]
    fn prefix_xor(self, mut mask: u64) -> u64 {
        for shift in [1, 2, 4, 8, 16, 32] {
            mask ^= mask << shift;
        }
        mask
    }

    /// Whether `block` is shown to continue `previous` as UTF-8; its last character may be cut.
    /// An instruction set without a byte shuffle shows nothing, and leaves the text to `core`.
    #[inline(always)]
    fn proves_utf8(self, _previous: Self::Block, _block: Self::Block) -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Classify([u8; BLOCK]);

    impl Task for Classify {
        type Output = ();

        fn run<S: Simd>(self, simd: S) {
            let plain = |test: &dyn Fn(u8) -> bool| {
                (0..BLOCK).fold(0, |mask, at| mask | u64::from(test(self.0[at])) << at)
            };
            let block = simd.load(&self.0);
            assert_eq!(simd.non_ascii(block), plain(&|byte| byte >= 0x80));
            for probe in [1, 0x20, b'"', b'\\', b'{', 0x80] {
                assert_eq!(simd.equal(block, probe), plain(&|byte| byte == probe));
                assert_eq!(simd.below(block, probe), plain(&|byte| byte < probe));
                let (equal, below) = (simd.find_equal(block, probe), simd.find_below(block, b'a'));
                for (set, expected) in [
                    (
                        simd.either(equal, below),
                        plain(&|byte| byte == probe || byte < b'a'),
                    ),
                    (
                        simd.except(below, equal),
                        plain(&|byte| byte != probe && byte < b'a'),
                    ),
                    (equal, plain(&|byte| byte == probe)),
                ] {
                    assert_eq!(
                        (simd.mask(set), simd.is_empty(set)),
                        (expected, expected == 0)
                    );
                }
                let folded = simd.with_bits(block, 0x20);
                assert_eq!(
                    simd.equal(folded, probe),
                    plain(&|byte| byte | 0x20 == probe)
                );
            }
            for len in 0..=BLOCK {
                let mut stored = [1; BLOCK];
                simd.store(simd.load_front(&self.0[..len]), &mut stored);
                assert_eq!(stored[..len], self.0[..len]);
                assert!(stored[len..].iter().all(|&byte| byte == 0));
            }
            let mask = plain(&|byte| byte % 3 == 0);
            let parity = simd.prefix_xor(mask);
            assert_eq!(parity ^ (parity << 1), mask);
        }
    }

    #[test]
    fn every_byte_value_is_classified_in_every_lane() {
        for kernel in Kernel::available() {
            for first in 0..=255u8 {
                for step in [0, 1, 37] {
                    let bytes = core::array::from_fn(|at| first.wrapping_add((at * step) as u8));
                    kernel.run(Classify(bytes));
                }
            }
        }
    }
}
