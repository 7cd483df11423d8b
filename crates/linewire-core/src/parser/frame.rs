//! Reads a line of any layout as a message, a batch or a refusal.

use super::batch::Batch;
use super::junk;
use super::settings::Parser;
use crate::cursor::Cursor;
use crate::syntax::BOM;
use crate::{Cause, Invalid, Message};

/// The content of one line.
#[derive(Clone, Debug)]
pub enum Frame<'a> {
    /// Nothing but whitespace.
    Blank,
    /// One message.
    Message(Message<'a>),
    /// An array of messages.
    Batch(Batch<'a>),
}

impl Parser {
    #[inline(never)]
    pub(super) fn walk<'a>(self, line: &'a [u8]) -> Result<Frame<'a>, Invalid<'a>> {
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
}
