//! Runs async tools on the pool, for a server that was given no runtime.

use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};

use super::Task;
use super::pool::Pool;
use crate::lock;

impl Pool {
    /// Polls a future on the pool each time it is woken. It holds no thread while it waits.
    pub fn spawn(self: &Arc<Self>, task: Task) {
        let state = Mutex::new(Polling::Waiting(task));
        Arc::new(PoolTask {
            pool: Arc::clone(self),
            state,
        })
        .wake();
    }
}

struct PoolTask {
    pool: Arc<Pool>,
    state: Mutex<Polling>,
}

enum Polling {
    Waiting(Task),
    /// Queued, being polled, or finished.
    Taken {
        woken: bool,
    },
}

impl Wake for PoolTask {
    fn wake(self: Arc<Self>) {
        let mut state = lock(&self.state);
        let woken = matches!(*state, Polling::Taken { .. });
        if let Polling::Waiting(task) = std::mem::replace(&mut *state, Polling::Taken { woken }) {
            drop(state);
            Arc::clone(&self.pool).run(move || self.poll(task));
        }
    }
}

impl PoolTask {
    fn poll(self: Arc<Self>, mut task: Task) {
        let waker = Waker::from(Arc::clone(&self));
        if task
            .as_mut()
            .poll(&mut Context::from_waker(&waker))
            .is_pending()
        {
            let before = std::mem::replace(&mut *lock(&self.state), Polling::Waiting(task));
            if matches!(before, Polling::Taken { woken: true }) {
                waker.wake();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::task::Poll;
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_future_that_wakes_itself_is_polled_again() {
        let pool = Pool::new();
        let (done, finished) = mpsc::channel();
        let mut polls = 0;
        pool.spawn(Box::pin(std::future::poll_fn(move |cx| {
            polls += 1;
            if polls < 100 {
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            done.send(polls).unwrap();
            Poll::Ready(())
        })));
        assert_eq!(finished.recv_timeout(Duration::from_secs(60)), Ok(100));
    }
}
