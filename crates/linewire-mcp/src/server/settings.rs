//! Making a server, and the settings that hold for all of it.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, RwLock};

use linewire::internal::lock;
use serde_json::{Value, json};

use super::audience::Announcer;
use super::executor::Task;
use super::failure::Failure;
use super::middleware::Incoming;
use super::state::{Context, Server, ServerState};
use crate::types::{Change, Implementation};

const DEFAULT_WORKERS: usize = 32;

impl From<Implementation> for Server {
    fn from(info: Implementation) -> Self {
        Self(Arc::new(ServerState {
            brief_info: json!({"name": info.name(), "version": info.version()}).to_string(),
            info,
            catalog: RwLock::default(),
            announcer: Announcer::default(),
            workers: Arc::new(AtomicUsize::new(DEFAULT_WORKERS)),
            strict_arguments: AtomicBool::new(false),
            state_key: Mutex::default(),
            values: Mutex::default(),
        }))
    }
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

    /// Declares a capability, such as `logging`. Tools, resources and prompts are declared from the
    /// start; `null` withdraws one, and changes to it are then no longer announced.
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

    /// The most handlers that run at once on the pool. Its threads start on demand, and end when
    /// idle. Default: 32.
    pub fn workers(&self, threads: usize) -> Self {
        self.0.workers.store(threads.max(1), Ordering::Relaxed);
        self.clone()
    }

    /// Whether a string such as `"12"` or `"[1]"` is refused where a tool's schema wants a number,
    /// a boolean, an array or an object. Default: no, it is read as that value.
    pub fn strict_arguments(&self, strict: bool) -> Self {
        self.0.strict_arguments.store(strict, Ordering::Relaxed);
        self.clone()
    }

    /// The secret key that seals a call's state between its rounds. Replicas that answer one client
    /// in turn must share it. Default: a random one.
    pub fn state_key(&self, key: [u8; 32]) -> Self {
        *lock(&self.0.state_key) = Some(key);
        self.clone()
    }

    /// Gives [async handlers](Self::async_tool) a runtime. `spawn` is called on the loop's thread, so
    /// with tokio it needs a handle: `move |task| drop(handle.spawn(task))`.
    pub fn spawn_with(&self, spawn: impl Fn(Task) + Send + Sync + 'static) -> Self {
        self.edit(|catalog| catalog.spawn.replace(Arc::new(spawn)));
        self.clone()
    }

    /// Shares `value` with every handler, which gets it by its type from [`Context::state`].
    pub fn state<T: Send + Sync + 'static>(&self, value: T) -> Self {
        lock(&self.0.values).insert(value);
        self.clone()
    }

    /// Adds middleware, which sees every well-formed request before it is routed, in the order in
    /// which it was added. It runs on the loop, and must not block.
    ///
    /// An `Err` refuses the request, as it would from a handler. [`Incoming`] changes the request,
    /// passes values to the handler, wraps the handler, and sees or changes the reply.
    ///
    /// ```
    /// linewire_mcp::Server::new("guarded", "1.0.0").middleware(|request, _| {
    ///     match request.name() {
    ///         Some(name) if name.starts_with("admin_") => Err("That tool is not for you".into()),
    ///         _ => Ok(()),
    ///     }
    /// });
    /// ```
    pub fn middleware(
        &self,
        middleware: impl Fn(&mut Incoming<'_>, &Context) -> Result<(), Failure> + Send + Sync + 'static,
    ) -> Self {
        self.edit(|catalog| catalog.middleware.push(Arc::new(middleware)));
        self.clone()
    }

    /// Tells the clients that subscribed to `uri` that its contents have changed.
    pub fn resource_updated(&self, uri: &str) {
        self.announce(Change::ResourceUpdated(uri.to_owned()));
    }

    /// Runs `change`, and then announces each list that it changed once.
    pub fn change_together<T>(&self, change: impl FnOnce(&Self) -> T) -> T {
        let _hold = self.0.announcer.hold();
        change(self)
    }

    /// The capabilities and the server's name, for a transport that must know them outside a request.
    #[doc(hidden)]
    pub fn describe(&self) -> Value {
        json!({"capabilities": self.catalog().capabilities, "serverInfo": self.0.info})
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server")
            .field("info", &self.0.info)
            .finish_non_exhaustive()
    }
}
