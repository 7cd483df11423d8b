//! Holds any line framer to a plain model, under any fuzzer.
//!
//! A [`Case`] turns a fuzzer's bytes into a stream, a line limit and the sizes of the reads.
//! [`Case::check`] feeds that to your [`Framer`], and fails if a line is lost, torn, invented or
//! late, or if the limit is off by a byte. [`Rules`] names the points on which sound framers differ.
//!
//! ```
//! use linewire_fuzz::{Case, Frame, Framer, Rules};
//!
//! /// Keeps at most one byte past the limit.
//! struct Simple {
//!     line: Vec<u8>,
//!     limit: usize,
//! }
//!
//! impl Framer for Simple {
//!     fn feed(&mut self, bytes: &[u8], frames: &mut Vec<Frame>) {
//!         for &byte in bytes {
//!             if byte == b'\n' {
//!                 self.finish(frames);
//!             } else if self.line.len() <= self.limit {
//!                 self.line.push(byte);
//!             }
//!         }
//!     }
//!
//!     fn finish(&mut self, frames: &mut Vec<Frame>) {
//!         let line = std::mem::take(&mut self.line);
//!         frames.push(if line.len() > self.limit { Frame::TooLong } else { Frame::Line(line) });
//!     }
//! }
//!
//! // With cargo-fuzz, this is the body of `fuzz_target!(|data: &[u8]| { ... })`.
//! let data = b"\x05\x00\x03\x01\x07\x02\x09\x04short\nmuch too long\nlast";
//! let case = Case::new(data);
//! let framer = Simple { line: Vec::new(), limit: case.limit() };
//! case.check(framer, Rules::new()).unwrap();
//! ```

mod case;
mod check;
mod model;

pub use case::Case;
pub use check::{Framer, Mismatch};
pub use model::{Frame, Rules};
