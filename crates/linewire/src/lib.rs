//! A fast engine for newline-delimited JSON-RPC over stdio, pipes and sockets.

mod decode;
pub mod reader;

pub use decode::{DecodeError, Decoder};
