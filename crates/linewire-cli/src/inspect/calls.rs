//! The calls that one side has open, in bounded memory.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;

use linewire_core::Id;

use super::entry::Place;
use crate::judge::Question;

/// The most calls that are followed at once. Past it, the oldest is forgotten.
pub const CALL_LIMIT: usize = 100_000;

/// A request that awaits its reply.
#[derive(Clone, Debug)]
pub struct OpenCall {
    /// The id as it was written, escaped and cut short.
    pub id: String,
    pub method: Rc<str>,
    pub tool: Option<Rc<str>>,
    pub question: Question,
    /// A hash of the method and of the name or URI that it is about.
    pub subject: u64,
    pub place: Place,
    /// The number of its row in the timeline.
    pub row: u64,
    pub is_cancelled: bool,
}

impl OpenCall {
    /// A subscription stays open, and is ended by a cancellation.
    pub fn is_subscription(&self) -> bool {
        &*self.method == "subscriptions/listen"
    }

    /// The microseconds from the request to a later line.
    pub fn time_until(&self, later: Place) -> Option<u64> {
        Some(later.us?.saturating_sub(self.place.us?))
    }
}

/// Open calls, keyed by a hash of the id's value, so that a long id costs no memory.
#[derive(Debug, Default)]
pub struct OpenCalls {
    hasher: RandomState,
    serials: HashMap<u64, u64>,
    in_order: BTreeMap<u64, (u64, OpenCall)>,
    opened: u64,
    /// The highest number that has been an id.
    pub highest_id: Option<u64>,
    /// How many calls were forgotten while still open.
    pub forgotten: u64,
}

impl OpenCalls {
    /// Opens a call, and keeps at most `limit`. Returns any open call that had the same id.
    pub fn open(&mut self, id: Id<'_>, call: OpenCall, limit: usize) -> Option<OpenCall> {
        let earlier = self.close(id).filter(|call| !call.is_cancelled);
        if self.in_order.len() >= limit
            && let Some((_, (key, oldest))) = self.in_order.pop_first()
        {
            self.serials.remove(&key);
            self.forgotten += u64::from(!oldest.is_cancelled);
        }
        let key = self.hasher.hash_one(id);
        self.opened += 1;
        self.highest_id = self.highest_id.max(id.as_u64());
        self.serials.insert(key, self.opened);
        self.in_order.insert(self.opened, (key, call));
        earlier
    }

    pub fn get(&mut self, id: Id<'_>) -> Option<&mut OpenCall> {
        let serial = self.serials.get(&self.hasher.hash_one(id))?;
        self.in_order.get_mut(serial).map(|(_, call)| call)
    }

    pub fn close(&mut self, id: Id<'_>) -> Option<OpenCall> {
        let serial = self.serials.remove(&self.hasher.hash_one(id))?;
        self.in_order.remove(&serial).map(|(_, call)| call)
    }

    /// Whether this side has made any call.
    pub fn is_used(&self) -> bool {
        self.opened > 0
    }

    /// The calls that have neither a reply nor a cancellation, oldest first.
    pub fn into_waiting(self) -> impl Iterator<Item = OpenCall> {
        let open = self.in_order.into_values().map(|(_, call)| call);
        open.filter(|call| !call.is_cancelled)
    }
}
