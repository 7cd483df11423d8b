//! The client's side of the loop: it follows the server from run to run, and takes what the server
//! sends unasked.

use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread;

use linewire::internal::lock;
use linewire::{Child, Diagnostic, Event, Exit, Handler, Notification, Peer, Request, RpcError};

use super::error::Error;
use super::feeds::Feeds;
use super::handshake::{Era, Handshake};
use super::runs::Runs;
use super::settings::{ServerEvent, Settings};
use crate::revision::Revision;

/// What a client's handles share with its handler on the loop.
pub(super) struct Lifecycle {
    pub settings: Settings,
    pub runs: Runs,
    pub feeds: Feeds,
    /// The server, if this client launched it. The handles own it, so that dropping them stops it.
    pub child: OnceLock<Weak<Child>>,
    /// Held from a change of `runs` to its event, so that events come in the order of the changes.
    announcing: Mutex<()>,
}

impl Lifecycle {
    pub fn new(settings: Settings) -> Arc<Self> {
        Arc::new(Self {
            settings,
            runs: Runs::default(),
            feeds: Feeds::default(),
            child: OnceLock::new(),
            announcing: Mutex::default(),
        })
    }

    /// Ends everything, because the host wants that.
    pub fn close(&self) {
        self.runs.end(Error::CLOSED, true);
        self.feeds.end_all(&Error::CLOSED);
    }

    fn shake_hands(&self, run: u32, may_probe: bool, era: &Arc<Mutex<Era>>) {
        let handshake = Handshake {
            settings: &self.settings,
            runs: &self.runs,
            run,
            era,
        };
        match handshake.perform(may_probe) {
            Ok(session) => {
                self.feeds.renew(&self.runs, &session);
                let _in_order = lock(&self.announcing);
                if self.runs.open(session) {
                    self.settings
                        .announce(ServerEvent::Started { restarts: run });
                }
            }
            // The loop learns of this too, and knows whether another run follows.
            Err(error) if error.is_gone() => {}
            Err(error) => self.fail_handshake(run, error),
        }
    }

    /// The first handshake fails the launch. A later one counts as a death of the server, so the
    /// restart policy decides what follows.
    fn fail_handshake(&self, run: u32, error: Error) {
        match self.child.get().and_then(Weak::upgrade).filter(|_| run > 0) {
            Some(child) => self.runs.reject(run, error, || child.process().fail_run()),
            None => {
                self.runs.end(error, true);
                self.runs.peer().into_iter().for_each(Peer::close);
            }
        }
    }

    fn end_run(&self, exit: Option<&Exit>, restart_in: Option<std::time::Duration>) {
        let _in_order = lock(&self.announcing);
        let error = exit.cloned().map_or(Error::CLOSED, Error::Exited);
        let cause = self.runs.end(error, restart_in.is_none());
        // Before the first handshake is done, the result of the launch says it all.
        if self.runs.latest_session().is_none() {
            return;
        }
        if let Some(exit) = exit.cloned() {
            self.settings
                .announce(ServerEvent::Exited { exit, restart_in });
        }
        if let Some(error) = cause.filter(|_| restart_in.is_none()) {
            self.feeds.end_all(&error);
            self.settings.announce(ServerEvent::GaveUp { error });
        }
    }
}

pub(super) struct ClientHandler {
    lifecycle: Arc<Lifecycle>,
    may_probe: bool,
    /// The era of the present run.
    era: Arc<Mutex<Era>>,
}

impl ClientHandler {
    pub fn new(lifecycle: Arc<Lifecycle>, may_probe: bool) -> Self {
        Self {
            lifecycle,
            may_probe,
            era: Arc::default(),
        }
    }

    fn start(&mut self, peer: &Peer) {
        let run = self.lifecycle.runs.begin(peer);
        peer.set_dialect(Revision::V2026_07_28.dialect());
        // A server that has once been found legacy is spared the probe.
        let latest = self.lifecycle.runs.latest_session();
        let may_probe = latest.map_or(self.may_probe, |s| s.agreement.revision.is_modern());
        self.era = Arc::default();
        let (lifecycle, era) = (Arc::clone(&self.lifecycle), Arc::clone(&self.era));
        let thread = thread::Builder::new().name("mcp-handshake".into());
        if let Err(error) = thread.spawn(move || lifecycle.shake_hands(run, may_probe, &era)) {
            self.lifecycle.fail_handshake(run, error.into());
        }
    }
}

impl Handler for ClientHandler {
    fn request(&mut self, request: Request<'_>) {
        let settings = &self.lifecycle.settings;
        let is_modern = *lock(&self.era) == Era::Modern;
        match &settings.on_request {
            // In the modern era a server must send no requests, and a client no responses:
            // https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/stdio
            _ if is_modern => {
                let method = request.method();
                request.ignore();
                settings.report(format_args!(
                    "a modern server sent the request {method:.64}, which was not answered"
                ));
            }
            _ if request.method() == "ping" => request.reply(&serde_json::Map::new()),
            Some(handler) => handler(request),
            None => request.fail(RpcError::method_not_found()),
        }
    }

    fn notification(&mut self, notification: Notification<'_>) {
        let Lifecycle {
            settings, feeds, ..
        } = &*self.lifecycle;
        feeds.deliver(notification.method(), notification.params(), settings);
        if let Some(handler) = &settings.on_notification {
            handler(notification);
        }
    }

    fn diagnostic(&mut self, diagnostic: &Diagnostic) {
        self.lifecycle.settings.diagnose(diagnostic);
    }

    fn event(&mut self, event: Event<'_>) {
        match event {
            Event::Started { peer, .. } => self.start(peer),
            Event::Exited {
                exit, restart_in, ..
            } => self.lifecycle.end_run(Some(exit), restart_in),
            Event::Closed { .. } => self.lifecycle.end_run(None, None),
            _ => {}
        }
    }
}
