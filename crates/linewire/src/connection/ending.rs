//! What a connection does when its input ends, its output fails or a handle asks it to close.

use std::time::{Duration, Instant};
use std::{io, mem};

use super::session::{Phase, Role};
use super::{Connection, Input};
use crate::shield::shield;
use crate::{Event, Handler};

impl Connection {
    /// Whether a server is waiting for its last calls. That is pointless if nobody will read their
    /// replies, so a loop should now watch the writer, and [report](Self::fail_output) its closing.
    pub fn is_draining(&self) -> bool {
        matches!(self.session.phase, Phase::Draining)
    }

    /// Stops waiting for calls that are still running: they are cancelled, and answered with errors.
    pub fn end_grace_period(&mut self) {
        self.session.config.grace_period = Duration::ZERO;
        self.changed = true;
    }

    /// Says that the peer has closed its end of our input, though what it wrote may be unread.
    ///
    /// A loop calls this when its poller reports a hang-up. A server that has paused reading cannot
    /// find that out by itself, and would wait for ever for a peer that does not read either.
    pub fn note_hang_up(&mut self) {
        if self.input == Input::Open {
            self.input = Input::HungUp;
            self.changed = true;
        }
    }

    /// Ends the input, as a read of no bytes does.
    pub fn end_input(&mut self) {
        self.input = Input::Ended;
        self.reader.finish();
        self.has_lines = true;
    }

    /// Ends the output, as a write that fails with `error` does.
    pub fn fail_output(&mut self, error: &io::Error) {
        self.record(error);
        self.output_failed = true;
        self.changed = true;
        self.drop_output();
    }

    /// The failure that closed the connection. A peer that goes away is none.
    pub fn take_error(&mut self) -> Option<io::Error> {
        self.error.take()
    }

    #[inline]
    pub(super) fn is_ending(&self) -> bool {
        self.input != Input::Open
            || self.output_failed
            || self.session.close_requested
            || !matches!(self.session.phase, Phase::Open)
    }

    #[cold]
    pub(super) fn wind_down(&mut self, handler: &mut impl Handler, now: Instant) {
        if self.output_failed && self.session.role == Role::Client {
            // Replies that the server wrote before it stopped reading are still delivered.
            self.session.close_requested = true;
        }
        self.session.advance(handler, self.is_input_finished(), now);
        if self.output_failed || matches!(self.session.phase, Phase::Down(_)) {
            self.drop_output();
        }
        if self.session.role != Role::Server || !self.wants_write() {
            self.stall_deadline = None;
        } else if self.stall_deadline.is_none() {
            self.stall_deadline = now.checked_add(self.session.config.flush_timeout);
        } else if self.stall_deadline <= Some(now) {
            let message = "the peer has stopped reading, and replies were left unwritten";
            self.fail_output(&io::Error::new(io::ErrorKind::TimedOut, message));
        }
    }

    #[inline]
    pub(super) fn has_run_its_course(&self) -> bool {
        match self.session.phase {
            Phase::Flushing => !self.wants_write(),
            Phase::Down(_) => self.session.role != Role::Supervised,
            _ => false,
        }
    }

    #[cold]
    pub(crate) fn close(&mut self, handler: &mut impl Handler) {
        if !mem::replace(&mut self.closed, true) {
            self.session.go_down(self.session.phase.refusal());
            self.drop_output();
            self.session.deliver_diagnostics(handler);
            shield(|| {
                handler.event(Event::Closed {
                    error: self.error.as_ref(),
                })
            });
        }
    }

    pub(super) fn drop_output(&mut self) {
        self.session.drop_output();
        self.unflushed = false;
    }

    /// Keeps the first failure. A peer that has gone away is an ordinary end.
    pub(super) fn record(&mut self, error: &io::Error) {
        use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset};
        if !matches!(
            error.kind(),
            BrokenPipe | ConnectionAborted | ConnectionReset
        ) {
            self.error
                .get_or_insert_with(|| io::Error::new(error.kind(), error.to_string()));
        }
    }
}
