//! Whether the server is ready, and sending to it. A run is one life of the server's process, from
//! a start to its exit.

use std::future::poll_fn;
use std::sync::{Arc, Mutex, OnceLock, RwLock, RwLockReadGuard};
use std::task::{Poll, Waker};
use std::thread::{self, ThreadId};

use linewire::Peer;
use linewire::internal::{lock, unpoisoned};

use super::draft::Draft;
use super::error::Error;
use super::opening::Agreement;
use super::queue::{Queue, Sent, Ticket};
use crate::types::JsonText;

/// What the client and one run of the server have agreed.
pub(super) struct Session {
    pub run: u32,
    pub agreement: Agreement,
    /// What every request carries in its `_meta`. The legacy era has none.
    pub modern_meta: Option<JsonText>,
}

impl Session {
    #[inline]
    fn send(&self, draft: &Draft, peer: &Peer, has_room: bool) -> Sent {
        let request = draft.request(peer, self.modern_meta.as_ref());
        Sent {
            call: if has_room {
                request.has_waited()
            } else {
                request
            }
            .send(),
            run: self.run,
            is_modern: self.modern_meta.is_some(),
        }
    }
}

/// What became of a draft.
pub(super) enum Posted {
    Sent(Sent),
    Queued(Box<Ticket>),
}

#[derive(Default)]
pub(super) struct Runs {
    /// The peer, whose sends never block, and the thread of its loop.
    attached: OnceLock<(Peer, ThreadId)>,
    /// Senders hold it for reading, so that nothing meant for one run reaches the next.
    state: RwLock<State>,
    waiters: Mutex<Vec<Waker>>,
    /// It is filled and emptied only while `state` is held, so no request misses its handshake.
    queue: Arc<Queue>,
}

#[derive(Default)]
struct State {
    /// The number of the present run, or of the next one if it has ended.
    run: u32,
    phase: Phase,
    /// The latest session, which outlives its run.
    session: Option<Arc<Session>>,
    /// Why the last run ended.
    failure: Option<Error>,
}

#[derive(Default)]
enum Phase {
    /// No process is running, and one will be started.
    #[default]
    Down,
    Handshaking,
    Ready,
    /// We have asked the process to end: for this fault, or because the host wants a restart.
    Stopping(Option<Error>),
    /// No run will follow.
    Ended,
}

impl State {
    fn failure(&self) -> Error {
        self.failure.clone().unwrap_or(Error::CLOSED)
    }

    fn ready_session(&self) -> Option<&Arc<Session>> {
        (self.session.as_ref()).filter(|_| matches!(self.phase, Phase::Ready))
    }
}

impl Runs {
    fn state(&self) -> RwLockReadGuard<'_, State> {
        unpoisoned(self.state.read())
    }

    /// Changes the state, and wakes those who wait for that and those whom `change` adds.
    fn update<T>(&self, change: impl FnOnce(&mut State, &mut Vec<Waker>) -> T) -> T {
        let mut wakers = Vec::new();
        let mut state = unpoisoned(self.state.write());
        let changed = change(&mut state, &mut wakers);
        drop(state);
        wakers.append(&mut lock(&self.waiters));
        wakers.into_iter().for_each(Waker::wake);
        changed
    }

    pub fn peer(&self) -> Option<&Peer> {
        self.attached.get().map(|(peer, _)| peer)
    }

    pub fn latest_session(&self) -> Option<Arc<Session>> {
        self.state().session.clone()
    }

    /// Fails on the loop's thread, which would wait for itself.
    pub fn check_may_block(&self) -> Result<(), Error> {
        // `thread::current` costs two atomic operations, and every wait comes here.
        thread_local!(static CURRENT: ThreadId = thread::current().id());
        match self.attached.get() {
            Some((_, id)) if CURRENT.with(|current| current == id) => {
                Err(linewire::Error::WouldDeadlock.into())
            }
            _ => Ok(()),
        }
    }

    /// Waits until the server is ready. It fails when no run will follow, or when the run
    /// `last_run` ends.
    pub fn ready(&self, last_run: u32) -> impl Future<Output = Result<Arc<Session>, Error>> {
        poll_fn(move |cx| {
            let state = self.state();
            if let Some(session) = state.ready_session() {
                return Poll::Ready(Ok(Arc::clone(session)));
            } else if matches!(state.phase, Phase::Ended) || state.run > last_run {
                return Poll::Ready(Err(state.failure()));
            }
            let mut waiters = lock(&self.waiters);
            if !waiters.iter().any(|known| known.will_wake(cx.waker())) {
                waiters.push(cx.waker().clone());
            }
            Poll::Pending
        })
    }

    /// Runs `send`, unless that run has ended.
    pub fn during<T>(&self, run: u32, send: impl FnOnce(&Peer) -> T) -> Result<T, Error> {
        let state = self.state();
        match self.peer() {
            Some(peer) if state.run == run => Ok(send(peer)),
            _ => Err(state.failure()),
        }
    }

    /// Sends a request: now if the server is ready, and else right after its next handshake.
    /// One that `has_room` is taken even if another thread has filled the backlog since.
    #[inline]
    pub fn send(&self, draft: &Draft, has_room: bool) -> Result<Posted, Error> {
        let state = self.state();
        let Some(peer) = self.peer() else {
            return Err(Error::CLOSED);
        };
        match (state.ready_session(), &state.phase) {
            (Some(session), _) => Ok(Posted::Sent(session.send(draft, peer, has_room))),
            (None, Phase::Ended) => Err(match state.failure() {
                gone if gone.is_gone() => gone,
                cause => cause.not_sent(),
            }),
            (None, _) => {
                let max_wait = draft.time_left().unwrap_or_else(|| peer.max_timeout());
                Ok(Posted::Queued(Box::new(
                    self.queue.push(draft.clone(), max_wait),
                )))
            }
        }
    }

    /// Sends a request that makes sense only to this run, unless the run is over.
    pub fn send_in(&self, run: u32, draft: &Draft) -> Option<Sent> {
        let state = self.state();
        let session = state.ready_session().filter(|session| session.run == run)?;
        Some(session.send(draft, self.peer()?, true))
    }

    /// Notes that a process has started, and returns the number of its run. It is called on the
    /// loop's thread.
    pub fn begin(&self, peer: &Peer) -> u32 {
        self.attached
            .get_or_init(|| (peer.clone().nonblocking(), thread::current().id()));
        self.update(|state, _| {
            if matches!(state.phase, Phase::Down) {
                state.phase = Phase::Handshaking;
            }
            state.run
        })
    }

    /// Sends what has waited for this handshake. It says whether the run is still wanted.
    pub fn open(&self, session: Session) -> bool {
        self.update(|state, wakers| {
            let is_wanted = state.run == session.run && matches!(state.phase, Phase::Handshaking);
            if let Some(peer) = self.peer().filter(|_| is_wanted) {
                *wakers = self
                    .queue
                    .settle_all(|draft| Ok(session.send(draft, peer, true)));
                (state.session, state.phase) = (Some(Arc::new(session)), Phase::Ready);
            }
            is_wanted
        })
    }

    /// Holds requests back from the present run, which `stop` asks to end.
    pub fn retire(&self, stop: impl FnOnce()) {
        self.update(|state, _| {
            if matches!(state.phase, Phase::Handshaking | Phase::Ready) {
                state.phase = Phase::Stopping(None);
            }
            stop();
        });
    }

    /// Notes why the handshake of `run` failed, and runs `stop` unless that run is ending already.
    pub fn reject(&self, run: u32, fault: Error, stop: impl FnOnce()) {
        self.update(|state, _| {
            if state.run == run && matches!(state.phase, Phase::Handshaking) {
                state.phase = Phase::Stopping(Some(fault));
                stop();
            }
        });
    }

    /// Ends the present run, and returns its cause. It returns `None` if the last run of all has
    /// ended before. Requests that wait go on waiting, unless no run will follow.
    pub fn end(&self, error: Error, is_last: bool) -> Option<Error> {
        self.update(|state, wakers| {
            let cause = match &state.phase {
                Phase::Ended => return None,
                Phase::Stopping(Some(fault)) => fault
                    .clone()
                    .with_stderr(error.stderr_tail().unwrap_or_default()),
                _ => error,
            };
            (state.run, state.phase) = (state.run.saturating_add(1), Phase::Down);
            if is_last {
                state.phase = Phase::Ended;
                *wakers = self.queue.settle_all(|_| Err(cause.clone().not_sent()));
            }
            Some(state.failure.insert(cause).clone())
        })
    }
}
