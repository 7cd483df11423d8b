//! Async halves of a [`Wire`].

use std::io::{self, Read, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use linewire::{Wire, WireReader, WireWriter};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::readiness::Registered;

/// Takes over the process's stdin and stdout, behind the guard of [`Wire::stdio`].
///
/// Unlike tokio's own `stdin` and `stdout`, these use no thread for pipes and sockets, and a
/// pending read never holds up the runtime's shutdown.
///
/// ```
/// use futures_util::StreamExt;
/// use linewire_tokio::Codec;
/// use tokio_util::codec::FramedRead;
///
/// #[tokio::main(flavor = "current_thread")]
/// async fn main() -> std::io::Result<()> {
///     let (input, _output) = linewire_tokio::stdio()?;
///     eprintln!("{} lines", FramedRead::new(input, Codec::new()).count().await);
///     Ok(())
/// }
/// ```
///
/// # Errors
///
/// Those of [`Wire::stdio`].
pub fn stdio() -> io::Result<(AsyncWireReader, AsyncWireWriter)> {
    Wire::stdio().map(split)
}

/// Splits `wire` into halves for tokio. Using them needs a runtime with I/O enabled.
///
/// ```
/// use linewire_tokio::linewire::Wire;
/// use tokio::io::AsyncReadExt;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> std::io::Result<()> {
/// let wire = Wire::from_blocking(&b"hello"[..], std::io::sink())?;
/// let (mut input, _output) = linewire_tokio::split(wire);
/// let mut text = String::new();
/// input.read_to_string(&mut text).await?;
/// assert_eq!(text, "hello");
/// # Ok(())
/// # }
/// ```
pub fn split(wire: Wire) -> (AsyncWireReader, AsyncWireWriter) {
    let (reader, writer) = wire.split();
    (
        AsyncWireReader(Registered::new(reader)),
        AsyncWireWriter(Some(Registered::new(writer))),
    )
}

/// The reading half of a wire.
#[derive(Debug)]
pub struct AsyncWireReader(pub(crate) Registered<WireReader>);

/// The writing half of a wire. Shutting it down, or dropping it, closes that direction.
#[derive(Debug)]
pub struct AsyncWireWriter(pub(crate) Option<Registered<WireWriter>>);

impl AsyncRead for AsyncWireReader {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let count = ready!(
            self.0
                .poll(cx, |reader| reader.read(buffer.initialize_unfilled()))
        )?;
        buffer.advance(count);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for AsyncWireWriter {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let writer = self.0.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        writer.poll(cx, |writer| writer.write(bytes))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Some(writer) = &mut self.0 else {
            return Poll::Ready(Ok(()));
        };
        let flushed = ready!(writer.poll(cx, Write::flush));
        // A socket that stayed registered would wake the runtime at each of the peer's reads.
        writer.deregister();
        Poll::Ready(flushed)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let flushed = ready!(self.as_mut().poll_flush(cx));
        self.0 = None;
        Poll::Ready(flushed)
    }
}
