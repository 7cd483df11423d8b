//! Newline-delimited JSON-RPC with no allocation and no I/O.
//!
//! The layers can each be used alone:
//!
//! - [`Splitter`] cuts a byte stream into lines, in a ring over memory that you own.
//! - [`Parser`] finds a line's kind, id and method, and leaves its payload as a [`Raw`] slice.
//! - [`Raw`] reads single members of a payload, or checks all of it and becomes [`Json`].
//! - [`Encoder`] writes any serde value into a [`Sink`], as one whole line or not at all.
//! - [`Kernel`] names the SIMD instructions that they run on, picked at run time.
//!
//! ```
//! use linewire_core::{Encoder, Frame, Message, Parser, Piece, SliceSink, Splitter};
//!
//! let input = b"{\"jsonrpc\":\"2.0\",\"id\":7,\"method\":\"echo\",\"params\":[1]}\n";
//! let mut splitter = Splitter::new([0; 4096]);
//! splitter.spare()[..input.len()].copy_from_slice(input);
//! splitter.commit(input.len());
//!
//! let (parser, encoder) = (Parser::default(), Encoder::default());
//! let mut output = [0; 4096];
//! let mut sink = SliceSink::new(&mut output);
//! while let Some(Piece::Line(line)) = splitter.next_piece() {
//!     if let Frame::Message(Message::Request { id, params, .. }) = parser.parse(line).unwrap() {
//!         encoder.result(&mut sink, id, &params)?;
//!     }
//! }
//! assert_eq!(sink.written(), b"{\"jsonrpc\":\"2.0\",\"id\":7,\"result\":[1]}\n");
//! # Ok::<(), linewire_core::EncodeError>(())
//! ```
//!
//! The crate is `no_std`. Its default `std` feature only turns on CPU detection.

#![no_std]

#[cfg(any(feature = "std", test))]
extern crate std;

mod code_points;
mod cursor;
mod encode;
mod id;
mod id_scanner;
#[doc(hidden)]
pub mod internal;
mod invalid;
mod members;
mod message;
mod number;
mod numeral;
mod parser;
mod raw;
mod scan;
mod simd;
mod splitter;
mod string;
mod syntax;
mod verbatim;

pub use encode::{EncodeError, Encoder, ErrorId, Sink, SliceSink};
pub use id::Id;
pub use id_scanner::IdScanner;
pub use invalid::{Cause, Intent, Invalid};
pub use members::{Elements, Members};
pub use message::{Kind, Message};
pub use parser::{Batch, Frame, Parser};
pub use raw::{Json, Raw};
pub use simd::Kernel;
pub use splitter::{Piece, Splitter, Storage};
pub use string::JsonStr;
pub use syntax::{JsonError, MAX_DEPTH};

/// Runs the snippets of the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/core.md")]
struct Manual;
