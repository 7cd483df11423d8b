//! Tells the runtime when a half of a wire is worth trying again.
#![allow(unsafe_code)]

use std::io;
#[cfg(unix)]
use std::os::fd::{BorrowedFd, OwnedFd};
use std::task::{Context, Poll, Waker, ready};

use linewire::{WireReader, WireWriter};
#[cfg(unix)]
use tokio::io::{Interest, unix::AsyncFd};

/// What the two halves have in common.
pub(crate) trait Half {
    #[cfg(unix)]
    fn pollable(&self) -> Option<(BorrowedFd<'_>, Interest)>;

    fn wake_through(&mut self, waker: Waker);
}

impl Half for WireReader {
    #[cfg(unix)]
    fn pollable(&self) -> Option<(BorrowedFd<'_>, Interest)> {
        Some((self.pollable_fd()?, Interest::READABLE))
    }

    fn wake_through(&mut self, waker: Waker) {
        self.set_waker(waker);
    }
}

impl Half for WireWriter {
    #[cfg(unix)]
    fn pollable(&self) -> Option<(BorrowedFd<'_>, Interest)> {
        Some((self.pollable_fd()?, Interest::WRITABLE))
    }

    fn wake_through(&mut self, waker: Waker) {
        self.set_waker(waker);
    }
}

/// A half's registration with the runtime, made when it first would block.
#[derive(Debug, Default)]
pub(crate) struct Readiness {
    /// A duplicate, since one socket can be both halves and a descriptor registers only once.
    #[cfg(unix)]
    fd: Option<AsyncFd<OwnedFd>>,
}

impl Readiness {
    /// Calls `operation` until it does not say that it would block.
    pub(crate) fn poll<H: Half, T>(
        &mut self,
        cx: &mut Context<'_>,
        half: &mut H,
        mut operation: impl FnMut(&mut H) -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        // A half that is always ready must not starve the runtime's other tasks.
        let budget = ready!(tokio::task::coop::poll_proceed(cx));
        let result = ready!(self.poll_half(cx, half, |half| loop {
            match operation(half) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Poll::Pending,
                result => return Poll::Ready(result),
            }
        }));
        budget.made_progress();
        Poll::Ready(result)
    }

    fn poll_half<H: Half, T>(
        &mut self,
        cx: &mut Context<'_>,
        half: &mut H,
        mut attempt: impl FnMut(&mut H) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        #[cfg(unix)]
        while let Some((_, interest)) = half.pollable() {
            let guard = match &self.fd {
                Some(fd) if interest.is_readable() => Some(ready!(fd.poll_read_ready(cx))?),
                Some(fd) => Some(ready!(fd.poll_write_ready(cx))?),
                None => None,
            };
            match (attempt(half), guard) {
                (Poll::Pending, Some(mut guard)) => guard.clear_ready(),
                (Poll::Pending, None) => self.fd = half.pollable().map(register).transpose()?,
                (done, _) => return done,
            }
        }
        half.wake_through(cx.waker().clone());
        attempt(half)
    }
}

#[cfg(unix)]
fn register((fd, interest): (BorrowedFd<'_>, Interest)) -> io::Result<AsyncFd<OwnedFd>> {
    let fd = fd.try_clone_to_owned()?;
    // SAFETY: an `OwnedFd` stays open and the same until it is dropped, and nothing here takes it
    // out of the `AsyncFd` or replaces it.
    Ok(unsafe { AsyncFd::register_with_interest(fd, interest) }?)
}
