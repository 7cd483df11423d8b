//! What the other crates of this project need, and users do not.
//!
//! Those crates pin this one's exact version, so anything here may change in any release.

pub use linewire_core::internal::{checked_end, plain_string};
pub use linewire_core::{Encoder, Sink};

pub use crate::decode::{Decoder, allowing_repeated_keys};
pub use crate::log::write as log;
pub use crate::output::Output;
pub use crate::reader::{Dropped, Item, Line, LineReader, Refusal, Refused};
pub use crate::shield::shield;
pub use crate::sync::{lock, unpoisoned};

/// Decodes with the thread's own decoder, and reads a lone surrogate as U+FFFD. JavaScript writes
/// one when it cuts a string in the middle of a character.
pub fn decode_lossy<T: serde::de::DeserializeOwned>(
    json: linewire_core::Raw<'_>,
) -> Result<T, crate::decode::DecodeError> {
    crate::decode::decode_owned(json, true)
}

/// The rules for bad lines, pausing and ending.
pub mod rules {
    pub use crate::rules::*;
}
