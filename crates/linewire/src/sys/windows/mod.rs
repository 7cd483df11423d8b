//! Windows, where no pipe can be polled, so threads do the waiting.

mod job;
mod overlapped;
mod pipe;
mod process;
mod shim;
mod stdio;

use std::io;

use windows_sys::core::BOOL;

pub(crate) use process::ProcessTree;
pub(crate) use stdio::{take_stdio, write_stderr};

/// The heap hands large blocks back to the OS as they are freed.
pub(crate) fn release_free_memory() {}

fn check(succeeded: BOOL) -> io::Result<()> {
    if succeeded == 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}
