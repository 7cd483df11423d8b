//! The phases in which a connection ends.

use std::time::Instant;

use super::output::Output;
use super::session::{Role, Session};
use crate::handler::shield;
use crate::{Error, Event, Handler, RpcError};

/// A deadline of `None` is never.
#[derive(Debug)]
pub(super) enum Phase {
    Open,
    /// A server's input has ended, and its calls may finish until the deadline.
    Draining(Option<Instant>),
    /// A server has nothing left to do but write.
    Flushing,
    /// A client sends nothing new, and takes replies until the deadline.
    Closing(Option<Instant>),
    /// The peer is gone, for this reason. A supervised connection may open again.
    Down(Error),
}

impl Phase {
    /// Why a call cannot be sent in this phase.
    pub(super) fn refusal(&self) -> Error {
        match self {
            Self::Down(error) => error.clone(),
            _ => Error::Closed,
        }
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        match self {
            Self::Draining(deadline) | Self::Closing(deadline) => *deadline,
            _ => None,
        }
    }
}

impl Session {
    /// Moves on through the phases, as far as the state allows.
    pub(super) fn advance(&mut self, handler: &mut impl Handler, input_ended: bool, now: Instant) {
        let grace_end = || now.checked_add(self.config.grace_period);
        match (self.role, &self.phase) {
            (Role::Server, Phase::Open) if input_ended || self.close_requested => {
                self.phase = Phase::Draining(grace_end());
                self.fail_calls(&Error::Closed);
                self.report_panic(shield(|| handler.event(Event::InputEnded)));
                self.take_mail();
            }
            (Role::Client, Phase::Open | Phase::Closing(_)) if input_ended => {
                self.go_down(Error::Closed);
            }
            (Role::Client | Role::Supervised, Phase::Open) if self.close_requested => {
                self.phase = Phase::Closing(grace_end().filter(|_| self.role == Role::Client));
                self.peer.mailbox.refuse(Some(Error::Closed));
                self.flush_latest();
            }
            _ => {}
        }
        let expired = self
            .phase
            .deadline()
            .is_some_and(|deadline| deadline <= now);
        match self.phase {
            Phase::Draining(_) if expired || self.served.is_empty() => self.finish_draining(),
            Phase::Closing(_) if expired => self.go_down(Error::Closed),
            _ => {}
        }
    }

    fn finish_draining(&mut self) {
        self.phase = Phase::Flushing;
        self.peer.mailbox.refuse(Some(Error::Closed));
        self.take_mail();
        self.flush_latest();
        let error = RpcError::internal("the server shut down before the call finished");
        for call in self.served.all() {
            self.send_error(Some(call.id.get()), call.batch, &error);
            self.cancel_deferred(&call);
        }
    }

    /// Ends every call in both directions, and drops the output: nobody is there to read it.
    pub(super) fn go_down(&mut self, error: Error) {
        self.phase = Phase::Down(error.clone());
        self.peer.mailbox.refuse(Some(error.clone()));
        self.fail_calls(&error);
        for call in self.served.all() {
            self.cancel_deferred(&call);
        }
        self.take_mail();
        self.latest.clear();
        self.output = Output::default();
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.go_down(self.phase.refusal());
    }
}
