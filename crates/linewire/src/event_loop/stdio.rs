//! The loop of a server whose one connection is its stdin and stdout.

use std::time::Instant;
use std::{fmt, io};

use super::driver::Driver;
use super::poller::{Channel, Poller, Sleep};
use super::task::Task;
use crate::handle::OnLoop;
use crate::sys::EndSignal;
use crate::{Config, Connection, Handler, Wire};

/// After this many steps that all had work, the loop polls once without sleeping. Otherwise a
/// thread that sends without a pause would keep it from ever noticing input.
const STEPS_BETWEEN_POLLS: u32 = 16;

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
            poller,
            driver,
            sigterm: None,
            steps_since_poll: 0,
            has_ended: false,
        })
    }

    /// The handler, between steps.
    pub fn handler_mut(&mut self) -> &mut H {
        &mut self.driver.handler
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
        let is_due = self.poll(may_wait)?;
        let (driver, watcher) = (&mut self.driver, &self.poller.watcher(0));
        if is_due || driver.connection.has_work() {
            driver.process();
        }
        driver.write(watcher);
        driver.read(watcher);
        if driver.connection.has_work() {
            driver.process();
            driver.write(watcher);
        }
        driver.end_turn(watcher);
        if !driver.connection.is_closed() {
            return Ok(true);
        }
        (self.has_ended, self.sigterm) = (true, None);
        driver.detach(watcher);
        crate::log::flush();
        driver.connection.take_error().map_or(Ok(false), Err)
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
        self.poller.wait(sleep, |_, channel, hung_up| match channel {
            Channel::Signal => self.driver.close(),
            _ => self.driver.notice(channel, hung_up),
        })?;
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
