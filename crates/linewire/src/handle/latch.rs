//! A flag that is set once, and that threads, tasks and callbacks can wait for.

use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};
use std::{fmt, mem};

use crate::shield::shield;
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::sync::{Condvar, Mutex, lock, unpoisoned};

#[derive(Default)]
pub(crate) struct Latch {
    /// Only set under the lock of `waiting`, so that no waiter misses it.
    set: AtomicBool,
    waiting: Mutex<Waiting>,
    changed: Condvar,
}

#[derive(Default)]
struct Waiting {
    threads: bool,
    tasks: Vec<Waker>,
    callbacks: Vec<Box<dyn FnOnce() + Send>>,
}

impl Latch {
    pub(crate) fn is_set(&self) -> bool {
        self.set.load(Ordering::Acquire)
    }

    pub(crate) fn set(&self) {
        let waiting = {
            let mut waiting = lock(&self.waiting);
            self.set.store(true, Ordering::Release);
            mem::take(&mut *waiting)
        };
        if waiting.threads {
            self.changed.notify_all();
        }
        waiting.tasks.into_iter().for_each(Waker::wake);
        for callback in waiting.callbacks {
            shield(callback);
        }
    }

    /// Blocks until it is set or the time is up, and says whether it is set.
    pub(crate) fn wait(&self, timeout: Duration) -> bool {
        let deadline = Instant::now().checked_add(timeout);
        let mut waiting = lock(&self.waiting);
        while !self.is_set() {
            waiting.threads = true;
            waiting = match deadline.map(|at| at.saturating_duration_since(Instant::now())) {
                None => unpoisoned(self.changed.wait(waiting)),
                Some(Duration::ZERO) => return false,
                Some(left) => {
                    let woken = self.changed.wait_timeout(waiting, left);
                    unpoisoned(woken).0
                }
            };
        }
        true
    }

    pub(crate) fn poll(&self, cx: &Context<'_>) -> Poll<()> {
        let mut waiting = lock(&self.waiting);
        if self.is_set() {
            return Poll::Ready(());
        }
        remember(&mut waiting.tasks, cx.waker());
        Poll::Pending
    }

    pub(crate) fn on_set(&self, callback: Box<dyn FnOnce() + Send>) {
        let mut waiting = lock(&self.waiting);
        if self.is_set() {
            drop(waiting);
            callback();
        } else {
            waiting.callbacks.push(callback);
        }
    }

    /// Makes a latch that nobody else holds as good as new.
    #[inline]
    pub(crate) fn reset(&mut self) {
        self.set = AtomicBool::new(false);
        let waiting = unpoisoned(self.waiting.get_mut());
        waiting.threads = false;
        waiting.tasks.clear();
        waiting.callbacks.clear();
    }

    /// Drops the callbacks of a latch that will never be set; they may own the latch.
    pub(crate) fn forget_callbacks(&self) {
        let callbacks = mem::take(&mut lock(&self.waiting).callbacks);
        drop(callbacks);
    }
}

/// Adds a task's waker to a list, unless it is there already.
pub(crate) fn remember(tasks: &mut Vec<Waker>, waker: &Waker) {
    if !tasks.iter().any(|known| known.will_wake(waker)) {
        tasks.push(waker.clone());
    }
}

impl fmt::Debug for Latch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.is_set().fmt(f)
    }
}
