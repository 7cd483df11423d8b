//! A flag that is set once, and that threads, tasks and callbacks can wait for.

use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};
use std::{fmt, mem};

use crate::shield::shield;
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::sync::{Condvar, Mutex, lock, unpoisoned};

/// It can carry a value to the one who waits.
pub(crate) struct Latch<T = ()> {
    /// Only set under the lock of `inner`, so that no waiter misses it.
    set: AtomicBool,
    inner: Mutex<Inner<T>>,
    changed: Condvar,
}

struct Inner<T> {
    value: Option<T>,
    /// Most latches are never waited for, so this stands apart and they stay small.
    waiting: Option<Box<Waiting>>,
}

#[derive(Default)]
struct Waiting {
    threads: bool,
    tasks: Vec<Waker>,
    callbacks: Vec<Box<dyn FnOnce() + Send>>,
}

impl<T> Inner<T> {
    fn waiting(&mut self) -> &mut Waiting {
        self.waiting.get_or_insert_default()
    }
}

impl<T> Default for Latch<T> {
    fn default() -> Self {
        Self {
            set: AtomicBool::new(false),
            inner: Mutex::new(Inner {
                value: None,
                waiting: None,
            }),
            changed: Condvar::new(),
        }
    }
}

impl Latch {
    pub(crate) fn set(&self) {
        self.fill(());
    }
}

impl<T> Latch<T> {
    #[inline]
    pub(crate) fn is_set(&self) -> bool {
        self.set.load(Ordering::Acquire)
    }

    pub(crate) fn take(&self) -> Option<T> {
        lock(&self.inner).value.take()
    }

    pub(crate) fn fill(&self, value: T) {
        let mut inner = lock(&self.inner);
        inner.value = Some(value);
        self.set.store(true, Ordering::Release);
        let Some(waiting) = inner.waiting.take() else {
            return;
        };
        drop(inner);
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
        let mut inner = lock(&self.inner);
        while !self.is_set() {
            inner.waiting().threads = true;
            inner = match deadline.map(|at| at.saturating_duration_since(Instant::now())) {
                None => unpoisoned(self.changed.wait(inner)),
                Some(Duration::ZERO) => return false,
                Some(left) => unpoisoned(self.changed.wait_timeout(inner, left)).0,
            };
        }
        true
    }

    #[inline]
    pub(crate) fn poll(&self, cx: &Context<'_>) -> Poll<()> {
        if !self.is_set() {
            let mut inner = lock(&self.inner);
            if !self.is_set() {
                remember(&mut inner.waiting().tasks, cx.waker());
                return Poll::Pending;
            }
        }
        Poll::Ready(())
    }

    pub(crate) fn on_set(&self, callback: Box<dyn FnOnce() + Send>) {
        let mut inner = lock(&self.inner);
        if self.is_set() {
            drop(inner);
            callback();
        } else {
            inner.waiting().callbacks.push(callback);
        }
    }

    /// Makes a latch that nobody else holds as good as new.
    #[inline]
    pub(crate) fn reset(&mut self) {
        self.set = AtomicBool::new(false);
        unpoisoned(self.inner.get_mut()).waiting = None;
    }

    /// Drops the callbacks of a latch that will never be set; they may own the latch.
    pub(crate) fn forget_callbacks(&self) {
        let callbacks = (lock(&self.inner).waiting.as_mut()).map(|it| mem::take(&mut it.callbacks));
        drop(callbacks);
    }
}

/// Adds a task's waker to a list, unless it is there already.
pub(crate) fn remember(tasks: &mut Vec<Waker>, waker: &Waker) {
    if !tasks.iter().any(|known| known.will_wake(waker)) {
        tasks.push(waker.clone());
    }
}

impl<T> fmt::Debug for Latch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.is_set().fmt(f)
    }
}
