//! Decides which task gets a turn, and when the thread may sleep.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::{Duration, Instant};
use std::{fmt, io, mem};

use super::driver::Driver;
use super::handle::{Added, LoopHandle};
use super::poller::{Poller, Sleep};
use super::requests::Requests;
use super::task::{Next, Task};
use crate::handle::OnLoop;
use crate::{Connection, Handler, Peer, Wire};

struct Slot<'h> {
    task: Box<dyn Task + 'h>,
    deadline: Option<Instant>,
    is_due: bool,
    is_closing: bool,
    keeps_loop_alive: bool,
}

/// Drives any number of connections and launched servers, fairly, on the thread that runs it.
///
/// Handlers may borrow for `'h`, and need not be `Send`. Its [`handle`](Self::handle) adds timers
/// and descriptors. For a loop in the background, see [`LoopThread`](crate::LoopThread).
///
/// ```
/// use linewire::{Config, Connection, EventLoop, Request, Wire};
///
/// let input = &br#"{"jsonrpc":"2.0","method":"ping","id":1}"#[..];
/// let wire = Wire::from_blocking(input, std::io::sink())?;
///
/// let mut served = 0;
/// let mut event_loop = EventLoop::new()?;
/// event_loop.add(wire, Connection::server(Config::new()), |request: Request<'_>| {
///     served += 1;
///     request.reply("pong");
/// });
/// event_loop.run()?;
/// assert_eq!(served, 1);
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct EventLoop<'h> {
    poller: Poller,
    slots: Vec<Option<Slot<'h>>>,
    free_keys: Vec<usize>,
    /// How many of the slots keep the loop alive.
    alive: usize,
    due: Vec<usize>,
    driving: Vec<usize>,
    deadlines: BTreeSet<(Instant, usize)>,
    added: Rc<Added<'h>>,
    requests: Rc<Requests>,
    is_closing: bool,
    /// The last turn found something to do.
    was_busy: bool,
    busy_poll: Duration,
    busy_until: Option<Instant>,
    error: Option<io::Error>,
}

impl<'h> EventLoop<'h> {
    /// A loop with nothing on it.
    pub fn new() -> io::Result<Self> {
        Poller::new().map(Self::with_poller)
    }

    pub(super) fn with_poller(poller: Poller) -> Self {
        Self {
            poller,
            slots: Vec::new(),
            free_keys: Vec::new(),
            alive: 0,
            due: Vec::new(),
            driving: Vec::new(),
            deadlines: BTreeSet::new(),
            added: Rc::default(),
            requests: Rc::default(),
            is_closing: false,
            was_busy: false,
            busy_poll: Duration::ZERO,
            busy_until: None,
            error: None,
        }
    }

    /// After any activity, polls without sleeping for this long. Default: not at all.
    ///
    /// It trades a core's time for latency, and helps only if the loop has that core to itself.
    #[must_use]
    pub fn busy_poll(self, busy_poll: Duration) -> Self {
        Self { busy_poll, ..self }
    }

    /// Adds a connection, and returns the handle for sending on it.
    pub fn add(&mut self, wire: Wire, connection: Connection, handler: impl Handler + 'h) -> Peer {
        let peer = connection.peer().clone();
        self.insert(Box::new(Driver::new(wire, connection, handler)));
        peer
    }

    /// The handle that adds timers, descriptors and connections, also while the loop runs.
    pub fn handle(&self) -> LoopHandle<'h> {
        LoopHandle {
            added: Rc::downgrade(&self.added),
            requests: self.requests.clone(),
        }
    }

    /// Runs until every connection has closed and every launched process is gone. Timers and
    /// descriptors count only if they [keep the loop alive](crate::Registration::keep_loop_alive).
    ///
    /// One connection's failure does not stop the others; the first is returned at the end.
    pub fn run(mut self) -> io::Result<()> {
        let _on_loop = OnLoop::enter();
        self.take_requests();
        while self.is_alive() {
            self.sleep_and_drive(Sleep::Forever)?;
        }
        self.finish()
    }

    /// Takes one turn, for a program that has an outer loop: sleeps for at most `timeout` until
    /// something is ready, and works on that for a bounded time.
    ///
    /// It gives `false`, or the first failure, where [`run`](Self::run) would return. The loop can
    /// still be used after that.
    pub fn turn(&mut self, timeout: Duration) -> io::Result<bool> {
        let _on_loop = OnLoop::enter();
        self.take_requests();
        let was_alive = self.is_alive();
        if self.slots.len() > self.free_keys.len() {
            self.sleep_and_drive(Instant::now().checked_add(timeout).into())?;
        }
        if was_alive && !self.is_alive() {
            self.finish()?;
        }
        Ok(self.is_alive())
    }

    /// How long an outer loop may sleep before the next [`turn`](Self::turn); `None` is for ever.
    ///
    /// Call it right before each sleep, and wake early when this loop's descriptor, which
    /// `as_raw_fd` gives, becomes readable. An edge-triggered poll is enough.
    #[cfg(unix)]
    pub fn prepare_to_sleep(&mut self) -> Option<Duration> {
        self.take_requests();
        // An edge comes only for what is new, so all else must have been taken from the descriptor.
        let is_busy = self.was_busy || !self.due.is_empty();
        if is_busy || !self.poller.wakeups.prepare_to_sleep() {
            return Some(Duration::ZERO);
        }
        let (deadline, _) = self.deadlines.first()?;
        Some(deadline.saturating_duration_since(Instant::now()))
    }

    pub(super) fn is_alive(&self) -> bool {
        self.alive > 0
    }

    fn finish(&mut self) -> io::Result<()> {
        crate::log::flush();
        self.error.take().map_or(Ok(()), Err)
    }

    pub(super) fn insert(&mut self, task: Box<dyn Task + 'h>) {
        let key = self.free_keys.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[key] = Some(Slot {
            task,
            deadline: None,
            is_due: false,
            is_closing: false,
            keeps_loop_alive: false,
        });
        self.revisit(key);
    }

    /// Makes a task due, after something has changed that may decide whether the loop goes on.
    fn revisit(&mut self, key: usize) {
        if let Some(slot) = make_due(&mut self.slots, &mut self.due, key) {
            if self.is_closing && !mem::replace(&mut slot.is_closing, true) {
                slot.task.close();
            }
            self.alive -= usize::from(slot.keeps_loop_alive);
            slot.keeps_loop_alive = slot.task.keeps_loop_alive(self.is_closing);
            self.alive += usize::from(slot.keeps_loop_alive);
        }
    }

    /// Acts on what handlers and callbacks have asked for.
    #[inline]
    fn take_requests(&mut self) {
        if !self.added.borrow().is_empty() {
            for task in self.added.take() {
                self.insert(task);
            }
            if self.requests.precise_timeouts.get() {
                self.poller.use_precise_timeouts();
            }
        }
        if self.requests.close.get() && !mem::replace(&mut self.is_closing, true) {
            (0..self.slots.len()).for_each(|key| self.revisit(key));
        }
        while let Some(key) = { self.requests.woken.borrow_mut().pop() } {
            self.revisit(key);
        }
    }

    /// Waits for anything to happen, and gives each task that it concerns one turn.
    pub(super) fn sleep_and_drive(&mut self, at_most: Sleep) -> io::Result<()> {
        self.wait(at_most)?;
        self.was_busy = !self.due.is_empty();
        mem::swap(&mut self.due, &mut self.driving);
        self.drive_all();
        // What a callback has sent leaves now, and not after one more poll. Tasks that only want
        // more time stay due.
        let unfinished = self.due.len();
        self.take_requests();
        if self.due.len() > unfinished {
            self.driving.extend(self.due.drain(unfinished..));
            self.drive_all();
            self.take_requests();
        }
        if self.was_busy && !self.busy_poll.is_zero() {
            self.busy_until = Instant::now().checked_add(self.busy_poll);
        }
        Ok(())
    }

    fn wait(&mut self, at_most: Sleep) -> io::Result<()> {
        let is_busy = !self.due.is_empty() || self.busy_until.is_some_and(|at| Instant::now() < at);
        let sleep = if is_busy {
            Sleep::No
        } else {
            at_most.min(self.deadlines.first().map(|&(at, _)| at).into())
        };
        self.poller.wait(sleep, |key, channel, hung_up| {
            if let Some(slot) = make_due(&mut self.slots, &mut self.due, key) {
                slot.task.notice(channel, hung_up);
            }
        })?;
        if !self.deadlines.is_empty() {
            for &(_, key) in self.deadlines.range(..=(Instant::now(), usize::MAX)) {
                make_due(&mut self.slots, &mut self.due, key);
            }
        }
        Ok(())
    }

    fn drive_all(&mut self) {
        for index in 0..self.driving.len() {
            self.drive(self.driving[index]);
        }
        self.driving.clear();
    }

    fn drive(&mut self, key: usize) {
        let Some(slot) = &mut self.slots[key] else {
            return;
        };
        let next = slot.task.drive(&self.poller.watcher(key));
        let deadline = if let Next::Wait(deadline) = next {
            deadline
        } else {
            None
        };
        if deadline != slot.deadline {
            if let Some(old) = mem::replace(&mut slot.deadline, deadline) {
                self.deadlines.remove(&(old, key));
            }
            self.deadlines.extend(deadline.map(|at| (at, key)));
        }
        match next {
            Next::Again => self.due.push(key),
            Next::Wait(_) => slot.is_due = false,
            Next::Done(error) => {
                self.error = self.error.take().or(error);
                self.alive -= usize::from(slot.keeps_loop_alive);
                self.slots[key] = None;
                self.free_keys.push(key);
            }
        }
    }
}

fn make_due<'a, 'h>(
    slots: &'a mut [Option<Slot<'h>>],
    due: &mut Vec<usize>,
    key: usize,
) -> Option<&'a mut Slot<'h>> {
    let slot = slots.get_mut(key)?.as_mut()?;
    if !mem::replace(&mut slot.is_due, true) {
        due.push(key);
    }
    Some(slot)
}

/// The descriptor for an outer loop to poll; see [`EventLoop::prepare_to_sleep`].
#[cfg(unix)]
impl std::os::fd::AsRawFd for EventLoop<'_> {
    fn as_raw_fd(&self) -> std::os::fd::RawFd {
        self.poller.poll.as_raw_fd()
    }
}

impl fmt::Debug for EventLoop<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tasks = self.slots.len() - self.free_keys.len();
        f.debug_struct("EventLoop")
            .field("tasks", &tasks)
            .finish_non_exhaustive()
    }
}
