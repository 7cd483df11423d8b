//! Arrays of messages.

use core::iter::FusedIterator;

use super::envelope::Envelope;
use super::settings::Parser;
use crate::cursor::{self, Cursor};
use crate::syntax::JsonError;
use crate::{Cause, Intent, Invalid, Message};

/// The messages of a batch, each valid or not on its own. There is at least one.
///
/// The grammar of the array, and of the top level of each message in it, has been checked.
///
/// ```
/// use linewire_core::{Frame, Parser};
///
/// let line = br#"[{"jsonrpc":"2.0","method":"tick"}, 3]"#;
/// let Ok(Frame::Batch(batch)) = Parser::default().parse(line) else { panic!() };
/// assert_eq!(batch.map(|item| item.is_ok()).collect::<Vec<_>>(), [true, false]);
/// ```
#[derive(Clone, Debug)]
pub struct Batch<'a> {
    parser: Parser,
    line: &'a str,
    /// The offset of the next element.
    at: usize,
    remaining: usize,
}

impl<'a> Batch<'a> {
    /// Parses the rest of a line as a batch, from its opening bracket.
    pub(super) fn parse(parser: Parser, mut cursor: Cursor<'a>) -> Result<Self, Invalid<'a>> {
        let start = cursor.at;
        cursor.at += 1;
        let mut survey = Survey {
            count: 0,
            intent: Intent::Unknown,
        };
        let walked = survey.walk(parser.strict(false), &mut cursor);
        let line = parser
            .whole_line(cursor, walked)
            .map_err(|invalid| Invalid {
                intent: survey.intent,
                ..invalid
            })?;
        if survey.count == 0 {
            return Err(Cause::EmptyBatch.at(start));
        }
        Ok(Self {
            parser,
            line,
            at: start + 1,
            remaining: survey.count,
        })
    }

    fn element(&self, cursor: &mut Cursor<'a>) -> Result<Message<'a>, Invalid<'a>> {
        let malformed = |error: JsonError| Cause::MalformedEnvelope.at(error.offset);
        if cursor.peek() == Some(b'{') {
            let mut envelope = Envelope::new(self.parser, *cursor);
            envelope.walk(cursor).map_err(malformed)?;
            return envelope.message(self.line);
        }
        let value = cursor.value(self.parser.kernel).map_err(malformed)?;
        Err(Cause::NotAnObject.at(value.start))
    }
}

/// The first walk over a batch.
struct Survey {
    count: usize,
    /// A request if any element is one, else as the first element that has an intent.
    intent: Intent,
}

impl Survey {
    fn walk(&mut self, parser: Parser, cursor: &mut Cursor<'_>) -> Result<(), JsonError> {
        let mut more = !cursor.eat(b']');
        while more {
            if cursor.peek() == Some(b'{') {
                let mut envelope = Envelope::new(parser, *cursor);
                let walked = envelope.walk(cursor);
                if self.intent == Intent::Unknown || envelope.intent() == Intent::Request {
                    self.intent = envelope.intent();
                }
                walked?;
            } else {
                // Nobody reads this element later, and `[[main] ready]` is a log line.
                let value = cursor.value(parser.kernel)?;
                cursor::validate(parser.kernel, value.bytes(cursor.source()))
                    .map_err(|error| error.fault.at(value.start + error.offset))?;
            }
            self.count += 1;
            more = cursor.has_more(b']')?;
        }
        Ok(())
    }
}

impl<'a> Iterator for Batch<'a> {
    type Item = Result<Message<'a>, Invalid<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.remaining = self.remaining.checked_sub(1)?;
        let mut cursor = Cursor::new(self.line.as_bytes(), self.at);
        let element = self.element(&mut cursor);
        cursor.eat(b',');
        self.at = cursor.at;
        Some(element)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.remaining, Some(self.remaining))
    }
}

impl ExactSizeIterator for Batch<'_> {}

impl FusedIterator for Batch<'_> {}
