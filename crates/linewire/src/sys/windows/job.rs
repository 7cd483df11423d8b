//! The job object that holds a launched process and all that it starts.

#![allow(unsafe_code)]

use std::io;
use std::os::windows::io::{AsRawHandle, BorrowedHandle, HandleOrNull, OwnedHandle};
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{HANDLE, NTSTATUS, RtlNtStatusToDosError};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOBOBJECT_BASIC_ACCOUNTING_INFORMATION,
    JobObjectBasicAccountingInformation, QueryInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{INFINITE, WaitForSingleObject};

use super::error::check;

/// The exit code of a killed process, as with `std::process::Child::kill`.
const KILLED: u32 = 1;

// std does not give out the handle of the first thread, and the documented way to find it again
// is a snapshot of every thread on the machine.
#[link(name = "ntdll")]
unsafe extern "system" {
    fn NtResumeProcess(process: HANDLE) -> NTSTATUS;
}

/// It has no limits set. No descendant may leave it, and it kills nothing when our process dies:
/// as on Unix, the server then sees the end of its input and can finish its work.
pub(super) struct Job(OwnedHandle);

impl Job {
    pub(super) fn new() -> io::Result<Self> {
        // SAFETY: neither attributes nor a name are needed. The result is null or ours alone.
        let job = unsafe { HandleOrNull::from_raw_handle(CreateJobObjectW(null(), null())) };
        let job = job.try_into().map_err(|_| io::Error::last_os_error())?;
        Ok(Self(job))
    }

    /// Takes in a process that was created suspended, and then lets it run.
    pub(super) fn adopt(&self, process: BorrowedHandle<'_>) -> io::Result<()> {
        let process = process.as_raw_handle();
        // SAFETY: both handles are open.
        check(unsafe { AssignProcessToJobObject(self.0.as_raw_handle(), process) })?;
        // SAFETY: the handle is open.
        let status = unsafe { NtResumeProcess(process) };
        if status < 0 {
            // SAFETY: it only looks a number up.
            let code = unsafe { RtlNtStatusToDosError(status) };
            return Err(io::Error::from_raw_os_error(code.cast_signed()));
        }
        Ok(())
    }

    pub(super) fn kill(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), KILLED) };
    }

    pub(super) fn is_empty(&self) -> bool {
        let mut counts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        // SAFETY: the handle is open, and `counts` has the type and the size that the class needs.
        let succeeded = unsafe {
            QueryInformationJobObject(
                self.0.as_raw_handle(),
                JobObjectBasicAccountingInformation,
                (&raw mut counts).cast(),
                size_of_val(&counts) as u32,
                null_mut(),
            )
        };
        check(succeeded).is_ok() && counts.ActiveProcesses == 0
    }
}

pub(super) fn wait_for_exit(process: OwnedHandle) {
    // SAFETY: the handle is open.
    unsafe { WaitForSingleObject(process.as_raw_handle(), INFINITE) };
}
