//! Transports for rmcp, each of which replaces one of its own.
//!
//! | rmcp | Any rmcp from 1.0 | rmcp 3, with the feature `rmcp-3` |
//! |---|---|---|
//! | `rmcp::transport::stdio()` | [`stdio().server_pair()`](WireTransport::server_pair) | [`stdio()`] |
//! | `TokioChildProcess::new(command)?` | [`ChildProcess::new(command)?.client_pair()`](ChildProcess::client_pair) | [`ChildProcess::new(command)?`](ChildProcess::new) |
//!
//! [`WireTransport::new`] takes other pipes, or a socket. All of them need a runtime with I/O and
//! time enabled, as `#[tokio::main]` gives.

mod child;
mod dispatch;
mod outbox;
mod pair;
mod stderr;
mod transport;
#[cfg(feature = "rmcp-3")]
mod version3;

pub use child::ChildProcess;
pub use pair::{MessageSink, MessageStream};
pub use transport::WireTransport;

/// The transport over this process's stdin and stdout, behind the guard of
/// [`Wire::stdio`](linewire::Wire::stdio): from this call on, what is printed goes to stderr.
///
/// ```
/// use rmcp::{RoleServer, Service, ServiceExt};
///
/// async fn run(server: impl Service<RoleServer>) -> Result<(), Box<dyn std::error::Error>> {
///     server.serve(linewire_tokio::rmcp::stdio().server_pair()).await?.waiting().await?;
///     Ok(())
/// }
/// ```
///
/// If stdio cannot be taken, for instance because it already has been, the reason goes to stderr
/// and the transport is closed from the start. To get that as an error instead, write
/// `WireTransport::new(Wire::stdio()?)`.
pub fn stdio() -> WireTransport {
    use std::io::Write;

    WireTransport::open(linewire::Wire::stdio().inspect_err(|error| {
        let _ = writeln!(
            std::io::stderr(),
            "linewire: cannot serve on stdio: {error}"
        );
    }))
}
