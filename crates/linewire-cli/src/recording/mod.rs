//! Recordings of a server's traffic: their format, and the writer that `tap` uses.

mod format;
mod recorder;

pub use format::{Header, Record, Stream, VERSION};
pub use recorder::{PART_WAIT, Recorder, create};
