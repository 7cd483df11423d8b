//! One process's connection, driven as the documentation of `Connection` says and no more often, so
//! that a lost wake-up shows as a hang.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Wake, Waker};
use std::time::Instant;

use linewire::{Connection, Diagnostic, Event, Handler, Notification, Request};

use crate::ledger::{self, Side};
use crate::pipe::Pipe;

/// Remembers a wake-up. A new one is awake.
#[derive(Default)]
pub struct Alarm {
    is_asleep: AtomicBool,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.is_asleep.store(false, Ordering::SeqCst);
    }
}

impl Alarm {
    /// The waker to go on with, if there has been a wake-up since the last call.
    pub fn take(self: &Arc<Self>) -> Option<Waker> {
        (!self.is_asleep.swap(true, Ordering::SeqCst)).then(|| Arc::clone(self).into())
    }
}

pub struct End {
    pub connection: Connection,
    handler: Watched,
    alarm: Arc<Alarm>,
    /// Whether I/O has happened since the last `process`.
    has_moved: bool,
    has_seen_hang_up: bool,
}

impl End {
    pub fn new(side: Side, mut connection: Connection, inner: Box<dyn Handler>) -> Self {
        let alarm = Arc::<Alarm>::default();
        connection.set_waker(Arc::clone(&alarm).into());
        Self {
            connection,
            handler: Watched { side, inner },
            alarm,
            has_moved: false,
            has_seen_hang_up: false,
        }
    }

    /// Says whether there was a reason to do it, as do `read` and `write`.
    pub fn process(&mut self, now: Instant) -> bool {
        let is_due = self.connection.deadline().is_some_and(|at| at <= now);
        let has_reason = is_due | self.alarm.take().is_some() | std::mem::take(&mut self.has_moved);
        if has_reason {
            self.connection.process(&mut self.handler, now);
        }
        has_reason
    }

    pub fn read(&mut self, pipe: &mut Pipe) -> bool {
        if !pipe.has_writer && !std::mem::replace(&mut self.has_seen_hang_up, true) {
            self.connection.note_hang_up();
            return self.moved(Some(Ok(0)));
        }
        let outcome = self
            .connection
            .wants_read()
            .then(|| self.connection.read_from(pipe));
        self.moved(outcome)
    }

    pub fn write(&mut self, pipe: &mut Pipe) -> bool {
        if !pipe.has_reader && self.connection.is_draining() {
            let error = ErrorKind::BrokenPipe.into();
            self.connection.fail_output(&error);
            return self.moved(Some(Err(error)));
        }
        let outcome = self
            .connection
            .wants_write()
            .then(|| self.connection.write_to(pipe));
        self.moved(outcome)
    }

    fn moved(&mut self, outcome: Option<io::Result<usize>>) -> bool {
        let outcome = outcome.map(|outcome| outcome.map_err(|error| error.kind()));
        if self.handler.side == Side::Server && outcome == Some(Err(ErrorKind::BrokenPipe)) {
            note_ending();
        }
        let moved = outcome.is_some_and(|outcome| outcome != Err(ErrorKind::WouldBlock));
        self.has_moved |= moved;
        moved
    }
}

fn note_ending() {
    ledger::with(|ledger| {
        ledger.ending_since.get_or_insert(ledger.now);
        if ledger
            .running
            .values()
            .any(|&is_cleaning_up| is_cleaning_up)
        {
            ledger.reached.insert("the end of input during a cleanup");
        }
    });
}

struct Watched {
    side: Side,
    inner: Box<dyn Handler>,
}

impl Handler for Watched {
    fn request(&mut self, request: Request<'_>) {
        self.inner.request(request);
    }

    fn notification(&mut self, notification: Notification<'_>) {
        self.inner.notification(notification);
    }

    fn dispatched(&mut self) {
        self.inner.dispatched();
    }

    fn diagnostic(&mut self, diagnostic: &Diagnostic) {
        ledger::note(format_args!("{:?} reported: {diagnostic}", self.side));
    }

    fn event(&mut self, event: Event<'_>) {
        match (self.side, event) {
            (_, Event::Started { .. }) => {}
            (Side::Server, Event::InputEnded) => note_ending(),
            (Side::Server, Event::Closed { .. }) => ledger::with(ledger::Ledger::server_closed),
            _ => {}
        }
        self.inner.event(event);
    }
}
