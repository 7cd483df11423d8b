//! Finds a key that an object has twice, with eight bytes of memory for each key.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use linewire_core::internal::checked_end;
use linewire_core::{JsonStr, Raw};

/// An entry is a key's hash above this many bits of its offset in the payload.
const OFFSET_BITS: u32 = 40;

thread_local!(static ARE_ALLOWED: Cell<bool> = const { Cell::new(false) });

/// Runs `decode`, in which only the decoded type itself can refuse a key that is given twice.
pub fn allowing_repeated_keys<T>(decode: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            ARE_ALLOWED.set(self.0);
        }
    }
    let _restore = Restore(ARE_ALLOWED.replace(true));
    decode()
}

/// The keys of the open objects, those of the innermost last.
#[derive(Default)]
pub(super) struct SeenKeys(Vec<u64>);

impl SeenKeys {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<u64>()
    }

    #[inline]
    pub(super) fn truncate(&mut self, len: usize) {
        self.0.truncate(len);
    }

    /// Notes a key that means `key`, and whose opening quote is at `offset`.
    pub(super) fn push(&mut self, key: &str, offset: usize) {
        self.0
            .push(hash(key.as_bytes()) << OFFSET_BITS | offset as u64);
    }

    /// A key that stands twice among those from index `first` on.
    pub(super) fn repeated<'t>(&mut self, first: usize, payload: Raw<'t>) -> Option<JsonStr<'t>> {
        let key = |entry: u64| {
            let (text, start) = (payload.text(), (entry % (1 << OFFSET_BITS)) as usize);
            let end = checked_end(payload.kernel(), text.as_bytes(), start, 0).ok()?;
            Raw::new(&text[start..end], payload.kernel()).as_str()
        };
        let entries = &mut self.0[first..];
        entries.sort_unstable();
        for same_hash in entries.chunk_by(|a, b| a >> OFFSET_BITS == b >> OFFSET_BITS) {
            for (index, &later) in same_hash.iter().enumerate() {
                for &earlier in &same_hash[..index] {
                    let (earlier, later) = (key(earlier)?, key(later)?);
                    if earlier.chars().eq(later.chars()) {
                        return Some(later).filter(|_| !ARE_ALLOWED.get());
                    }
                }
            }
        }
        None
    }
}

/// A hash with random constants, so that a peer cannot choose keys that collide.
fn hash(key: &[u8]) -> u64 {
    static SEEDS: LazyLock<[u64; 2]> =
        LazyLock::new(|| [0, 1].map(|n| RandomState::new().hash_one(n)));
    let [start, factor] = *SEEDS;
    let mix = |state: u64, word: u64| {
        let product = u128::from(state ^ word) * u128::from(factor | 1);
        product as u64 ^ (product >> 64) as u64
    };
    let (words, tail) = key.as_chunks();
    let state = words
        .iter()
        .fold(start, |state, &word| mix(state, u64::from_le_bytes(word)));
    let last = tail
        .iter()
        .fold(1, |word, &byte| word << 8 | u64::from(byte));
    mix(mix(state, last), 0)
}
