//! A list of tools, resources or prompts: found by name, listed in pages, each encoded once.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde::{Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};

use crate::Revision;
use crate::types::Shaped;

pub(super) struct Entry<L, H> {
    pub listing: L,
    pub handler: H,
    encoded: [OnceLock<Box<RawValue>>; Revision::ALL.len()],
}

type Shared<L, H> = Arc<Entry<L, H>>;

/// Entries keep the order in which they were added. A cursor is an entry's place in that order,
/// which no other entry ever takes, so paging through a changing list skips and repeats nothing.
pub(super) struct Registry<L, H> {
    by_name: BTreeMap<Box<str>, (u64, Shared<L, H>)>,
    by_place: BTreeMap<u64, Shared<L, H>>,
    next_place: u64,
}

impl<L, H> Default for Registry<L, H> {
    fn default() -> Self {
        Self {
            by_name: BTreeMap::new(),
            by_place: BTreeMap::new(),
            next_place: 0,
        }
    }
}

impl<L, H> Clone for Registry<L, H> {
    fn clone(&self) -> Self {
        Self {
            by_name: self.by_name.clone(),
            by_place: self.by_place.clone(),
            ..*self
        }
    }
}

impl<L, H> Registry<L, H> {
    /// Adds an entry, or replaces the one of that name and returns it.
    pub fn insert(&mut self, name: &str, listing: L, handler: H) -> Option<Shared<L, H>> {
        let entry = Arc::new(Entry {
            listing,
            handler,
            encoded: Default::default(),
        });
        let place = self
            .by_name
            .get(name)
            .map_or(self.next_place, |(place, _)| *place);
        self.next_place += 1;
        self.by_name
            .insert(name.into(), (place, Arc::clone(&entry)));
        self.by_place.insert(place, entry)
    }

    pub fn remove(&mut self, name: &str) -> Option<Shared<L, H>> {
        let (place, _) = self.by_name.remove(name)?;
        self.by_place.remove(&place)
    }

    pub fn get(&self, name: &str) -> Option<&Shared<L, H>> {
        self.by_name.get(name).map(|(_, entry)| entry)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Shared<L, H>> {
        self.by_place.values()
    }

    /// Up to `size` entries from `start` on, and the place where the next page starts. `None` if
    /// `start` cannot have come from this list.
    pub fn page(
        &self,
        start: u64,
        size: usize,
        revision: Revision,
    ) -> Option<(Page<'_, L, H>, Option<u64>)> {
        let next = self
            .by_place
            .range(start..)
            .nth(size)
            .map(|(place, _)| *place);
        (start <= self.next_place).then_some((
            Page {
                registry: self,
                start,
                size,
                revision,
            },
            next,
        ))
    }
}

/// Serializes as an array of listings.
pub(super) struct Page<'a, L, H> {
    registry: &'a Registry<L, H>,
    start: u64,
    size: usize,
    revision: Revision,
}

impl<L: Shaped + Clone, H> Serialize for Page<'_, L, H> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let entries = self.registry.by_place.range(self.start..).take(self.size);
        to.collect_seq(entries.map(|(_, entry)| {
            entry.encoded[self.revision as usize].get_or_init(|| {
                let shaped = entry.listing.clone().shape(self.revision);
                to_raw_value(&shaped).expect("a JSON object can be encoded")
            })
        }))
    }
}
