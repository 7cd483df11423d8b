//! Ends a wait at its deadline. On Linux, mio's own timeouts are rounded up to whole milliseconds.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::{Duration, Instant};

use mio::unix::SourceFd;
use mio::{Interest, Registry};
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime,
};

use super::wakeups::LOOP;

/// A timerfd(2). It is never read, since setting it again clears it.
pub(super) struct Alarm {
    timer: OwnedFd,
    set_for: Option<Instant>,
}

impl Alarm {
    pub(super) fn new(registry: &Registry) -> io::Result<Self> {
        let timer = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        registry.register(&mut SourceFd(&timer.as_raw_fd()), LOOP, Interest::READABLE)?;
        Ok(Self {
            timer,
            set_for: None,
        })
    }

    /// Makes the loop wake no later than `delay` after `now`, which is not zero. An alarm that is
    /// set for an earlier time is left alone, which saves a system call in most turns.
    pub(super) fn set(&mut self, now: Instant, delay: Duration) -> io::Result<()> {
        if !self.set_for.is_some_and(|at| now < at && at <= now + delay) {
            let once = Itimerspec {
                it_interval: Default::default(),
                it_value: delay.try_into().map_err(io::Error::other)?,
            };
            timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &once)?;
            self.set_for = Some(now + delay);
        }
        Ok(())
    }
}
