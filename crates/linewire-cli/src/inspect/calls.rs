//! The calls that one side has open, in bounded memory.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;

use linewire_core::Id;

use crate::judge::Question;
use crate::term;

/// The most calls that are followed at once. Past it, the oldest is forgotten.
const LIMIT: usize = 100_000;

/// A request that awaits its reply.
#[derive(Debug)]
pub struct OpenCall {
    /// The id as it was written, escaped and cut short.
    pub id: String,
    pub method: Rc<str>,
    pub question: Question,
    pub line: u64,
    pub us: Option<u64>,
    pub cancelled: bool,
}

/// Open calls, keyed by a hash of the id's value, so that a long id costs no memory.
#[derive(Debug, Default)]
pub struct OpenCalls {
    hasher: RandomState,
    serials: HashMap<u64, u64>,
    in_order: BTreeMap<u64, (u64, OpenCall)>,
    opened: u64,
    /// How many calls were forgotten while still open.
    pub forgotten: u64,
}

impl OpenCalls {
    /// Opens a call. Returns the open call that had the same id, if there was one.
    pub fn open(
        &mut self,
        id: Id<'_>,
        method: Rc<str>,
        question: Question,
        line: u64,
        us: Option<u64>,
    ) -> Option<OpenCall> {
        let earlier = self.close(id).filter(|call| !call.cancelled);
        if self.in_order.len() == LIMIT
            && let Some((_, (key, oldest))) = self.in_order.pop_first()
        {
            self.serials.remove(&key);
            self.forgotten += u64::from(!oldest.cancelled);
        }
        let call = OpenCall {
            id: term::excerpt(id.text(), 64),
            method,
            question,
            line,
            us,
            cancelled: false,
        };
        let key = self.hasher.hash_one(id);
        self.opened += 1;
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

    /// The calls that are still owed a reply, oldest first. A subscription is owed none.
    pub fn unanswered(self) -> impl Iterator<Item = OpenCall> {
        let open = self.in_order.into_values().map(|(_, call)| call);
        open.filter(|call| !call.cancelled && &*call.method != "subscriptions/listen")
    }
}
