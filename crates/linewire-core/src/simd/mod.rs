//! The vector abstraction that the algorithms in [`crate::scan`] are written over.
//!
//! An instruction set is a zero-sized value that implements [`Simd`]. Holding one proves that the
//! CPU has it, so its methods are safe. Everything between [`Kernel::run`] and an intrinsic must
//! be `#[inline(always)]` and no closure, or it is compiled without the instruction set.

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod avx2;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod avx512;
mod block;
pub(crate) mod digits;
mod kernel;
pub(crate) mod narrow;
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

pub(crate) use block::{BLOCK, Simd, Task};
pub use kernel::Kernel;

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
            check_moves(simd, self.0, mask);
            let parity = simd.prefix_xor(mask);
            assert_eq!(parity ^ (parity << 1), mask);
        }
    }

    /// Holds the methods that move bytes and bits equal to plain loops.
    fn check_moves<S: Simd>(simd: S, bytes: [u8; BLOCK], mask: u64) {
        let (block, mut room) = (simd.load(&bytes), [0; 2 * BLOCK]);
        let marked = || (0..BLOCK).map(|at| (bytes[at], mask >> at & 1 != 0));
        let starts = |room: &[u8], wanted: &mut dyn Iterator<Item = u8>| {
            wanted.enumerate().all(|(at, byte)| room[at] == byte)
        };
        simd.store_with_backslashes(block, mask, &mut room);
        let with_backslash =
            |(byte, is_marked)| [b'\\', byte].into_iter().skip(1 - usize::from(is_marked));
        assert!(starts(&room, &mut marked().flat_map(with_backslash)));
        simd.store_kept(block, mask, room.first_chunk_mut().unwrap());
        assert!(starts(
            &room,
            &mut marked().filter(|it| it.1).map(|it| it.0)
        ));

        let (table, ascii) = (*b"0123456789abcdef", !simd.non_ascii(block));
        simd.store_front(simd.replace_marked(block, mask & ascii, table), &mut room);
        let replace = |(byte, is_marked): (u8, bool)| {
            if is_marked && byte.is_ascii() {
                table[usize::from(byte % 16)]
            } else {
                byte
            }
        };
        assert!(starts(&room, &mut marked().map(replace)));

        let gathered = simd.gather_bits(ascii, mask);
        assert_eq!(gathered, portable::Portable.gather_bits(ascii, mask));
        assert_eq!(simd.spread_bits(gathered, mask), ascii & mask);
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
