//! The primitives that cross threads, which loom replaces when it checks their races.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LockResult, PoisonError};
#[cfg(not(all(test, linewire_loom)))]
pub(crate) use std::{
    sync::{Condvar, Mutex, MutexGuard, atomic},
    thread_local as per_thread,
};

#[cfg(all(test, linewire_loom))]
pub(crate) use loom::sync::{Condvar, Mutex, MutexGuard, atomic};

/// loom's threads share one real thread, and its own macro takes no `const` block.
#[cfg(all(test, linewire_loom))]
macro_rules! per_thread {
    (static $name:ident: $type:ty = const { $value:expr }) => {
        loom::thread_local!(static $name: $type = $value);
    };
}
#[cfg(all(test, linewire_loom))]
pub(crate) use per_thread;

/// A number from 1 that no other thread has. A `ThreadId` does not fit in an atomic.
#[inline]
pub(crate) fn thread_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    per_thread!(static NUMBER: Cell<u64> = const { Cell::new(0) });
    NUMBER.with(|number| {
        if number.get() == 0 {
            number.set(NEXT.fetch_add(1, Ordering::Relaxed));
        }
        number.get()
    })
}

/// No lock of ours guards a change that a panic could leave half made.
pub fn unpoisoned<T>(result: LockResult<T>) -> T {
    result.unwrap_or_else(PoisonError::into_inner)
}

/// Locks past a panic.
pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    unpoisoned(mutex.lock())
}
