//! Putting a server on stdio, or on any connection of the engine's.

use std::io;
use std::sync::Arc;

use linewire::internal::lock;
use linewire::{Config, Handler, StdioLoop};

use super::extensions::Extensions;
use super::job::Workers;
use super::pool::{Driver, Pool, Step};
use super::router::Router;
use super::state::Server;

/// With this much output unwritten, no further call starts. It is half of the engine's default
/// limit, so the thread that is to write the output seldom has to wait for room in it.
const CONGESTED_BYTES: usize = 512 * 1024;

impl Server {
    /// Serves stdin and stdout until the client closes them. From here on, whatever the process
    /// prints goes to stderr.
    ///
    /// # Errors
    /// If stdio cannot be taken over, or replies were left unwritten.
    pub fn serve_stdio(&self) -> io::Result<()> {
        self.serve_stdio_with(Config::new())
    }

    /// As [`serve_stdio`](Self::serve_stdio), with other limits than the defaults.
    ///
    /// # Errors
    /// As for [`serve_stdio`](Self::serve_stdio).
    pub fn serve_stdio_with(&self, config: Config) -> io::Result<()> {
        if self.catalog().spawn.is_some() {
            // The spawn function may find its runtime through this thread, so the loop stays here.
            return linewire::serve_stdio_with(config, self.handler());
        }
        let pool = Pool::new(Arc::clone(&self.0.workers));
        let router = Router::new(self, Arc::clone(&pool), None);
        pool.serve(Box::new(StdioLoop::new(config, router)?))
    }

    /// The handler for one connection of the engine: for other wires, a loop of your own,
    /// or a test with no I/O at all.
    ///
    /// ```
    /// use linewire::{Config, Connection};
    /// use linewire_mcp::Server;
    ///
    /// let mut handler = Server::new("empty", "1.0.0").handler();
    /// let mut connection = Connection::server(Config::new().line_limit(1 << 20));
    /// let mut reply = Vec::new();
    ///
    /// connection.read_from(&mut &b"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\n"[..])?;
    /// connection.process(&mut handler, std::time::Instant::now());
    /// connection.write_to(&mut reply)?;
    /// assert_eq!(reply, b"{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n");
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn handler(&self) -> impl Handler + Send + use<> {
        Router::new(self, self.shared_pool(), None)
    }

    /// As [`handler`](Self::handler), for a transport that attaches values to each request before
    /// the middleware sees it.
    #[doc(hidden)]
    pub fn handler_with(&self, extensions: Extensions) -> Router {
        Router::new(self, self.shared_pool(), Some(extensions))
    }

    /// As [`handler`](Self::handler), for a test that decides when each pooled call runs. The second
    /// value runs the oldest queued one on its caller's thread, and says whether there was one.
    #[doc(hidden)]
    pub fn handler_without_threads(
        &self,
    ) -> (impl Handler + Send + use<>, impl Fn() -> bool + use<>) {
        let pool = Pool::new(Arc::new(0.into()));
        (Router::new(self, Arc::clone(&pool), None), move || {
            pool.run_one()
        })
    }

    fn shared_pool(&self) -> Workers {
        lock(&self.0.values).get_or_insert_with(|| Pool::new(Arc::clone(&self.0.workers)))
    }
}

impl Driver for StdioLoop<Router> {
    fn step(&mut self, may_wait: bool) -> Step {
        match Self::step(self, may_wait) {
            Ok(true) if self.connection().unsent_bytes() >= CONGESTED_BYTES => Step::Congested,
            Ok(true) => Step::Open,
            closed => Step::Closed(closed.map(drop)),
        }
    }
}
