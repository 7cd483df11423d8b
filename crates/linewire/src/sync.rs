//! The primitives that cross threads, which loom replaces when it checks their races.

use std::sync::PoisonError;
#[cfg(not(linewire_loom))]
pub(crate) use std::sync::{Condvar, Mutex, MutexGuard, atomic};

#[cfg(linewire_loom)]
pub(crate) use loom::sync::{Condvar, Mutex, MutexGuard, atomic};

/// No user's code runs under our locks, so a poisoned one still guards sound state.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn wait<'a, T>(condvar: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    condvar.wait(guard).unwrap_or_else(PoisonError::into_inner)
}
