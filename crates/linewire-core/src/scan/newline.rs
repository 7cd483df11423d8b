//! Looks for the end of a short line.

use crate::simd::{BLOCK, Kernel, Simd, Task};

/// How many bytes are searched. Most messages are shorter, and their lengths vary too much for a
/// CPU to predict where a loop would stop, so all are searched with no branch.
const FRONT: usize = 5 * BLOCK;

/// A count of bytes at the front of `bytes` that hold no LF. If the first line is short, and
/// enough bytes follow it, this is its length.
#[inline]
pub(crate) fn look_ahead(kernel: Kernel, bytes: &[u8]) -> usize {
    bytes
        .first_chunk()
        .map_or(0, |front| kernel.run(InFront(front)))
}

/// Gives the offset of the first LF, or [`FRONT`].
///
/// ```text
/// blocks   abcd ef⏎g h⏎ij     shown four bytes wide
/// breaks   .... ..1. .1..
/// first    6    6    9        worked out from the last block to the first
/// ```
struct InFront<'a>(&'a [u8; FRONT]);

impl Task for InFront<'_> {
    type Output = usize;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> usize {
        let mut first = FRONT;
        for (index, block) in self.0.as_chunks().0.iter().enumerate().rev() {
            let breaks = simd.equal(simd.load(block), b'\n');
            let at = index * BLOCK + breaks.trailing_zeros() as usize;
            first = core::hint::select_unpredictable(breaks != 0, at, first);
        }
        first
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_of_two_line_breaks_is_found_at_every_offset() {
        for kernel in Kernel::available() {
            for (at, gap) in (0..FRONT + BLOCK).flat_map(|at| [(at, 1), (at, 70)]) {
                let mut bytes = [b'a'; 2 * FRONT];
                (bytes[at], bytes[at + gap]) = (b'\n', b'\n');
                assert_eq!(look_ahead(kernel, &bytes), at.min(FRONT));
            }
        }
    }
}
