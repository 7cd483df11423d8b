//! A fast engine for newline-delimited JSON-RPC, the framing of MCP's stdio transport.
//!
//! A server is a [`Handler`]; a closure will do:
//!
//! ```
//! use linewire::{Request, RpcError};
//!
//! fn main() -> std::io::Result<()> {
//!     linewire::serve_stdio(|mut request: Request<'_>| match request.method() {
//!         "add" => match request.decode::<(f64, f64)>() {
//!             Ok((a, b)) => request.reply(&(a + b)),
//!             Err(error) => request.fail(error),
//!         },
//!         _ => request.fail(RpcError::method_not_found()),
//!     })
//! }
//! ```
//!
//! A client starts its server with a [`Launch`], and calls it through a [`Peer`]. For MCP's own
//! methods, use the `linewire-mcp` crate, which builds on this one.
//!
//! # Layers
//!
//! Bytes flow one way, and each layer can be used without the ones below it in this table.
//!
//! | Layer | Does |
//! |---|---|
//! | `linewire-core` | Splits lines, reads envelopes and encodes, with no allocation |
//! | [`Payload`], [`TapeReader`] | Payloads into serde types, or with no type |
//! | [`Connection`] | Dispatch, calls, cancellation and backpressure, with no I/O and no clock |
//! | [`Wire`] | Stdio behind a guard, pipes and sockets, none of which blocks |
//! | [`EventLoop`], [`LoopThread`] | Any number of connections on one thread |
//! | [`Launch`] | A server's process: start, stderr, shutdown and restart |
//!
//! A write to a closed pipe must fail, not kill the process. Rust programs ignore `SIGPIPE` from
//! the start; any other program that embeds this crate has to do so itself.

mod child;
mod config;
mod connection;
mod counters;
mod decode;
mod diagnostic;
mod dialect;
mod error;
mod event_loop;
mod exit;
mod handle;
#[doc(hidden)]
pub mod internal;
mod log;
mod memory;
mod output;
mod owned_id;
mod payload;
#[cfg(all(test, linewire_loom))]
mod races;
mod reader;
mod rpc_error;
mod rules;
mod shield;
mod sync;
mod sys;

#[doc(no_inline)]
pub use linewire_core::{
    Cause, Elements, EncodeError, Id, Intent, Json, JsonError, JsonStr, Kernel, Members, Raw,
};

pub use self::child::*;
pub use self::config::Config;
pub use self::connection::Connection;
pub use self::connection::handler::{Event, Handler};
pub use self::connection::request::{Notification, Request};
pub use self::connection::sender::Sender;
pub use self::counters::Counters;
pub use self::decode::{DecodeError, Node, TapeReader};
pub use self::diagnostic::{Diagnostic, Problem};
pub use self::dialect::Dialect;
pub use self::error::Error;
pub use self::event_loop::*;
pub use self::exit::Exit;
pub use self::handle::call::{Call, CallBuilder, Canceller};
pub use self::handle::peer::Peer;
pub use self::handle::responder::{CallContext, Responder};
pub use self::payload::Payload;
pub use self::rpc_error::RpcError;
pub use self::sys::end::{WireReader, WireWriter};
pub use self::sys::wire::Wire;

/// Runs the snippets of the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/engine.md")]
#[doc = include_str!("../../../docs/event-loop.md")]
struct Manual;
