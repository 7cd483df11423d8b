//! A user's own descriptor.

use std::io::{self, ErrorKind};
use std::mem;
use std::ops::ControlFlow;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use super::poller::{Channel, Watcher};
use super::registration::Source;
use super::task::Next;
use crate::shield::shield;
use crate::sys::end::End;

pub(super) struct Watch<F> {
    descriptor: Duplicate,
    channel: Channel,
    is_watched: bool,
    is_ready: bool,
    callback: F,
}

/// epoll takes each descriptor once, so each direction watches a duplicate of its own.
struct Duplicate(OwnedFd);

impl End for Duplicate {
    fn pollable_fd(&self) -> Option<BorrowedFd<'_>> {
        Some(self.0.as_fd())
    }
}

impl<F> Watch<F> {
    pub(super) fn new(descriptor: OwnedFd, channel: Channel, callback: F) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&descriptor, true)?;
        Ok(Self {
            descriptor: Duplicate(descriptor),
            channel,
            is_watched: false,
            is_ready: true,
            callback,
        })
    }
}

impl<F: FnMut() -> io::Result<ControlFlow<()>>> Source for Watch<F> {
    fn notice(&mut self) {
        self.is_ready = true;
    }

    fn drive(&mut self, watcher: &Watcher<'_>) -> Next {
        if !mem::replace(&mut self.is_watched, true)
            && let Err(error) = watcher.watch_descriptor(&self.descriptor, self.channel)
            // This is how epoll refuses a regular file, which is always ready.
            && error.kind() != ErrorKind::PermissionDenied
        {
            return fail(error);
        }
        if !self.is_ready {
            return Next::Wait(None);
        }
        let mut outcome = None;
        shield(|| outcome = Some((self.callback)()));
        match outcome.unwrap_or_else(|| Err(io::Error::other("its callback panicked"))) {
            Ok(ControlFlow::Continue(())) => Next::Again,
            Ok(ControlFlow::Break(())) => Next::Done(None),
            Err(error) if error.kind() == ErrorKind::Interrupted => Next::Again,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                self.is_ready = false;
                Next::Wait(None)
            }
            Err(error) => fail(error),
        }
    }

    fn leave(&mut self, watcher: &Watcher<'_>) {
        watcher.unwatch(&self.descriptor);
    }
}

/// The loop returns the error only when it ends, which may be much later.
fn fail(error: io::Error) -> Next {
    crate::log::write(&format_args!("a descriptor is no longer watched: {error}"));
    Next::Done(Some(error))
}
