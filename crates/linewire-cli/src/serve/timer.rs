//! A sleep for async tools: one thread, started at the first sleep, wakes any number of them.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::io;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

/// A deadline, and a serial number that tells equal deadlines apart.
type Key = (Instant, u64);

struct Alarms {
    waiting: BTreeMap<Key, Waker>,
    serial: u64,
    has_thread: bool,
}

static ALARMS: Mutex<Alarms> = Mutex::new(Alarms {
    waiting: BTreeMap::new(),
    serial: 0,
    has_thread: false,
});
static EARLIEST_CHANGED: Condvar = Condvar::new();

fn alarms() -> MutexGuard<'static, Alarms> {
    ALARMS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends after `duration`. Fails only if the timer's thread cannot be started.
pub async fn sleep(duration: Duration) -> io::Result<()> {
    let alarm = Alarm::new(Instant::now() + duration)?;
    poll_fn(|cx| alarm.poll(cx.waker())).await;
    Ok(())
}

struct Alarm(Key);

impl Alarm {
    fn new(deadline: Instant) -> io::Result<Self> {
        let mut alarms = alarms();
        if !alarms.has_thread {
            std::thread::Builder::new()
                .name("timer".into())
                .spawn(ring)?;
            alarms.has_thread = true;
        }
        alarms.serial += 1;
        Ok(Self((deadline, alarms.serial)))
    }

    fn poll(&self, waker: &Waker) -> Poll<()> {
        if Instant::now() >= self.0.0 {
            return Poll::Ready(());
        }
        let mut alarms = alarms();
        alarms.waiting.insert(self.0, waker.clone());
        if alarms.waiting.keys().next() == Some(&self.0) {
            EARLIEST_CHANGED.notify_one();
        }
        Poll::Pending
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        // A waker may own a task, so it is dropped only after the lock is released.
        let _waker = alarms().waiting.remove(&self.0);
    }
}

fn ring() {
    loop {
        let mut alarms = alarms();
        let earliest = alarms.waiting.keys().next().copied();
        match earliest.map(|(deadline, _)| deadline.saturating_duration_since(Instant::now())) {
            None => drop(EARLIEST_CHANGED.wait(alarms)),
            Some(Duration::ZERO) => {
                let due = alarms.waiting.pop_first();
                drop(alarms);
                if let Some((_, waker)) = due {
                    waker.wake();
                }
            }
            Some(left) => drop(EARLIEST_CHANGED.wait_timeout(alarms, left)),
        }
    }
}
