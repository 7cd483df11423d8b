//! Locking.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks past a panic: no lock here guards a change that a panic could leave half made.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
