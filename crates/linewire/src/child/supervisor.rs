//! The tasks that own a launched server on the loop.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::recipe::Recipe;
use super::run::{READ_AFTER_EXIT, Run};
use super::starter::{Started, Starter};
use super::status::{Status, StatusGuard};
use crate::event_loop::driver::Driver;
use crate::event_loop::poller::{Channel, Watcher};
use crate::event_loop::task::{Next, Task};
use crate::{Exit, Handler, LoopThread};

/// What the connection is waiting for.
enum Phase {
    Running,
    /// The process has ended, and what it wrote is being read.
    Draining {
        exit: Exit,
        lived: Duration,
    },
    /// The next process starts at this time, once the last one's tree is gone.
    Backoff(Instant),
    Starting,
    Over,
}

/// Why the present process is being ended, if a handle has asked for that.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Restart,
    Failure,
}

/// Ties a server's processes, one after another, to one connection.
pub(super) struct Supervisor<H> {
    recipe: Recipe,
    driver: Driver<H>,
    run: Option<Run>,
    phase: Phase,
    ending: Option<Ending>,
    starter: Option<Starter>,
    restarts: u32,
    deaths_in_a_row: u32,
    stopping: bool,
    // It is the last field, so that waiters are released when all else has been closed.
    status: StatusGuard,
}

impl<H: Handler> Supervisor<H> {
    pub(super) fn new(recipe: Recipe, run: Run, status: Arc<Status>, driver: Driver<H>) -> Self {
        Self {
            recipe,
            driver,
            run: Some(run),
            phase: Phase::Running,
            ending: None,
            starter: None,
            restarts: 0,
            deaths_in_a_row: 0,
            stopping: false,
            status: StatusGuard(status),
        }
    }

    fn take_requests(&mut self, watcher: &Watcher<'_>) {
        let requests = self.status.0.take_requests(watcher);
        if requests.stop && !self.stopping {
            self.stopping = true;
            self.driver.connection.peer().close();
        }
        if requests.terminate {
            self.run.iter_mut().for_each(Run::terminate);
        }
        match &mut self.phase {
            Phase::Running | Phase::Draining { .. } if requests.restart => {
                self.ending = Some(Ending::Restart);
            }
            Phase::Running if requests.fail_run => {
                self.ending.get_or_insert(Ending::Failure);
            }
            Phase::Backoff(at) if requests.restart => *at = Instant::now(),
            _ => {}
        }
    }

    fn drive_run(&mut self, watcher: &Watcher<'_>, now: Instant) {
        let Some(run) = &mut self.run else { return };
        let connection = &self.driver.connection;
        let is_replaced = self.ending == Some(Ending::Restart);
        if self.ending == Some(Ending::Failure) {
            run.abort(now);
        } else if self.stopping || is_replaced {
            run.dismiss(now);
        } else if connection.is_input_finished() || connection.is_output_finished() {
            // A server that has closed either pipe is of no more use.
            run.ask_to_stop(now);
        }
        if let Some(progress) = connection.last_progress() {
            run.extend_wait(progress);
        }
        let exit = run.drive(watcher, now);
        if run.is_signalled()
            || connection.is_input_finished()
            || is_replaced && !connection.wants_write() && !connection.has_work()
        {
            self.driver.close_writer(watcher);
        }
        if let Some(exit) = exit {
            // A grandchild may hold stdout open, so its end is not waited for.
            self.driver.end_input_when_empty(READ_AFTER_EXIT);
            self.phase = Phase::Draining {
                exit,
                lived: run.age(now),
            };
        }
        self.run.take_if(|run| run.finish(watcher));
    }

    /// Moves on to the next phase if it can, and gives the time at which to look again.
    fn advance(&mut self, watcher: &Watcher<'_>, now: Instant) -> Option<Instant> {
        match &mut self.phase {
            Phase::Draining { exit, lived } => {
                let connection = &self.driver.connection;
                if !connection.is_input_finished() && !connection.is_closed() {
                    return None;
                }
                let (exit, lived) = (exit.clone(), *lived);
                self.driver.detach(watcher);
                self.on_exit(&exit, lived, now);
            }
            Phase::Backoff(_) if self.stopping => self.phase = Phase::Over,
            Phase::Backoff(_) if self.run.is_some() => return None,
            Phase::Backoff(at) if *at > now => return Some(*at),
            Phase::Backoff(_) => self.start(watcher, now),
            Phase::Starting => {
                let started = self.starter.as_ref()?.take()?;
                self.on_start(started, now);
            }
            Phase::Running | Phase::Over => return None,
        }
        Some(now)
    }

    fn on_exit(&mut self, exit: &Exit, lived: Duration, now: Instant) {
        let (policy, deaths) = (self.recipe.restart, &mut self.deaths_in_a_row);
        let delay = match self.ending.take() {
            _ if self.stopping => None,
            Some(Ending::Restart) => Some(Duration::ZERO),
            Some(Ending::Failure) => policy.and_then(|it| it.next_delay(deaths, Duration::ZERO)),
            None => policy.and_then(|it| it.next_delay(deaths, lived)),
        };
        let restart_at = delay.and_then(|delay| now.checked_add(delay));
        self.phase = restart_at.map_or(Phase::Over, Phase::Backoff);
        let Driver {
            connection,
            handler,
            ..
        } = &mut self.driver;
        connection.exited(handler, exit, restart_at.and(delay));
        if restart_at.is_none() {
            self.status.0.exited.set();
        }
    }

    fn start(&mut self, watcher: &Watcher<'_>, now: Instant) {
        self.restarts = self.restarts.saturating_add(1);
        let new = || Starter::new(self.recipe.clone(), watcher.waker(Channel::Handle));
        match self.starter.take().map_or_else(new, Ok) {
            Ok(starter) => {
                starter.ask();
                (self.starter, self.phase) = (Some(starter), Phase::Starting);
            }
            Err(error) => self.on_start(Err(self.recipe.explain(&error)), now),
        }
    }

    fn on_start(&mut self, started: Started, now: Instant) {
        match started {
            Ok(started) => {
                let (wire, run) = Run::new(started, &self.recipe, &self.status.0);
                (self.run, self.phase) = (Some(run), Phase::Running);
                self.driver.replace_wire(wire);
                self.driver
                    .connection
                    .reopen(self.restarts, &self.recipe.config);
            }
            Err(error) => {
                let exit = Exit {
                    status: None,
                    stderr_tail: error.to_string().into(),
                };
                self.status.0.lock().exit = exit.clone();
                self.on_exit(&exit, Duration::ZERO, now);
            }
        }
    }
}

impl<H: Handler> Task for Supervisor<H> {
    fn notice(&mut self, channel: Channel, hung_up: bool) {
        self.driver.mark_ready(channel, hung_up);
        self.run.iter_mut().for_each(|run| run.notice(channel));
    }

    fn drive(&mut self, watcher: &Watcher<'_>) -> Next {
        self.take_requests(watcher);
        self.driver.pump(watcher);
        let now = Instant::now();
        self.stopping |= self.driver.connection.is_close_requested();
        self.drive_run(watcher, now);
        let phase_end = self.advance(watcher, now);
        if matches!(self.phase, Phase::Over) && self.run.is_none() {
            self.driver.connection.close(&mut self.driver.handler);
            return Next::Done(self.driver.connection.take_error());
        }
        if self.driver.can_move() {
            return Next::Again;
        }
        let run = self.run.as_ref().and_then(|run| run.deadline(now));
        let deadlines = [run, phase_end, self.driver.deadline()];
        Next::Wait(deadlines.into_iter().flatten().min())
    }

    fn close(&mut self) {
        self.driver.close();
    }
}

/// Owns one process whose stdin and stdout are driven by somebody else.
pub(super) struct RawSupervisor {
    run: Run,
    /// Keeps the loop's thread available for further servers.
    _thread: Arc<LoopThread>,
    status: StatusGuard,
}

impl RawSupervisor {
    pub(super) fn new(run: Run, status: Arc<Status>, thread: Arc<LoopThread>) -> Self {
        Self {
            run,
            _thread: thread,
            status: StatusGuard(status),
        }
    }
}

impl Task for RawSupervisor {
    fn notice(&mut self, channel: Channel, _hung_up: bool) {
        self.run.notice(channel);
    }

    fn drive(&mut self, watcher: &Watcher<'_>) -> Next {
        let now = Instant::now();
        let requests = self.status.0.take_requests(watcher);
        if requests.stop {
            self.run.dismiss(now);
        }
        if requests.fail_run {
            self.run.abort(now);
        }
        if requests.terminate {
            self.run.terminate();
        }
        if self.run.drive(watcher, now).is_some() {
            self.status.0.exited.set();
        }
        if self.run.finish(watcher) {
            Next::Done(None)
        } else {
            Next::Wait(self.run.deadline(now))
        }
    }
}
