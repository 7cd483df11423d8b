//! Waiting for a future on a plain thread.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

fn unparker() -> Waker {
    Arc::new(Unpark(thread::current())).into()
}

pub(super) fn block_on<T>(future: impl Future<Output = T>) -> T {
    block_until(future, None).expect("there is no deadline to pass")
}

/// `None` if `timeout` passes first.
pub(super) fn block_for<T>(future: impl Future<Output = T>, timeout: Duration) -> Option<T> {
    block_until(future, Instant::now().checked_add(timeout))
}

fn block_until<T>(future: impl Future<Output = T>, deadline: Option<Instant>) -> Option<T> {
    let mut future = pin!(future);
    // One for each thread, so that a list of waiters does not grow with every wait that times out.
    thread_local!(static WAKER: Waker = unparker());
    let mut wait = |waker: &Waker| loop {
        if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(waker)) {
            return Some(value);
        }
        match deadline {
            None => thread::park(),
            Some(deadline) => {
                thread::park_timeout(deadline.checked_duration_since(Instant::now())?)
            }
        }
    };
    WAKER
        .try_with(&mut wait)
        .unwrap_or_else(|_| wait(&unparker()))
}
