//! Sending notifications from the thread that drives the connection.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use super::session::{Phase, Session};
use crate::handle::deferred::Deferred;
use crate::output::Output;
use crate::{CallContext, Error};

/// With this much output unwritten, a notification with a key waits where it can be replaced.
const BEHIND: usize = 4096;

/// Sends notifications from the thread that drives a connection, with no allocation and no lock.
///
/// It comes from [`Connection::sender`](crate::Connection::sender) or
/// [`Request::sender`](crate::Request::sender). Other threads use a [`Peer`](crate::Peer).
pub struct Sender<'a> {
    session: &'a mut Session,
    about: Option<&'a Arc<Deferred>>,
}

impl<'a> Sender<'a> {
    pub(super) fn new(session: &'a mut Session) -> Self {
        let about = None;
        Self { session, about }
    }

    /// Ties what is sent to a deferred call of this connection, so that nothing follows the call's
    /// reply or cancellation. Once the call has ended, sending fails with [`Error::Cancelled`].
    #[must_use]
    pub fn about(self, call: &'a CallContext) -> Self {
        let about = Some(&call.call);
        Self { about, ..self }
    }

    /// Sends a notification. At the [backlog limit](crate::Config::backlog_limit) it fails with
    /// [`Error::Full`].
    pub fn notify(
        &mut self,
        method: &str,
        params: &(impl Serialize + ?Sized),
    ) -> Result<(), Error> {
        self.prepare()?;
        let session = &mut *self.session;
        if session.output.len() >= session.config.backlog_limit {
            return Err(Error::Full);
        }
        let before = session.output.len();
        session
            .encoder
            .notification(&mut session.output, method, params)?;
        session.count_sent(before);
        Ok(())
    }

    /// As [`Peer::notify_latest`](crate::Peer::notify_latest).
    pub fn notify_latest(
        &mut self,
        key: &str,
        method: &str,
        params: &(impl Serialize + ?Sized),
    ) -> Result<(), Error> {
        self.prepare()?;
        let line = &mut Output::default();
        self.session.encoder.notification(line, method, params)?;
        self.session
            .send_latest(self.about, key, line.written_since(0));
        Ok(())
    }

    fn prepare(&mut self) -> Result<(), Error> {
        self.session.take_mail();
        match self.session.phase {
            _ if self.about.is_some_and(|call| call.has_ended()) => Err(Error::Cancelled),
            Phase::Open | Phase::Draining => Ok(()),
            ref phase => Err(phase.refusal()),
        }
    }
}

impl fmt::Debug for Sender<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender").finish_non_exhaustive()
    }
}

impl Session {
    pub(super) fn send_latest(&mut self, about: Option<&Arc<Deferred>>, key: &str, line: &[u8]) {
        if self.latest.is_empty() {
            let before = self.output.len();
            if before < BEHIND {
                self.output.copy(line);
                return self.count_sent(before);
            }
            self.ahead_of_latest = before;
        }
        self.latest.set(about, key, line);
    }

    /// The waiting values follow once the output that was ahead of the first of them is written.
    #[inline]
    pub(super) fn follow_with_latest(&mut self, bytes: usize) {
        if !self.latest.is_empty() {
            self.ahead_of_latest = self.ahead_of_latest.saturating_sub(bytes);
            if self.ahead_of_latest == 0 {
                self.flush_latest();
            }
        }
    }

    pub(super) fn flush_latest(&mut self) {
        for entry in self.latest.entries() {
            self.output.copy(&entry.line);
            self.flow.unasked += entry.line.len();
            self.counters.messages_out += 1;
        }
        self.latest.clear();
    }
}
