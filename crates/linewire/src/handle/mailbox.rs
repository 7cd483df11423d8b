//! The queue from a connection's handles to the thread that drives it, with its backpressure.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::{fmt, mem};

use bytes::Bytes;
use linewire_core::Encoder;

use super::OnLoop;
use super::call::Outgoing;
use super::latch::{Latch, remember};
use super::latest::Latest;
use super::responder::Deferred;
use crate::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use crate::sync::thread::{self, ThreadId};
use crate::sync::{Condvar, Mutex, MutexGuard, lock, unpoisoned};
use crate::{Config, Dialect, Error};

pub(crate) enum Mail {
    /// A notification, which is dropped if the call that it is `about` has ended.
    Notification {
        line: Bytes,
        about: Option<Arc<Deferred>>,
    },
    /// The end of a responder, with no line if it was dropped, and an empty one if abandoned.
    Reply {
        line: Option<Bytes>,
        to: Arc<Deferred>,
    },
    /// The place of a notification among those that a newer one may replace.
    Latest(usize),
    Call(Outgoing),
    Cancel(u64),
    Dialect(Dialect),
}

impl Mail {
    fn weight(&self) -> usize {
        let line = match self {
            Self::Notification { line, .. }
            | Self::Reply {
                line: Some(line), ..
            } => line.len(),
            Self::Call(call) => call.line.len(),
            _ => 0,
        };
        line + size_of::<Self>()
    }
}

pub(crate) struct Mailbox {
    pub(crate) encoder: Encoder,
    pub(crate) lossy_strings: bool,
    pub(crate) max_timeout: std::time::Duration,
    output_limit: usize,
    backlog_limit: usize,
    next_call: AtomicU64,
    /// Whether `take` has anything to give. Only written under the lock.
    has_mail: AtomicBool,
    state: Mutex<State>,
    room: Condvar,
}

struct State {
    mail: Vec<Mail>,
    latest: Latest,
    mail_bytes: usize,
    /// The size of the connection's output, as last published.
    output_bytes: usize,
    close_requested: bool,
    /// Why calls and notifications are refused.
    refusal: Option<Error>,
    /// The thread that last drove the connection. It would wait for itself.
    driver: Option<ThreadId>,
    records_driver: bool,
    waker: Option<Waker>,
    waiting_threads: usize,
    waiting_tasks: Vec<Waker>,
}

impl State {
    fn backlog(&self) -> usize {
        self.mail_bytes + self.output_bytes
    }
}

impl Mailbox {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            encoder: Encoder::new(config.kernel),
            lossy_strings: config.lossy_strings,
            max_timeout: config.max_timeout,
            output_limit: config.output_limit.min(config.backlog_limit),
            backlog_limit: config.backlog_limit,
            next_call: AtomicU64::new(1),
            has_mail: AtomicBool::new(false),
            state: Mutex::new(State {
                mail: Vec::new(),
                latest: Latest::default(),
                mail_bytes: 0,
                output_bytes: 0,
                close_requested: false,
                refusal: None,
                driver: Some(thread::current().id()),
                records_driver: true,
                waker: None,
                waiting_threads: 0,
                waiting_tasks: Vec::new(),
            }),
            room: Condvar::new(),
        }
    }

    // The handles' side.

    pub(crate) fn next_call_number(&self) -> u64 {
        self.next_call.fetch_add(1, Ordering::Relaxed)
    }

    /// Blocks while the output is full, and says whether this thread is one that may block.
    pub(crate) fn wait_for_room(&self, cancelled: Option<&Latch>) -> bool {
        if OnLoop::now() {
            return false;
        }
        let mut state = lock(&self.state);
        while !self.has_room(&state) && !cancelled.is_some_and(Latch::is_set) {
            if state.driver == Some(thread::current().id()) {
                return false;
            }
            state.waiting_threads += 1;
            state = unpoisoned(self.room.wait(state));
            state.waiting_threads -= 1;
        }
        true
    }

    pub(crate) fn poll_room(&self, cx: &Context<'_>) -> Poll<()> {
        let mut state = lock(&self.state);
        if self.has_room(&state) {
            return Poll::Ready(());
        }
        remember(&mut state.waiting_tasks, cx.waker());
        Poll::Pending
    }

    pub(crate) fn has_room_now(&self) -> bool {
        self.has_room(&lock(&self.state))
    }

    fn has_room(&self, state: &State) -> bool {
        state.backlog() < self.output_limit || state.refusal.is_some()
    }

    /// Posts a call or notification, or hands it back. A sender that has `waited` for room is
    /// never told that there is none.
    pub(crate) fn offer(&self, mail: Mail, waited: bool) -> Result<(), Box<(Error, Mail)>> {
        let state = lock(&self.state);
        if let Some(refusal) = &state.refusal {
            return Err(Box::new((refusal.clone(), mail)));
        }
        if !waited && state.backlog() >= self.backlog_limit {
            return Err(Box::new((Error::Full, mail)));
        }
        self.push(state, mail);
        Ok(())
    }

    /// Posts a notification, or replaces the one with the same key that is still here.
    pub(crate) fn offer_latest(
        &self,
        about: Option<&Arc<Deferred>>,
        key: &str,
        line: &[u8],
    ) -> Result<(), Error> {
        let mut state = lock(&self.state);
        if let Some(refusal) = &state.refusal {
            return Err(refusal.clone());
        }
        if let Some(place) = state.latest.set(about, key, line) {
            self.push(state, Mail::Latest(place));
        }
        Ok(())
    }

    /// Posts mail of which there is at most one for each call, and that must not be lost.
    pub(crate) fn post(&self, mail: Mail) {
        self.push(lock(&self.state), mail);
    }

    pub(crate) fn request_close(&self) {
        let mut state = lock(&self.state);
        state.close_requested = true;
        self.ring(state);
    }

    fn push(&self, mut state: MutexGuard<'_, State>, mail: Mail) {
        state.mail_bytes += mail.weight();
        state.mail.push(mail);
        self.ring(state);
    }

    /// Wakes the driver, unless it has been woken since it last took the mail.
    fn ring(&self, state: MutexGuard<'_, State>) {
        if !self.has_mail() {
            self.has_mail.store(true, Ordering::Release);
            let waker = state.waker.clone();
            drop(state);
            waker.into_iter().for_each(Waker::wake);
        }
    }

    // The driver's side.

    /// For a connection that is handed to another thread.
    pub(crate) fn forget_driver(&self) {
        lock(&self.state).driver = None;
    }

    pub(crate) fn never_record_driver(&self) {
        let mut state = lock(&self.state);
        (state.driver, state.records_driver) = (None, false);
    }

    pub(crate) fn set_waker(&self, waker: Waker) {
        let mut state = lock(&self.state);
        state.waker = Some(waker.clone());
        if self.has_mail() {
            drop(state);
            waker.wake();
        }
    }

    #[inline]
    pub(crate) fn has_mail(&self) -> bool {
        self.has_mail.load(Ordering::Acquire)
    }

    #[inline]
    pub(crate) fn mail_bytes(&self) -> usize {
        if self.has_mail() {
            lock(&self.state).mail_bytes
        } else {
            0
        }
    }

    /// Swaps the mail with the empty `into`, and says whether a handle asked for a close. The
    /// mail counts as output until the next `publish`.
    pub(crate) fn take(&self, into: &mut Vec<Mail>, latest: &mut Latest) -> bool {
        let mut state = lock(&self.state);
        self.has_mail.store(false, Ordering::Release);
        mem::swap(&mut state.mail, into);
        mem::swap(&mut state.latest, latest);
        state.output_bytes += mem::take(&mut state.mail_bytes);
        state.close_requested
    }

    /// Tells senders how large the output is now.
    pub(crate) fn publish(&self, output_bytes: usize) {
        let mut state = lock(&self.state);
        state.output_bytes = output_bytes;
        state.driver = state.records_driver.then(|| thread::current().id());
        self.wake_senders(state);
    }

    /// Starts or stops refusing calls and notifications.
    pub(crate) fn refuse(&self, refusal: Option<Error>) {
        let mut state = lock(&self.state);
        state.refusal = refusal;
        self.wake_senders(state);
    }

    /// Makes blocked threads look again, since one's call was cancelled.
    pub(crate) fn nudge(&self) {
        if lock(&self.state).waiting_threads > 0 {
            self.room.notify_all();
        }
    }

    fn wake_senders(&self, mut state: MutexGuard<'_, State>) {
        if self.has_room(&state) {
            let tasks = mem::take(&mut state.waiting_tasks);
            let threads = state.waiting_threads > 0;
            drop(state);
            if threads {
                self.room.notify_all();
            }
            tasks.into_iter().for_each(Waker::wake);
        }
    }
}

impl fmt::Debug for Mailbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mailbox").finish_non_exhaustive()
    }
}
