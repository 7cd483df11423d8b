//! A connection that callbacks on the same loop can reach.

use std::cell::RefCell;
use std::fmt;
use std::rc::{Rc, Weak};

use super::driver::Driver;
use super::poller::{Channel, Watcher};
use super::requests::LocalWaker;
use super::task::{Next, Task};
use crate::handle::OnLoop;
use crate::{Connection, Handler};

pub(super) struct SharedDriver<H> {
    pub(super) driver: RefCell<Driver<H>>,
    pub(super) waker: LocalWaker,
}

/// Reaches a connection and its handler from the loop's own thread, with no `Send` and no lock.
///
/// It comes from [`LoopHandle::add`](crate::LoopHandle::add), and does not keep the connection open.
pub struct LocalConnection<H>(pub(super) Weak<SharedDriver<H>>);

impl<H> LocalConnection<H> {
    /// Runs `code` on the handler and its connection, or gives `None` if the connection has closed.
    /// The loop writes what `code` sends before it sleeps again.
    ///
    /// # Panics
    ///
    /// If it is called from that very handler, or from within another `with` on this connection.
    pub fn with<T>(&self, code: impl FnOnce(&mut H, &mut Connection) -> T) -> Option<T> {
        let shared = self.0.upgrade()?;
        let Ok(mut driver) = shared.driver.try_borrow_mut() else {
            panic!("`LocalConnection::with` was called while that connection's handler is in use");
        };
        let _on_loop = OnLoop::enter();
        shared.waker.wake();
        let driver = &mut *driver;
        Some(code(&mut driver.handler, &mut driver.connection))
    }

    /// Whether the connection has closed.
    pub fn is_closed(&self) -> bool {
        self.0.strong_count() == 0
    }
}

impl<H> Clone for LocalConnection<H> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<H> fmt::Debug for LocalConnection<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalConnection").finish_non_exhaustive()
    }
}

impl<H: Handler> Task for Rc<SharedDriver<H>> {
    fn notice(&mut self, channel: Channel, hung_up: bool) {
        self.driver.borrow_mut().notice(channel, hung_up);
    }

    fn drive(&mut self, watcher: &Watcher<'_>) -> Next {
        self.waker.reset(watcher);
        self.driver.borrow_mut().drive(watcher)
    }

    fn close(&mut self) {
        self.driver.borrow_mut().close();
    }
}
