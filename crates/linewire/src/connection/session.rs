//! The protocol state of a connection: everything but its input buffers.
//!
//! Its work is split by job: `serving` answers the peer's requests, `calling` follows our own,
//! `mail` takes what the handles have sent, `flow` applies backpressure, and `phase` ends it all.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use linewire_core::{Encoder, Parser};

use super::batch::Batches;
use super::pending::Pending;
use super::served::Served;
use crate::diagnostic::Place;
use crate::handle::latest::Latest;
use crate::handle::mailbox::{Backlog, Mailbox, Post};
use crate::output::Output;
use crate::rules::{JunkRun, Side};
use crate::{Config, Counters, Diagnostic, Error, Peer, Problem};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Server,
    Client,
    /// A client of a launched process, whose supervisor decides when it ends.
    Supervised,
}

impl Role {
    #[inline]
    pub(super) fn side(self) -> Side {
        match self {
            Self::Server => Side::Server,
            Self::Client | Self::Supervised => Side::Client,
        }
    }
}

#[derive(Debug)]
pub(super) enum Phase {
    Open,
    /// A server's input has ended, and its calls may finish within the grace period.
    Draining,
    /// A server has nothing left to do but write.
    Flushing,
    /// A server's peer is gone, and its cancelled handlers may clean up within the grace period.
    Stopping,
    /// A client sends nothing new, and takes replies within the grace period.
    Closing,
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
}

/// The state of backpressure, whose rules are in `flow`.
#[derive(Default)]
pub(super) struct Flow {
    /// The bytes of the output that no request caused. They do not make requests wait.
    pub(super) unasked: usize,
    /// A handler is running, so what is sent now counts as caused by the peer.
    pub(super) is_serving: bool,
    /// The bytes to be written until the last deferred reply has left.
    pub(super) until_last_reply: usize,
    /// Lines that were read while requests had to wait.
    pub(super) parked: VecDeque<(Place, Bytes)>,
    pub(super) parked_bytes: usize,
    /// The output that the lines which were not parked have caused meanwhile.
    pub(super) added_while_behind: usize,
    /// Another connection, whose full output our handler has added to.
    pub(super) blocked_on: Option<Arc<Mailbox>>,
    /// Since when the connection has been waiting for a call to end.
    pub(super) quiet_since: Option<Instant>,
    /// No call has ended for too long, so those that do not fit in the queue are refused.
    pub(super) refuses: bool,
    /// Whether the last turn ended with reading paused, and the last time at which it was.
    pub(super) is_paused: bool,
    pub(super) paused_until: Option<Instant>,
    /// When the peer last answered a call of ours.
    pub(super) answered_at: Option<Instant>,
}

pub(super) struct Session {
    pub(super) role: Role,
    pub(super) config: Config,
    pub(super) parser: Parser,
    pub(super) encoder: Encoder,
    pub(super) peer: Peer,
    pub(super) phase: Phase,
    pub(super) close_requested: bool,
    pub(super) output: Output,
    pub(super) flow: Flow,
    pub(super) latest: Latest,
    /// The bytes to be written before `latest` joins the output.
    pub(super) ahead_of_latest: usize,
    pub(super) served: Served,
    /// The highest serial of a deferred call that has ended, and when the last one did.
    pub(super) last_served: (u64, Option<Instant>),
    pub(super) batches: Batches,
    pub(super) pending: Pending,
    pub(super) junk: JunkRun,
    /// The totals. `counters()` adds the present sizes.
    pub(super) counters: Counters,
    /// The time given to the latest `process`.
    pub(super) now: Option<Instant>,
    /// The line in hand, or the last one.
    pub(super) place: Place,
    pub(super) diagnostics: Vec<Diagnostic>,
    /// Empty buffers, to be swapped with the mailbox's.
    pub(super) post: Option<Box<Post>>,
    /// The backlog that the mailbox knows, if it does.
    pub(super) published: Option<Backlog>,
    /// The tables have lately held more than an idle connection should keep room for.
    pub(super) was_busy: bool,
}

impl Session {
    pub(super) fn new(role: Role, config: Config) -> Self {
        Self {
            role,
            parser: Parser::new(config.kernel).strict(config.strict),
            encoder: Encoder::new(config.kernel),
            peer: Peer::new(&config),
            config,
            phase: Phase::Open,
            close_requested: false,
            output: Output::default(),
            flow: Flow::default(),
            latest: Latest::default(),
            ahead_of_latest: 0,
            served: Served::default(),
            last_served: (0, None),
            batches: Batches::default(),
            pending: Pending::default(),
            junk: JunkRun::default(),
            counters: Counters::default(),
            now: None,
            place: Place::default(),
            diagnostics: Vec::new(),
            post: None,
            published: None,
            was_busy: false,
        }
    }

    #[inline]
    pub(super) fn counters(&self) -> Counters {
        let unsent_bytes = self.output.len() as u64;
        Counters {
            unsent_bytes,
            peak_unsent_bytes: self.counters.peak_unsent_bytes.max(unsent_bytes),
            running_calls: self.served.running as u64,
            waiting_calls: self.served.count_waiting() as u64,
            pending_calls: self.pending.len() as u64,
            ..self.counters
        }
    }

    #[inline]
    pub(super) fn publish_counters(&mut self) {
        self.counters = self.counters();
        self.peer.mailbox.counters.store(&self.counters);
    }

    pub(super) fn drop_output(&mut self) {
        self.output = Output::default();
        self.latest.clear();
        (self.flow.unasked, self.flow.until_last_reply) = (0, 0);
    }

    #[cold]
    pub(super) fn report(&mut self, problem: Problem, text: &[u8]) {
        let Place { line, offset } = self.place;
        self.diagnostics
            .push(Diagnostic::new(problem, line, offset, text));
    }

    /// Reports something that will not be served.
    #[cold]
    pub(super) fn report_refusal(&mut self, problem: Problem, text: &[u8]) {
        self.counters.refusals += 1;
        self.report(problem, text);
    }

    #[inline]
    pub(super) fn report_panic(&mut self, returned: bool) {
        if !returned {
            self.report(Problem::Panicked, b"");
        }
    }
}
