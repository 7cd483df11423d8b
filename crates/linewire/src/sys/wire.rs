//! The byte streams that connections run over.

use std::io::{self, Read, Write};
#[cfg(unix)]
use std::os::fd::OwnedFd;

use super::bridge;
use super::end::{WireReader, WireWriter};
#[cfg(unix)]
use super::unix::descriptor::{private_reader, private_writer};

/// A pair of byte streams for one connection: stdio, pipes, a socket, or any reader and writer.
///
/// See [`LoopThread`](crate::LoopThread) for an example.
#[derive(Debug)]
pub struct Wire {
    pub(crate) reader: WireReader,
    pub(crate) writer: WireWriter,
}

impl Wire {
    pub(crate) fn join((reader, writer): (WireReader, WireWriter)) -> Self {
        Self { reader, writer }
    }

    /// Runs over two pipes, or other descriptors. Pipes and sockets are made non-blocking, so
    /// nobody else should be using them.
    #[cfg(unix)]
    pub fn from_fds(input: impl Into<OwnedFd>, output: impl Into<OwnedFd>) -> io::Result<Self> {
        let reader = private_reader(input.into())?;
        Ok(Self {
            reader,
            writer: private_writer(output.into())?,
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

    /// Asks the OS to hold no more than about `bytes` of output that the peer has not read.
    ///
    /// A pipe usually holds 64 KiB and a socket more, and a slow reader has to get through all of
    /// that before it sees a fresh message. The price is less throughput. It has an effect on
    /// sockets, and on Linux also on pipes, whose smallest size is one page.
    #[must_use]
    pub fn limit_output_buffer(mut self, bytes: usize) -> Self {
        self.writer.0.limit_buffer(bytes);
        self
    }

    /// Gives the two directions, for a loop of your own.
    pub fn split(self) -> (WireReader, WireWriter) {
        (self.reader, self.writer)
    }
}
