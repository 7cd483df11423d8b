//! When calls are sent. Times are nanoseconds from the start of a turn.

const SECOND: u128 = 1_000_000_000;

/// A timed turn starts with this many calls in flight, and each reply allows one more. A slow
/// server is thus never handed much more than it can finish within the turn.
const FIRST_WINDOW: u64 = 16;

/// The schedule of one turn.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// The most calls in flight.
    pub depth: u64,
    /// Calls a second, if they arrive whether or not the server keeps up.
    pub rate: Option<u32>,
    /// When sending ends.
    pub length: Length,
}

/// When a turn stops sending. It always makes one call, and waits for all replies.
#[derive(Clone, Copy, Debug)]
pub enum Length {
    /// After that many calls.
    Calls(u64),
    /// After that time.
    Time(u64),
}

impl Pace {
    /// The calls that are still to come at `now`, after `sent`.
    pub fn remaining(&self, sent: u64, now: u64) -> u64 {
        match (self.length, self.rate) {
            (Length::Calls(calls), _) => calls - sent,
            // A server that lags is spared no call, or its worst latencies would go uncounted.
            (Length::Time(time), Some(rate)) => arrived(time.saturating_sub(1), rate) - sent,
            (Length::Time(time), None) if now < time => u64::MAX,
            (Length::Time(_), None) => u64::from(sent == 0),
        }
    }

    /// The calls that may be sent at `now`.
    pub fn allowed(&self, sent: u64, in_flight: u64, now: u64) -> u64 {
        let due = match (self.rate, self.length) {
            (Some(rate), _) => arrived(now, rate) - sent,
            (None, Length::Time(_)) => FIRST_WINDOW + (sent - in_flight) - in_flight,
            (None, Length::Calls(_)) => u64::MAX,
        };
        due.min(self.depth - in_flight)
            .min(self.remaining(sent, now))
    }

    /// When the turn's call `index` is meant to be sent, at a fixed rate.
    pub fn due(&self, index: u64) -> Option<u64> {
        self.rate
            .map(|rate| (u128::from(index) * SECOND).div_ceil(rate.into()) as u64)
    }
}

/// The calls that are due by `time`.
fn arrived(time: u64, rate: u32) -> u64 {
    (u128::from(time) * u128::from(rate) / SECOND) as u64 + 1
}
