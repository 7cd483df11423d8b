//! A user's timer.

use std::time::{Duration, Instant};

use super::poller::Watcher;
use super::registration::Source;
use super::task::Next;
use crate::shield::shield;

pub(super) struct Timer<F> {
    /// It is `None` for a time that is too far off to represent.
    pub(super) due: Option<Instant>,
    pub(super) period: Option<Duration>,
    pub(super) callback: F,
}

impl<F: FnMut()> Source for Timer<F> {
    fn drive(&mut self, _: &Watcher<'_>) -> Next {
        let now = Instant::now();
        if let Some(due) = self.due.filter(|&due| due <= now) {
            shield(&mut self.callback);
            let Some(period) = self.period else {
                return Next::Done(None);
            };
            self.due = next_tick(due, period, now);
        }
        Next::Wait(self.due)
    }
}

/// The first time after `now` that is a whole number of periods after `due`.
fn next_tick(due: Instant, period: Duration, now: Instant) -> Option<Instant> {
    let late = (now - due).as_nanos().checked_rem(period.as_nanos());
    now.checked_add(period - Duration::from_nanos(late.unwrap_or(0) as u64))
}

#[cfg(test)]
#[test]
fn a_late_tick_keeps_the_schedule_and_skips_what_it_missed() {
    let (start, micros) = (Instant::now(), Duration::from_micros);
    for (late, next) in [(0, 1000), (300, 1000), (1000, 2000), (5400, 6000)] {
        let found = next_tick(start, micros(1000), start + micros(late));
        assert_eq!(found, Some(start + micros(next)));
    }
    assert_eq!(next_tick(start, Duration::ZERO, start), Some(start));
    assert_eq!(next_tick(start, Duration::MAX, start), None);
}
