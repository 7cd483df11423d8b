//! The server.
//!
//! A request comes from the engine to `handler`, which works out its revision and routes it.
//! `builtin` methods and `inline` tools are answered on the loop. Everything else becomes a `job`,
//! which runs on the `pool` or on the user's runtime. `audience` tells clients of changes.

mod asking;
mod audience;
mod builtin;
mod catalog;
mod context;
mod era;
mod executor;
mod handler;
mod inline;
mod job;
mod json_text;
mod pool;
mod register;
mod registry;
mod reply;
mod template;

use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::{fmt, io};

use linewire::{Config, Connection, EventLoop, Handler, Payload, Wire};
use serde_json::{Value, json};

use self::audience::Audience;
use self::catalog::Catalog;
pub use self::context::Context;
use self::handler::ServerHandler;
pub use self::inline::{InlineCall, Text};
use self::pool::Pool;
pub use self::reply::{Failure, IntoReply, Structured};
use crate::revision::meta;
use crate::{Change, Implementation, lock};

/// A call of an async tool, for a runtime to drive. See [`Server::spawn_with`].
pub type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

/// An MCP server: one set of handlers that serves every [`Revision`](crate::Revision).
///
/// It is a handle, cheap to clone. Every method may be called at any time and from any thread, so
/// the calls that set a server up also change it while it runs, and its clients are told.
///
/// ```
/// use linewire_mcp::{Server, Tool};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Add {
///     a: f64,
///     b: f64,
/// }
///
/// Server::new("calculator", "1.0.0")
///     .tool(Tool::new("add", "Adds two numbers"), |Add { a, b }, _| (a + b).to_string())
///     .serve_stdio()?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct Server(Arc<Shared>);

struct Shared {
    info: Implementation,
    /// The `_meta` of a modern result.
    result_meta: Payload,
    catalog: Mutex<Arc<Catalog>>,
    /// Counts changes to the catalog, so that a connection can keep its copy without locking.
    generation: AtomicU64,
    audiences: Mutex<Vec<Weak<Audience>>>,
    pool: Arc<Pool>,
}

impl Server {
    /// A server that offers nothing yet. `Server::from` takes a fuller [`Implementation`].
    pub fn new(name: &str, version: &str) -> Self {
        Implementation::new(name, version).into()
    }

    /// Tells a model how to use this server.
    pub fn instructions(&self, text: &str) -> Self {
        self.edit(|catalog| catalog.instructions = Some(text.to_owned()));
        self.clone()
    }

    /// Declares a capability, such as `completions`, that goes with a [`method`](Self::method)
    /// handler. Tools, resources and prompts are always declared; `null` withdraws one.
    pub fn capability(&self, name: &str, value: Value) -> Self {
        self.edit(|catalog| match value {
            Value::Null => catalog.capabilities.remove(name),
            value => catalog.capabilities.insert(name.to_owned(), value),
        });
        self.clone()
    }

    /// The most entries in one page of a list. Default: 1,000.
    pub fn page_size(&self, entries: usize) -> Self {
        self.edit(|catalog| catalog.page_size = entries.max(1));
        self.clone()
    }

    /// The most threads that run handlers. They start on demand, and end when idle. Default: 32.
    pub fn workers(&self, threads: usize) -> Self {
        self.0.pool.set_limit(threads);
        self.clone()
    }

    /// Gives [async tools](Self::async_tool) a runtime. `spawn` is called on the loop's thread, so
    /// with tokio it needs a handle: `move |task| drop(handle.spawn(task))`.
    pub fn spawn_with(&self, spawn: impl Fn(Task) + Send + Sync + 'static) -> Self {
        self.edit(|catalog| catalog.spawn = Some(Arc::new(spawn)));
        self.clone()
    }

    /// Tells the clients that subscribed to `uri` that its contents have changed.
    pub fn resource_updated(&self, uri: &str) {
        self.announce(&Change::ResourceUpdated(uri.to_owned()));
    }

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
        let mut event_loop = EventLoop::new()?;
        event_loop.add(Wire::stdio()?, Connection::server(config), self.handler());
        event_loop.run()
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
        ServerHandler::new(self.clone())
    }

    fn catalog(&self) -> Arc<Catalog> {
        Arc::clone(&lock(&self.0.catalog))
    }

    fn generation(&self) -> u64 {
        self.0.generation.load(Ordering::Acquire)
    }

    fn edit<T>(&self, edit: impl FnOnce(&mut Catalog) -> T) -> T {
        let mut catalog = lock(&self.0.catalog);
        self.0.generation.fetch_add(1, Ordering::Release);
        edit(Arc::make_mut(&mut catalog))
    }

    fn join(&self, audience: &Arc<Audience>) {
        let mut audiences = lock(&self.0.audiences);
        audiences.retain(|known| known.strong_count() > 0);
        audiences.push(Arc::downgrade(audience));
    }

    fn announce(&self, change: &Change) {
        for audience in lock(&self.0.audiences).iter().filter_map(Weak::upgrade) {
            audience.announce(change);
        }
    }

    fn brief_info(info: &Implementation) -> Value {
        json!({"name": info.name(), "version": info.version()})
    }
}

impl From<Implementation> for Server {
    fn from(info: Implementation) -> Self {
        let result_meta = Payload::encode(&json!({meta::SERVER_INFO: Self::brief_info(&info)}));
        Self(Arc::new(Shared {
            info,
            result_meta: result_meta.expect("a JSON object can be encoded"),
            catalog: Mutex::default(),
            generation: AtomicU64::new(0),
            audiences: Mutex::default(),
            pool: Pool::new(),
        }))
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server")
            .field("info", &self.0.info)
            .finish_non_exhaustive()
    }
}
