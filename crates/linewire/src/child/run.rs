//! One process, from its start until its whole tree is gone.

use std::io::{self, Read};
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::launch::OnStderr;
use super::process::Status;
use crate::event_loop::poller::{Channel, Watcher};
use crate::handler::shield;
use crate::sync::unpoisoned;
use crate::sys::ProcessTree;
use crate::{Exit, Launch, WireReader};

/// No event tells when a process group has emptied, so a stopping tree is looked at this often.
const LOOK_AGAIN: Duration = Duration::from_millis(5);
/// What SIGKILL has not removed by then are zombies that wait for a parent other than us.
const KILL_WAIT: Duration = Duration::from_secs(1);
/// The stderr that is read in one turn.
const STDERR_TURN: usize = 64 * 1024;
/// More than a pipe can hold. Past it, a descendant is writing and the dead process is not.
pub(super) const LAST_WORDS: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Running,
    /// Its stdin is closed, or about to be.
    Asked,
    Terminated,
    Killed,
    GivenUp,
}

pub(super) struct Run {
    tree: ProcessTree,
    status: Arc<Status>,
    started: Instant,
    attached: bool,
    may_have_exited: bool,
    has_exited: bool,
    stderr: Option<WireReader>,
    stderr_ready: bool,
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
        tree: ProcessTree,
        stderr: Option<WireReader>,
        launch: &Launch,
        status: Arc<Status>,
    ) -> Self {
        let mut state = status.lock();
        state.id = Some(tree.id());
        state.stderr_tail.clear();
        drop(state);
        Self {
            tree,
            status,
            started: Instant::now(),
            attached: false,
            may_have_exited: false,
            has_exited: false,
            stderr,
            stderr_ready: true,
            on_stderr: launch.on_stderr.clone(),
            tail_limit: launch.tail_limit,
            stage: Stage::Running,
            stage_end: None,
            is_dismissed: false,
            exit_wait: launch.exit_wait,
            terminate_wait: launch.terminate_wait,
        }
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
        if self.stderr_ready {
            self.read_stderr(STDERR_TURN, watcher);
        }
        if self.stage_end.is_some_and(|end| end <= now) {
            self.escalate(now);
        }
        if self.has_exited || !(self.may_have_exited || self.stage > Stage::Running) {
            return None;
        }
        self.may_have_exited = false;
        let status = self.tree.try_wait().transpose()?.ok();
        Some(self.record_exit(status, watcher, now))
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

    fn record_exit(&mut self, status: Option<ExitStatus>, watcher: &Watcher, now: Instant) -> Exit {
        self.has_exited = true;
        watcher.unwatch(self.tree.exit_signal());
        self.read_stderr(LAST_WORDS, watcher);
        if !self.is_dismissed && !self.is_signalled() {
            // What it left behind serves nobody.
            self.escalate(now);
        }
        let mut state = self.status.lock();
        state.id = None;
        state.exit = Exit {
            status,
            stderr_tail: state.stderr_text().into(),
        };
        state.exit.clone()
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
        let is_over = self.has_exited && (self.tree.is_gone() || self.stage == Stage::GivenUp);
        if is_over {
            self.read_stderr(LAST_WORDS, watcher);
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
            .chain(self.has_exited.then(|| now + LOOK_AGAIN))
            .min()
    }

    fn read_stderr(&mut self, limit: usize, watcher: &Watcher<'_>) {
        let mut buffer = [0; 16 * 1024];
        let mut total = 0;
        while total < limit {
            match self.stderr.as_mut().map(|stderr| stderr.read(&mut buffer)) {
                Some(Ok(count @ 1..)) => {
                    total += count;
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
