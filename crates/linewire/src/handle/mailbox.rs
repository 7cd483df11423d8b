//! The queue from a connection's handles to the thread that drives it, with its backpressure.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::task::{Poll, Wake, Waker};
use std::time::{Duration, Instant};
use std::{fmt, mem};

use bytes::Bytes;
use linewire_core::{Encoder, Kernel};

use super::OnLoop;
use super::deferred::{Deferred, Upstream};
use super::latch::remember;
use super::latest::Latest;
use super::outgoing::Outgoing;
use crate::counters::SharedCounters;
use crate::output::{LARGE, Output};
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::sync::{Condvar, Mutex, MutexGuard, lock, per_thread, thread_number, unpoisoned};
use crate::{Config, Dialect, Error};

pub(crate) enum Mail {
    /// A notification, which is dropped if the call that it is `about` has ended.
    Notification {
        line: Line,
        about: Option<Arc<Deferred>>,
    },
    /// The end of a responder, with no line if it was dropped, and an empty one if abandoned.
    Reply {
        line: Option<Line>,
        to: Arc<Deferred>,
    },
    /// The place of a notification among those that a newer one may replace.
    Latest(usize),
    Call(Outgoing, Line),
    Cancel(u64),
    Dialect(Dialect),
}

pub(crate) enum Line {
    /// Its place in [`Post::text`].
    Small(Range<usize>),
    Large(Bytes),
}

impl Line {
    #[inline]
    pub(crate) fn bytes<'a>(&'a self, text: &'a [u8]) -> &'a [u8] {
        match self {
            Self::Small(range) => &text[range.clone()],
            Self::Large(bytes) => bytes,
        }
    }

    pub(crate) fn to_bytes(&self, text: &[u8]) -> Bytes {
        match self {
            Self::Small(_) => Bytes::copy_from_slice(self.bytes(text)),
            Self::Large(bytes) => bytes.clone(),
        }
    }
}

/// What has been posted since the driver last looked. The driver swaps it for an empty one, so
/// that the two sets of buffers take turns and nothing is allocated.
#[derive(Default)]
pub(crate) struct Post {
    pub(crate) mail: Vec<Mail>,
    pub(crate) text: Vec<u8>,
    pub(crate) latest: Latest,
}

/// What a sender does about a full output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Patience {
    /// It waits. On a loop it cannot, so the connection that it is serving pauses instead.
    Blocking,
    /// It has waited, and is never told that there is no room.
    Waited,
    Nonblocking,
}

/// What a sender needs room for.
#[derive(Clone, Copy)]
pub(crate) enum Need {
    Notification,
    /// Only other replies count, so that a stream of notifications cannot keep it out.
    Reply,
    Call,
}

/// The bytes that the connection has yet to write.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Backlog {
    pub(crate) output: usize,
    /// The part of `output` that answers requests.
    pub(crate) replies: usize,
    /// Calls that are held back, and so are not yet part of `output`.
    pub(crate) held: usize,
}

/// No thread has this number.
const NO_THREAD: u64 = 0;

per_thread!(static HAS_FILLED: Cell<bool> = const { Cell::new(false) });
per_thread!(static FILLED: Cell<Option<Arc<Mailbox>>> = const { Cell::new(None) });

/// The full mailbox to which this thread's loop has posted since this was last asked.
#[inline]
pub(crate) fn take_filled() -> Option<Arc<Mailbox>> {
    // A thread-local that has no destructor is cheaper to read, and this runs for every line.
    if !HAS_FILLED.with(Cell::get) {
        return None;
    }
    HAS_FILLED.with(|flag| flag.set(false));
    FILLED.with(Cell::take)
}

pub(crate) struct Mailbox {
    pub(crate) encoder: Encoder,
    pub(crate) kernel: Kernel,
    pub(crate) lossy_strings: bool,
    pub(crate) max_timeout: Duration,
    pub(crate) counters: SharedCounters,
    timeout: Duration,
    stall_timeout: Duration,
    output_limit: usize,
    backlog_limit: usize,
    next_call: AtomicU64,
    /// The thread that last drove the connection. It would wait for itself.
    driver: AtomicU64,
    /// Until some thread has driven it, the one that made the connection is expected to.
    maker: AtomicU64,
    /// These three are only written under the lock, and save taking it.
    has_mail: AtomicBool,
    is_full: AtomicBool,
    is_backlogged: AtomicBool,
    state: Mutex<State>,
    room: Condvar,
}

#[derive(Default)]
struct State {
    post: Box<Post>,
    mail_bytes: usize,
    /// As last published, plus the mail that has been taken since.
    backlog: Backlog,
    /// Goes up whenever the output is seen to shrink.
    writes: u64,
    close_requested: bool,
    /// Why calls and notifications are refused.
    refusal: Option<Error>,
    waker: Option<Waker>,
    /// The blocked threads, for each `Need`.
    waiting_threads: [usize; 3],
    waiting_tasks: Vec<Waker>,
}

impl State {
    #[inline]
    fn keep(&mut self, line: &Output, large: Option<Bytes>) -> Line {
        self.mail_bytes += large.as_ref().map_or(line.len(), Bytes::len);
        large.map(Line::Large).unwrap_or_else(|| {
            let start = self.post.text.len();
            self.post.text.extend_from_slice(line.written_since(0));
            Line::Small(start..self.post.text.len())
        })
    }
}

/// A large line is not copied under the lock.
#[inline]
fn take_if_large(line: &mut Output) -> Option<Bytes> {
    (line.len() >= LARGE).then(|| line.take_bytes())
}

impl Mailbox {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            encoder: Encoder::new(config.kernel),
            kernel: config.kernel,
            lossy_strings: config.lossy_strings,
            max_timeout: config.max_timeout,
            counters: SharedCounters::default(),
            timeout: config.timeout,
            stall_timeout: config.stall_timeout,
            output_limit: config.output_limit.min(config.backlog_limit),
            backlog_limit: config.backlog_limit,
            next_call: AtomicU64::new(1),
            driver: AtomicU64::new(NO_THREAD),
            maker: AtomicU64::new(thread_number()),
            has_mail: AtomicBool::new(false),
            is_full: AtomicBool::new(false),
            is_backlogged: AtomicBool::new(false),
            state: Mutex::default(),
            room: Condvar::new(),
        }
    }

    // The handles' side.

    pub(crate) fn next_call_number(&self) -> u64 {
        self.next_call.fetch_add(1, Ordering::Relaxed)
    }

    pub(crate) fn has_numbered(&self, number: u64) -> bool {
        (1..self.next_call.load(Ordering::Relaxed)).contains(&number)
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.is_full.load(Ordering::Relaxed)
    }

    pub(crate) fn is_driven_here(&self) -> bool {
        self.driver.load(Ordering::Relaxed) == thread_number()
    }

    fn may_block(&self) -> bool {
        let driver = match self.driver.load(Ordering::Relaxed) {
            NO_THREAD => self.maker.load(Ordering::Relaxed),
            driver => driver,
        };
        !OnLoop::now() && driver != thread_number()
    }

    #[inline]
    fn has_room(&self, state: &State, need: Need) -> bool {
        let Backlog {
            output,
            replies,
            held,
        } = state.backlog;
        let (queued, limit) = match need {
            Need::Notification => (output, self.output_limit),
            Need::Reply => (replies, self.output_limit),
            Need::Call => (output + held, self.backlog_limit),
        };
        queued + state.mail_bytes < limit || state.refusal.is_some()
    }

    /// Blocks until there is room or `call` has ended. Gives `false` if this thread cannot wait.
    #[inline]
    pub(crate) fn wait_for_room(&self, need: Need, call: Option<&Arc<Deferred>>) -> bool {
        if !self.is_full() {
            return !OnLoop::now();
        }
        let mut state = lock(&self.state);
        while !self.has_room(&state, need) && !call.is_some_and(|call| call.has_ended()) {
            if !self.may_block() {
                return false;
            }
            state.waiting_threads[need as usize] += 1;
            state = unpoisoned(self.room.wait(state));
            state.waiting_threads[need as usize] -= 1;
        }
        !OnLoop::now()
    }

    /// Blocks while the backlog is at its limit, and says whether it is below it now. It gives up
    /// when the peer has read nothing for `timeout`, or after `max_timeout` in all.
    #[inline]
    pub(crate) fn wait_until_calls_fit(
        &self,
        timeout: Option<Duration>,
        max_timeout: Option<Duration>,
    ) -> bool {
        if !self.is_backlogged.load(Ordering::Relaxed) {
            return !OnLoop::now();
        }
        let silence = timeout.unwrap_or(self.timeout).min(self.stall_timeout);
        let mut state = lock(&self.state);
        let start = Instant::now();
        let mut last_write = (state.writes, start);
        while !self.has_room(&state, Need::Call) {
            if state.writes != last_write.0 || state.backlog.output + state.mail_bytes == 0 {
                last_write = (state.writes, Instant::now());
            }
            let left = silence.saturating_sub(last_write.1.elapsed());
            let left =
                max_timeout.map_or(left, |max| left.min(max.saturating_sub(start.elapsed())));
            if left.is_zero() || !self.may_block() {
                return false;
            }
            state.waiting_threads[Need::Call as usize] += 1;
            state = unpoisoned(self.room.wait_timeout(state, left)).0;
            state.waiting_threads[Need::Call as usize] -= 1;
        }
        !OnLoop::now()
    }

    pub(crate) fn poll_room(&self, waker: &Waker) -> Poll<()> {
        if self.is_full() {
            let mut state = lock(&self.state);
            if !self.has_room(&state, Need::Notification) {
                remember(&mut state.waiting_tasks, waker);
                return Poll::Pending;
            }
        }
        Poll::Ready(())
    }

    #[inline]
    fn admit(&self, state: &State, held: usize, patience: Patience) -> Result<(), Error> {
        let backlog = state.mail_bytes + state.backlog.output + held;
        match &state.refusal {
            Some(refusal) => Err(refusal.clone()),
            None if backlog >= self.backlog_limit && patience != Patience::Waited => {
                Err(Error::Full)
            }
            None => Ok(()),
        }
    }

    /// Posts a call, or ends it with the reason why it cannot be sent.
    pub(crate) fn offer_call(
        self: &Arc<Self>,
        call: Outgoing,
        line: &mut Output,
        patience: Patience,
    ) {
        let large = take_if_large(line);
        let mut state = lock(&self.state);
        if let Err(error) = self.admit(&state, state.backlog.held, patience) {
            drop(state);
            call.completion.complete(Err(error), None);
        } else {
            let line = state.keep(line, large);
            self.push(state, Mail::Call(call, line));
            self.pause_source_if_full(patience);
        }
    }

    pub(crate) fn offer_notification(
        self: &Arc<Self>,
        line: &mut Output,
        about: Option<&Arc<Deferred>>,
        patience: Patience,
    ) -> Result<(), Error> {
        let large = take_if_large(line);
        let mut state = lock(&self.state);
        self.admit(&state, 0, patience)?;
        let (line, about) = (state.keep(line, large), about.cloned());
        self.push(state, Mail::Notification { line, about });
        self.pause_source_if_full(patience);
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
        self.admit(&state, 0, Patience::Waited)?;
        if let Some(place) = state.post.latest.set(about, key, line) {
            self.push(state, Mail::Latest(place));
        }
        Ok(())
    }

    /// A reply is never refused, since each running call has only one.
    pub(crate) fn post_reply(self: &Arc<Self>, mut line: Option<&mut Output>, to: Arc<Deferred>) {
        let large = line.as_deref_mut().and_then(take_if_large);
        let mut state = lock(&self.state);
        let line = line.map(|line| state.keep(line, large));
        self.push(state, Mail::Reply { line, to });
        self.pause_source_if_full(Patience::Blocking);
    }

    pub(crate) fn post(&self, mail: Mail) {
        self.push(lock(&self.state), mail);
    }

    pub(crate) fn request_close(&self) {
        let mut state = lock(&self.state);
        state.close_requested = true;
        self.wake_driver(state);
    }

    #[inline]
    fn push(&self, mut state: MutexGuard<'_, State>, mail: Mail) {
        state.mail_bytes += size_of::<Mail>();
        state.post.mail.push(mail);
        self.update_flags(&state);
        self.wake_driver(state);
    }

    #[inline]
    fn update_flags(&self, state: &State) {
        let lacks = |need| !self.has_room(state, need);
        self.is_full
            .store(lacks(Need::Notification), Ordering::Relaxed);
        self.is_backlogged
            .store(lacks(Need::Call), Ordering::Relaxed);
    }

    #[inline]
    fn pause_source_if_full(self: &Arc<Self>, patience: Patience) {
        if self.is_full() && patience == Patience::Blocking && OnLoop::now() {
            HAS_FILLED.with(|flag| flag.set(true));
            FILLED.with(|filled| filled.set(Some(self.clone())));
        }
    }

    /// Wakes the driver, unless it has been woken since it last took the mail.
    #[inline]
    fn wake_driver(&self, state: MutexGuard<'_, State>) {
        if !self.has_mail() {
            self.has_mail.store(true, Ordering::Release);
            let waker = state.waker.clone();
            drop(state);
            waker.into_iter().for_each(Waker::wake);
        }
    }

    // The driver's side.

    #[inline]
    pub(crate) fn record_driver(&self) {
        self.driver.store(thread_number(), Ordering::Relaxed);
    }

    /// For a connection that is handed to another thread.
    pub(crate) fn forget_driver(&self) {
        self.driver.store(NO_THREAD, Ordering::Relaxed);
        self.maker.store(NO_THREAD, Ordering::Relaxed);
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

    /// Swaps the post with the empty `into`, and says whether a handle asked for a close. The
    /// mail counts as output until the next `publish`.
    pub(crate) fn take(&self, into: &mut Box<Post>) -> bool {
        let mut state = lock(&self.state);
        self.has_mail.store(false, Ordering::Release);
        mem::swap(&mut state.post, into);
        let taken = mem::take(&mut state.mail_bytes);
        state.backlog.output += taken;
        state.backlog.replies += taken;
        state.close_requested
    }

    /// Frees the buffers that a burst of mail has left.
    pub(crate) fn trim(&self) {
        let mut state = lock(&self.state);
        if state.post.mail.is_empty() {
            *state.post = Post::default();
        }
    }

    /// Tells senders how large the backlog is now.
    pub(crate) fn publish(&self, backlog: Backlog) {
        let mut state = lock(&self.state);
        state.writes += u64::from(backlog.output < state.backlog.output);
        state.backlog = backlog;
        self.wake_senders(state);
    }

    /// Starts or stops refusing calls and notifications.
    pub(crate) fn refuse(&self, refusal: Option<Error>) {
        let mut state = lock(&self.state);
        state.refusal = refusal;
        self.wake_senders(state);
    }

    /// Makes blocked threads look again, since one's call has ended.
    pub(crate) fn nudge(&self) {
        if lock(&self.state).waiting_threads != [0; 3] {
            self.room.notify_all();
        }
    }

    fn wake_senders(&self, mut state: MutexGuard<'_, State>) {
        self.update_flags(&state);
        let threads = [Need::Notification, Need::Reply, Need::Call]
            .into_iter()
            .any(|need| state.waiting_threads[need as usize] > 0 && self.has_room(&state, need));
        let tasks = (!self.is_full()).then(|| mem::take(&mut state.waiting_tasks));
        drop(state);
        if threads {
            self.room.notify_all();
        }
        tasks.into_iter().flatten().for_each(Waker::wake);
    }
}

/// A connection that has paused for another one's output waits with its own mailbox as the waker.
impl Wake for Mailbox {
    fn wake(self: Arc<Self>) {
        self.wake_driver(lock(&self.state));
    }
}

impl Upstream for Mailbox {
    fn cancel(&self, number: u64) {
        self.post(Mail::Cancel(number));
    }
}

impl fmt::Debug for Mailbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mailbox").finish_non_exhaustive()
    }
}
