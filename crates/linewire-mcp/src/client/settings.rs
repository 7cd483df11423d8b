//! What a host chose for a client, and the callbacks through which the client reports to it.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use linewire::internal::shield;
use linewire::{Diagnostic, Exit, Notification, Problem, Request};

use super::error::Error;
use super::opening::Introduction;
use crate::revision::Revision;
use crate::types::Departures;

/// A change in a server's life. See [`ClientBuilder::on_event`](crate::ClientBuilder::on_event).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ServerEvent {
    /// The server has finished its handshake, and takes requests.
    #[non_exhaustive]
    Started {
        /// How often it has been started again. It is 0 for the first start.
        restarts: u32,
    },
    /// The server's process has ended.
    #[non_exhaustive]
    Exited {
        /// How it ended.
        exit: Exit,
        /// How long it is until the next start, or `None` if there will be none.
        restart_in: Option<Duration>,
    },
    /// The server is gone for good, though the client was not closed. No event follows.
    #[non_exhaustive]
    GaveUp {
        /// What ended its last run.
        error: Error,
    },
}

type OnRequest = dyn Fn(Request<'_>) + Send + Sync;
type OnNotification = dyn Fn(Notification<'_>) + Send + Sync;
type OnDiagnostic = dyn Fn(&Diagnostic) + Send + Sync;
type OnEvent = dyn Fn(ServerEvent) + Send + Sync;

#[derive(Clone)]
pub(super) struct Settings {
    pub introduction: Introduction,
    pub revisions: Vec<Revision>,
    pub probe_timeout: Duration,
    pub on_request: Option<Arc<OnRequest>>,
    pub on_notification: Option<Arc<OnNotification>>,
    pub on_diagnostic: Option<Arc<OnDiagnostic>>,
    pub on_event: Option<Arc<OnEvent>>,
}

impl Settings {
    /// The newest revision of one era that the host allows.
    pub fn newest(&self, is_modern: bool) -> Option<Revision> {
        let revisions = self.revisions.iter().copied();
        revisions.filter(|r| r.is_modern() == is_modern).max()
    }

    pub fn diagnose(&self, diagnostic: &Diagnostic) {
        match &self.on_diagnostic {
            Some(handler) => handler(diagnostic),
            None => diagnostic.log(),
        }
    }

    /// Reports that the server departs from the specification in the way that `sentence` says.
    pub fn report(&self, sentence: impl Display) {
        shield(|| self.diagnose(&Diagnostic::with_sentence(Problem::Nonconforming, sentence)));
    }

    #[inline]
    pub fn report_result(&self, method: &str, departures: &Departures) {
        for sentence in departures.sentences() {
            self.report(format_args!("in the result of {method}, {sentence}"));
        }
    }

    pub fn announce(&self, event: ServerEvent) {
        if let Some(handler) = &self.on_event {
            shield(|| handler(event));
        }
    }
}
