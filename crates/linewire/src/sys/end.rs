//! The two directions of a wire.

use std::fmt;
use std::io::{self, IoSlice, Read, Write};
#[cfg(unix)]
use std::os::fd::BorrowedFd;
use std::task::Waker;

/// One direction of a wire. It never blocks, and says when to try again in one of two ways.
pub(crate) trait End: Send {
    /// A descriptor that can be polled.
    #[cfg(unix)]
    fn pollable_fd(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    /// Whether it is a pipe whose `O_NONBLOCK` we have set, and so may clear for a while.
    #[cfg(unix)]
    fn may_block(&self) -> bool {
        false
    }

    /// Takes what to wake, if there is no descriptor. One that is always ready ignores it.
    fn set_waker(&mut self, _waker: Waker) {}

    /// Whether the far side is known to have closed, if there is no descriptor to report that.
    fn has_hung_up(&self) -> bool {
        false
    }

    /// Whether the last read left room in its buffer, so that the next would probably fail.
    fn was_read_short(&self) -> bool {
        false
    }

    /// Asks the OS to let a pipe hold this many bytes.
    fn widen(&mut self, _bytes: usize) {}

    /// Asks the OS to hold about this many unread bytes at most, and never to widen the pipe.
    fn limit_buffer(&mut self, _bytes: usize) {}

    /// Undoes `widen`. It gives `false` while the pipe holds too much for that.
    fn restore_width(&mut self) -> bool {
        true
    }
}

pub(crate) trait ReadEnd: End + Read {}
impl<T: End + Read> ReadEnd for T {}

pub(crate) trait WriteEnd: End + Write {}
impl<T: End + Write> WriteEnd for T {}

/// The input of a [`Wire`](crate::Wire). Reads never block, but fail with `WouldBlock`.
///
/// To learn when to read again, poll its descriptor if it has one, or else set a waker.
pub struct WireReader(pub(crate) Box<dyn ReadEnd>);

/// The output of a [`Wire`](crate::Wire). Writes and flushes never block, but fail with `WouldBlock`.
///
/// To learn when to try again, poll its descriptor if it has one, or else set a waker. Bytes have
/// left the process once a flush has succeeded. Dropping it closes this direction.
pub struct WireWriter(pub(crate) Box<dyn WriteEnd>);

impl WireReader {
    /// The descriptor to poll. Use it for nothing else: it may be in blocking mode.
    #[cfg(unix)]
    pub fn pollable_fd(&self) -> Option<BorrowedFd<'_>> {
        self.0.pollable_fd()
    }

    /// Whether the far side has closed, for a reader with no descriptor. Input may still be unread.
    pub fn has_hung_up(&self) -> bool {
        self.0.has_hung_up()
    }

    /// Sets what is woken when a reader with no descriptor becomes ready. Set it before reading.
    pub fn set_waker(&mut self, waker: Waker) {
        self.0.set_waker(waker);
    }
}

impl WireWriter {
    /// The descriptor to poll. Use it for nothing else: it may be in blocking mode.
    #[cfg(unix)]
    pub fn pollable_fd(&self) -> Option<BorrowedFd<'_>> {
        self.0.pollable_fd()
    }

    /// Sets what is woken when a writer with no descriptor becomes ready. Set it before writing.
    pub fn set_waker(&mut self, waker: Waker) {
        self.0.set_waker(waker);
    }
}

impl Read for WireReader {
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for WireWriter {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        self.0.write_vectored(slices)
    }

    #[inline]
    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl fmt::Debug for WireReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WireReader").finish_non_exhaustive()
    }
}

impl fmt::Debug for WireWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WireWriter").finish_non_exhaustive()
    }
}
