//! The handle through which code on a loop's own thread adds to it.

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};
use std::{fmt, io};
#[cfg(unix)]
use std::{ops::ControlFlow, os::fd::AsFd};

use super::driver::Driver;
use super::local::{LocalConnection, SharedDriver};
use super::registration::{Registration, Source};
use super::requests::{LocalWaker, Requests};
use super::signal::CloseOnSignal;
use super::task::Task;
use super::timer::Timer;
#[cfg(unix)]
use super::{poller::Channel, watch::Watch};
use crate::sys::EndSignal;
use crate::{Connection, Handler, Wire};

/// The tasks that the loop has yet to take in.
pub(super) type Added<'h> = RefCell<Vec<Box<dyn Task + 'h>>>;

/// Adds connections, timers and descriptors to an [`EventLoop`](crate::EventLoop), before it runs
/// or while it does.
///
/// Clone it into any handler or callback on that loop. All of them run on the loop's thread, so
/// none has to be `Send`, and none may block. What is added after the loop is gone is dropped.
///
/// ```
/// use linewire::EventLoop;
/// use std::time::Duration;
///
/// let mut ticks = 0;
/// let event_loop = EventLoop::new()?;
/// let handle = event_loop.handle();
/// handle.after(Duration::from_millis(1), || ticks += 1).keep_loop_alive().detach();
/// event_loop.run()?;
/// assert_eq!(ticks, 1);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct LoopHandle<'h> {
    pub(super) added: Weak<Added<'h>>,
    pub(super) requests: Rc<Requests>,
}

impl<'h> LoopHandle<'h> {
    /// Adds a connection, and returns the way for callbacks to reach it and its handler.
    pub fn add<H: Handler + 'h>(
        &self,
        wire: Wire,
        connection: Connection,
        handler: H,
    ) -> LocalConnection<H> {
        self.add_with(wire, connection, |_| handler)
    }

    /// As [`add`](Self::add), for a handler that sets timers for itself: `make_handler` is given
    /// the connection that the handler will belong to.
    pub fn add_with<H: Handler + 'h>(
        &self,
        wire: Wire,
        connection: Connection,
        make_handler: impl FnOnce(LocalConnection<H>) -> H,
    ) -> LocalConnection<H> {
        let shared = Rc::new_cyclic(|this| {
            let handler = make_handler(LocalConnection(this.clone()));
            SharedDriver {
                driver: RefCell::new(Driver::new(wire, connection, handler)),
                waker: LocalWaker::new(&self.requests),
            }
        });
        let local = LocalConnection(Rc::downgrade(&shared));
        self.insert(Box::new(shared));
        local
    }

    /// Calls `callback` once, when `delay` has passed.
    pub fn after(&self, delay: Duration, callback: impl FnOnce() + 'h) -> Registration {
        let mut callback = Some(callback);
        self.timer(delay, None, move || {
            callback.take().into_iter().for_each(|once| once());
        })
    }

    /// Calls `callback` each time that `period` has passed. The ticks do not drift, and those that
    /// a busy loop has missed are skipped. A panic costs only that tick.
    pub fn every(&self, period: Duration, callback: impl FnMut() + 'h) -> Registration {
        self.timer(period, Some(period), callback)
    }

    fn timer(
        &self,
        delay: Duration,
        period: Option<Duration>,
        callback: impl FnMut() + 'h,
    ) -> Registration {
        self.requests.precise_timeouts.set(true);
        self.register(Timer {
            due: Instant::now().checked_add(delay),
            period,
            callback,
        })
    }

    /// Makes `source` non-blocking, and calls `callback` whenever it may be readable.
    ///
    /// The callback should make one attempt, such as one `read` or `accept`, so that the
    /// connections get their turns in between. Its result says what comes next:
    ///
    /// | Result | What the loop does |
    /// |---|---|
    /// | `Ok(Continue(()))` | Calls it again in the next turn |
    /// | An error of the kind `WouldBlock` | Calls it again when the descriptor is ready |
    /// | `Ok(Break(()))` | Drops the callback and `source` |
    /// | Another error, or a panic | The same. It logs the error, and returns it when it ends |
    #[cfg(unix)]
    pub fn on_readable<T: AsFd + 'h>(
        &self,
        source: T,
        callback: impl FnMut(&mut T) -> io::Result<ControlFlow<()>> + 'h,
    ) -> io::Result<Registration> {
        self.watch(source, Channel::Input, callback)
    }

    /// As [`on_readable`](Self::on_readable), for writing. Break when all has been written.
    #[cfg(unix)]
    pub fn on_writable<T: AsFd + 'h>(
        &self,
        source: T,
        callback: impl FnMut(&mut T) -> io::Result<ControlFlow<()>> + 'h,
    ) -> io::Result<Registration> {
        self.watch(source, Channel::Output, callback)
    }

    #[cfg(unix)]
    fn watch<T: AsFd + 'h>(
        &self,
        mut source: T,
        channel: Channel,
        mut callback: impl FnMut(&mut T) -> io::Result<ControlFlow<()>> + 'h,
    ) -> io::Result<Registration> {
        let descriptor = source.as_fd().try_clone_to_owned()?;
        let watch = Watch::new(descriptor, channel, move || callback(&mut source))?;
        Ok(self.register(watch))
    }

    /// Starts an orderly end of the loop, and returns at once. Each connection, also one that is
    /// added later, [closes](crate::Peer::close), and each launched server is stopped. Timers and
    /// descriptors go on until that is done, so that calls can still be finished.
    pub fn close(&self) {
        self.requests.close.set(true);
    }

    /// Makes SIGTERM and Ctrl-C [close](Self::close) the loop, for as long as the loop lives.
    /// Another signal, a second or more later, kills the process as usual.
    ///
    /// # Errors
    ///
    /// On Unix, a signal that the program already handles or ignores is left alone. If both are,
    /// this fails with `AlreadyExists`.
    pub fn close_on_signal(&self) -> io::Result<()> {
        let message = "the program already handles or ignores SIGTERM and SIGINT";
        let taken = || io::Error::new(io::ErrorKind::AlreadyExists, message);
        self.insert(Box::new(CloseOnSignal {
            signal: EndSignal::catch(true)?.ok_or_else(taken)?,
            requests: self.requests.clone(),
            is_watched: false,
        }));
        Ok(())
    }

    fn register(&self, source: impl Source + 'h) -> Registration {
        let (registration, task) = Registration::new(source, LocalWaker::new(&self.requests));
        self.insert(Box::new(task));
        registration
    }

    pub(crate) fn insert(&self, task: Box<dyn Task + 'h>) {
        if let Some(added) = self.added.upgrade() {
            added.borrow_mut().push(task);
        }
    }
}

impl fmt::Debug for LoopHandle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LoopHandle").finish_non_exhaustive()
    }
}
