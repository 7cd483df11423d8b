//! The ring's memory, which a reader holds only while it has unread bytes.
//!
//! The readers of one thread take turns with the same few rings, so an idle connection has none,
//! and a busy one finds its ring in the cache.

use std::cell::RefCell;
use std::mem;

use linewire_core::{Splitter, Storage};

/// The most rings that a thread keeps.
const KEPT: usize = 4;

thread_local! {
    static FREE: RefCell<Vec<(usize, Splitter<Memory>)>> = const { RefCell::new(Vec::new()) };
}

/// The bytes of a ring, or none.
pub(super) struct Memory(Box<[u8]>);

pub(super) struct Ring {
    pub(super) splitter: Splitter<Memory>,
    pub(super) size: usize,
    has_memory: bool,
}

impl Ring {
    pub(super) fn new(size: usize) -> Self {
        Self {
            splitter: without_memory(),
            size,
            has_memory: false,
        }
    }

    /// The room for the next read.
    #[inline]
    pub(super) fn spare(&mut self) -> &mut [u8] {
        if !mem::replace(&mut self.has_memory, true) {
            let free = FREE.try_with(|free| {
                let mut free = free.borrow_mut();
                let index = free.iter().rposition(|(size, _)| *size == self.size)?;
                Some(free.swap_remove(index).1)
            });
            let new = || Splitter::new(Memory(vec![0; self.size].into()));
            self.splitter = free.ok().flatten().unwrap_or_else(new);
        }
        self.splitter.spare()
    }

    /// Hands the memory to the thread, unless it holds unread bytes.
    pub(super) fn give_back(&mut self) {
        if self.splitter.pending().is_empty() && mem::take(&mut self.has_memory) {
            let splitter = mem::replace(&mut self.splitter, without_memory());
            // This fails while the thread is ending, and the memory is then freed.
            let _ = FREE.try_with(|free| {
                let mut free = free.borrow_mut();
                if free.len() == KEPT {
                    free.remove(0);
                }
                free.push((self.size, splitter));
            });
        }
    }
}

fn without_memory() -> Splitter<Memory> {
    Splitter::new(Memory(Box::default()))
}

impl Storage for Memory {
    /// A splitter insists on some capacity. One without memory is only asked for empty windows.
    #[inline]
    fn capacity(&self) -> usize {
        self.0.len().max(1)
    }

    #[inline]
    fn is_mirrored(&self) -> bool {
        false
    }

    #[inline]
    fn window(&self, start: usize, len: usize) -> &[u8] {
        &self.0[start..start + len]
    }

    #[inline]
    fn window_mut(&mut self, start: usize, len: usize) -> &mut [u8] {
        &mut self.0[start..start + len]
    }
}
