//! The handle through which a host uses one server.

use std::fmt;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use linewire::{Exit, Process};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::call::CallBuilder;
use super::draft::Draft;
use super::error::Error;
use super::owner::Owner;
use super::reading::{List, Reader, any, tool_result, typed};
use super::runs::Session;
use super::subscription::Subscription;
use super::wait::block_on;
use crate::revision::Revision;
use crate::types::{
    Filter, FromJson, Implementation, Prompt, PromptResult, Resource, ResourceContents,
    ResourceTemplate, Tool, ToolResult, tree,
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
pub struct Client(pub(super) Arc<Owner>);

impl Client {
    fn session(&self) -> Arc<Session> {
        let session = self.0.lifecycle.runs.latest_session();
        session.expect("a client is handed out after its first handshake")
    }

    /// The revision that the latest handshake agreed.
    pub fn revision(&self) -> Revision {
        self.session().agreement.revision
    }

    /// The server's name and version, if it gave them.
    pub fn server_info(&self) -> Option<Implementation> {
        self.session().agreement.server.clone()
    }

    /// The capabilities that the server declared. They are null if it declared none, or if they
    /// pass the limits that [`ToolResult::structured`] states.
    pub fn server_capabilities(&self) -> Value {
        let session = self.session();
        let capabilities = session.agreement.capabilities.as_ref();
        capabilities
            .and_then(|json| tree(json.raw()))
            .unwrap_or_default()
    }

    /// What the server tells a model about its use.
    pub fn instructions(&self) -> Option<String> {
        self.session().agreement.instructions.clone()
    }

    /// Lists the tools, from all pages. Like every list, it fails past 10,000 pages or 64 MiB, and
    /// leaves out an entry that cannot be read, with a diagnostic.
    pub fn list_tools(&self) -> CallBuilder<'_, Vec<Tool>> {
        self.list("tools/list", "tools")
    }

    /// Lists the resources, from all pages.
    pub fn list_resources(&self) -> CallBuilder<'_, Vec<Resource>> {
        self.list("resources/list", "resources")
    }

    /// Lists the resource templates, from all pages.
    pub fn list_resource_templates(&self) -> CallBuilder<'_, Vec<ResourceTemplate>> {
        self.list("resources/templates/list", "resourceTemplates")
    }

    /// Lists the prompts, from all pages.
    pub fn list_prompts(&self) -> CallBuilder<'_, Vec<Prompt>> {
        self.list("prompts/list", "prompts")
    }

    fn list<T: FromJson + Send + 'static>(
        &self,
        method: &'static str,
        key: &'static str,
    ) -> CallBuilder<'_, Vec<T>> {
        let reader = Reader::Pages(Box::new(List::new(key)));
        CallBuilder::new(&self.0, Draft::new(method, |_| Ok(())), reader)
    }

    /// Calls a tool. `arguments` encode to an object; `&()` is none.
    pub fn call_tool(
        &self,
        name: &str,
        arguments: &(impl Serialize + ?Sized),
    ) -> CallBuilder<'_, ToolResult> {
        let draft = Draft::with_arguments("tools/call", name, arguments);
        CallBuilder::new(&self.0, draft, Reader::Whole(tool_result))
    }

    /// Reads a resource. For the result's other members, use [`request`](Self::request).
    pub fn read_resource(&self, uri: &str) -> CallBuilder<'_, Vec<ResourceContents>> {
        let draft = Draft::new("resources/read", |params| params.member("uri", uri));
        CallBuilder::new(&self.0, draft, Reader::Whole(typed))
    }

    /// Fills in a prompt. `arguments` encode to an object of strings; `&()` is none.
    pub fn get_prompt(
        &self,
        name: &str,
        arguments: &(impl Serialize + ?Sized),
    ) -> CallBuilder<'_, PromptResult> {
        let draft = Draft::with_arguments("prompts/get", name, arguments);
        CallBuilder::new(&self.0, draft, Reader::Whole(typed))
    }

    /// Makes any other request, such as `completion/complete`. In the modern era `params` gain the
    /// `_meta` that it needs. A result of a type that an extension defines is decoded like any other.
    pub fn request<R: DeserializeOwned + 'static>(
        &self,
        method: &str,
        params: &(impl Serialize + ?Sized),
    ) -> CallBuilder<'_, R> {
        let draft = Draft::with_params(method.to_owned(), params);
        CallBuilder::new(&self.0, draft, Reader::Whole(any))
    }

    /// Sends any notification, such as `notifications/roots/list_changed`. It never blocks.
    ///
    /// # Errors
    /// If the server is not running or not reading, or `params` cannot be encoded.
    pub fn notify(&self, method: &str, params: &(impl Serialize + ?Sized)) -> Result<(), Error> {
        let runs = &self.0.lifecycle.runs;
        Ok(runs.during(self.session().run, |peer| peer.notify(method, params))??)
    }

    /// Subscribes to changes, in the way of the server's era. It blocks until the server has
    /// accepted, so no later change is missed. A server may accept less than `filter`, or nothing:
    /// see [`Subscription::accepted`].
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
        Subscription::open(&self.0, filter)
    }

    /// The server's process, if this client launched it.
    pub fn process(&self) -> Option<&Process> {
        self.0.child.as_ref().map(|child| child.process())
    }

    /// Stops the server and starts it again, with or without a restart policy. It blocks until the
    /// new handshake is done. Subscriptions are renewed, and requests made meanwhile wait for it.
    ///
    /// # Errors
    /// If this client did not launch the server, or the server has ended for good or does so now.
    pub fn restart(&self) -> Result<(), Error> {
        let lifecycle = &self.0.lifecycle;
        lifecycle.runs.check_may_block()?;
        let cause = "only a server that this client launched can be restarted";
        let process = self
            .process()
            .ok_or_else(|| io::Error::new(io::ErrorKind::Unsupported, cause))?;
        lifecycle.feeds.detach_all();
        lifecycle.runs.retire(|| process.restart());
        block_on(lifecycle.runs.ready(u32::MAX)).map(drop)
    }

    /// Closes the connection, for every clone. If this client launched the server, it blocks until
    /// the process tree is gone, and says how the server ended.
    pub fn close(&self) -> Option<Exit> {
        self.0.close();
        self.process()?.wait_gone(Duration::MAX)
    }

    /// Closes all `clients` at once, so that it takes as long as the slowest of them. It gives
    /// what [`close`](Self::close) does for each, in order.
    pub fn close_all<'a>(clients: impl IntoIterator<Item = &'a Self>) -> Vec<Option<Exit>> {
        let closing = Vec::from_iter(clients.into_iter().inspect(|client| client.0.close()));
        closing.into_iter().map(Self::close).collect()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let session = self.0.lifecycle.runs.latest_session();
        f.debug_struct("Client")
            .field(
                "server",
                &session.as_ref().and_then(|s| s.agreement.server.as_ref()),
            )
            .finish_non_exhaustive()
    }
}
