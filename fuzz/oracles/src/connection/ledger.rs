//! All that has happened on both ends of the connection.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use linewire::{CallContext, Error, Responder};

use super::Setup;

pub(super) const MAX_TIMEOUT: Duration = Duration::from_millis(250);

#[derive(Clone, Default)]
pub(super) struct Shared(Arc<Mutex<Ledger>>);

impl Shared {
    pub(super) fn lock(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap()
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    pub(super) now: Duration,
    pub(super) turns: usize,
    /// The other end's requests. Each carries its index here, as its tag.
    pub(super) asked: Vec<Asked>,
    pub(super) calls: Vec<OwnCall>,
    /// The notifications sent about deferred calls.
    pub(super) notes: Vec<Note>,
    pub(super) has_deferred: bool,
    /// How many responders have been used.
    pub(super) answers: usize,
    pub(super) junk_lines: usize,
    /// Lines that a diagnostic said were refused for a limit.
    pub(super) refused_lines: BTreeSet<u64>,
    pub(super) closings: usize,
    /// It closed with an error.
    pub(super) failed: bool,
    /// No call is cancelled but by the other end until this is set.
    pub(super) is_ending: bool,
    /// Noted, since the engine would catch a panic in a handler or callback.
    pub(super) faults: Vec<String>,
}

pub(super) struct Asked {
    /// The id's value, and how it was spelled.
    pub(super) id: usize,
    pub(super) id_json: String,
    pub(super) params: String,
    pub(super) line: u64,
    pub(super) is_batched: bool,
    pub(super) is_torn: bool,
    pub(super) stage: Stage,
    pub(super) responder: Option<Responder>,
    pub(super) context: Option<CallContext>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stage {
    Sent,
    Waiting,
    Running,
    /// The handler or the responder is done with it, or the engine refused to defer it.
    Answered,
    Cancelled,
}

pub(super) struct Note {
    pub(super) tag: usize,
    /// Whether it must reach the wire, or must not.
    pub(super) is_due: bool,
}

#[derive(Default)]
pub(super) struct OwnCall {
    pub(super) number: u64,
    pub(super) timeout: Duration,
    /// When the connection took it, and when it last saw progress.
    pub(super) started: Option<Duration>,
    pub(super) progressed: Option<Duration>,
    pub(super) was_cancelled: bool,
    /// The other end has sent a response to it on a line of its own.
    pub(super) was_answered: bool,
    pub(super) outcome: Option<Result<String, Error>>,
}

impl OwnCall {
    pub(super) fn is_overdue(&self, now: Duration) -> bool {
        let restarted = self.progressed.or(self.started);
        restarted.is_some_and(|at| now >= at + self.timeout) || self.is_too_old(now)
    }

    pub(super) fn is_too_old(&self, now: Duration) -> bool {
        self.started.is_some_and(|at| now >= at + MAX_TIMEOUT)
    }
}

impl Ledger {
    pub(super) fn require(&mut self, holds: bool, what: &str, index: usize) {
        if !holds {
            self.faults.push(format!("{what}: {index}"));
        }
    }

    pub(super) fn start_turn(&mut self) -> Duration {
        self.turns += 1;
        for call in &mut self.calls {
            call.started.get_or_insert(self.now);
        }
        self.now
    }

    pub(super) fn end_turn(&self, setup: Setup) {
        assert!(self.faults.is_empty(), "{:?}", self.faults);
        for call in self.calls.iter().filter(|call| call.outcome.is_none()) {
            // A call's timeout does not run while it is held back, while reading is paused, or
            // while a client owes its server an answer.
            let may_be_excused = setup.has_small_limits || !setup.is_server && self.has_deferred;
            assert!(
                !call.is_overdue(self.now) || may_be_excused && !call.is_too_old(self.now),
                "call {} outlived its timeout",
                call.number
            );
            assert!(
                !call.was_cancelled,
                "call {} outlived its cancellation",
                call.number
            );
            assert_eq!(
                self.closings, 0,
                "call {} outlived the connection",
                call.number
            );
        }
        let held = self.asked.iter().filter(|asked| asked.responder.is_some());
        assert!(
            held.clone().count() <= setup.running_limit,
            "too many calls run"
        );
        for asked in held.filter(|asked| asked.stage == Stage::Running) {
            let is_cancelled = asked.context.as_ref().unwrap().is_cancelled();
            assert!(
                is_cancelled || self.closings == 0,
                "a worker was not told of the close"
            );
            assert!(
                !is_cancelled || self.is_ending,
                "id {} was cancelled unasked",
                asked.id
            );
        }
    }
}
