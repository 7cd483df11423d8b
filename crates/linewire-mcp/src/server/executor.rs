//! Polls futures for a server that was given no runtime.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};

use linewire::internal::lock;

/// A call of an async handler, for a runtime to drive. See [`Server::spawn_with`](crate::Server::spawn_with).
pub type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

/// A task that has been woken, and wants a thread to poll it.
pub(super) struct Woken(Arc<Slot>, Task);

struct Slot {
    state: Mutex<Polling>,
    schedule: Box<dyn Fn(Woken) + Send + Sync>,
}

enum Polling {
    Waiting(Task),
    /// Scheduled, being polled, or finished.
    Taken {
        woken: bool,
    },
}

impl Woken {
    /// A task that has never been polled. It goes to `schedule` each time that it is woken again,
    /// and holds no thread while it waits.
    pub fn new(task: Task, schedule: impl Fn(Self) + Send + Sync + 'static) -> Self {
        let slot = Slot {
            state: Mutex::new(Polling::Taken { woken: false }),
            schedule: Box::new(schedule),
        };
        Self(Arc::new(slot), task)
    }

    pub fn poll(self) {
        let Self(slot, mut task) = self;
        let waker = Waker::from(Arc::clone(&slot));
        let context = &mut Context::from_waker(&waker);
        if task.as_mut().poll(context).is_pending() {
            let before = std::mem::replace(&mut *lock(&slot.state), Polling::Waiting(task));
            if matches!(before, Polling::Taken { woken: true }) {
                waker.wake();
            }
        }
    }
}

impl Wake for Slot {
    fn wake(self: Arc<Self>) {
        let mut state = lock(&self.state);
        let woken = matches!(*state, Polling::Taken { .. });
        if let Polling::Waiting(task) = std::mem::replace(&mut *state, Polling::Taken { woken }) {
            drop(state);
            (self.schedule)(Woken(Arc::clone(&self), task));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::task::Poll;

    use super::*;

    #[test]
    fn a_future_that_wakes_itself_is_polled_again() {
        let mut polls = 0;
        let task = Box::pin(std::future::poll_fn(move |cx| {
            polls += 1;
            if polls == 100 {
                return Poll::Ready(());
            }
            cx.waker().wake_by_ref();
            Poll::Pending
        }));
        let (schedule, scheduled) = mpsc::channel();
        Woken::new(task, move |woken| schedule.send(woken).unwrap()).poll();
        assert_eq!(scheduled.try_iter().map(Woken::poll).count(), 99);
    }
}
