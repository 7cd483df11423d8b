//! When a connection lets requests wait, when it stops reading, and how long it waits for calls.
//!
//! Requests wait while the peer has left too many replies unread, or while too many calls are
//! queued. Reading then goes on for a little, so that cancellations and replies get through, and
//! the requests on the way are parked. After that it stops, and the full pipe slows the sender.

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::session::{Phase, Role, Session};
use crate::handle::mailbox::{Backlog, take_filled};

/// How far a connection reads past a request that has to wait.
const READ_AHEAD: usize = 64 * 1024;

impl Session {
    /// The unwritten bytes that the peer has asked for.
    #[inline]
    fn unread_replies(&self) -> usize {
        self.output.len() - self.flow.unasked
    }

    #[inline]
    pub(super) fn is_full_of_replies(&self) -> bool {
        self.unread_replies() >= self.config.output_limit && self.role.side().pauses_for_output()
    }

    /// Whether there is no room even for an error. Our own calls do not count against that.
    #[inline]
    pub(super) fn cannot_answer(&self) -> bool {
        self.unread_replies() >= self.config.backlog_limit
    }

    #[inline]
    pub(super) fn holds_requests(&self) -> bool {
        self.is_full_of_replies() || self.served.is_crowded(&self.config) && !self.flow.refuses
    }

    /// Whether a request that is read now has to be parked.
    #[inline]
    pub(super) fn is_behind(&self) -> bool {
        self.holds_requests() || !self.flow.parked.is_empty()
    }

    #[inline]
    pub(super) fn dispatches(&self) -> bool {
        matches!(self.phase, Phase::Open | Phase::Closing) && self.flow.blocked_on.is_none()
    }

    #[inline]
    pub(super) fn takes_lines(&self) -> bool {
        let read_ahead = self.flow.parked_bytes + self.flow.added_while_behind;
        self.dispatches()
            && (!self.is_behind() || read_ahead < READ_AHEAD.min(self.config.output_limit))
    }

    #[inline]
    pub(super) fn can_unpark(&self) -> bool {
        !self.flow.parked.is_empty() && self.dispatches() && !self.holds_requests()
    }

    /// Counts a notification that has joined the output, which had `before` bytes.
    #[inline]
    pub(super) fn count_sent(&mut self, before: usize) {
        self.counters.messages_out += 1;
        if !self.flow.is_serving {
            self.flow.unasked += self.output.len() - before;
        }
    }

    /// Says whether the time that calls are given has started to run again.
    #[inline]
    pub(super) fn count_written(&mut self, bytes: usize) -> bool {
        self.counters.bytes_out += bytes as u64;
        // Which kind of bytes left is not known. Crediting half to each lets neither requests nor
        // senders of notifications shut the others out.
        let flow = &mut self.flow;
        flow.unasked = flow
            .unasked
            .saturating_sub(bytes / 2)
            .min(self.output.len());
        let had_reply = flow.until_last_reply > 0;
        flow.until_last_reply = flow.until_last_reply.saturating_sub(bytes);
        had_reply && flow.until_last_reply == 0 && self.patience().is_some()
    }

    #[inline]
    pub(super) fn publish_backlog(&mut self) {
        let backlog = Backlog {
            output: self.output.len(),
            replies: self.unread_replies(),
            held: self.pending.held_bytes,
        };
        if self.published != Some(backlog) {
            self.published = Some(backlog);
            self.peer.mailbox.publish(backlog);
        }
    }

    /// Pauses if users' code has just sent to another connection whose output is full.
    #[inline]
    pub(super) fn notice_full_target(&mut self) {
        if let Some(target) = take_filled()
            && !Arc::ptr_eq(&target, &self.peer.mailbox)
        {
            self.flow.blocked_on = Some(target);
            self.check_target();
        }
    }

    /// Goes on if the other connection has room, and otherwise asks it for a wake-up.
    #[cold]
    pub(super) fn check_target(&mut self) {
        let waker = Waker::from(self.peer.mailbox.clone());
        self.flow
            .blocked_on
            .take_if(|target| target.poll_room(&waker).is_ready());
    }

    /// A call has ended, so the others are worth waiting for.
    #[inline]
    pub(super) fn note_progress(&mut self) {
        (self.flow.quiet_since, self.flow.refuses) = (None, false);
    }

    /// How long the connection now waits for some call to end, if it is waiting for that at all.
    #[inline]
    fn patience(&self) -> Option<Duration> {
        match self.phase {
            Phase::Draining | Phase::Stopping => Some(self.config.grace_period),
            Phase::Closing if self.role == Role::Client => Some(self.config.grace_period),
            Phase::Open if self.served.is_crowded(&self.config) && !self.flow.refuses => {
                // The running calls may be waiting for replies that stand behind the requests.
                Some(self.config.stall_timeout / if self.pending.sent > 0 { 10 } else { 1 })
            }
            _ => None,
        }
    }

    #[inline]
    pub(super) fn patience_end(&self) -> Option<Instant> {
        self.flow.quiet_since?.checked_add(self.patience()?)
    }

    /// The time does not run while the calls may only be waiting for a slow reader.
    #[inline]
    pub(super) fn is_out_of_patience(&mut self, now: Instant) -> bool {
        let waits_for_reader = self.flow.until_last_reply > 0 || self.flow.blocked_on.is_some();
        if self.patience().is_none() || waits_for_reader {
            self.flow.quiet_since = None;
            return false;
        }
        self.flow.quiet_since.get_or_insert(now);
        self.patience_end().is_some_and(|end| end <= now)
    }
}
