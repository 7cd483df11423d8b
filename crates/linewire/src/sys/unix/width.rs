//! Widens a pipe while much passes through it.
//!
//! All the pipes of a user share one quota, 64 MiB by default. Past it, every new pipe of every
//! program gets only a page or two (`pipe-user-pages-soft` in pipe(7)).

use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rustix::io::Errno;
use rustix::pipe::{fcntl_getpipe_size, fcntl_setpipe_size};

/// The bytes that this process may still add to pipes.
static ALLOWANCE: AtomicUsize = AtomicUsize::new(16 << 20);

/// What has been done to one pipe.
#[derive(Default)]
pub(super) struct Width {
    first: usize,
    added: usize,
    is_fixed: bool,
}

impl Width {
    /// Gives the pipe the size that the user has asked for, and leaves it at that.
    pub(super) fn fix(&mut self, pipe: &OwnedFd, bytes: usize) {
        self.is_fixed = fcntl_setpipe_size(pipe, bytes).is_ok();
    }

    pub(super) fn widen(&mut self, pipe: &OwnedFd, bytes: usize) {
        if self.is_fixed {
            return;
        }
        let Some(size) = fcntl_getpipe_size(pipe).ok().filter(|&size| size < bytes) else {
            return;
        };
        let more = bytes - size;
        if ALLOWANCE
            .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(more))
            .is_err()
        {
            return;
        }
        if fcntl_setpipe_size(pipe, bytes).is_err() {
            ALLOWANCE.fetch_add(more, Relaxed);
            return;
        }
        if self.added == 0 {
            self.first = size;
        }
        self.added += more;
    }

    /// It gives `false` if the pipe holds more than its first size. No byte is lost either way.
    pub(super) fn restore(&mut self, pipe: &OwnedFd) -> bool {
        // The other end may have widened the pipe before us, and have narrowed it since.
        if self.added > 0
            && fcntl_getpipe_size(pipe).is_ok_and(|size| size > self.first)
            && fcntl_setpipe_size(pipe, self.first) == Err(Errno::BUSY)
        {
            return false;
        }
        ALLOWANCE.fetch_add(std::mem::take(&mut self.added), Relaxed);
        true
    }
}

impl Drop for Width {
    fn drop(&mut self) {
        ALLOWANCE.fetch_add(self.added, Relaxed);
    }
}
