//! Model Context Protocol servers and clients on the [`linewire`] stdio engine.
//!
//! A [`Server`] serves tools, resources and prompts from plain typed functions, to clients of
//! every [`Revision`], each in its own shapes. A [`Client`] launches a server, finds out which
//! revision it speaks, and calls it from threads or from async code. The two also meet within one
//! process, which is how to test a server:
//!
//! ```
//! use linewire_mcp::{Client, Server, Tool};
//! use serde_json::json;
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Greet {
//!     name: String,
//! }
//!
//! let server = Server::new("hello", "1.0.0")
//!     .tool(Tool::new("greet", "Greets someone"), |args: Greet, _| format!("Hello, {}!", args.name));
//!
//! let client = Client::builder("test", "1.0.0").connect_in_process(&server)?;
//! let result = client.call_tool("greet", &json!({"name": "Ada"})).wait()?;
//! assert_eq!(result.text(), "Hello, Ada!");
//! # Ok::<(), linewire_mcp::Error>(())
//! ```

mod client;
mod redaction;
mod revision;
mod schema;
mod server;
mod types;

pub use linewire::{self, RpcError};

pub use crate::client::*;
pub use crate::revision::Revision;
pub use crate::server::*;
pub use crate::types::*;

/// What is public only for linewire's own crates. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::client::opening::*;
    pub use crate::revision::LOG_LEVELS;
    pub use crate::schema::internal::*;
    pub use crate::server::router::Router;
}

/// Runs the snippets of the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/server.md")]
#[doc = include_str!("../../../docs/schemas.md")]
#[doc = include_str!("../../../docs/client.md")]
struct Manual;
