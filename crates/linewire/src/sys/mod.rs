//! What each platform supplies:
//!
//! - `take_stdio`: the stdio guard behind [`Wire::stdio`](crate::Wire::stdio).
//! - `write_stderr`: a blocking write that takes no lock of std's.
//! - `release_free_memory`: hands the allocator's free pages back to the OS.
//! - `ProcessTree`: a launched process and its descendants, with `spawn`, `id`, `exit_signal`,
//!   `try_wait`, `terminate`, `kill` and `is_gone`.

#[cfg(unix)]
mod unix;
#[cfg(unix)]
pub(crate) use unix::*;
#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub(crate) use windows::*;

use crate::{Wire, WireReader};

/// A process that has just been started. On its stdout and stderr, `WouldBlock` means that the
/// pipe is empty: no thread holds bytes that are still to come.
pub(crate) struct Spawned {
    pub(crate) tree: ProcessTree,
    pub(crate) wire: Wire,
    pub(crate) stderr: Option<WireReader>,
}
