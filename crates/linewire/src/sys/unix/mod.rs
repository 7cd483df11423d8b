//! Linux, macOS and the other Unixes.

mod action;
mod blocking_input;
pub(super) mod descriptor;
mod heap;
mod nonblocking;
mod process;
mod program;
mod signal;
mod stdio;
#[cfg(target_os = "linux")]
mod width;

pub(crate) use blocking_input::{BlockingInput, interrupt_input};
pub(crate) use heap::release_free_memory;
pub(crate) use process::ProcessTree;
pub(crate) use program::Program;
pub(crate) use signal::EndSignal;
pub(crate) use stdio::{stderr_room, take_stdio, write_stderr};
