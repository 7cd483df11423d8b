//! Turns the outcome of a Win32 call into a `Result`.

use std::io;

use windows_sys::core::BOOL;

pub(super) fn check(succeeded: BOOL) -> io::Result<()> {
    if succeeded == 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}
