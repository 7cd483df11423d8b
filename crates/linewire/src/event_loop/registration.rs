//! The guard that keeps a user's timer or descriptor on a loop.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;

use super::poller::{Channel, Watcher};
use super::requests::LocalWaker;
use super::task::{Next, Task};

/// Keeps a timer or a watched descriptor on its loop. Once it is dropped, the callback is not
/// called again.
#[must_use = "dropping it cancels the callback; keep it, or call `detach`"]
pub struct Registration(Option<Rc<State>>);

struct State {
    waker: LocalWaker,
    is_cancelled: Cell<bool>,
    keeps_loop_alive: Cell<bool>,
}

impl Registration {
    pub(super) fn new<T>(task: T, waker: LocalWaker) -> (Self, Registered<T>) {
        let state = Rc::new(State {
            waker,
            is_cancelled: Cell::new(false),
            keeps_loop_alive: Cell::new(false),
        });
        (Self(Some(state.clone())), Registered { task, state })
    }

    /// Makes the loop go on running for this callback even with no connection open, as a listener
    /// needs. That holds until the callback is done or cancelled, or the loop is
    /// [closed](crate::LoopHandle::close).
    pub fn keep_loop_alive(self) -> Self {
        if let Some(state) = &self.0 {
            state.keeps_loop_alive.set(true);
            state.waker.wake();
        }
        self
    }

    /// Gives up the means to cancel the callback, which stays until it is done or the loop ends.
    pub fn detach(mut self) {
        self.0 = None;
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if let Some(state) = &self.0 {
            state.is_cancelled.set(true);
            state.waker.wake();
        }
    }
}

impl fmt::Debug for Registration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Registration").finish_non_exhaustive()
    }
}

/// A timer or a watched descriptor.
pub(super) trait Source {
    fn notice(&mut self) {}

    fn drive(&mut self, watcher: &Watcher<'_>) -> Next;

    /// Lets go of the loop, once it is done or cancelled.
    fn leave(&mut self, _watcher: &Watcher<'_>) {}
}

/// The loop's side of a [`Registration`].
pub(super) struct Registered<T> {
    task: T,
    state: Rc<State>,
}

impl<T: Source> Task for Registered<T> {
    fn notice(&mut self, _: Channel, _: bool) {
        self.task.notice();
    }

    fn drive(&mut self, watcher: &Watcher<'_>) -> Next {
        self.state.waker.reset(watcher);
        let next = if self.state.is_cancelled.get() {
            Next::Done(None)
        } else {
            self.task.drive(watcher)
        };
        if let Next::Done(_) = next {
            self.task.leave(watcher);
        }
        next
    }

    fn keeps_loop_alive(&self, is_closing: bool) -> bool {
        !is_closing && self.state.keeps_loop_alive.get()
    }
}
