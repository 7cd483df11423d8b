//! The table of the peer's requests that were deferred and have not ended.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::{DefaultHashBuilder, HashTable};
use linewire_core::Id;

use crate::handle::deferred::{BatchKey, Deferred, Forwarded};
use crate::{Config, Payload, Responder};

/// What a deferred call costs beyond its id and params, roughly.
const OVERHEAD: usize = 512;
/// The most memory in records that wait to be filled again.
const MOST_SPARE_BYTES: usize = 1 << 20;

/// A deferred call that waits for its turn to run.
pub(super) struct Waiting {
    pub(super) call: Arc<Deferred>,
    pub(super) large_params: Option<Box<Payload>>,
    pub(super) start: Box<dyn FnOnce(Responder) + Send>,
}

#[derive(Default)]
pub(super) struct Served {
    in_flight: HashTable<Arc<Deferred>>,
    hasher: DefaultHashBuilder,
    /// How many calls there have been.
    pub(super) serial: u64,
    waiting: BTreeMap<u64, Waiting>,
    waiting_bytes: usize,
    /// Responders that exist. A cancelled call counts until its worker lets go, or a flood of
    /// calls and cancellations would pile up work without bound.
    pub(super) running: usize,
    pub(super) running_bytes: usize,
    /// Records that nobody else holds.
    spare: Vec<Arc<Deferred>>,
    spare_bytes: usize,
}

impl Served {
    /// Whether every call has ended, and every handler has let go of its responder.
    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        self.in_flight.is_empty() && self.running == 0
    }

    #[inline(always)]
    pub(super) fn find(&self, id: Id<'_>) -> Option<&Arc<Deferred>> {
        if self.in_flight.is_empty() {
            return None;
        }
        self.find_by_hash(id)
    }

    fn find_by_hash(&self, id: Id<'_>) -> Option<&Arc<Deferred>> {
        let hash = self.hasher.hash_one(id);
        self.in_flight
            .find(hash, |call| call.id_hash == hash && call.id() == id)
    }

    pub(super) fn has_newer_than(&self, serial: u64) -> bool {
        self.in_flight.iter().any(|call| call.serial > serial)
    }

    /// Every call in flight, in the order of arrival.
    pub(super) fn all(&self) -> Vec<Arc<Deferred>> {
        let mut calls: Vec<_> = self.in_flight.iter().cloned().collect();
        calls.sort_unstable_by_key(|call| call.serial);
        calls
    }

    /// Makes the record of a call whose params have `params_len` bytes, of which it keeps `kept`.
    #[inline]
    pub(super) fn insert(
        &mut self,
        id: Id<'_>,
        (kept, params_len): (&str, usize),
        batch: Option<BatchKey>,
        forwarded: Option<Forwarded>,
    ) -> Arc<Deferred> {
        let spare = self.spare.pop();
        self.spare_bytes -= spare.as_ref().map_or(0, |call| call.memory());
        let mut call = spare.unwrap_or_default();
        let record = Arc::get_mut(&mut call).expect("nobody else holds a spare record");
        self.serial += 1;
        record.fill(id, kept);
        record.id_hash = self.hasher.hash_one(id);
        record.serial = self.serial;
        record.weight = id.text().len() + params_len + OVERHEAD;
        record.batch = batch;
        record.forwarded = forwarded;
        self.in_flight
            .insert_unique(call.id_hash, call.clone(), |call| call.id_hash);
        call
    }

    /// Frees the call's id, and drops the call if it has not started.
    #[inline]
    pub(super) fn end(&mut self, call: &Arc<Deferred>) {
        call.end();
        if let Ok(entry) = self
            .in_flight
            .find_entry(call.id_hash, |c| Arc::ptr_eq(c, call))
        {
            entry.remove();
        }
        if self.has_waiting() && self.waiting.remove(&call.serial).is_some() {
            self.waiting_bytes -= call.weight;
        }
    }

    /// Takes the record of a call that has ended, and keeps it if no handle to it is left.
    #[inline]
    pub(super) fn recycle(&mut self, mut call: Arc<Deferred>) {
        let Some(record) = Arc::get_mut(&mut call) else {
            return call.cancelled.forget_callbacks();
        };
        record.cancelled.reset();
        record.forwarded = None;
        if self.spare_bytes + record.memory() <= MOST_SPARE_BYTES {
            self.spare_bytes += record.memory();
            self.spare.push(call);
        }
    }

    pub(super) fn trim(&mut self) {
        (self.spare, self.spare_bytes) = (Vec::new(), 0);
        self.in_flight.shrink_to_fit(|call| call.id_hash);
    }

    #[inline]
    pub(super) fn can_run(&self, config: &Config) -> bool {
        self.running < config.running_limit && self.running_bytes < config.backlog_limit
    }

    #[inline]
    pub(super) fn started(&mut self, call: &Deferred) {
        self.running += 1;
        self.running_bytes += call.weight;
    }

    #[inline]
    pub(super) fn stopped(&mut self, call: &Deferred) {
        self.running -= 1;
        self.running_bytes -= call.weight;
    }

    #[inline]
    pub(super) fn has_waiting(&self) -> bool {
        self.waiting_bytes > 0
    }

    #[inline]
    pub(super) fn count_waiting(&self) -> usize {
        self.waiting.len()
    }

    pub(super) fn is_waiting(&self, call: &Deferred) -> bool {
        self.waiting.contains_key(&call.serial)
    }

    /// Whether the queue of waiting calls is at its limit. One call always fits.
    #[inline]
    pub(super) fn is_crowded(&self, config: &Config) -> bool {
        self.has_waiting() && self.waiting_bytes >= config.waiting_limit
    }

    pub(super) fn push_waiting(&mut self, waiting: Waiting) {
        self.waiting_bytes += waiting.call.weight;
        self.waiting.insert(waiting.call.serial, waiting);
    }

    pub(super) fn pop_waiting(&mut self) -> Option<Waiting> {
        let (_, waiting) = self.waiting.pop_first()?;
        self.waiting_bytes -= waiting.call.weight;
        Some(waiting)
    }
}
