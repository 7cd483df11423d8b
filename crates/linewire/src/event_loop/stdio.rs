//! The loop of a server whose one connection is its stdin and stdout.

use std::time::Instant;
use std::{fmt, io};

use super::driver::Driver;
use super::poller::{Channel, Poller, Sleep};
use super::task::Task;
use crate::handle::OnLoop;
use crate::sys::{BlockingInput, EndSignal};
use crate::{Config, Connection, Handler, Wire};

/// After this many steps that all had work, the loop polls once without sleeping. Otherwise a
/// thread that sends without a pause would keep it from ever noticing input.
const STEPS_BETWEEN_POLLS: u32 = 16;
/// After this many sleeps in a row that only input has ended, the loop sleeps in the read itself.
/// Starting and ending that takes about ten system calls, and each such sleep saves one.
const QUIET_SLEEPS: u32 = 32;

/// Serves one JSON-RPC connection on stdin and stdout, with the default [`Config`], until the
/// client closes it. It calls [`claim_stdio`](crate::claim_stdio) if the program has not.
///
/// SIGTERM ends it as the end of the input does, unless the program handles or ignores that signal
/// itself. Another SIGTERM, a second or more later, kills the process as usual.
///
/// See the [crate's front page](crate) for an example.
pub fn serve_stdio(handler: impl Handler) -> io::Result<()> {
    serve_stdio_with(Config::new(), handler)
}

/// As [`serve_stdio`], with your own limits, timeouts and [`Dialect`](crate::Dialect).
///
/// ```
/// use linewire::{Config, Request};
///
/// let config = Config::new().timeout(std::time::Duration::MAX);
/// linewire::serve_stdio_with(config, |request: Request<'_>| request.reply("pong"))?;
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn serve_stdio_with(config: Config, handler: impl Handler) -> io::Result<()> {
    let mut stdio = StdioLoop::new(config, handler)?;
    while stdio.step(true)? {}
    Ok(())
}

/// The loop of [`serve_stdio`], one step at a time. It is `Send` if its handler is, so threads can
/// take turns at it.
pub struct StdioLoop<H> {
    // It is the first field, so that it is dropped before the wire restores the flags of stdin.
    blocking: Option<BlockingInput>,
    /// How many sleeps in a row only input has ended. It is `None` on any wire but stdio.
    quiet_sleeps: Option<u32>,
    poller: Poller,
    driver: Driver<H>,
    sigterm: Option<EndSignal>,
    steps_since_poll: u32,
    has_ended: bool,
}

impl<H: Handler> StdioLoop<H> {
    /// Takes stdin and stdout, as [`Wire::stdio`] does, and catches SIGTERM.
    pub fn new(mut config: Config, handler: H) -> io::Result<Self> {
        config.release_memory.get_or_insert(true);
        let mut stdio = Self::over(Wire::stdio()?, config, handler)?;
        stdio.quiet_sleeps = Some(0);
        stdio.sigterm = EndSignal::catch(false)?;
        if let Some(sigterm) = &mut stdio.sigterm {
            stdio.poller.watcher(0).watch(sigterm, Channel::Signal)?;
        }
        Ok(stdio)
    }

    /// The same loop on another wire.
    pub fn over(wire: Wire, config: Config, handler: H) -> io::Result<Self> {
        let poller = Poller::new()?;
        let mut driver = Driver::new(wire, Connection::server(config), handler);
        driver.connection.drive_from_any_thread();
        driver.attach(&poller.watcher(0));
        Ok(Self {
            blocking: None,
            quiet_sleeps: None,
            poller,
            driver,
            sigterm: None,
            steps_since_poll: 0,
            has_ended: false,
        })
    }

    /// The connection, between steps.
    pub fn connection(&self) -> &Connection {
        &self.driver.connection
    }

    /// Acts on what the handles have sent, makes at most one read, dispatches it, and writes the
    /// replies. It gives `false` once the connection has closed. If a failure closed it, the step
    /// that finds so returns the error.
    ///
    /// It sleeps only if `may_wait` is set, and only at its start, when nothing can move. So it
    /// never sleeps after the handler has been given a call.
    pub fn step(&mut self, may_wait: bool) -> io::Result<bool> {
        if self.has_ended {
            return Ok(false);
        }
        let _on_loop = OnLoop::enter();
        let has_read = may_wait && self.sleep_in_read();
        let is_due = !has_read && self.poll(may_wait)?;
        if is_due || self.driver.connection.has_work() {
            self.driver.process();
        }
        self.driver.write(&self.poller.watcher(0));
        if !has_read && self.driver.can_read() {
            if self.blocking.is_some() {
                self.stop_blocking();
            }
            self.driver.read(&self.poller.watcher(0));
            if self.driver.connection.has_work() {
                self.driver.process();
                self.driver.write(&self.poller.watcher(0));
            }
        }
        let (driver, watcher) = (&mut self.driver, &self.poller.watcher(0));
        driver.end_turn(watcher);
        if !driver.connection.is_closed() {
            return Ok(true);
        }
        (self.has_ended, self.sigterm, self.blocking) = (true, None, None);
        driver.detach(watcher);
        crate::log::flush();
        driver.connection.take_error().map_or(Ok(false), Err)
    }

    /// Waits for input in the read itself, if the loop has been quiet. Says whether it has read.
    fn sleep_in_read(&mut self) -> bool {
        // What a handler has sent from this thread has left a wake-up, which would forbid a sleep.
        self.take_wakeups();
        if self.quiet_sleeps < Some(QUIET_SLEEPS) || self.driver.can_move() {
            return false;
        }
        let Some(stdin) = self.driver.only_source() else {
            return false;
        };
        let blocking = self.blocking.take().or_else(|| BlockingInput::begin(stdin));
        let mut has_read = false;
        self.blocking = blocking.and_then(|blocking| {
            blocking.run(|| {
                let is_ending = self.sigterm.as_ref().is_some_and(EndSignal::has_come);
                if !is_ending && self.poller.wakeups.prepare_to_read() {
                    self.driver.mark_ready(Channel::Input, false);
                    self.driver.read(&self.poller.watcher(0));
                    has_read = self.driver.connection.has_work();
                }
            })
        });
        self.take_wakeups();
        if has_read {
            self.steps_since_poll = 0;
        }
        if !has_read || self.blocking.is_none() {
            self.stop_blocking();
        }
        has_read
    }

    fn stop_blocking(&mut self) {
        (self.blocking, self.quiet_sleeps) = (None, self.quiet_sleeps.and(Some(0)));
    }

    fn take_wakeups(&mut self) {
        let notice = |_, channel, hung_up| self.driver.notice(channel, hung_up);
        self.poller.take_wakeups(notice);
    }

    /// Learns what is ready, unless there is work. Says whether the connection's deadline is past.
    fn poll(&mut self, may_wait: bool) -> io::Result<bool> {
        let has_work = self.driver.can_move();
        if has_work && self.steps_since_poll < STEPS_BETWEEN_POLLS {
            self.steps_since_poll += 1;
            return Ok(false);
        }
        self.steps_since_poll = 0;
        let deadline = self.driver.deadline();
        let sleep = if has_work || !may_wait {
            Sleep::No
        } else {
            deadline.into()
        };
        let mut is_quiet = true;
        self.poller.wait(sleep, |_, channel, hung_up| {
            is_quiet &= channel == Channel::Input;
            match channel {
                Channel::Signal => self.driver.close(),
                _ => self.driver.notice(channel, hung_up),
            }
        })?;
        if sleep == Sleep::Forever {
            let next = |count: u32| if is_quiet { count.saturating_add(1) } else { 0 };
            self.quiet_sleeps = self.quiet_sleeps.map(next);
        }
        Ok(deadline.is_some_and(|at| at <= Instant::now()))
    }
}

impl<H> fmt::Debug for StdioLoop<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StdioLoop").finish_non_exhaustive()
    }
}

/// The pool of `linewire-mcp` depends on this.
const _: fn(StdioLoop<()>) -> Box<dyn Send> = |stdio| Box::new(stdio);
