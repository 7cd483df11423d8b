//! A client's settings, and the ways to connect with them.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use linewire::{Config, Connection, Diagnostic, Launch, LoopThread, Notification, Request, Wire};
use serde_json::Value;

use super::shared::{ClientHandler, Shared};
use super::wait::block_on;
use super::{Client, Error, Link};
use crate::types::Object;
use crate::{Implementation, Revision, Server};

type OnRequest = dyn Fn(Request<'_>) + Send + Sync;
type OnNotification = dyn Fn(Notification<'_>) + Send + Sync;
type OnDiagnostic = dyn Fn(&Diagnostic) + Send + Sync;

#[derive(Clone)]
pub(super) struct Settings {
    pub info: Implementation,
    pub capabilities: Object,
    pub revisions: Vec<Revision>,
    pub probe_timeout: Duration,
    pub on_request: Option<Arc<OnRequest>>,
    pub on_notification: Option<Arc<OnNotification>>,
    pub on_diagnostic: Option<Arc<OnDiagnostic>>,
}

/// The settings of a [`Client`]. One builder can connect to any number of servers.
///
/// Connecting blocks until the handshake is done. Callbacks run on the loop's thread, and must not
/// block. See [`Client`] for an example.
#[derive(Clone)]
#[must_use]
pub struct ClientBuilder {
    settings: Settings,
    thread: Option<LoopThread>,
}

impl From<Implementation> for ClientBuilder {
    fn from(info: Implementation) -> Self {
        let settings = Settings {
            info,
            capabilities: Object::new(),
            revisions: Revision::ALL.to_vec(),
            probe_timeout: Duration::from_secs(10),
            on_request: None,
            on_notification: None,
            on_diagnostic: None,
        };
        Self {
            settings,
            thread: None,
        }
    }
}

impl ClientBuilder {
    /// Declares a capability, such as `elicitation` or `roots`.
    pub fn capability(mut self, name: &str, value: Value) -> Self {
        self.settings.capabilities.insert(name.to_owned(), value);
        self
    }

    /// The revisions that may be agreed; the newest that the server has is taken. With no modern
    /// one there is no probe, and with no legacy one no fallback. Default: all.
    pub fn revisions(mut self, revisions: &[Revision]) -> Self {
        self.settings.revisions = revisions.to_vec();
        self
    }

    /// How long a server may ignore `server/discover` before it is taken as legacy. Default: 10 s.
    pub fn probe_timeout(mut self, timeout: Duration) -> Self {
        self.settings.probe_timeout = timeout;
        self
    }

    /// Runs on this loop. Default: a thread for each server.
    pub fn loop_thread(mut self, thread: &LoopThread) -> Self {
        self.thread = Some(thread.clone());
        self
    }

    /// Serves a legacy server's requests, such as `roots/list`. `ping` is always answered; by
    /// default the rest get -32601. [`Request::defer`] moves slow work off the loop.
    pub fn on_request(mut self, handler: impl Fn(Request<'_>) + Send + Sync + 'static) -> Self {
        self.settings.on_request = Some(Arc::new(handler));
        self
    }

    /// Takes every notification but progress, such as log messages.
    pub fn on_notification(
        mut self,
        handler: impl Fn(Notification<'_>) + Send + Sync + 'static,
    ) -> Self {
        self.settings.on_notification = Some(Arc::new(handler));
        self
    }

    /// Takes reports of bad lines from the server. By default they go to stderr.
    pub fn on_diagnostic(mut self, handler: impl Fn(&Diagnostic) + Send + Sync + 'static) -> Self {
        self.settings.on_diagnostic = Some(Arc::new(handler));
        self
    }

    /// Starts a server and connects to it. One that dies on the probe is started once more, and
    /// greeted with `initialize`.
    ///
    /// # Errors
    /// If the server cannot be started, ends, does not answer, or shares no revision.
    pub fn launch(&self, launch: &Launch) -> Result<Client, Error> {
        let thread = self.thread()?;
        let attempt = |may_probe| {
            self.open(may_probe, |handler| {
                thread.launch(launch, handler).map(Link::Child)
            })
        };
        let allows = |modern| {
            self.settings
                .revisions
                .iter()
                .any(|r| r.is_modern() == modern)
        };
        match attempt(true) {
            Err(Error::Exited(_)) if allows(true) && allows(false) => attempt(false),
            outcome => outcome,
        }
    }

    /// Connects to a server that is already running at the other end of `wire`.
    ///
    /// # Errors
    /// If the server closes the wire, does not answer, or shares no revision.
    pub fn connect(&self, wire: Wire, config: Config) -> Result<Client, Error> {
        let thread = self.thread()?;
        self.open(true, |handler| {
            Ok(Link::Wire(thread.add(
                wire,
                Connection::client(config),
                handler,
            )))
        })
    }

    /// Connects to a server in this process, through the same bytes that stdio would carry. The
    /// [crate's front page](crate) has an example.
    ///
    /// # Errors
    /// If the system has no thread or pipe to spare.
    pub fn connect_in_process(&self, server: &Server) -> Result<Client, Error> {
        let ((server_in, client_out), (client_in, server_out)) = (io::pipe()?, io::pipe()?);
        let (ours, theirs) = (wire(client_in, client_out)?, wire(server_in, server_out)?);
        self.thread()?
            .add(theirs, Connection::server(Config::new()), server.handler());
        self.connect(ours, Config::new())
    }

    fn thread(&self) -> io::Result<LoopThread> {
        self.thread.clone().map_or_else(LoopThread::new, Ok)
    }

    fn open(
        &self,
        may_probe: bool,
        attach: impl FnOnce(ClientHandler) -> io::Result<Link>,
    ) -> Result<Client, Error> {
        let shared = Shared::new(self.settings.clone());
        let link = attach(ClientHandler {
            shared: Arc::clone(&shared),
            may_probe,
        })?;
        let client = Client::new(shared, link);
        block_on(client.shared().ready_in(0))?;
        Ok(client)
    }
}

fn wire(input: io::PipeReader, output: io::PipeWriter) -> io::Result<Wire> {
    #[cfg(unix)]
    return Wire::from_fds(input, output);
    #[cfg(not(unix))]
    return Wire::from_blocking(input, output);
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder")
            .field("info", &self.settings.info)
            .finish_non_exhaustive()
    }
}
