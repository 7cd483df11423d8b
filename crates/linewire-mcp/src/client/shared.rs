//! What a client's handles share with its handler on the loop: whether the server is ready.

use std::future::poll_fn;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock, RwLockReadGuard};
use std::task::{Poll, Waker};
use std::thread::{self, ThreadId};

use linewire::{Call, Diagnostic, Event, Handler, Notification, Peer, Request, RpcError};

use super::Error;
use super::builder::Settings;
use super::draft::Draft;
use super::handshake::{Handshake, Session};
use super::queue::{Queue, Ticket};
use super::subscription::Subscriptions;
use crate::types::Object;
use crate::{Revision, lock};

pub(super) struct Shared {
    pub settings: Settings,
    pub subscriptions: Subscriptions,
    /// The peer, and the thread of its loop.
    started: OnceLock<(Peer, ThreadId)>,
    /// Senders hold it for reading, so that nothing meant for one run of the server reaches the next.
    state: RwLock<State>,
    waiters: Mutex<Vec<Waker>>,
    /// Only used while `state` is held, so no request misses its handshake.
    queue: Queue,
    next_token: AtomicU64,
}

#[derive(Default)]
struct State {
    /// The number of the server's present run, or of the next if it has ended.
    run: u32,
    ready: bool,
    /// The latest session, which outlives its run.
    session: Option<Arc<Session>>,
    /// Why the last run ended.
    failure: Option<Error>,
    /// Whether that was the last run of all.
    ended: bool,
}

impl Shared {
    pub fn new(settings: Settings) -> Arc<Self> {
        Arc::new(Self {
            settings,
            subscriptions: Subscriptions::default(),
            started: OnceLock::new(),
            state: RwLock::default(),
            waiters: Mutex::default(),
            queue: Queue::default(),
            next_token: AtomicU64::new(1),
        })
    }

    fn state(&self) -> RwLockReadGuard<'_, State> {
        self.state.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.write().unwrap_or_else(PoisonError::into_inner));
        let waiters = std::mem::take(&mut *lock(&self.waiters));
        waiters.into_iter().for_each(Waker::wake);
    }

    pub fn peer(&self) -> Option<&Peer> {
        self.started.get().map(|(peer, _)| peer)
    }

    pub fn latest_session(&self) -> Option<Arc<Session>> {
        self.state().session.clone()
    }

    pub fn check_may_block(&self) -> Result<(), Error> {
        match self.started.get() {
            Some((_, id)) if *id == thread::current().id() => {
                Err(linewire::Error::WouldDeadlock.into())
            }
            _ => Ok(()),
        }
    }

    /// Waits for a handshake. It fails if the run that it waits for ends first.
    pub fn ready(&self) -> impl Future<Output = Result<Arc<Session>, Error>> {
        let awaited = self.state().run;
        self.ready_in(awaited)
    }

    pub fn ready_in(&self, awaited: u32) -> impl Future<Output = Result<Arc<Session>, Error>> {
        poll_fn(move |cx| match &*self.state() {
            State {
                ready: true,
                session: Some(session),
                ..
            } => Poll::Ready(Ok(Arc::clone(session))),
            State {
                failure: Some(error),
                run,
                ended,
                ..
            } if *ended || *run != awaited => Poll::Ready(Err(error.clone())),
            _ => {
                let mut waiters = lock(&self.waiters);
                if !waiters.iter().any(|known| known.will_wake(cx.waker())) {
                    waiters.push(cx.waker().clone());
                }
                Poll::Pending
            }
        })
    }

    /// Runs `send`, unless that run of the server has ended.
    pub fn during<T>(&self, run: u32, send: impl FnOnce(&Peer) -> T) -> Result<T, Error> {
        let state = self.state();
        match self.peer() {
            Some(peer) if state.run == run => Ok(send(&peer.clone().nonblocking())),
            _ => Err(state.failure.clone().unwrap_or(Error::CLOSED)),
        }
    }

    /// Sends a request: now if the server is ready, and else right after its handshake.
    pub fn send(&self, draft: Draft) -> Result<Call, (u32, Ticket)> {
        let state = self.state();
        match (state.ready, &state.session, self.peer()) {
            (true, Some(session), Some(peer)) => Ok(draft.send(peer, session, &self.next_token)),
            _ => Err((state.run, self.queue.push(draft))),
        }
    }

    fn shake_hands(&self, run: u32, may_probe: bool) {
        let session = match (Handshake { shared: self, run }).perform(may_probe) {
            Ok(session) => Arc::new(session),
            // The loop knows of these, and whether another run follows.
            Err(Error::Exited(_) | Error::Connection(linewire::Error::Closed)) => return,
            Err(error) => return self.give_up(run, &error),
        };
        self.subscriptions.renew(self, &session);
        self.update(|state| {
            if state.run == run {
                if let Some(peer) = self.peer() {
                    self.queue
                        .flush(|draft| draft.send(peer, &session, &self.next_token));
                }
                (state.session, state.ready) = (Some(session), true);
            }
        });
    }

    fn give_up(&self, run: u32, error: &Error) {
        if self.state().run == run {
            self.end_run(error, true);
            self.peer().into_iter().for_each(Peer::close);
        }
    }

    pub fn end_run(&self, error: &Error, for_good: bool) {
        self.update(|state| {
            if !state.ended {
                (state.run, state.ready) = (state.run + 1, false);
                (state.failure, state.ended) = (Some(error.clone()), for_good);
                self.queue.fail(error);
            }
        });
        if for_good {
            self.subscriptions.end_all(error);
        }
    }
}

pub(super) struct ClientHandler {
    pub shared: Arc<Shared>,
    pub may_probe: bool,
}

impl Handler for ClientHandler {
    fn request(&mut self, request: Request<'_>) {
        match &self.shared.settings.on_request {
            _ if request.method() == "ping" => request.reply(&Object::new()),
            Some(handler) => handler(request),
            None => request.fail(RpcError::method_not_found()),
        }
    }

    fn notification(&mut self, notification: Notification<'_>) {
        self.shared
            .subscriptions
            .deliver(notification.method(), notification.params());
        if let Some(handler) = &self.shared.settings.on_notification {
            handler(notification);
        }
    }

    fn diagnostic(&mut self, diagnostic: &Diagnostic) {
        match &self.shared.settings.on_diagnostic {
            Some(handler) => handler(diagnostic),
            None => diagnostic.log(),
        }
    }

    fn event(&mut self, event: Event<'_>) {
        match event {
            Event::Started { peer, .. } => self.start(peer),
            Event::Exited {
                exit, restart_in, ..
            } => {
                self.shared
                    .end_run(&Error::Exited(exit.clone()), restart_in.is_none());
            }
            Event::Closed { .. } => self.shared.end_run(&Error::CLOSED, true),
            _ => {}
        }
    }
}

impl ClientHandler {
    fn start(&self, peer: &Peer) {
        self.shared
            .started
            .get_or_init(|| (peer.clone(), thread::current().id()));
        peer.set_dialect(Revision::V2026_07_28.dialect());
        // A server that has once been found legacy is spared the probe.
        let may_probe = self
            .shared
            .latest_session()
            .map_or(self.may_probe, |s| s.revision.is_modern());
        let (shared, run) = (Arc::clone(&self.shared), self.shared.state().run);
        let thread = thread::Builder::new().name("mcp-handshake".into());
        if let Err(error) = thread.spawn(move || shared.shake_hands(run, may_probe)) {
            self.shared.give_up(run, &error.into());
        }
    }
}
