//! Gives large buffers back once large lines have stopped, and tables once traffic has.

use std::mem;
use std::time::{Duration, Instant};

use super::Connection;
use crate::decode::Scratch;

/// Large buffers are given back when they have not been needed for this long.
const TRIM_DELAY: Duration = Duration::from_secs(1);

impl Connection {
    #[inline]
    pub(super) fn trim(&mut self, saw_large_line: bool, now: Instant) {
        if self.session.was_busy || self.shrink_at.is_some() {
            self.shrink_tables(now);
        }
        let output = &mut self.session.output;
        if saw_large_line || output.is_large() {
            self.trim_at = now.checked_add(TRIM_DELAY);
        } else if self.trim_at.is_none() {
            let spare = self.reader.has_spare_memory() || Scratch::of_thread().has_spare_memory();
            if spare || output.has_spare_memory() {
                self.trim_at = now.checked_add(TRIM_DELAY);
            }
        } else if self.trim_at <= Some(now) {
            self.trim_at = None;
            self.reader.trim();
            Scratch::of_thread().trim();
            output.trim();
            if self.session.config.release_memory == Some(true) {
                crate::sys::release_free_memory();
            }
        }
    }

    fn shrink_tables(&mut self, now: Instant) {
        if self.shrink_at.is_some_and(|at| at > now) {
            return;
        }
        let session = &mut self.session;
        if mem::take(&mut session.was_busy) {
            self.shrink_at = now.checked_add(TRIM_DELAY);
        } else {
            (self.shrink_at, session.post) = (None, None);
            session.peer.mailbox.trim();
            session.served.trim();
            session.pending.trim();
            session.flow.parked.shrink_to_fit();
        }
    }
}
