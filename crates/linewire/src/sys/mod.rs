//! Byte streams and processes, as each operating system has them.
//!
//! A [`wire`] is two [`end`]s, each a descriptor that never blocks or a [`bridge`] to a thread.
//! Each platform supplies:
//!
//! - `take_stdio`: the redirection behind [`claim_stdio`](crate::claim_stdio).
//! - `write_stderr`: a blocking write that takes none of the standard library's locks.
//! - `stderr_room`: how many bytes stderr is expected to take without blocking.
//! - `release_free_memory`: hands the allocator's free pages back to the OS.
//! - `EndSignal`: SIGTERM and Ctrl-C, as something that a loop can wait for.
//! - `BlockingInput` and `interrupt_input`: a sleep in a read of stdin, and the way to end it.
//! - `Program`: a command that can be started many times.
//! - `ProcessTree`: a launched process and its descendants, with `id`, `exit_signal`, `try_wait`,
//!   `terminate`, `kill` and `is_gone`.

mod bridge;
pub(crate) mod end;
pub(crate) mod spawn;
pub(crate) mod wire;

#[cfg(unix)]
mod unix;
#[cfg(unix)]
pub(crate) use unix::*;
#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub(crate) use windows::*;
