//! The tasks that own a launched server on the loop.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::process::{Owned, Status};
use super::run::{LAST_WORDS, Run};
use crate::event_loop::driver::Driver;
use crate::event_loop::poller::{Channel, Next, Task, Watcher};
use crate::{Connection, Exit, Handler, Launch, Wire};

/// Whether a handle has asked for the shutdown. If not, it will wake the task when it does.
fn is_stop_requested(status: &Status, watcher: &Watcher<'_>) -> bool {
    let mut state = status.lock();
    if !state.stop_requested && state.waker.is_none() {
        state.waker = Some(watcher.waker(Channel::Handle));
    }
    state.stop_requested
}

/// Ties a server's processes, one after another, to one connection.
pub(crate) struct Supervisor<H> {
    launch: Launch,
    driver: Driver<H>,
    run: Option<Run>,
    /// When the next process starts, once the last one's tree is gone.
    restart_at: Option<Instant>,
    restarts: u32,
    deaths_in_a_row: u32,
    stopping: bool,
    // Last, so that waiters are released when all else has been closed.
    status: Owned,
}

impl<H: Handler> Supervisor<H> {
    pub(super) fn new(
        launch: Launch,
        run: Run,
        status: Arc<Status>,
        wire: Wire,
        connection: Connection,
        handler: H,
    ) -> Self {
        Self {
            launch,
            driver: Driver::new(wire, connection, handler),
            run: Some(run),
            restart_at: None,
            restarts: 0,
            deaths_in_a_row: 0,
            stopping: false,
            status: Owned(status),
        }
    }

    fn drive_run(&mut self, watcher: &Watcher<'_>, now: Instant) {
        let Some(run) = &mut self.run else { return };
        let connection = &self.driver.connection;
        if self.stopping {
            run.dismiss(now);
        } else if connection.is_input_finished() || connection.is_output_finished() {
            // A server that has closed either pipe is of no more use.
            run.ask_to_stop(now);
        }
        let exit = run.drive(watcher, now);
        if run.is_signalled() || connection.is_input_finished() {
            self.driver.close_writer(watcher);
        }
        if let Some(exit) = exit {
            let lived = run.age(now);
            // A grandchild may hold stdout open, so its end is not waited for.
            self.driver.drain_input(LAST_WORDS);
            self.driver.detach(watcher);
            self.on_exit(&exit, lived, now);
        }
        self.run.take_if(|run| run.finish(watcher));
    }

    fn on_exit(&mut self, exit: &Exit, lived: Duration, now: Instant) {
        self.stopping |= self.driver.connection.is_close_requested();
        let policy = self.launch.restart.filter(|_| !self.stopping);
        let delay = policy.and_then(|policy| policy.next_delay(&mut self.deaths_in_a_row, lived));
        self.restart_at = delay.and_then(|delay| now.checked_add(delay));
        self.driver
            .connection
            .exited(&mut self.driver.handler, exit, self.restart_at.and(delay));
        if self.restart_at.is_none() {
            self.status.0.exited.set();
        }
    }

    fn restart(&mut self, now: Instant) {
        self.restart_at = None;
        self.restarts = self.restarts.saturating_add(1);
        match self.launch.start_run(&self.status.0) {
            Ok((wire, run)) => {
                self.run = Some(run);
                self.driver.replace_wire(wire);
                self.driver
                    .connection
                    .reopen(self.restarts, &self.launch.config);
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
    fn notice(&mut self, channel: Channel, _hung_up: bool) {
        self.driver.mark_ready(channel);
        self.run.iter_mut().for_each(|run| run.notice(channel));
    }

    fn drive(&mut self, watcher: &Watcher<'_>) -> Next {
        if !self.stopping && is_stop_requested(&self.status.0, watcher) {
            self.stopping = true;
            self.driver.connection.peer().close();
        }
        let more = self.driver.pump(watcher);
        let now = Instant::now();
        self.stopping |= self.driver.connection.is_close_requested();
        self.drive_run(watcher, now);
        let wake_at = match (&self.run, self.restart_at) {
            (Some(run), _) => run.deadline(now),
            (None, Some(at)) if !self.stopping && at > now => Some(at),
            (None, Some(_)) if !self.stopping => {
                self.restart(now);
                return Next::Again;
            }
            (None, _) => {
                self.driver.connection.close(&mut self.driver.handler);
                return Next::Done(self.driver.connection.take_error());
            }
        };
        if more {
            return Next::Again;
        }
        Next::Wait(
            wake_at
                .into_iter()
                .chain(self.driver.connection.deadline())
                .min(),
        )
    }
}

/// Owns one process whose pipes are somebody else's.
pub(super) struct Minder {
    run: Run,
    status: Owned,
}

impl Minder {
    pub(super) fn new(run: Run, status: Arc<Status>) -> Self {
        Self {
            run,
            status: Owned(status),
        }
    }
}

impl Task for Minder {
    fn notice(&mut self, channel: Channel, _hung_up: bool) {
        self.run.notice(channel);
    }

    fn drive(&mut self, watcher: &Watcher<'_>) -> Next {
        let now = Instant::now();
        if is_stop_requested(&self.status.0, watcher) {
            self.run.dismiss(now);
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
