//! The table of the peer's requests that were deferred and have not ended.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use hashbrown::HashTable;
use linewire_core::Id;

use super::batch::BatchKey;
use crate::handle::latch::Latch;
use crate::handle::responder::Deferred;
use crate::owned_id::OwnedId;
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::{Config, Payload, Responder};

/// What a deferred call costs beyond its id and params, roughly.
const OVERHEAD: usize = 512;

/// A deferred call that waits for its turn to run.
pub(super) struct Waiting {
    pub(super) call: Arc<Deferred>,
    pub(super) params: Option<Payload>,
    pub(super) start: Box<dyn FnOnce(Responder) + Send>,
}

#[derive(Default)]
pub(super) struct Served {
    in_flight: HashTable<Arc<Deferred>>,
    hasher: RandomState,
    serial: u64,
    waiting: BTreeMap<u64, Waiting>,
    waiting_bytes: usize,
    /// Responders that exist. A cancelled call counts until its worker lets go, or a flood of
    /// calls and cancellations would pile up work without bound.
    running: usize,
    running_bytes: usize,
}

impl Served {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.in_flight.is_empty()
    }

    #[inline]
    pub(super) fn find(&self, id: Id<'_>) -> Option<&Arc<Deferred>> {
        if self.is_empty() {
            return None;
        }
        self.in_flight
            .find(self.hasher.hash_one(id), |call| call.id.get() == id)
    }

    /// Every call in flight, in the order of arrival.
    pub(super) fn all(&self) -> Vec<Arc<Deferred>> {
        let mut calls: Vec<_> = self.in_flight.iter().cloned().collect();
        calls.sort_unstable_by_key(|call| call.serial);
        calls
    }

    pub(super) fn insert(
        &mut self,
        id: Id<'_>,
        params_len: usize,
        batch: Option<BatchKey>,
    ) -> Arc<Deferred> {
        self.serial += 1;
        let call = Arc::new(Deferred {
            id: OwnedId::new(id),
            id_hash: self.hasher.hash_one(id),
            serial: self.serial,
            weight: id.text().len() + params_len + OVERHEAD,
            batch,
            cancelled: Latch::default(),
            ended: AtomicBool::new(false),
        });
        self.in_flight
            .insert_unique(call.id_hash, call.clone(), |call| call.id_hash);
        call
    }

    /// Frees the call's id, and drops the call if it has not started.
    pub(super) fn end(&mut self, call: &Arc<Deferred>) {
        call.ended.store(true, Ordering::Release);
        if let Ok(entry) = self
            .in_flight
            .find_entry(call.id_hash, |c| Arc::ptr_eq(c, call))
        {
            entry.remove();
        }
        if self.waiting.remove(&call.serial).is_some() {
            self.waiting_bytes -= call.weight;
        }
    }

    pub(super) fn can_run(&self, config: &Config) -> bool {
        self.running < config.running_limit && self.running_bytes < config.backlog_limit
    }

    pub(super) fn started(&mut self, call: &Deferred) {
        self.running += 1;
        self.running_bytes += call.weight;
    }

    pub(super) fn stopped(&mut self, call: &Deferred) {
        self.running -= 1;
        self.running_bytes -= call.weight;
    }

    #[inline]
    pub(super) fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub(super) fn can_wait(&self, config: &Config) -> bool {
        self.waiting_bytes < config.waiting_limit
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
