//! How a connection moves through the phases of its end.

use std::time::Instant;

use super::session::{Phase, Role, Session};
use crate::shield::shield;
use crate::{Diagnostic, Error, Event, Handler, Problem, RpcError};

impl Session {
    /// Moves on through the phases, as far as the state allows.
    pub(super) fn advance(&mut self, handler: &mut impl Handler, input_ended: bool, now: Instant) {
        match (self.role, &self.phase) {
            (Role::Server, Phase::Open) if input_ended || self.close_requested => {
                self.enter(Phase::Draining);
                self.fail_calls(&Error::Closed);
                self.report_panic(shield(|| handler.event(Event::InputEnded)));
                self.take_mail();
            }
            (Role::Client, Phase::Open | Phase::Closing) if input_ended => {
                self.go_down(Error::Closed);
            }
            (Role::Client | Role::Supervised, Phase::Open) if self.close_requested => {
                self.enter(Phase::Closing);
                self.peer.mailbox.refuse(Some(Error::Closed));
                self.send_held_calls(now);
                self.flush_latest();
            }
            _ => {}
        }
        let expired = self.is_out_of_patience(now);
        let lingers = self.config.linger && !self.close_requested;
        match self.phase {
            Phase::Draining if expired || self.served.is_idle() && !lingers => {
                self.finish_draining()
            }
            Phase::Stopping if expired || self.served.is_idle() => self.go_down(Error::Closed),
            Phase::Closing if expired => self.go_down(Error::Closed),
            _ => {}
        }
    }

    fn enter(&mut self, phase: Phase) {
        self.phase = phase;
        self.note_progress();
    }

    fn finish_draining(&mut self) {
        self.enter(Phase::Flushing);
        self.peer.mailbox.refuse(Some(Error::Closed));
        self.take_mail();
        self.flush_latest();
        let calls = self.served.all();
        if !calls.is_empty() {
            let abandoned = Diagnostic::new(Problem::Abandoned(calls.len()), 0, 0, b"");
            self.diagnostics.push(abandoned);
        }
        for call in calls {
            let error = RpcError::internal(if self.served.is_waiting(&call) {
                "the server shut down, and the call never ran"
            } else {
                "the server shut down before the call finished"
            });
            self.send_error(Some(call.id()), call.batch, &error);
            self.cancel_deferred(&call);
        }
    }

    /// Cancels a server's calls, because nobody reads its output any more.
    pub(super) fn lose_output(&mut self, handler: &mut impl Handler) {
        match self.phase {
            Phase::Open | Phase::Draining => {
                let was_open = matches!(self.phase, Phase::Open);
                self.go_down(Error::Closed);
                self.enter(Phase::Stopping);
                if was_open {
                    self.report_panic(shield(|| handler.event(Event::InputEnded)));
                }
            }
            Phase::Flushing => self.go_down(Error::Closed),
            _ => {}
        }
    }

    /// Ends every call in both directions, and drops the output: nobody is there to read it.
    pub(super) fn go_down(&mut self, error: Error) {
        self.enter(Phase::Down(error.clone()));
        self.peer.mailbox.refuse(Some(error.clone()));
        self.fail_calls(&error);
        for call in self.served.all() {
            self.cancel_deferred(&call);
        }
        self.take_mail();
        self.drop_output();
        self.flow = Default::default();
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.go_down(self.phase.refusal());
    }
}
