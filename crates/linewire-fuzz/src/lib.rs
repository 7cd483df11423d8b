//! Tests any line framer or JSON-RPC envelope parser against a plain model.
//!
//! [`test_framer`] runs your [`Framer`] on generated streams, line limits and cuts, under plain
//! `cargo test`. It fails if a line is lost, torn, invented or late, if the limit is off by a byte,
//! or if memory grows while a long line is refused. It then shrinks the input, and prints a test
//! that you can paste. [`Rules`] names the points on which sound framers differ.
//! [`test_envelope_parser`] does the same for a parser of JSON-RPC messages.
//!
//! Under a fuzzer, use [`Case::check`] and [`check_envelope`], which take any bytes.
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
//! // This is the body of a `#[test]`.
//! let new_framer = |limit| Simple { line: Vec::new(), limit };
//! linewire_fuzz::test_framer(Rules::new(), new_framer);
//!
//! // With cargo-fuzz, this is the body of `fuzz_target!(|data: &[u8]| { ... })`.
//! let data = b"\x05\x00\x03\x01\x07\x02\x09\x04short\nmuch too long\nlast";
//! let case = Case::new(data);
//! case.check(new_framer(case.limit()), Rules::new()).unwrap();
//! ```

mod case;
mod check;
mod envelope;
mod messages;
mod model;
mod report;
mod search;
mod streams;

pub use case::Case;
pub use check::Framer;
pub use envelope::{Envelope, check_envelope};
pub use messages::test_envelope_parser;
pub use model::{Frame, Rules};
pub use report::Mismatch;
pub use streams::test_framer;
