//! What code on the loop's own thread asks of the loop, which is busy running that code.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::poller::Watcher;

#[derive(Default)]
pub(super) struct Requests {
    /// The keys of the tasks that need a turn.
    pub(super) woken: RefCell<Vec<usize>>,
    pub(super) close: Cell<bool>,
    pub(super) precise_timeouts: Cell<bool>,
}

/// Gets one task a turn, with no lock and no system call.
pub(super) struct LocalWaker {
    requests: Rc<Requests>,
    /// It is `None` while the task is sure to get a turn anyway.
    key: Cell<Option<usize>>,
}

impl LocalWaker {
    pub(super) fn new(requests: &Rc<Requests>) -> Self {
        Self {
            requests: requests.clone(),
            key: Cell::new(None),
        }
    }

    /// The task calls this at the start of each of its turns.
    pub(super) fn reset(&self, watcher: &Watcher<'_>) {
        self.key.set(Some(watcher.key));
    }

    pub(super) fn wake(&self) {
        self.requests.woken.borrow_mut().extend(self.key.take());
    }
}
