//! Serves a [`linewire_mcp::Server`] over MCP's Streamable HTTP transport, through rmcp's HTTP
//! stack. [`HttpService`] is a tower service, so it goes into your router, behind your
//! authentication:
//!
//! ```no_run
//! use linewire_http::HttpService;
//! use linewire_mcp::{Server, Tool};
//!
//! #[tokio::main(flavor = "current_thread")]
//! async fn main() -> std::io::Result<()> {
//!     let server = Server::new("hello", "1.0.0").tool(Tool::new("hi", "Greets"), |(), _| "Hi");
//!     let router = axum::Router::new().route_service("/mcp", HttpService::new(&server));
//!     axum::serve(tokio::net::TcpListener::bind("127.0.0.1:8000").await?, router).await
//! }
//! ```
//!
//! A request goes from `service` through rmcp to `handler`, which starts a `relay` for it. That
//! drives a [`linewire::Connection`] in `memory`, so the server runs exactly as it does on stdio.

mod handler;
mod memory;
mod relay;
mod service;

pub use http;
#[doc(no_inline)]
pub use rmcp::transport::StreamableHttpServerConfig;

pub use service::HttpService;

/// Runs the snippets of the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/leaving-stdio.md")]
struct Manual;
