//! Keeps the stderr of a launched server out of text that a model will read.

use std::cell::Cell;

thread_local!(static HIDES_STDERR: Cell<bool> = const { Cell::new(false) });

/// Runs `format`, during which no client error displays a server's stderr. A flag is the only way
/// to reach one that `anyhow` or a user's own error type has wrapped.
pub(crate) fn without_stderr<T>(format: impl FnOnce() -> T) -> T {
    let before = HIDES_STDERR.replace(true);
    let formatted = format();
    HIDES_STDERR.set(before);
    formatted
}

pub(crate) fn hides_stderr() -> bool {
    HIDES_STDERR.get()
}
