//! Windows, where no pipe can be polled, so threads do the waiting.

mod error;
mod job;
mod overlapped;
mod pipe;
mod process;
mod program;
mod signal;
mod stdio;

pub(crate) use process::ProcessTree;
pub(crate) use program::Program;
pub(crate) use signal::EndSignal;
pub(crate) use stdio::{stderr_room, take_stdio, write_stderr};

/// The heap hands large blocks back to the OS as they are freed.
pub(crate) fn release_free_memory() {}

/// There never is one, since a thread reads stdin.
pub(crate) enum BlockingInput {}

impl BlockingInput {
    pub(crate) fn begin(_: &super::end::WireReader) -> Option<Self> {
        None
    }

    pub(crate) fn run(self, _: impl FnOnce()) -> Option<Self> {
        match self {}
    }
}

pub(crate) fn interrupt_input() {}
