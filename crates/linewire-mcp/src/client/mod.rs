//! The client.
//!
//! `builder` connects, and `shared` starts a `handshake` with each run of the server. A `call`
//! sends a `draft`, which waits for that in the `queue` and takes its final `params` from it.

mod builder;
mod call;
mod draft;
mod error;
mod handshake;
mod params;
mod queue;
mod shared;
mod subscription;
mod wait;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use linewire::{Child, Exit, Peer, Process};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::builder::ClientBuilder;
pub use self::call::{Call, CallBuilder, Progress};
use self::call::{all_pages, contents, single};
use self::draft::Draft;
pub use self::error::Error;
use self::handshake::Session;
use self::params::Params;
use self::shared::Shared;
pub use self::subscription::Subscription;
use crate::{
    Filter, Implementation, Prompt, PromptResult, Resource, ResourceContents, ResourceTemplate,
    Revision, Tool, ToolResult,
};

/// A connection to one MCP server of either era. It is cheap to clone, and any thread can use it.
///
/// Each request is a [`CallBuilder`], which a thread waits for and async code awaits. Dropping the
/// last clone starts the server's shutdown, without waiting for it.
///
/// ```no_run
/// use linewire_mcp::Client;
/// use linewire_mcp::linewire::Launch;
/// use std::process::Command;
///
/// let client = Client::builder("my-host", "1.0.0").launch(&Launch::new(Command::new("my-server")))?;
/// for tool in client.list_tools().wait()? {
///     println!("{}", tool.name());
/// }
/// let result = client.call_tool("echo", &serde_json::json!({"text": "hi"})).wait()?;
/// println!("{}", result.text());
/// client.close();
/// # Ok::<(), linewire_mcp::Error>(())
/// ```
#[derive(Clone)]
pub struct Client(Arc<Inner>);

struct Inner {
    shared: Arc<Shared>,
    link: Link,
}

enum Link {
    Child(Child),
    Wire(Peer),
}

impl Link {
    fn peer(&self) -> &Peer {
        match self {
            Self::Child(child) => child.peer(),
            Self::Wire(peer) => peer,
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.peer().close();
    }
}

impl Client {
    /// Settings for a client of this name. `ClientBuilder::from` takes a fuller [`Implementation`].
    pub fn builder(name: &str, version: &str) -> ClientBuilder {
        Implementation::new(name, version).into()
    }

    fn new(shared: Arc<Shared>, link: Link) -> Self {
        Self(Arc::new(Inner { shared, link }))
    }

    fn shared(&self) -> &Shared {
        &self.0.shared
    }

    fn session(&self) -> Arc<Session> {
        self.shared()
            .latest_session()
            .expect("a client is handed out after its first handshake")
    }

    /// The revision that the latest handshake agreed.
    pub fn revision(&self) -> Revision {
        self.session().revision
    }

    /// The server's name and version, if it gave them.
    pub fn server_info(&self) -> Option<Implementation> {
        self.session().server.clone()
    }

    /// The capabilities that the server declared.
    pub fn server_capabilities(&self) -> Value {
        self.session().capabilities.clone()
    }

    /// What the server tells a model about its use.
    pub fn instructions(&self) -> Option<String> {
        self.session().instructions.clone()
    }

    /// Lists the tools, from all pages. Like every list, it fails if a cursor repeats, or past
    /// 10,000 pages or 64 MiB.
    pub fn list_tools(&self) -> CallBuilder<'_, Vec<Tool>> {
        self.list("tools/list")
    }

    /// Lists the resources, from all pages.
    pub fn list_resources(&self) -> CallBuilder<'_, Vec<Resource>> {
        self.list("resources/list")
    }

    /// Lists the resource templates, from all pages.
    pub fn list_resource_templates(&self) -> CallBuilder<'_, Vec<ResourceTemplate>> {
        self.list("resources/templates/list")
    }

    /// Lists the prompts, from all pages.
    pub fn list_prompts(&self) -> CallBuilder<'_, Vec<Prompt>> {
        self.list("prompts/list")
    }

    fn list<T: DeserializeOwned + Send + 'static>(
        &self,
        method: &'static str,
    ) -> CallBuilder<'_, Vec<T>> {
        CallBuilder::new(self, Ok(Draft::new(method, Params::default())), all_pages)
    }

    /// Calls a tool. `arguments` encode to an object; `&()` is none.
    pub fn call_tool(
        &self,
        name: &str,
        arguments: &(impl Serialize + ?Sized),
    ) -> CallBuilder<'_, ToolResult> {
        let params = Params::default()
            .with("name", name)
            .with_arguments(arguments);
        CallBuilder::new(
            self,
            params.map(|params| Draft::new("tools/call", params)),
            single,
        )
    }

    /// Reads a resource. For the result's other members, use [`request`](Self::request).
    pub fn read_resource(&self, uri: &str) -> CallBuilder<'_, Vec<ResourceContents>> {
        let params = Params::default().with("uri", uri);
        CallBuilder::new(self, Ok(Draft::new("resources/read", params)), contents)
    }

    /// Fills in a prompt. `arguments` encode to an object of strings; `&()` is none.
    pub fn get_prompt(
        &self,
        name: &str,
        arguments: &(impl Serialize + ?Sized),
    ) -> CallBuilder<'_, PromptResult> {
        let params = Params::default()
            .with("name", name)
            .with_arguments(arguments);
        CallBuilder::new(
            self,
            params.map(|params| Draft::new("prompts/get", params)),
            single,
        )
    }

    /// Makes any other request, such as `completion/complete`. In the modern era `params` gain the
    /// `_meta` that it needs.
    pub fn request<R: DeserializeOwned + 'static>(
        &self,
        method: &str,
        params: &(impl Serialize + ?Sized),
    ) -> CallBuilder<'_, R> {
        let draft = Params::from_any(params).map(|params| Draft::new(method.to_owned(), params));
        CallBuilder::new(self, draft, single)
    }

    /// Sends any notification, such as `notifications/roots/list_changed`. It never blocks.
    ///
    /// # Errors
    /// If the server is not running or not reading, or `params` cannot be encoded.
    pub fn notify(&self, method: &str, params: &(impl Serialize + ?Sized)) -> Result<(), Error> {
        Ok(self
            .shared()
            .during(self.session().run, |peer| peer.notify(method, params))??)
    }

    /// Subscribes to changes, in the way of the server's era. It blocks until the server has
    /// accepted, so no later change is missed.
    ///
    /// ```
    /// use linewire_mcp::{Change, Client, Filter, Server, Tool};
    ///
    /// let server = Server::new("growing", "1.0.0");
    /// let client = Client::builder("test", "1.0.0").connect_in_process(&server)?;
    ///
    /// let mut changes = client.listen(Filter::lists())?;
    /// server.tool(Tool::new("new", "Just added"), |(), _| "hello");
    /// assert_eq!(changes.next(), Some(Change::Tools));
    /// # Ok::<(), linewire_mcp::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the server refuses, ends, or does not accept within 30 s.
    pub fn listen(&self, filter: Filter) -> Result<Subscription, Error> {
        Subscription::open(self, filter)
    }

    /// The server's process, if this client launched it.
    pub fn process(&self) -> Option<&Process> {
        match &self.0.link {
            Link::Child(child) => Some(child.process()),
            Link::Wire(_) => None,
        }
    }

    /// Closes the connection, for every clone. If this client launched the server, it blocks until
    /// the process tree is gone, and says how the server ended.
    pub fn close(&self) -> Option<Exit> {
        self.shared().end_run(&Error::CLOSED, true);
        self.0.link.peer().close();
        self.process()?.stop();
        self.process()?.wait_gone(Duration::MAX)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("server", &self.server_info())
            .finish_non_exhaustive()
    }
}
