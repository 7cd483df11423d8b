//! The byte streams that connections run over.

pub(crate) mod bridge;

use std::io::{self, IoSlice, Read, Write};
#[cfg(unix)]
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Mutex;
use std::task::Waker;
use std::{fmt, mem};

use crate::sync::unpoisoned;
use crate::sys;

/// One direction of a wire. It never blocks, and says when to try again in one of two ways.
pub(crate) trait End: Send {
    /// A descriptor that can be polled.
    #[cfg(unix)]
    fn pollable_fd(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    /// Takes what to wake, if there is no descriptor. One that is always ready ignores it.
    fn set_waker(&mut self, _waker: Waker) {}

    /// Whether the far side is known to have closed, if there is no descriptor to report that.
    fn has_hung_up(&self) -> bool {
        false
    }

    /// Asks the OS to carry this many bytes at a time. It takes back only what it has added.
    fn set_width(&mut self, _bytes: usize) {}
}

pub(crate) trait ReadEnd: End + Read {}
impl<T: End + Read> ReadEnd for T {}

pub(crate) trait WriteEnd: End + Write {}
impl<T: End + Write> WriteEnd for T {}

/// A pair of byte streams for one connection: stdio, pipes, a socket, or any reader and writer.
///
/// See [`LoopThread`](crate::LoopThread) for an example.
#[derive(Debug)]
pub struct Wire {
    pub(crate) reader: WireReader,
    pub(crate) writer: WireWriter,
}

enum Stdio {
    Untouched,
    Claimed(Wire),
    Taken,
}

static STDIO: Mutex<Stdio> = Mutex::new(Stdio::Untouched);

/// Reserves stdin and stdout for the protocol. Call it at the top of `main`, so that nothing which
/// the program or its libraries print while they start can reach the client.
///
/// The two streams move to private descriptors that subprocesses do not inherit, where
/// [`serve_stdio`](crate::serve_stdio) and [`Wire::stdio`] find them. From then on, for the life of
/// the process, what is printed to stdout goes to stderr, and stdin is empty. If stderr is the wire
/// itself (`2>&1`) and is not a terminal, what is printed to either is dropped. Calling it again
/// does nothing.
///
/// ```
/// fn main() -> std::io::Result<()> {
///     linewire::claim_stdio()?;
///     println!("This banner goes to stderr.");
///     linewire::serve_stdio(|request: linewire::Request<'_>| request.reply("pong"))
/// }
/// ```
pub fn claim_stdio() -> io::Result<()> {
    let mut stdio = unpoisoned(STDIO.lock());
    if let Stdio::Untouched = *stdio {
        // After a failure stdout may already lead to stderr, so there is no second attempt.
        *stdio = Stdio::Taken;
        *stdio = Stdio::Claimed(sys::take_stdio()?);
    }
    Ok(())
}

impl Wire {
    /// Takes this process's stdin and stdout. It works once in a process, and calls
    /// [`claim_stdio`] if the program has not.
    pub fn stdio() -> io::Result<Self> {
        claim_stdio()?;
        match mem::replace(&mut *unpoisoned(STDIO.lock()), Stdio::Taken) {
            Stdio::Claimed(wire) => Ok(wire),
            _ => Err(io::Error::new(
                io::ErrorKind::AlreadyExists,
                "stdin and stdout have already been taken",
            )),
        }
    }

    /// Runs over two pipes, or other descriptors. Pipes and sockets are made non-blocking, so
    /// nobody else should be using them.
    #[cfg(unix)]
    pub fn from_fds(input: impl Into<OwnedFd>, output: impl Into<OwnedFd>) -> io::Result<Self> {
        let reader = sys::private_reader(input.into())?;
        Ok(Self {
            reader,
            writer: sys::private_writer(output.into())?,
        })
    }

    /// Runs over one connected stream socket, which is made non-blocking.
    #[cfg(unix)]
    pub fn from_socket(socket: impl Into<OwnedFd>) -> io::Result<Self> {
        let socket = socket.into();
        Self::from_fds(socket.try_clone()?, socket)
    }

    /// Runs over any blocking reader and writer, at the price of a thread and a copy for each.
    pub fn from_blocking(
        input: impl Read + Send + 'static,
        output: impl Write + Send + 'static,
    ) -> io::Result<Self> {
        Ok(Self {
            reader: bridge::reader(input, |_| false)?,
            writer: bridge::writer(output)?,
        })
    }

    /// Gives the two directions, for a loop of your own.
    pub fn split(self) -> (WireReader, WireWriter) {
        (self.reader, self.writer)
    }
}

/// The input of a [`Wire`]. Reads never block, but fail with `WouldBlock`.
///
/// To learn when to read again, poll its descriptor if it has one, or else set a waker.
pub struct WireReader(pub(crate) Box<dyn ReadEnd>);

/// The output of a [`Wire`]. Writes and flushes never block, but fail with `WouldBlock`.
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
