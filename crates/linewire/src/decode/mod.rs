//! Reads payloads: into serde types with [`Decoder`], or untyped with [`TapeReader`].
//!
//! The decoder makes one pass over the text. `reader` checks and reads tokens, and `de` hands them
//! to serde.

mod arena;
mod culprit;
mod de;
mod decoder;
mod error;
mod key;
mod narrowing;
mod number;
mod reader;
mod repeats;
mod scratch;
mod tape;
#[cfg(test)]
mod tests;

pub use decoder::Decoder;
pub(crate) use decoder::decode_owned;
pub use error::DecodeError;
pub use repeats::allowing_repeated_keys;
pub(crate) use scratch::Scratch;
pub use tape::{Node, TapeReader};

/// Runs the snippets of the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../../docs/lazy-parser.md")]
struct Manual;
