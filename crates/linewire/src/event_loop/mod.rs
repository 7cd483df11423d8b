//! The mio loop: one thread for any number of connections and launched processes.

mod claim;
pub(crate) mod driver;
#[cfg(all(test, not(linewire_loom)))]
mod faults;
pub(crate) mod poller;
#[cfg(all(test, linewire_loom))]
mod races;
mod stdio;
pub(crate) mod thread;
mod wakeups;
mod width;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};
use std::{fmt, io, mem};

pub use self::claim::claim_stdio;
use self::driver::Driver;
use self::poller::{Next, Poller, Task};
#[doc(hidden)]
pub use self::stdio::StdioLoop;
pub use self::stdio::{serve_stdio, serve_stdio_with};
pub use self::thread::LoopThread;
use crate::handle::OnLoop;
use crate::{Connection, Handler, Peer, Wire};

struct Slot<'h> {
    task: Box<dyn Task + 'h>,
    deadline: Option<Instant>,
    is_due: bool,
}

/// Drives any number of connections and launched servers, fairly, on the thread that runs it.
///
/// Handlers may borrow for `'h`, and need not be `Send`. For a loop in the background, see
/// [`LoopThread`](crate::LoopThread).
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
    due: Vec<usize>,
    driving: Vec<usize>,
    deadlines: BTreeSet<(Instant, usize)>,
    busy_poll: Duration,
    busy_until: Option<Instant>,
    error: Option<io::Error>,
}

impl<'h> EventLoop<'h> {
    /// A loop with nothing on it.
    pub fn new() -> io::Result<Self> {
        Poller::new().map(Self::with_poller)
    }

    fn with_poller(poller: Poller) -> Self {
        Self {
            poller,
            slots: Vec::new(),
            free_keys: Vec::new(),
            due: Vec::new(),
            driving: Vec::new(),
            deadlines: BTreeSet::new(),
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

    /// Runs until every connection has closed and every launched process is gone.
    ///
    /// One connection's failure does not stop the others; the first is returned at the end.
    pub fn run(mut self) -> io::Result<()> {
        let _on_loop = OnLoop::enter();
        while !self.is_empty() {
            self.turn()?;
        }
        crate::log::flush();
        self.error.take().map_or(Ok(()), Err)
    }

    fn is_empty(&self) -> bool {
        self.slots.len() == self.free_keys.len()
    }

    pub(crate) fn insert(&mut self, task: Box<dyn Task + 'h>) {
        let key = self.free_keys.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[key] = Some(Slot {
            task,
            deadline: None,
            is_due: true,
        });
        self.due.push(key);
    }

    /// Waits for anything to happen, and gives each task that it concerns one turn.
    fn turn(&mut self) -> io::Result<()> {
        self.wait()?;
        mem::swap(&mut self.due, &mut self.driving);
        for index in 0..self.driving.len() {
            self.drive(self.driving[index]);
        }
        if !self.busy_poll.is_zero() && !self.driving.is_empty() {
            self.busy_until = Instant::now().checked_add(self.busy_poll);
        }
        self.driving.clear();
        Ok(())
    }

    fn wait(&mut self) -> io::Result<()> {
        let is_busy = !self.due.is_empty() || self.busy_until.is_some_and(|at| Instant::now() < at);
        let timeout = if is_busy {
            Some(Duration::ZERO)
        } else {
            self.deadlines
                .first()
                .map(|(at, _)| at.saturating_duration_since(Instant::now()))
        };
        self.poller.wait(timeout, |key, channel, hung_up| {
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

impl fmt::Debug for EventLoop<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tasks = self.slots.len() - self.free_keys.len();
        f.debug_struct("EventLoop")
            .field("connections", &tasks)
            .finish_non_exhaustive()
    }
}
