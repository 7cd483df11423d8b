//! The lazy envelope parser.
//!
//! [`quick`] takes the lines that SDKs write. It leaves every other line to [`frame`],
//! which takes any, and alone decides what is refused.

mod batch;
mod envelope;
mod frame;
mod junk;
mod quick;
mod settings;

pub use batch::Batch;
pub(crate) use envelope::Member;
pub use frame::Frame;
pub use settings::Parser;
