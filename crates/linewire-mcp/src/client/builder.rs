//! A client's settings, and the ways to connect with them.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io, panic, thread};

use linewire::{
    Child, Config, Connection, Diagnostic, Launch, LoopThread, Notification, Peer, Request, Wire,
};
use serde_json::{Map, Value};

use super::error::Error;
use super::handle::Client;
use super::lifecycle::{ClientHandler, Lifecycle};
use super::opening::Introduction;
use super::owner::Owner;
use super::settings::{ServerEvent, Settings};
use super::wait::block_on;
use crate::revision::Revision;
use crate::server::Server;
use crate::types::Implementation;

impl Client {
    /// Settings for a client of this name. `ClientBuilder::from` takes a fuller [`Implementation`].
    pub fn builder(name: &str, version: &str) -> ClientBuilder {
        Implementation::new(name, version).into()
    }

    /// Launches all `servers` at once, each with its own settings, so that it takes as long as the
    /// slowest of them. It gives what [`ClientBuilder::launch`] does for each, in order.
    pub fn launch_all(
        servers: impl IntoIterator<Item = (ClientBuilder, Launch)>,
    ) -> Vec<Result<Self, Error>> {
        let start = |(builder, launch): (ClientBuilder, Launch)| {
            let thread = thread::Builder::new().name("mcp-launch".into());
            thread.spawn(move || builder.launch(&launch))
        };
        let launching = Vec::from_iter(servers.into_iter().map(start));
        let finish = |thread: io::Result<thread::JoinHandle<_>>| {
            thread?
                .join()
                .unwrap_or_else(|payload| panic::resume_unwind(payload))
        };
        launching.into_iter().map(finish).collect()
    }
}

/// The settings of a [`Client`]. One builder can connect to any number of servers.
///
/// Connecting blocks until the handshake is done. Callbacks run on the client's threads, and must
/// not block. See [`Client`] for an example.
#[derive(Clone)]
#[must_use]
pub struct ClientBuilder {
    settings: Settings,
    thread: Option<LoopThread>,
}

impl From<Implementation> for ClientBuilder {
    fn from(info: Implementation) -> Self {
        let settings = Settings {
            introduction: Introduction {
                info,
                capabilities: Map::new(),
            },
            revisions: Revision::ALL.to_vec(),
            probe_timeout: Duration::from_secs(10),
            on_request: None,
            on_notification: None,
            on_diagnostic: None,
            on_event: None,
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
        self.settings
            .introduction
            .capabilities
            .insert(name.to_owned(), value);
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

    /// Takes reports of bad lines from the server, and of results that depart from the
    /// specification. By default they go to stderr.
    pub fn on_diagnostic(mut self, handler: impl Fn(&Diagnostic) + Send + Sync + 'static) -> Self {
        self.settings.on_diagnostic = Some(Arc::new(handler));
        self
    }

    /// Takes the server's starts and exits, in order, from its first handshake on.
    pub fn on_event(mut self, handler: impl Fn(ServerEvent) + Send + Sync + 'static) -> Self {
        self.settings.on_event = Some(Arc::new(handler));
        self
    }

    /// Starts a server and connects to it. One that dies on the probe is started once more, and
    /// greeted with `initialize`.
    ///
    /// # Errors
    /// If the server cannot be started, ends, does not answer, or shares no revision.
    pub fn launch(&self, launch: &Launch) -> Result<Client, Error> {
        self.launch_watched(launch, |_| {})
    }

    /// Like [`launch`](Self::launch), but shows `watch` the client of each attempt before its
    /// handshake, when only `process` and `close` may be used. Closing it ends the launch.
    #[doc(hidden)]
    pub fn launch_watched(
        &self,
        launch: &Launch,
        mut watch: impl FnMut(&Client),
    ) -> Result<Client, Error> {
        let thread = self.thread()?;
        let mut attempt = |may_probe| {
            let client = self.attach(may_probe, |handler| {
                let child = thread.launch(launch, handler)?;
                Ok((child.peer().clone(), Some(child)))
            })?;
            watch(&client);
            finish_handshake(client)
        };
        let has_both_eras = [true, false]
            .iter()
            .all(|&era| self.settings.newest(era).is_some());
        match attempt(true) {
            Err(Error::Exited(_)) if has_both_eras => attempt(false),
            outcome => outcome,
        }
    }

    /// Connects to a server that is already running at the other end of `wire`.
    ///
    /// # Errors
    /// If the server closes the wire, does not answer, or shares no revision.
    pub fn connect(&self, wire: Wire, config: Config) -> Result<Client, Error> {
        let thread = self.thread()?;
        let add = |handler| Ok((thread.add(wire, Connection::client(config), handler), None));
        finish_handshake(self.attach(true, add)?)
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

    /// A client, and the handler that the caller must drive `peer`'s connection with. Until
    /// [`ServerEvent::Started`], only requests may be made with the client.
    #[doc(hidden)]
    pub fn for_connection(&self, peer: &Peer) -> (Client, impl linewire::Handler + Send + use<>) {
        let lifecycle = Lifecycle::new(self.settings.clone());
        let handler = ClientHandler::new(Arc::clone(&lifecycle), true);
        (
            Client(Arc::new(Owner {
                lifecycle,
                peer: peer.clone(),
                child: None,
            })),
            handler,
        )
    }

    fn thread(&self) -> io::Result<LoopThread> {
        self.thread.clone().map_or_else(LoopThread::new, Ok)
    }

    /// Makes a client around the connection that `add` puts on a loop.
    fn attach(
        &self,
        may_probe: bool,
        add: impl FnOnce(ClientHandler) -> io::Result<(Peer, Option<Child>)>,
    ) -> io::Result<Client> {
        let lifecycle = Lifecycle::new(self.settings.clone());
        let (peer, child) = add(ClientHandler::new(Arc::clone(&lifecycle), may_probe))?;
        let child = child.map(Arc::new);
        if let Some(child) = &child {
            lifecycle.child.get_or_init(|| Arc::downgrade(child));
        }
        Ok(Client(Arc::new(Owner {
            lifecycle,
            peer,
            child,
        })))
    }
}

fn finish_handshake(client: Client) -> Result<Client, Error> {
    match (block_on(client.0.lifecycle.runs.ready(0)), client.process()) {
        (Ok(_), _) => Ok(client),
        (Err(error), Some(process)) => Err(error.with_stderr(&process.stderr_tail())),
        (Err(error), None) => Err(error),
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
            .field("info", &self.settings.introduction.info)
            .finish_non_exhaustive()
    }
}
