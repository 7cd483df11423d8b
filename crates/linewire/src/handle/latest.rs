//! Notifications that wait to be sent, of which only the newest for each key is kept.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::deferred::Deferred;

/// The waiting notifications, in the order in which their keys first came.
#[derive(Default)]
pub(crate) struct Latest {
    /// The entries from `places.len()` on are spare, and are kept for their buffers.
    entries: Vec<Entry>,
    places: HashTable<usize>,
    hasher: DefaultHashBuilder,
}

#[derive(Default)]
pub(crate) struct Entry {
    pub(crate) key: String,
    pub(crate) line: Vec<u8>,
    /// The call that the notification belongs to. Each call has keys of its own.
    pub(crate) about: Option<Arc<Deferred>>,
    hash: u64,
}

impl Latest {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// Makes `line` the value of `key`. For a key that is new, this gives its place in `entries`.
    pub(crate) fn set(
        &mut self,
        about: Option<&Arc<Deferred>>,
        key: &str,
        line: &[u8],
    ) -> Option<usize> {
        let (entries, call) = (&mut self.entries, about.map(Arc::as_ptr));
        let hash = self.hasher.hash_one((call, key));
        let known = self.places.find(hash, |&place| {
            entries[place].key == key && entries[place].about.as_ref().map(Arc::as_ptr) == call
        });
        if let Some(&place) = known {
            line.clone_into(&mut entries[place].line);
            return None;
        }
        let place = self.places.len();
        if place == entries.len() {
            entries.push(Entry::default());
        }
        let entry = &mut entries[place];
        key.clone_into(&mut entry.key);
        line.clone_into(&mut entry.line);
        (entry.about, entry.hash) = (about.cloned(), hash);
        self.places
            .insert_unique(hash, place, |&place| entries[place].hash);
        Some(place)
    }

    pub(crate) fn entries(&self) -> &[Entry] {
        &self.entries[..self.places.len()]
    }

    /// Takes out the entries of one call, and gives each of their lines to `take`.
    pub(crate) fn remove_about(&mut self, call: &Arc<Deferred>, mut take: impl FnMut(&[u8])) {
        let is_about = |entry: &Entry| entry.about.as_ref().is_some_and(|it| Arc::ptr_eq(it, call));
        if !self.entries().iter().any(is_about) {
            return;
        }
        for entry in std::mem::take(self).entries() {
            if is_about(entry) {
                take(&entry.line);
            } else {
                self.set(entry.about.as_ref(), &entry.key, &entry.line);
            }
        }
    }

    pub(crate) fn clear(&mut self) {
        for entry in &mut self.entries[..self.places.len()] {
            entry.about = None;
        }
        self.places.clear();
    }
}
