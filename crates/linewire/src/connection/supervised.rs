//! What a launched process's supervisor does to its connection, which outlives each process.

use std::time::{Duration, Instant};

use super::session::{Phase, Role};
use super::{Connection, Input, new_reader};
use crate::shield::shield;
use crate::{Config, Error, Event, Exit, Handler};

impl Connection {
    /// A client that does not close with its input, since the exit status is still to come.
    pub(crate) fn supervised(config: Config) -> Self {
        Self::new(Role::Supervised, config)
    }

    /// Whether every line of the input has been dispatched.
    pub(crate) fn is_input_finished(&self) -> bool {
        self.input == Input::Ended && !self.has_lines && self.session.flow.parked.is_empty()
    }

    /// The last time at which the process answered a call, or could not since we were not reading.
    pub(crate) fn last_progress(&self) -> Option<Instant> {
        let flow = &self.session.flow;
        flow.answered_at.max(flow.paused_until)
    }

    pub(crate) fn is_close_requested(&self) -> bool {
        self.session.close_requested
    }

    /// Tells the handler that the process has ended, and then fails every call.
    pub(crate) fn exited(
        &mut self,
        handler: &mut impl Handler,
        exit: &Exit,
        restart_in: Option<Duration>,
    ) {
        let error = Error::Exited(exit.clone());
        self.session.peer.mailbox.refuse(Some(error.clone()));
        self.session
            .report_panic(shield(|| handler.event(Event::Exited { exit, restart_in })));
        self.session.go_down(error);
        self.drop_output();
        self.session.publish_backlog();
    }

    /// Starts afresh for a new process. Call ids go on counting, so no old reply can match.
    pub(crate) fn reopen(&mut self, restarts: u32, config: &Config) {
        self.session.take_mail();
        self.drop_output();
        self.reader = new_reader(config);
        (self.input, self.has_lines, self.output_failed) = (Input::Open, false, false);
        (self.starting, self.changed, self.error) = (Some(restarts), true, None);
        self.session.config.dialect = config.dialect;
        self.session.junk.reset();
        self.session.phase = Phase::Open;
        self.session.peer.mailbox.refuse(None);
    }
}
