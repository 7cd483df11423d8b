//! The lazy envelope parser.
//!
//! [`quick`] takes the lines that SDKs write. It leaves every other line to [`Parser::walk`],
//! which takes any, and alone decides what is refused.

mod batch;
mod envelope;
mod junk;
mod quick;

pub use batch::Batch;
pub(crate) use envelope::Member;

use crate::cursor::Cursor;
use crate::scan::utf8;
use crate::syntax::{Fault, JsonError};
use crate::{Cause, Frame, Invalid, Kernel};
use envelope::Envelope;

pub(crate) const BOM: &[u8] = "\u{FEFF}".as_bytes();

/// Finds a line's kind, id and method without parsing its payload.
///
/// For a line of valid JSON, it finds what a full parser finds, or refuses the line as invalid
/// JSON-RPC. UTF-8 and the grammar of the top level are always checked. What is nested is checked
/// when it is read, or at once in [`strict`](Self::strict) mode.
///
/// ```
/// use linewire_core::{Frame, Kind, Parser};
///
/// let line = br#"{"method":"add","params":{"id":"inner"},"jsonrpc":"2.0","id":7}"#;
/// let Ok(Frame::Message(message)) = Parser::default().parse(line) else { panic!() };
/// assert_eq!(message.kind(), Kind::Request);
/// assert_eq!(message.id().unwrap().as_u64(), Some(7));
/// assert_eq!(message.payload().unwrap().text(), r#"{"id":"inner"}"#);
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Parser {
    kernel: Kernel,
    strict: bool,
}

impl Parser {
    /// A lazy parser that runs on `kernel`.
    pub const fn new(kernel: Kernel) -> Self {
        Self {
            kernel,
            strict: false,
        }
    }

    /// Whether to check all of a message's JSON before returning it. Off by default.
    #[must_use]
    pub const fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// The kernel that it runs on.
    pub const fn kernel(&self) -> Kernel {
        self.kernel
    }

    /// Parses one line. A byte order mark before it and whitespace around it are ignored.
    ///
    /// # Errors
    /// If the line is neither blank, a message nor a batch.
    #[inline]
    pub fn parse<'a>(&self, line: &'a [u8]) -> Result<Frame<'a>, Invalid<'a>> {
        quick::parse(*self, line)
    }

    #[inline(never)]
    fn walk<'a>(self, line: &'a [u8]) -> Result<Frame<'a>, Invalid<'a>> {
        let mut cursor = Cursor::new(line, if line.starts_with(BOM) { BOM.len() } else { 0 });
        let Some(first) = cursor.peek() else {
            return Ok(Frame::Blank);
        };
        let start = cursor.at;
        let parsed = match first {
            b'{' => self.message(cursor).map(Frame::Message),
            b'[' => Batch::parse(self, cursor).map(Frame::Batch),
            _ => Err(Cause::NotJson.at(start)),
        };
        parsed.map_err(|invalid| junk::explain(self, line, start, invalid))
    }

    /// Parses the rest of a line as one message, from its opening brace.
    fn message<'a>(self, mut cursor: Cursor<'a>) -> Result<crate::Message<'a>, Invalid<'a>> {
        let mut envelope = Envelope::new(self, cursor);
        let walked = envelope.walk(&mut cursor);
        match self.whole_line(cursor, walked) {
            Ok(text) => envelope.message(text),
            Err(invalid) => Err(envelope.refuse(invalid.cause, invalid.offset)),
        }
    }

    /// The line as text, if the walk that stopped at `cursor` went well and took in all of it.
    fn whole_line<'a>(
        self,
        mut cursor: Cursor<'a>,
        walked: Result<(), JsonError>,
    ) -> Result<&'a str, Invalid<'static>> {
        let text = utf8::check(self.kernel, cursor.source());
        match (walked, text) {
            // A tear can fall inside a character.
            (
                Err(JsonError {
                    fault: Fault::Truncated,
                    offset,
                }),
                _,
            ) => Err(Cause::Torn.at(offset)),
            (_, Err(offset)) => Err(Cause::InvalidUtf8.at(offset)),
            (Err(error), _) if error.fault == Fault::TooDeep => {
                Err(Cause::TooDeep.at(error.offset))
            }
            (Err(error), _) => Err(Cause::MalformedEnvelope.at(error.offset)),
            (Ok(()), Ok(text)) => match cursor.peek() {
                None => Ok(text),
                Some(_) if junk::starts_as_message(cursor) => Err(Cause::TwoMessages.at(cursor.at)),
                Some(_) => Err(Cause::TextAfter.at(cursor.at)),
            },
        }
    }
}
