//! A list of tools, resources or prompts: found by name, listed in pages, each encoded once.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use foldhash::fast::FixedState;
use hashbrown::HashMap;
use linewire::EncodeError;
use linewire::internal::Output;

use crate::revision::Revision;
use crate::types::{ObjectWriter, Shaped};

/// The listing of an entry that is never listed.
pub(super) struct Unlisted;

impl Shaped for Unlisted {
    fn write_members(&self, _: Revision, _: &mut ObjectWriter<'_>) -> Result<(), EncodeError> {
        Ok(())
    }
}

pub(super) struct Entry<H> {
    pub handler: H,
    listing: Box<dyn Shaped + Send + Sync>,
    encoded: [OnceLock<Box<[u8]>>; Revision::ALL.len()],
    /// An entry shares this with those that replace it, so that removing the name reaches them all.
    removed: Arc<AtomicBool>,
}

impl<H> Entry<H> {
    #[inline]
    pub fn is_removed(&self) -> bool {
        self.removed.load(Ordering::Acquire)
    }

    pub fn write_listing(&self, revision: Revision, out: &mut Output) -> Result<(), EncodeError> {
        let encoded = &self.encoded[revision as usize];
        if encoded.get().is_none() {
            let mut listing = Output::default();
            self.listing.write_object(revision, &mut listing)?;
            encoded.get_or_init(|| listing.written_since(0).into());
        }
        out.copy(encoded.get().map_or(&[], |bytes| bytes));
        Ok(())
    }
}

/// Entries keep the order in which they were added. A cursor is an entry's place in that order,
/// which no other entry ever takes, so paging through a changing list skips and repeats nothing.
pub(super) struct Registry<H> {
    /// Only the server's author adds names, so the hash needs no random key.
    by_name: HashMap<Box<str>, (u64, Arc<Entry<H>>), FixedState>,
    by_place: BTreeMap<u64, Arc<Entry<H>>>,
    next_place: u64,
}

/// Some entries, and the place where the next page starts.
pub(super) type Page<H> = (Vec<Arc<Entry<H>>>, Option<u64>);

impl<H> Default for Registry<H> {
    fn default() -> Self {
        Self {
            by_name: HashMap::default(),
            by_place: BTreeMap::new(),
            next_place: 0,
        }
    }
}

impl<H> Registry<H> {
    /// Adds an entry, or replaces the one of that name and returns it.
    pub fn insert(
        &mut self,
        name: &str,
        listing: impl Shaped + Send + Sync + 'static,
        handler: H,
    ) -> Option<Arc<Entry<H>>> {
        let known = self.by_name.get(name);
        let place = known.map_or(self.next_place, |(place, _)| *place);
        let entry = Arc::new(Entry {
            handler,
            listing: Box::new(listing),
            encoded: Default::default(),
            removed: known.map_or_else(Arc::default, |(_, entry)| Arc::clone(&entry.removed)),
        });
        self.next_place += 1;
        self.by_name
            .insert(name.into(), (place, Arc::clone(&entry)));
        self.by_place.insert(place, entry)
    }

    pub fn remove(&mut self, name: &str) -> Option<Arc<Entry<H>>> {
        let (place, entry) = self.by_name.remove(name)?;
        entry.removed.store(true, Ordering::Release);
        self.by_place.remove(&place)
    }

    #[inline(always)]
    pub fn get(&self, name: &str) -> Option<&Arc<Entry<H>>> {
        // Every request looks among the methods first, and most servers have none of their own.
        if self.by_name.is_empty() {
            return None;
        }
        self.by_name.get(name).map(|(_, entry)| entry)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Entry<H>>> {
        self.by_place.values()
    }

    /// Up to `size` entries from `start` on. `None` if `start` cannot have come from this list.
    pub fn page(&self, start: u64, size: usize) -> Option<Page<H>> {
        let mut entries = self.by_place.range(start..);
        let page = entries
            .by_ref()
            .take(size)
            .map(|(_, entry)| Arc::clone(entry));
        (start <= self.next_place)
            .then_some((page.collect(), entries.next().map(|(place, _)| *place)))
    }
}
