//! Keeps a panic in users' code from ending the loop.

use std::panic::{self, AssertUnwindSafe};

/// Runs users' code, and says whether it returned without a panic.
#[inline]
pub fn shield(code: impl FnOnce()) -> bool {
    panic::catch_unwind(AssertUnwindSafe(code))
        .map_err(drop_payload)
        .is_ok()
}

/// A panic's payload is users' code too, and may panic when it is dropped. The payload of that
/// second panic is leaked, since it could do the same.
#[cold]
fn drop_payload(payload: Box<dyn std::any::Any + Send>) {
    if let Err(second) = panic::catch_unwind(AssertUnwindSafe(|| drop(payload))) {
        std::mem::forget(second);
    }
}
