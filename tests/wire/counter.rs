//! An allocator that counts for each thread apart, so that tests can run side by side.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub allocations: u64,
    /// The sizes of all blocks, with each new size of a block that was grown.
    pub total: usize,
    pub live: isize,
    pub peak: isize,
}

const NONE: Usage = Usage {
    allocations: 0,
    total: 0,
    live: 0,
    peak: 0,
};

thread_local!(static USAGE: Cell<Usage> = const { Cell::new(NONE) });

/// Starts this thread's count afresh.
pub fn reset() {
    USAGE.set(NONE);
}

pub fn usage() -> Usage {
    USAGE.get()
}

fn count(freed: usize, taken: usize) {
    let mut usage = USAGE.get();
    usage.allocations += u64::from(taken > 0);
    usage.total = usage.total.wrapping_add(taken);
    usage.live += taken as isize - freed as isize;
    usage.peak = usage.peak.max(usage.live);
    USAGE.set(usage);
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to `System` as it came, and counting neither allocates nor unwinds.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(0, layout.size());
        // SAFETY: our caller owes what `System` asks.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(layout.size(), 0);
        // SAFETY: the block came from `System`, with this layout.
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(layout.size(), size);
        // SAFETY: the block came from `System`, with this layout.
        unsafe { System.realloc(block, layout, size) }
    }
}
