//! The `tokio_util` codec.

use std::io;

use bytes::{Buf, Bytes, BytesMut};
use linewire::internal::rules::LINE_LIMIT;
use linewire_core::{Encoder, Frame, Parser};
use serde::Serialize;

use crate::inbound::{BadLine, Inbound, Step};
use crate::sink::put_line;

/// A codec for newline-delimited JSON-RPC.
///
/// A bad line is an item, not an error of the stream, so the stream goes on after it. Blank lines
/// are passed over. A line over the limit is a [`BadLine`] as soon as it passes the limit, and is
/// dropped as it arrives; if it turns out to have an id, it is a `BadLine` again when it ends, so
/// that its call can be answered.
///
/// Any `Serialize` value is written as one whole line, or not at all.
///
/// ```
/// use futures_util::StreamExt;
/// use linewire_tokio::Codec;
/// use linewire_tokio::linewire_core::Frame;
/// use tokio_util::codec::FramedRead;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let input = concat!("oops\n", r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#, "\n");
/// let mut lines = FramedRead::new(input.as_bytes(), Codec::new());
///
/// let bad = lines.next().await.unwrap()?.unwrap_err();
/// assert_eq!(bad.diagnostic().excerpt(), "oops");
///
/// let line = lines.next().await.unwrap()??;
/// let Frame::Message(message) = line.frame() else { panic!("a batch") };
/// assert_eq!(message.method().unwrap(), "ping");
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct Codec {
    inbound: Inbound,
    encoder: Encoder,
}

/// A line that holds one message or one batch.
#[derive(Clone, Debug)]
pub struct MessageLine {
    bytes: Bytes,
    parser: Parser,
}

impl MessageLine {
    /// Finds the kind, id, method and payload. Each call walks the line again.
    pub fn frame(&self) -> Frame<'_> {
        self.parser
            .parse(&self.bytes)
            .expect("the line was parsed before")
    }

    /// The line as it was sent, without its LF.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }
}

impl Codec {
    /// A codec with the defaults. Change them before it decodes anything.
    pub fn new() -> Self {
        Self::with(Parser::default(), LINE_LIMIT)
    }

    /// The longest line that is read, in bytes. Default: 64 MiB.
    #[must_use]
    pub fn line_limit(self, bytes: usize) -> Self {
        Self::with(self.inbound.parser, bytes)
    }

    /// Whether payloads are validated too. Default: no.
    #[must_use]
    pub fn strict(self, strict: bool) -> Self {
        Self::with(self.inbound.parser.strict(strict), self.inbound.line_limit)
    }

    fn with(parser: Parser, line_limit: usize) -> Self {
        Self {
            inbound: Inbound::new(parser, line_limit),
            encoder: Encoder::new(parser.kernel()),
        }
    }
}

impl Default for Codec {
    fn default() -> Self {
        Self::new()
    }
}

impl tokio_util::codec::Decoder for Codec {
    type Item = Result<MessageLine, BadLine>;
    type Error = io::Error;

    fn decode(&mut self, input: &mut BytesMut) -> io::Result<Option<Self::Item>> {
        let parser = self.inbound.parser;
        loop {
            match self.inbound.next() {
                Some(Step::Routed(Frame::Blank, _)) => {}
                Some(Step::Routed(_, line)) => {
                    let bytes = match line.shared() {
                        Some(buffer) => buffer.slice_ref(line.bytes()),
                        None => Bytes::copy_from_slice(line.bytes()),
                    };
                    // A codec has no clock to tell when large lines have stopped.
                    self.inbound.reader.trim();
                    return Ok(Some(Ok(MessageLine { bytes, parser })));
                }
                Some(Step::Dropped(bad)) if bad.id().is_none() => {}
                Some(Step::Invalid(bad, _) | Step::Refused(bad) | Step::Dropped(bad)) => {
                    self.inbound.reader.trim();
                    return Ok(Some(Err(bad)));
                }
                None if input.is_empty() => return Ok(None),
                None => {
                    self.inbound.reader.read_from(&mut (&mut *input).reader())?;
                }
            }
        }
    }

    fn decode_eof(&mut self, input: &mut BytesMut) -> io::Result<Option<Self::Item>> {
        if let Some(item) = self.decode(input)? {
            return Ok(Some(item));
        }
        self.inbound.reader.finish();
        self.decode(input)
    }
}

impl<T: Serialize> tokio_util::codec::Encoder<T> for Codec {
    type Error = io::Error;

    fn encode(&mut self, message: T, output: &mut BytesMut) -> io::Result<()> {
        put_line(self.encoder, output, &message)
            .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
    }
}
