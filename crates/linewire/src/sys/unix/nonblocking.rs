//! Sets `O_NONBLOCK` on stdin or stdout for as long as we use it.
//!
//! The flag belongs to the open file, which a wrapper script may share and use after us.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::process;
use std::sync::{Mutex, OnceLock};

use rustix::fs::{OFlags, fcntl_getfl};
use rustix::io::{fcntl_dupfd_cloexec, ioctl_fionbio};

use crate::sync::unpoisoned;

/// A copy of each descriptor whose flag has to be cleared again.
static CHANGED: Mutex<Vec<OwnedFd>> = Mutex::new(Vec::new());
/// The process that set the flags. A fork of it runs the exit handler too, and must do nothing.
static OWNER: OnceLock<u32> = OnceLock::new();

/// Clears the flag again when it is dropped, or else when the process exits.
pub(super) struct Nonblocking(Option<i32>);

impl Nonblocking {
    pub(super) fn set(fd: &OwnedFd) -> io::Result<Self> {
        if fcntl_getfl(fd)?.contains(OFlags::NONBLOCK) {
            return Ok(Self(None));
        }
        OWNER.get_or_init(|| {
            // SAFETY: the handler is a plain function, which does not unwind.
            unsafe { libc::atexit(at_exit) };
            process::id()
        });
        let copy = fcntl_dupfd_cloexec(fd, 3)?;
        ioctl_fionbio(&copy, true)?;
        let number = copy.as_raw_fd();
        unpoisoned(CHANGED.lock()).push(copy);
        Ok(Self(Some(number)))
    }

    pub(super) fn was_set_by_us(&self) -> bool {
        self.0.is_some()
    }
}

impl Drop for Nonblocking {
    fn drop(&mut self) {
        restore(|fd| Some(fd.as_raw_fd()) == self.0);
    }
}

extern "C" fn at_exit() {
    restore(|_| true);
}

fn restore(is_chosen: impl Fn(&OwnedFd) -> bool) {
    if OWNER.get() == Some(&process::id()) {
        for fd in unpoisoned(CHANGED.lock()).extract_if(.., |fd| is_chosen(fd)) {
            let _ = ioctl_fionbio(fd, false);
        }
    }
}
