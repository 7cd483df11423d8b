//! The block-at-a-time algorithms, each written once over [`crate::simd::Simd`].
//!
//! They answer quickly and give no reasons: when one refuses its input, the plain code in
//! [`crate::syntax`] has the last word and names the fault.

pub(crate) mod escape;
pub(crate) mod grammar;
pub(crate) mod skip;
mod stride;
pub(crate) mod string;
#[cfg(test)]
mod tests;
pub(crate) mod utf8;

/// The bits up to and including the lowest one of `mask`; all of them if it has none.
#[inline(always)]
fn through_first(mask: u64) -> u64 {
    mask ^ mask.wrapping_sub(1)
}

/// The positions of the bits of a mask, lowest first.
struct Positions(u64);

impl Iterator for Positions {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let mask = self.0;
        self.0 &= mask.wrapping_sub(1);
        (mask != 0).then_some(mask.trailing_zeros() as usize)
    }
}
