//! One process, from its start until its whole tree is gone.

use std::io::{self, Read};
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::recipe::{OnStderr, Recipe};
use super::status::Status;
use crate::event_loop::poller::{Channel, Watcher};
use crate::shield::shield;
use crate::sync::unpoisoned;
use crate::sys::ProcessTree;
use crate::sys::spawn::Streams;
use crate::{Exit, Wire, WireReader};

/// No event tells when a process group has emptied, so a stopping tree is looked at this often.
const LOOK_AGAIN: Duration = Duration::from_millis(5);
/// What SIGKILL has not removed by then are zombies that wait for a parent other than us.
const KILL_WAIT: Duration = Duration::from_secs(1);
/// The stderr that is read in one turn.
const STDERR_TURN: usize = 64 * 1024;
/// The most that is read from a pipe after the process has ended. It is more than a pipe can hold,
/// so whatever comes past it was written by a descendant.
pub(super) const READ_AFTER_EXIT: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Running,
    /// Its stdin is closed, or about to be.
    Asked,
    Terminated,
    Killed,
    GivenUp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Life {
    Alive,
    /// The process has ended, and the rest of its stderr is being read.
    Ended(Option<ExitStatus>),
    /// Its exit has been given out, and descendants may be left.
    Reported,
    /// They are gone too, and the rest of their stderr is being read.
    Gone,
}

pub(super) struct Run {
    tree: ProcessTree,
    status: Arc<Status>,
    started: Instant,
    attached: bool,
    may_have_exited: bool,
    life: Life,
    stderr: Option<WireReader>,
    stderr_ready: bool,
    /// How much more stderr the present step of `life` waits for, at most.
    stderr_left: usize,
    on_stderr: Option<OnStderr>,
    tail_limit: usize,
    stage: Stage,
    stage_end: Option<Instant>,
    /// Its owner asked for the shutdown, so descendants get the whole wait to leave too.
    is_dismissed: bool,
    exit_wait: Duration,
    terminate_wait: Duration,
}

impl Run {
    pub(super) fn new(
        (tree, streams): (ProcessTree, Streams),
        recipe: &Recipe,
        status: &Arc<Status>,
    ) -> (Wire, Self) {
        let mut state = status.lock();
        state.id = Some(tree.id());
        state.stderr_tail.clear();
        drop(state);
        let run = Self {
            tree,
            status: status.clone(),
            started: Instant::now(),
            attached: false,
            may_have_exited: false,
            life: Life::Alive,
            stderr: streams.stderr,
            stderr_ready: true,
            stderr_left: 0,
            on_stderr: recipe.on_stderr.clone(),
            tail_limit: recipe.tail_limit,
            stage: Stage::Running,
            stage_end: None,
            is_dismissed: false,
            exit_wait: recipe.exit_wait,
            terminate_wait: recipe.terminate_wait,
        };
        (Wire::join((streams.stdout, streams.stdin)), run)
    }

    pub(super) fn notice(&mut self, channel: Channel) {
        self.stderr_ready |= channel == Channel::Stderr;
        self.may_have_exited |= channel == Channel::Exit;
    }

    /// Drains stderr and moves a shutdown on. It gives the exit once, when it is first seen.
    pub(super) fn drive(&mut self, watcher: &Watcher<'_>, now: Instant) -> Option<Exit> {
        if !self.attached {
            self.attach(watcher, now);
        }
        if self.stage_end.is_some_and(|end| end <= now) {
            self.escalate(now);
        }
        if self.life == Life::Alive
            && (std::mem::take(&mut self.may_have_exited) || self.stage > Stage::Running)
            && let Some(status) = self.tree.try_wait().transpose()
        {
            self.note_end(status.ok(), watcher, now);
        }
        if self.life == Life::Reported && (self.tree.is_gone() || self.stage == Stage::GivenUp) {
            self.enter(Life::Gone);
        }
        self.read_stderr(watcher);
        match self.life {
            Life::Ended(status) if self.has_all_stderr() => Some(self.report(status)),
            _ => None,
        }
    }

    fn attach(&mut self, watcher: &Watcher<'_>, now: Instant) {
        self.attached = true;
        let exit = watcher.watch(self.tree.exit_signal(), Channel::Exit);
        let stderr = self
            .stderr
            .as_mut()
            .map(|end| watcher.watch(&mut *end.0, Channel::Stderr));
        if let Err(error) = exit.and(stderr.transpose()) {
            self.keep_stderr(format!("linewire: cannot watch the server: {error}\n").as_bytes());
            self.ask_to_stop(now);
        }
    }

    fn enter(&mut self, life: Life) {
        (self.life, self.stderr_ready, self.stderr_left) = (life, true, READ_AFTER_EXIT);
    }

    fn has_all_stderr(&self) -> bool {
        !self.stderr_ready || self.stderr_left == 0
    }

    fn note_end(&mut self, status: Option<ExitStatus>, watcher: &Watcher<'_>, now: Instant) {
        self.enter(Life::Ended(status));
        watcher.unwatch(self.tree.exit_signal());
        self.status.lock().id = None;
        if !self.is_dismissed && !self.is_signalled() {
            // The descendants of a server that has died are of no use to anybody.
            self.escalate(now);
        }
    }

    fn report(&mut self, status: Option<ExitStatus>) -> Exit {
        // Usually there is no descendant, and all of stderr has just been read.
        self.life = if self.stderr.is_none() && self.tree.is_gone() {
            Life::Gone
        } else {
            Life::Reported
        };
        let mut state = self.status.lock();
        state.exit = Exit {
            status,
            stderr_tail: state.stderr_text().into(),
        };
        state.exit.clone()
    }

    /// Sends SIGTERM, with nothing to follow.
    pub(super) fn terminate(&mut self) {
        self.tree.terminate();
    }

    /// Starts the shutdown at SIGTERM.
    pub(super) fn abort(&mut self, now: Instant) {
        if !self.is_signalled() {
            self.escalate(now);
        }
    }

    /// Starts the shutdown that its owner has asked for.
    pub(super) fn dismiss(&mut self, now: Instant) {
        self.is_dismissed = true;
        self.ask_to_stop(now);
    }

    /// Starts the wait that ends in SIGTERM.
    pub(super) fn ask_to_stop(&mut self, now: Instant) {
        if self.stage == Stage::Running {
            (self.stage, self.stage_end) = (Stage::Asked, now.checked_add(self.exit_wait));
        }
    }

    /// A process that was asked to stop is not signalled while it is still finishing its calls.
    pub(super) fn extend_wait(&mut self, from: Instant) {
        if self.stage == Stage::Asked {
            let ends = self.stage_end.zip(from.checked_add(self.exit_wait));
            self.stage_end = ends.map(|(old, new)| old.max(new));
        }
    }

    fn escalate(&mut self, now: Instant) {
        (self.stage, self.stage_end) = match self.stage {
            Stage::Running | Stage::Asked => {
                self.tree.terminate();
                (Stage::Terminated, now.checked_add(self.terminate_wait))
            }
            Stage::Terminated => {
                self.tree.kill();
                (Stage::Killed, now.checked_add(KILL_WAIT))
            }
            Stage::Killed | Stage::GivenUp => (Stage::GivenUp, None),
        };
    }

    /// Whether the time for writing to it is over.
    pub(super) fn is_signalled(&self) -> bool {
        self.stage >= Stage::Terminated
    }

    pub(super) fn age(&self, now: Instant) -> Duration {
        now.saturating_duration_since(self.started)
    }

    /// Says whether the run is over, and if so lets go of the loop.
    pub(super) fn finish(&mut self, watcher: &Watcher<'_>) -> bool {
        let is_over = self.life == Life::Gone && self.has_all_stderr();
        if is_over {
            self.close_stderr(watcher);
        }
        is_over
    }

    /// When to drive it again, if nothing is noticed before.
    pub(super) fn deadline(&self, now: Instant) -> Option<Instant> {
        if self.stderr_ready {
            return Some(now);
        }
        self.stage_end
            .into_iter()
            .chain((self.life == Life::Reported).then(|| now + LOOK_AGAIN))
            .min()
    }

    fn read_stderr(&mut self, watcher: &Watcher<'_>) {
        if !self.stderr_ready {
            return;
        }
        let mut buffer = [0; 16 * 1024];
        let mut total = 0;
        while total < STDERR_TURN {
            match self.stderr.as_mut().map(|stderr| stderr.read(&mut buffer)) {
                Some(Ok(count @ 1..)) => {
                    total += count;
                    self.stderr_left = self.stderr_left.saturating_sub(count);
                    self.keep_stderr(&buffer[..count]);
                }
                Some(Err(error)) if error.kind() == io::ErrorKind::Interrupted => {}
                Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.stderr_ready = false;
                    return;
                }
                _ => return self.close_stderr(watcher),
            }
        }
    }

    fn keep_stderr(&mut self, bytes: &[u8]) {
        let mut state = self.status.lock();
        state
            .stderr_tail
            .extend(&bytes[bytes.len().saturating_sub(self.tail_limit)..]);
        let excess = state.stderr_tail.len().saturating_sub(self.tail_limit);
        state.stderr_tail.drain(..excess);
        drop(state);
        if let Some(callback) = &self.on_stderr {
            shield(|| unpoisoned(callback.lock())(bytes));
        }
    }

    fn close_stderr(&mut self, watcher: &Watcher<'_>) {
        self.stderr_ready = false;
        if let Some(stderr) = self.stderr.take() {
            watcher.unwatch(&*stderr.0);
        }
    }
}
