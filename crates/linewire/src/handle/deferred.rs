//! The record of a request that is answered later.

use std::fmt::Debug;
use std::sync::Arc;

use linewire_core::Id;

use super::latch::Latch;
use crate::sync::atomic::{AtomicBool, Ordering};

/// Names a batch whose replies are being collected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct BatchKey(pub(crate) u64);

/// A connection that requests are passed on to.
pub(crate) trait Upstream: Debug + Send + Sync {
    fn cancel(&self, number: u64);
}

/// Where a request was passed on to, and the number of that call.
pub(crate) type Forwarded = (Arc<dyn Upstream>, u64);

/// What the connection and the handles share of one deferred request. Once the last handle is gone,
/// the connection fills it again for a later request.
#[derive(Debug, Default)]
pub(crate) struct Deferred {
    /// The id's token, and then the params unless they are large.
    text: String,
    id_len: usize,
    pub(crate) id_hash: u64,
    /// Its place in the order of arrival, from 1.
    pub(crate) serial: u64,
    /// The bytes that it is counted as holding.
    pub(crate) weight: usize,
    pub(crate) batch: Option<BatchKey>,
    pub(crate) cancelled: Latch,
    pub(crate) forwarded: Option<Forwarded>,
    /// Nothing more is sent for it. Only the connection sets it.
    ended: AtomicBool,
}

impl Deferred {
    #[inline]
    pub(crate) fn fill(&mut self, id: Id<'_>, params: &str) {
        let needed = id.text().len() + params.len();
        self.text.clear();
        // Limits count what a call needs, so it may not keep much more from an earlier one.
        self.text.shrink_to(4 * needed + 1024);
        self.text.reserve(needed);
        self.text.push_str(id.text());
        self.text.push_str(params);
        self.id_len = id.text().len();
        self.ended = AtomicBool::new(false);
    }

    /// Tells the handler, and the peer that the request was passed on to.
    pub(crate) fn cancel(&self) {
        self.cancelled.set();
        if let Some((upstream, number)) = &self.forwarded {
            upstream.cancel(*number);
        }
    }

    #[inline]
    pub(crate) fn id(&self) -> Id<'_> {
        Id::from_token(self.id_text())
    }

    #[inline]
    pub(crate) fn id_text(&self) -> &str {
        &self.text[..self.id_len]
    }

    /// It is empty if the params are absent or large.
    #[inline]
    pub(crate) fn params(&self) -> &str {
        &self.text[self.id_len..]
    }

    #[inline]
    pub(crate) fn memory(&self) -> usize {
        size_of::<Self>() + self.text.capacity()
    }

    #[inline]
    pub(crate) fn end(&self) {
        self.ended.store(true, Ordering::Release);
    }

    #[inline]
    pub(crate) fn has_ended(&self) -> bool {
        self.ended.load(Ordering::Acquire)
    }
}
