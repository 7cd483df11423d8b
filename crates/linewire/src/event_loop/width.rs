//! Decides how much a connection's pipes should hold.

use std::time::{Duration, Instant};

/// A transfer of this size has filled a pipe of the usual size.
const FULL_PIPE: usize = 64 * 1024;
/// The width of pipes that have been full.
const WIDE: usize = 256 * 1024;
/// Their width once `WIDE` bytes have passed in one direction with nothing in the other.
const WIDEST: usize = 1024 * 1024;
/// Pipes that have not been full for this long return to their first size.
const IDLE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Direction {
    #[default]
    In,
    Out,
}

#[derive(Default)]
pub(super) struct WidthPolicy {
    /// What has been asked of the pipes, or zero.
    width: usize,
    direction: Direction,
    /// The bytes that have passed since the direction last changed.
    streak: usize,
    was_full: bool,
    pub(super) restore_at: Option<Instant>,
}

impl WidthPolicy {
    /// Counts a read or a write, and gives the new width if the pipes should grow.
    #[inline]
    pub(super) fn count(&mut self, direction: Direction, bytes: usize) -> Option<usize> {
        if self.direction != direction {
            (self.direction, self.streak) = (direction, 0);
        }
        self.streak = self.streak.saturating_add(bytes);
        if bytes < FULL_PIPE {
            return None;
        }
        self.was_full = true;
        let wanted = if self.streak > WIDE { WIDEST } else { WIDE };
        (wanted > self.width).then(|| {
            self.width = wanted;
            wanted
        })
    }

    /// Calls `restore` if the pipes have been idle, and again later if that gives `false`.
    #[inline]
    pub(super) fn restore_if_idle(&mut self, restore: impl FnOnce() -> bool) {
        if self.width == 0 {
            return;
        }
        let now = Instant::now();
        if std::mem::take(&mut self.was_full) {
            self.restore_at = Some(now + IDLE);
        } else if self.restore_at <= Some(now) {
            self.restore_at = Some(now + IDLE);
            if restore() {
                *self = Self::default();
            }
        }
    }
}
