//! The data behind a server and a context. They are defined together because they refer to each
//! other: a server holds handlers, a handler is given a context, and a context leads to its server.

use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock, RwLock, RwLockReadGuard};

use linewire::internal::{lock, unpoisoned};
use linewire::{CallContext, Payload, Peer};

use super::asking::Answers;
use super::audience::Announcer;
use super::catalog::Catalog;
use super::exchange::Exchange;
use super::extensions::Extensions;
use super::failure::Failure;
use super::inline::InlineCall;
use super::middleware::Incoming;
use super::seal::{self, Key};
use super::template::{Template, Variables};
use crate::revision::Revision;
use crate::schema::OutputRules;
use crate::types::{Change, Implementation, JsonText, Tool};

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
pub struct Server(pub(super) Arc<ServerState>);

pub(super) type Offers = Catalog<Handler, Arc<Middleware>>;
pub(super) type Middleware =
    dyn Fn(&mut Incoming<'_>, &Context) -> Result<(), Failure> + Send + Sync;

pub(super) struct ServerState {
    pub info: Implementation,
    /// The name and version as JSON, which every modern result carries.
    pub brief_info: String,
    pub catalog: RwLock<Offers>,
    pub announcer: Announcer,
    pub workers: Arc<AtomicUsize>,
    pub strict_arguments: AtomicBool,
    pub state_key: Mutex<Option<Key>>,
    /// The user's shared state, and the pool of the connections that have none of their own.
    pub values: Mutex<Extensions>,
}

impl Server {
    /// No code of the user's may run while this is held.
    #[inline]
    pub(super) fn catalog(&self) -> RwLockReadGuard<'_, Offers> {
        unpoisoned(self.0.catalog.read())
    }

    /// Whatever `edit` replaces, it returns, so that it is dropped after the lock is released.
    pub(super) fn edit<T>(&self, edit: impl FnOnce(&mut Offers) -> T) -> T {
        let mut catalog = unpoisoned(self.0.catalog.write());
        edit(&mut catalog)
    }

    pub(super) fn announce(&self, change: Change) -> Self {
        if self.catalog().announces(&change) {
            self.0.announcer.announce(change);
        }
        self.clone()
    }

    pub(super) fn sealing_key(&self) -> Result<Key, String> {
        match &mut *lock(&self.0.state_key) {
            Some(key) => Ok(*key),
            unset => Ok(*unset.insert(seal::random()?)),
        }
    }
}

/// What serves one tool, resource, prompt or method.
pub(super) struct Handler {
    pub run: Run,
    pub role: Role,
}

pub(super) enum Role {
    Tool(Tool, Option<OutputRules>),
    Resource {
        mime_type: Option<String>,
        /// The template if it is one, and the variables that may hold any path.
        template: Option<(Template, Vec<String>)>,
    },
    Prompt,
    Method,
}

pub(super) enum Run {
    Pooled(Box<Blocking>),
    OnLoop(Box<Blocking>),
    /// A tool that borrows its arguments from the line.
    Borrowing(Box<Borrowing>),
    Async(Box<Start>),
}

type Borrowing = dyn Fn(&mut InlineCall<'_>, &Server) + Send + Sync;
/// Decodes the arguments, calls the user's function and sends what it returns.
pub(super) type Blocking = dyn Fn(&mut Exchange<'_>, &Context) -> Result<(), Failure> + Send + Sync;
/// Decodes the arguments and calls the user's function, whose future gives what sends its result.
type Start = dyn Fn(&Exchange<'_>, &Context) -> Result<Running, Failure> + Send + Sync;
pub(super) type Running = Pin<Box<dyn Future<Output = Finish> + Send>>;
pub(super) type Finish = Box<dyn FnOnce(&mut Exchange<'_>) -> Result<(), Failure>>;

/// What the calls on one connection share. Its branches share all but the peer.
#[derive(Clone)]
pub(super) struct Session {
    pub server: Server,
    pub peer: OnceLock<Peer>,
    /// The params of `initialize`.
    pub introduction: Arc<Mutex<Option<JsonText>>>,
    /// The least severity of the log messages that a legacy client wants.
    pub log_level: Arc<AtomicUsize>,
    pub values: Arc<Mutex<Extensions>>,
}

/// A handler's view of its call: who is calling, progress, cancellation, and what the client said
/// beside the arguments. It is cheap to clone, and can go to other threads.
///
/// ```
/// use linewire_mcp::Context;
///
/// fn crunch(_: (), cx: Context) -> &'static str {
///     for step in 1..=100 {
///         if cx.is_cancelled() {
///             break;
///         }
///         cx.progress(step.into(), Some(100.0), None);
///     }
///     "done"
/// }
/// ```
#[derive(Clone)]
pub struct Context(pub(super) Arc<Facts>);

pub(super) struct Facts {
    pub session: Arc<Session>,
    pub revision: Revision,
    /// `None` for a call that is answered on the loop, which nothing can cancel.
    pub call: Option<CallContext>,
    pub is_async: bool,
    /// The id of a call on the loop, as JSON.
    pub id: String,
    /// The request's `_meta`, as valid JSON, or nothing.
    pub meta: String,
    /// The last progress that was sent. It is infinite once a call on the loop has ended.
    pub progress: Mutex<f64>,
    pub details: Option<Box<Details>>,
}

/// What only some calls have.
#[derive(Clone, Default)]
pub(super) struct Details {
    pub uri: Option<String>,
    /// The values of a resource template's variables.
    pub variables: Option<Variables>,
    pub answers: Answers,
    pub extensions: Extensions,
    /// Who is calling, if middleware has said so.
    pub principal: String,
    /// The params, if middleware has changed them.
    pub params: Option<Payload>,
    /// How often a legacy client has been asked for input, and the progress sent until then.
    pub rounds: u8,
    pub progress: Option<f64>,
}
