//! The block-at-a-time algorithms, each written once over [`crate::simd::Simd`].
//!
//! They answer quickly and give no reasons: when one refuses its input, the plain code in
//! [`crate::syntax`] has the last word and names the fault.

pub(crate) mod escape;
pub(crate) mod grammar;
mod mask;
pub(crate) mod newline;
pub(crate) mod skip;
mod stride;
pub(crate) mod string;
#[cfg(test)]
mod tests;
pub(crate) mod unescape;
pub(crate) mod utf8;
