//! The threads that handlers run on. They start when there is work and end when there is none.
//!
//! Waking a thread costs more than a small tool does, so one worker takes all the calls of a read in
//! turn. A standby thread looks at the queue twice a millisecond while there is work, and recruits
//! more workers when a call has had to wait.
//!
//! A pool can also own a connection's event loop, as a [`Driver`]. The worker that reads a call then
//! runs it too, with no hand-off at all, and the standby gives the loop to another worker if that
//! call takes long.
//!
//! The queue needs no bound of its own: each call holds one of the engine's places for running calls.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;
use std::{io, mem, thread};

use linewire::internal::shield;
use linewire::internal::{lock, unpoisoned};

const IDLE_LIFE: Duration = Duration::from_secs(10);
/// A wait is noticed at the second tick after it began, so within a millisecond.
const TICK: Duration = Duration::from_micros(500);
/// The standby goes on ticking this long after the last call, so that a stream of calls need not
/// wake it for each one.
const QUIET_TICKS: u32 = 20;
/// A worker that finishes fewer calls than this in a tick may be blocked, not computing.
const QUICK_CALLS_A_TICK: u64 = 3;
/// Replies are written out once they would fill a pipe of the usual size.
const FLUSH_BYTES: usize = 64 * 1024;

/// Something for a worker to do.
pub(super) trait Work: Send + Sized + 'static {
    /// Does it, and returns the size of the reply that it posted.
    fn run(self, pool: &Arc<Pool<Self>>) -> usize;
}

/// An event loop that any thread can move on by one step.
pub(super) trait Driver: Send {
    fn step(&mut self, may_wait: bool) -> Step;
}

pub(super) enum Step {
    Open,
    /// The peer is behind with reading, so that more replies would only pile up.
    Congested,
    Closed(io::Result<()>),
}

pub(super) struct Pool<W> {
    /// The most calls that run at once.
    limit: Arc<AtomicUsize>,
    state: Mutex<State<W>>,
    wake_worker: Condvar,
    wake_standby: Condvar,
}

struct State<W> {
    queue: VecDeque<W>,
    threads: usize,
    running: usize,
    /// Running calls that began since the last tick. Their workers will soon be back for more.
    fresh: usize,
    /// Workers that wait for a wake-up, less those that are being woken.
    asleep: usize,
    /// Wake-ups that no worker has taken yet.
    waking: usize,
    /// Workers that have been spawned and have not yet looked at the queue.
    starting: usize,
    started: u64,
    finished: u64,
    ticks: u64,
    /// The count of finished calls when the standby last found the workers blocked. Until another
    /// call finishes, each recruit recruits the next.
    blocked_at: Option<u64>,
    standby: Standby,
    /// The event loop, while no thread is stepping it.
    driver: Option<Box<dyn Driver>>,
    /// Whether the loop is to be stepped before the next call is run.
    step_due: bool,
    unflushed: usize,
    congested: bool,
    outcome: Option<io::Result<()>>,
}

#[derive(PartialEq)]
enum Standby {
    Absent,
    Ticking,
    Parked,
}

type Guard<'a, W> = MutexGuard<'a, State<W>>;

thread_local! {
    /// The address of the pool whose loop this thread is stepping.
    static STEPPING: Cell<usize> = const { Cell::new(0) };
}

impl<W: Work> Pool<W> {
    pub fn new(limit: Arc<AtomicUsize>) -> Arc<Self> {
        let state = State {
            queue: VecDeque::new(),
            threads: 0,
            running: 0,
            fresh: 0,
            asleep: 0,
            waking: 0,
            starting: 0,
            started: 0,
            finished: 0,
            ticks: 0,
            blocked_at: None,
            standby: Standby::Absent,
            driver: None,
            step_due: false,
            unflushed: 0,
            congested: false,
            outcome: None,
        };
        Arc::new(Self {
            limit,
            state: Mutex::new(state),
            wake_worker: Condvar::new(),
            wake_standby: Condvar::new(),
        })
    }

    /// Queues work under one lock, with at most one wake-up.
    pub fn submit(self: &Arc<Self>, work: impl IntoIterator<Item = W>) {
        let mut state = lock(&self.state);
        state.queue.extend(work);
        if STEPPING.get() == Arc::as_ptr(self).addr() || !self.can_run(&state) {
            // Whoever ends that step, or the next call, looks at the queue.
        } else if state.fresh == 0 {
            self.recruit(state);
        } else {
            self.alert_standby(state);
        }
    }

    /// Drives `driver` until it closes. This thread steps it for as long as there are no workers,
    /// and is the standby otherwise, so a handler that never returns cannot keep it.
    pub fn serve(self: &Arc<Self>, driver: Box<dyn Driver>) -> io::Result<()> {
        let mut state = lock(&self.state);
        (state.driver, state.standby) = (Some(driver), Standby::Ticking);
        loop {
            if let Some(outcome) = state.outcome.take() {
                state.standby = Standby::Absent;
                return outcome;
            } else if state.threads > 0 {
                state = self.watch(state);
                continue;
            }
            state = self.step(state, true);
            if state.threads > 0 || self.can_run(&state) {
                self.recruit(state);
                state = lock(&self.state);
            }
        }
    }

    /// Does the oldest work on this thread, for a pool whose limit is zero.
    pub fn run_one(self: &Arc<Self>) -> bool {
        let work = lock(&self.state).queue.pop_front();
        work.map(|work| shield(|| _ = work.run(self))).is_some()
    }

    fn can_run(&self, state: &State<W>) -> bool {
        !state.queue.is_empty()
            && !state.congested
            && state.running < self.limit.load(Ordering::Relaxed)
    }

    /// Makes sure that one more worker is on its way to the queue.
    fn recruit(self: &Arc<Self>, mut state: Guard<'_, W>) {
        if state.waking + state.starting > 0 {
            return;
        } else if state.asleep > 0 {
            state.asleep -= 1;
            state.waking += 1;
            // The woken thread may take this core at once, and must find the lock free.
            drop(state);
            return self.wake_worker.notify_one();
        } else if state.threads > self.limit.load(Ordering::Relaxed) {
            // One thread past the limit runs no call, and keeps the loop going.
            return;
        }
        let pool = Arc::clone(self);
        let builder = thread::Builder::new().name("mcp-worker".into());
        if builder.spawn(move || pool.work()).is_ok() {
            state.threads += 1;
            state.starting += 1;
        } else if state.threads == 0 {
            let unserved = mem::take(&mut state.queue);
            drop(state);
            // Dropping a call drops its way back, which fails it.
            drop(unserved);
        }
    }

    fn work(self: Arc<Self>) {
        let mut state = lock(&self.state);
        state.starting -= 1;
        let mut is_idle = false;
        loop {
            let can_run = self.can_run(&state);
            if state.driver.is_some() && (state.step_due || !can_run) {
                (state, is_idle) = (self.step(state, !can_run), false);
            } else if can_run {
                (state, is_idle) = (self.run_next(state), false);
            } else if is_idle {
                state.threads -= 1;
                return;
            } else {
                state.asleep += 1;
                (state, is_idle) = wait(&self.wake_worker, state, IDLE_LIFE);
                match state.waking {
                    0 => state.asleep -= 1,
                    _ => state.waking -= 1,
                }
            }
        }
    }

    fn run_next<'a>(self: &'a Arc<Self>, mut state: Guard<'a, W>) -> Guard<'a, W> {
        let Some(work) = state.queue.pop_front() else {
            return state;
        };
        state.started += 1;
        state.running += 1;
        state.fresh += 1;
        let tick = state.ticks;
        let others_wait = self.can_run(&state);
        if others_wait && state.blocked_at == Some(state.finished) {
            self.recruit(state);
        } else if others_wait || state.driver.is_some() {
            self.alert_standby(state);
        } else {
            drop(state);
        }
        let mut written = 0;
        shield(|| written = work.run(self));

        let mut state = lock(&self.state);
        state.finished += 1;
        state.running -= 1;
        state.fresh -= usize::from(state.ticks == tick);
        state.unflushed = state.unflushed.saturating_add(written);
        state.step_due |= state.unflushed >= FLUSH_BYTES;
        state
    }

    fn step<'a>(self: &'a Arc<Self>, mut state: Guard<'a, W>, may_wait: bool) -> Guard<'a, W> {
        let Some(mut driver) = state.driver.take() else {
            return state;
        };
        (state.step_due, state.unflushed) = (false, 0);
        drop(state);
        STEPPING.set(Arc::as_ptr(self).addr());
        let step = driver.step(may_wait);
        STEPPING.set(0);
        let driver = Some(driver).filter(|_| !matches!(step, Step::Closed(_)));

        let mut state = lock(&self.state);
        (state.driver, state.congested) = (driver, matches!(step, Step::Congested));
        if let Step::Closed(outcome) = step {
            state.outcome = Some(outcome);
            self.wake_standby.notify_one();
        }
        state
    }

    #[inline]
    fn alert_standby(self: &Arc<Self>, mut state: Guard<'_, W>) {
        match mem::replace(&mut state.standby, Standby::Ticking) {
            Standby::Ticking => {}
            Standby::Parked => {
                drop(state);
                self.wake_standby.notify_one();
            }
            Standby::Absent => {
                let pool = Arc::clone(self);
                let watch = move || pool.watch(lock(&pool.state)).standby = Standby::Absent;
                let builder = thread::Builder::new().name("mcp-standby".into());
                if builder.spawn(watch).is_err() {
                    state.standby = Standby::Absent;
                }
            }
        }
    }

    /// The standby's work. It returns once the pool has been idle for long, or its loop has closed.
    fn watch<'a>(self: &'a Arc<Self>, mut state: Guard<'a, W>) -> Guard<'a, W> {
        let mut cores = None;
        let mut quiet_ticks = 0;
        while state.outcome.is_none() {
            if quiet_ticks == QUIET_TICKS {
                (state.standby, quiet_ticks) = (Standby::Parked, 0);
                state = wait(&self.wake_standby, state, IDLE_LIFE).0;
                if mem::replace(&mut state.standby, Standby::Ticking) == Standby::Parked {
                    break;
                }
                continue;
            }
            let (started, finished) = (state.started, state.finished);
            let queued = started + state.queue.len() as u64;
            state = wait(&self.wake_standby, state, TICK).0;
            (state.ticks, state.fresh) = (state.ticks + 1, 0);

            let (can_run, is_unattended) = (self.can_run(&state), state.driver.is_some());
            let is_quiet = state.started == started && !can_run && !is_unattended;
            quiet_ticks = if is_quiet { quiet_ticks + 1 } else { 0 };
            let mut needs_worker = is_unattended && mem::replace(&mut state.step_due, true);
            if can_run && state.started < queued {
                let quick = QUICK_CALLS_A_TICK * state.running.max(1) as u64;
                let is_blocked = state.finished - finished < quick;
                state.blocked_at = is_blocked.then_some(state.finished);
                // Quick calls gain nothing from more threads than there are cores.
                needs_worker |=
                    is_blocked || state.running < *cores.get_or_insert_with(count_cores);
            }
            if needs_worker {
                self.recruit(state);
                state = lock(&self.state);
            }
        }
        state
    }
}

fn count_cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// Waits on `condition`, and says whether the time ran out.
fn wait<'a, T>(
    condition: &Condvar,
    guard: MutexGuard<'a, T>,
    timeout: Duration,
) -> (MutexGuard<'a, T>, bool) {
    let woken = condition.wait_timeout(guard, timeout);
    let (guard, wait) = unpoisoned(woken);
    (guard, wait.timed_out())
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, Weak, mpsc};

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(60);

    type Closure = Box<dyn FnOnce() + Send>;

    impl Work for Closure {
        fn run(self, _: &Arc<Pool<Self>>) -> usize {
            self();
            0
        }
    }

    fn pool(limit: usize) -> Arc<Pool<Closure>> {
        Pool::new(Arc::new(limit.into()))
    }

    #[test]
    fn blocked_calls_get_a_thread_each_up_to_the_limit() {
        let pool = pool(4);
        let together = Arc::new(Barrier::new(4));
        let running = Arc::new(AtomicUsize::new(0));
        let (done, finished) = mpsc::channel();
        pool.submit((0..400).map(|_| -> Closure {
            let (together, running, done) = (together.clone(), running.clone(), done.clone());
            Box::new(move || {
                let others = running.fetch_add(1, Ordering::SeqCst);
                together.wait();
                running.fetch_sub(1, Ordering::SeqCst);
                done.send(others).unwrap();
            })
        }));
        let most_others = (0..400).map(|_| finished.recv_timeout(PATIENCE).unwrap());
        assert_eq!(most_others.max(), Some(3));
    }

    #[test]
    fn sleeping_threads_are_woken_and_counted_once() {
        let pool = pool(4);
        for calls in (1..=4).cycle().take(100) {
            let together = Arc::new(Barrier::new(calls + 1));
            for together in std::iter::repeat_n(Arc::clone(&together), calls) {
                pool.submit([Box::new(move || _ = together.wait()) as Closure]);
            }
            together.wait();
            let began = std::time::Instant::now();
            let is_asleep = |state: &State<_>| (state.asleep, state.waking) == (state.threads, 0);
            while !is_asleep(&lock(&pool.state)) {
                assert!(began.elapsed() < PATIENCE);
                thread::yield_now();
            }
        }
    }

    /// A loop whose input is a channel of calls, and which closes with that channel.
    struct Scripted(mpsc::Receiver<Closure>, Weak<Pool<Closure>>);

    impl Driver for Scripted {
        fn step(&mut self, may_wait: bool) -> Step {
            let timeout = if may_wait { PATIENCE } else { Duration::ZERO };
            match self.0.recv_timeout(timeout) {
                Ok(call) => self.1.upgrade().unwrap().submit([call]),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => return Step::Closed(Ok(())),
            }
            Step::Open
        }
    }

    #[test]
    fn the_loop_goes_on_and_ends_while_every_worker_is_blocked() {
        let pool = pool(2);
        let (input, calls) = mpsc::channel::<Closure>();
        let together = Arc::new(Barrier::new(3));
        let (ended, outcome) = mpsc::channel();
        let driver = Box::new(Scripted(calls, Arc::downgrade(&pool)));
        thread::spawn(move || ended.send(pool.serve(driver)));
        for together in [together.clone(), together.clone()] {
            let block = move || (0..2).for_each(|_| _ = together.wait());
            input.send(Box::new(block)).unwrap();
        }
        together.wait();
        drop(input);
        outcome.recv_timeout(PATIENCE).unwrap().unwrap();
        together.wait();
    }
}
