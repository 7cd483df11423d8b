//! The threads that handlers run on. They start when there is work and end when there is none.
//!
//! The queue needs no bound of its own: each job holds one of the engine's slots for running calls.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use crate::lock;

const DEFAULT_WORKERS: usize = 32;
const IDLE_LIFE: Duration = Duration::from_secs(10);

type Job = Box<dyn FnOnce() + Send>;

pub(super) struct Pool {
    state: Mutex<State>,
    work: Condvar,
}

struct State {
    jobs: VecDeque<Job>,
    limit: usize,
    threads: usize,
    /// Threads that are running no job.
    free: usize,
    /// Free threads that wait on the condition variable, less those that are being woken.
    asleep: usize,
    /// Wake-ups that no thread has taken yet.
    waking: usize,
}

impl Pool {
    pub fn new() -> Arc<Self> {
        let state = State {
            jobs: VecDeque::new(),
            limit: DEFAULT_WORKERS,
            threads: 0,
            free: 0,
            asleep: 0,
            waking: 0,
        };
        Arc::new(Self {
            state: Mutex::new(state),
            work: Condvar::new(),
        })
    }

    pub fn set_limit(&self, limit: usize) {
        lock(&self.state).limit = limit.max(1);
    }

    pub fn run(self: &Arc<Self>, job: impl FnOnce() + Send + 'static) {
        let mut state = lock(&self.state);
        state.jobs.push_back(Box::new(job));
        self.recruit(state);
    }

    /// Makes sure that some thread will look at the queue. One is enough, since a thread that takes
    /// a job recruits the next.
    fn recruit(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        if state.free == 0 && state.threads < state.limit {
            let pool = Arc::clone(self);
            match thread::Builder::new()
                .name("mcp-worker".into())
                .spawn(move || pool.work())
            {
                Ok(_) => {
                    state.threads += 1;
                    state.free += 1;
                }
                Err(_) if state.threads == 0 => {
                    let orphans = std::mem::take(&mut state.jobs);
                    drop(state);
                    // Dropping a job drops its reply handle, which fails the call.
                    drop(orphans);
                }
                Err(_) => {}
            }
        } else if state.asleep > 0 && state.asleep == state.free {
            state.asleep -= 1;
            state.waking += 1;
            // The woken thread may take this core at once, and must find the lock free.
            drop(state);
            self.work.notify_one();
        }
    }

    fn work(self: Arc<Self>) {
        let mut state = lock(&self.state);
        let mut timed_out = false;
        loop {
            if let Some(job) = state.jobs.pop_front() {
                state.free -= 1;
                if state.jobs.is_empty() {
                    drop(state);
                } else {
                    self.recruit(state);
                }
                // The unwinding drops the job's reply handle, which fails that call alone.
                let _ = catch_unwind(AssertUnwindSafe(job));
                state = lock(&self.state);
                state.free += 1;
                timed_out = false;
            } else if timed_out {
                state.free -= 1;
                state.threads -= 1;
                return;
            } else {
                state.asleep += 1;
                let woken = self.work.wait_timeout(state, IDLE_LIFE);
                let (guard, wait) = woken.unwrap_or_else(PoisonError::into_inner);
                (state, timed_out) = (guard, wait.timed_out());
                match state.waking {
                    0 => state.asleep -= 1,
                    _ => state.waking -= 1,
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, mpsc};

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(60);

    #[test]
    fn blocked_jobs_get_a_thread_each_up_to_the_limit() {
        let pool = Pool::new();
        pool.set_limit(4);
        let together = Arc::new(Barrier::new(4));
        let (done, finished) = mpsc::channel();
        for _ in 0..400 {
            let (together, done) = (Arc::clone(&together), done.clone());
            pool.run(move || {
                together.wait();
                done.send(()).unwrap();
            });
        }
        for _ in 0..400 {
            finished.recv_timeout(PATIENCE).unwrap();
        }
        assert_eq!(lock(&pool.state).threads, 4);
    }

    #[test]
    fn sleeping_threads_are_woken_and_counted_once() {
        let pool = Pool::new();
        pool.set_limit(4);
        for jobs in (1..=4).cycle().take(200) {
            let together = Arc::new(Barrier::new(jobs + 1));
            for together in std::iter::repeat_n(Arc::clone(&together), jobs) {
                pool.run(move || _ = together.wait());
            }
            together.wait();
            let began = std::time::Instant::now();
            let is_asleep = |state: &State| (state.asleep, state.waking) == (state.threads, 0);
            while !is_asleep(&lock(&pool.state)) {
                assert!(began.elapsed() < PATIENCE);
                thread::yield_now();
            }
        }
    }
}
