//! What the other crates of this project need, and users do not.
//!
//! Those crates pin this one's exact version, so anything here may change in any release.

pub use linewire_core::{Encoder, Sink};

pub use crate::decode::Decoder;
pub use crate::log::write as log;
pub use crate::output::Output;
pub use crate::reader::{Dropped, Item, Line, LineReader, Refusal, Refused};
pub use crate::shield::shield;

/// The rules for bad lines, pausing and ending.
pub mod rules {
    pub use crate::rules::*;
}
