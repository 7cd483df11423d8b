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

use crate::{Wire, WireReader};

/// A process that has just been started.
pub(crate) struct Spawned {
    pub(crate) tree: ProcessTree,
    pub(crate) wire: Wire,
    pub(crate) stderr: Option<WireReader>,
}
