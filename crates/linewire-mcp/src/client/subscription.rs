//! The host's side of a subscription.

use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use super::error::Error;
use super::feeds::Feed;
use super::owner::Owner;
use super::wait::{block_for, block_on};
use crate::types::{Change, Filter};

/// A stream of [`Change`]s, from [`Client::listen`](crate::Client::listen). It is renewed when the server is restarted,
/// and dropping it unsubscribes.
///
/// A change that is still unread is not queued twice. As an [`Iterator`] it blocks, and ends when
/// the subscription does.
pub struct Subscription {
    feed: Arc<Feed>,
    owner: Arc<Owner>,
}

impl Subscription {
    pub(super) fn open(owner: &Arc<Owner>, filter: Filter) -> Result<Self, Error> {
        let lifecycle = &owner.lifecycle;
        lifecycle.runs.check_may_block()?;
        let session = block_on(lifecycle.runs.ready(u32::MAX))?;
        let subscription = Self {
            feed: lifecycle.feeds.add(filter),
            owner: Arc::clone(owner),
        };
        subscription.feed.establish(&lifecycle.runs, &session)?;
        Ok(subscription)
    }

    /// The part of the filter that the server has agreed to report. Even if that is nothing, the
    /// subscription yields [`Change::Missed`] after a restart.
    pub fn accepted(&self) -> Filter {
        self.feed.accepted()
    }

    /// The next change, for async code. It is cancel-safe.
    ///
    /// # Errors
    /// Once the subscription has ended, with the cause.
    pub async fn recv(&mut self) -> Result<Change, Error> {
        poll_fn(|cx| self.feed.poll_change(cx)).await
    }

    /// Blocks until the next change.
    ///
    /// # Errors
    /// [`Error::Timeout`] if none comes in time; once the subscription has ended, the cause.
    pub fn wait(&mut self, timeout: Duration) -> Result<Change, Error> {
        self.owner.lifecycle.runs.check_may_block()?;
        block_for(self.recv(), timeout).unwrap_or(Err(Error::Timeout))
    }
}

impl Iterator for Subscription {
    type Item = Change;

    fn next(&mut self) -> Option<Change> {
        self.wait(Duration::MAX).ok()
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let lifecycle = &self.owner.lifecycle;
        lifecycle.feeds.remove(&self.feed, &lifecycle.runs);
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription")
            .field("filter", &self.feed.filter)
            .finish_non_exhaustive()
    }
}
