//! Transports for rmcp 3, each of which replaces one of its own.
//!
//! | rmcp | Here |
//! |---|---|
//! | `rmcp::transport::stdio()`, `stdio_pipes()` | [`stdio()`] |
//! | `TokioChildProcess::new(command)?` | [`ChildProcess::new(command)?`](ChildProcess::new) |
//! | A pair of pipes, or a socket | [`WireTransport::new(wire)`](WireTransport::new) |
//!
//! They need a runtime with I/O and time enabled, as `#[tokio::main]` gives.

mod answers;
mod child;
mod convert;
mod outbox;
mod transport;

use std::time::Duration;

pub use child::ChildProcess;
pub use transport::WireTransport;

/// How long the memory of large lines is kept for more of them.
const TRIM_AFTER: Duration = Duration::from_secs(1);
/// How long the end of the input is held back for output that would explain it.
const LAST_WORDS: Duration = Duration::from_millis(500);

/// The transport over this process's stdin and stdout, behind the guard of
/// [`Wire::stdio`](linewire::Wire::stdio): from this call on, what is printed goes to stderr.
///
/// ```
/// use rmcp::{RoleServer, Service, ServiceExt};
///
/// async fn run(server: impl Service<RoleServer>) -> Result<(), Box<dyn std::error::Error>> {
///     server.serve(linewire_tokio::rmcp::stdio()).await?.waiting().await?;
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
