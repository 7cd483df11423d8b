//! linewire for tokio programs.
//!
//! - [`Codec`] frames JSON-RPC lines for `tokio_util`, and carries on after a bad one.
//! - [`stdio`] and [`split`] give async halves of the guarded stdio, or of any other wire.
//! - The module [`rmcp`] has transports for rmcp's servers and clients.

mod codec;
mod inbound;
mod io;
mod readiness;
pub mod rmcp;
mod sink;

pub use {linewire, linewire_core};

pub use codec::{Codec, MessageLine};
pub use inbound::BadLine;
pub use io::{AsyncWireReader, AsyncWireWriter, split, stdio};
