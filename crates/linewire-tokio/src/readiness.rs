//! Tells the runtime when a half of a wire is worth trying again.
#![allow(unsafe_code)]

use std::io;
#[cfg(unix)]
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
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

/// A half, and its registration with the runtime, which is made when it first would block.
///
/// The half's own descriptor is registered, so waiting works when the process has none to spare.
#[derive(Debug)]
pub(crate) struct Registered<H> {
    /// This field comes first so that it is dropped before the half closes the descriptor.
    #[cfg(unix)]
    registration: Option<AsyncFd<RawFd>>,
    half: H,
}

impl<H: Half> Registered<H> {
    pub(crate) fn new(half: H) -> Self {
        Self {
            #[cfg(unix)]
            registration: None,
            half,
        }
    }

    /// Calls `operation` until it does not say that it would block.
    pub(crate) fn poll<T>(
        &mut self,
        cx: &mut Context<'_>,
        mut operation: impl FnMut(&mut H) -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        // A half that is always ready must not starve the runtime's other tasks.
        let budget = ready!(tokio::task::coop::poll_proceed(cx));
        let result = ready!(self.poll_half(cx, &mut operation));
        budget.made_progress();
        Poll::Ready(result)
    }

    fn poll_half<T>(
        &mut self,
        cx: &mut Context<'_>,
        operation: &mut impl FnMut(&mut H) -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        #[cfg(unix)]
        while let Some((_, interest)) = self.half.pollable() {
            let guard = match &self.registration {
                Some(fd) if interest.is_readable() => Some(ready!(fd.poll_read_ready(cx))?),
                Some(fd) => Some(ready!(fd.poll_write_ready(cx))?),
                None => None,
            };
            match (attempt(&mut self.half, &mut *operation), guard) {
                (Poll::Pending, Some(mut guard)) => guard.clear_ready(),
                (Poll::Pending, None) => self.register()?,
                (done, _) => return done,
            }
        }
        self.half.wake_through(cx.waker().clone());
        attempt(&mut self.half, operation)
    }

    /// Calls `operation` without the runtime. Nothing is woken if the result is `Pending`.
    pub(crate) fn attempt<T>(
        &mut self,
        operation: impl FnMut(&mut H) -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        attempt(&mut self.half, operation)
    }

    #[cfg(unix)]
    fn register(&mut self) -> io::Result<()> {
        if let Some((fd, interest)) = self.half.pollable() {
            // SAFETY: a half keeps its descriptor open and unchanged for its whole life. No
            // operation in this crate replaces the half, and the registration is dropped first.
            let registration = unsafe { AsyncFd::register_with_interest(fd.as_raw_fd(), interest) };
            self.registration = Some(registration?);
        }
        Ok(())
    }

    pub(crate) fn deregister(&mut self) {
        #[cfg(unix)]
        {
            self.registration = None;
        }
    }
}

impl Registered<WireReader> {
    /// Whether the peer is known to have closed its end, although input may still be unread.
    pub(crate) fn has_hung_up(&mut self) -> bool {
        #[cfg(unix)]
        if (self.registration.is_some() || self.register().is_ok())
            && let Some(fd) = &self.registration
        {
            let readiness = fd.poll_read_ready(&mut Context::from_waker(Waker::noop()));
            return matches!(readiness, Poll::Ready(Ok(guard)) if guard.ready().is_read_closed());
        }
        self.half.has_hung_up()
    }
}

fn attempt<H, T>(
    half: &mut H,
    mut operation: impl FnMut(&mut H) -> io::Result<T>,
) -> Poll<io::Result<T>> {
    loop {
        match operation(half) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Poll::Pending,
            result => return Poll::Ready(result),
        }
    }
}
