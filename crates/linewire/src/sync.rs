//! The primitives that cross threads, which loom replaces when it checks their races.

use std::sync::PoisonError;
#[cfg(not(all(test, linewire_loom)))]
pub(crate) use std::{
    sync::{Condvar, Mutex, MutexGuard, atomic},
    thread, thread_local as per_thread,
};

#[cfg(all(test, linewire_loom))]
pub(crate) use loom::{
    sync::{Condvar, Mutex, MutexGuard, atomic},
    thread,
};

/// loom's threads share one real thread, and its own macro takes no `const` block.
#[cfg(all(test, linewire_loom))]
macro_rules! per_thread {
    (static $name:ident: $type:ty = const { $value:expr }) => {
        loom::thread_local!(static $name: $type = $value);
    };
}
#[cfg(all(test, linewire_loom))]
pub(crate) use per_thread;

/// No user's code runs under our locks, so a poisoned one still guards sound state.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn wait<'a, T>(condvar: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    condvar.wait(guard).unwrap_or_else(PoisonError::into_inner)
}
