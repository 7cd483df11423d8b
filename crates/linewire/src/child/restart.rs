//! When a server that has died is started again.

use std::time::Duration;

/// When a server that has died is started again. Calls are never sent again, since they may
/// have run, and calls made while it is down fail at once.
///
/// ```
/// use linewire::{Launch, Restart};
/// use std::{process::Command, time::Duration};
///
/// let policy = Restart::new(3).backoff(Duration::from_millis(50), Duration::from_secs(2));
/// let launch = Launch::new(Command::new("my-server")).restart(policy);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Restart {
    attempts: u32,
    first_delay: Duration,
    longest_delay: Duration,
    healthy_after: Duration,
}

impl Restart {
    /// Gives up after this many restarts in a row.
    pub const fn new(attempts: u32) -> Self {
        Self {
            attempts,
            first_delay: Duration::from_millis(100),
            longest_delay: Duration::from_secs(30),
            healthy_after: Duration::from_secs(60),
        }
    }

    /// The delay before the first restart, which doubles up to `longest`. Default: 100 ms to 30 s.
    pub const fn backoff(self, first: Duration, longest: Duration) -> Self {
        Self {
            first_delay: first,
            longest_delay: longest,
            ..self
        }
    }

    /// A server that ran for this long starts the count and the backoff afresh. Default: 60 s.
    pub const fn healthy_after(self, healthy_after: Duration) -> Self {
        Self {
            healthy_after,
            ..self
        }
    }

    /// Counts a death into `in_a_row`, and gives the delay before the restart, if there is one.
    pub(super) fn next_delay(&self, in_a_row: &mut u32, lived: Duration) -> Option<Duration> {
        if lived >= self.healthy_after {
            *in_a_row = 0;
        }
        let delay = self
            .first_delay
            .saturating_mul(2u32.saturating_pow(*in_a_row));
        (*in_a_row < self.attempts).then(|| {
            *in_a_row += 1;
            delay.min(self.longest_delay)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_cap_and_start_afresh_after_a_healthy_run() {
        let ms = Duration::from_millis;
        let policy = Restart::new(4)
            .backoff(ms(10), ms(50))
            .healthy_after(ms(1000));
        let mut in_a_row = 0;
        let delays =
            [0, 0, 0, 999, 0, 1000].map(|lived| policy.next_delay(&mut in_a_row, ms(lived)));
        assert_eq!(
            delays,
            [Some(10), Some(20), Some(40), Some(50), None, Some(10)].map(|d| d.map(ms))
        );
    }
}
