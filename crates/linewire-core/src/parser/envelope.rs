//! Walks one message object of any layout, and applies JSON-RPC's rules to it.

use super::settings::Parser;
use crate::cursor::{self, Cursor, Known, Token};
use crate::raw::Raw;
use crate::scan::utf8;
use crate::syntax::{Fault, JsonError};
use crate::{Cause, Id, Intent, Invalid, Message};

/// The members that JSON-RPC defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Member {
    Version,
    Id,
    Method,
    Params,
    Result,
    Error,
}

impl Member {
    const NAMES: [(Self, &str); 6] = [
        (Self::Version, "jsonrpc"),
        (Self::Id, "id"),
        (Self::Method, "method"),
        (Self::Params, "params"),
        (Self::Result, "result"),
        (Self::Error, "error"),
    ];

    pub(crate) fn named(key: Token, source: &[u8]) -> Option<Self> {
        let mut names = Self::NAMES.into_iter();
        names.find_map(|(member, name)| key.spells(source, name).then_some(member))
    }
}

pub(super) struct Envelope<'a> {
    parser: Parser,
    line: &'a [u8],
    start: usize,
    /// By [`Member`]: how often its key was seen, up to 255.
    counts: [u8; 6],
    /// By [`Member`]: its value, once a comma or a brace has followed it.
    values: [Option<Token>; 6],
    first_repeat: Option<usize>,
    payload_error: Option<JsonError>,
    is_closed: bool,
}

impl<'a> Envelope<'a> {
    /// `cursor` stands at the opening brace.
    pub(super) fn new(parser: Parser, cursor: Cursor<'a>) -> Self {
        Self {
            parser,
            line: cursor.source(),
            start: cursor.at,
            counts: [0; 6],
            values: [None; 6],
            first_repeat: None,
            payload_error: None,
            is_closed: false,
        }
    }

    /// Moves `cursor` past the object. Only a fault in the top level's grammar stops it, so the
    /// id is found even when it comes after another fault.
    pub(super) fn walk(&mut self, cursor: &mut Cursor<'a>) -> Result<(), JsonError> {
        cursor.at += 1;
        let mut more = !cursor.eat(b'}');
        while more {
            let key = cursor.key(self.parser.kernel)?;
            let member = Member::named(key, self.line);
            if let Some(member) = member {
                if self.has(member) {
                    self.first_repeat.get_or_insert(key.start);
                }
                self.counts[member as usize] = self.counts[member as usize].saturating_add(1);
            }
            let mut value = cursor.value(self.parser.kernel)?;
            // Nobody will read a member that JSON-RPC does not define, so it is checked now.
            if (self.parser.strict || member.is_none()) && value.known == Known::Nothing {
                self.validate(&mut value);
            }
            more = cursor.has_more(b'}')?;
            if let Some(member) = member {
                self.values[member as usize] = Some(value);
            }
        }
        self.is_closed = true;
        Ok(())
    }

    fn validate(&mut self, value: &mut Token) {
        match cursor::validate(self.parser.kernel, value.bytes(self.line)) {
            Ok(()) => value.known = Known::Valid,
            Err(error) => {
                self.payload_error
                    .get_or_insert(error.fault.at(value.start + error.offset));
            }
        }
    }

    fn has(&self, member: Member) -> bool {
        self.counts[member as usize] > 0
    }

    pub(super) fn intent(&self) -> Intent {
        let has_outcome = self.has(Member::Result) || self.has(Member::Error);
        Intent::infer(
            self.has(Member::Method),
            has_outcome,
            self.has(Member::Id) || !self.is_closed,
        )
    }

    #[cold]
    pub(super) fn refuse(&self, cause: Cause, offset: usize) -> Invalid<'a> {
        let id = self.values[Member::Id as usize]
            .filter(|_| self.counts[Member::Id as usize] == 1)
            .and_then(|token| Id::parse(core::str::from_utf8(token.bytes(self.line)).ok()?));
        Invalid {
            cause,
            offset,
            intent: self.intent(),
            id,
        }
    }

    /// The message, after a walk that went well. `text` is the line.
    pub(super) fn message(&self, text: &'a str) -> Result<Message<'a>, Invalid<'a>> {
        self.judge(text)
            .map_err(|(cause, offset)| self.refuse(cause, offset))
    }

    fn judge(&self, text: &'a str) -> Result<Message<'a>, (Cause, usize)> {
        match (self.payload_error, self.first_repeat) {
            (Some(error), _) if error.fault == Fault::TooDeep => {
                return Err((Cause::TooDeep, error.offset));
            }
            (Some(error), _) => return Err((Cause::MalformedPayload, error.offset)),
            (None, Some(offset)) => return Err((Cause::RepeatedMember, offset)),
            (None, None) => {}
        }
        let [version, id, method, params, result, error] = self.values;
        if !version.is_some_and(|token| token.spells(self.line, "2.0")) {
            return Err((
                Cause::BadVersion,
                version.map_or(self.start, |token| token.start),
            ));
        }

        let raw = |token: Token| Raw::of_token(text, token, self.parser.kernel);
        let not_null = |token: &Token| !raw(*token).is_null();
        let read_id = |token| raw(token).as_id().ok_or((Cause::BadId, token.start));
        match (method, result, error) {
            (Some(method), None, None) => {
                let method = raw(method)
                    .as_str()
                    .ok_or((Cause::BadMethod, method.start))?;
                let params = params.filter(not_null);
                if let Some(params) =
                    params.filter(|token| !matches!(self.line[token.start], b'{' | b'['))
                {
                    return Err((Cause::BadParams, params.start));
                }
                let params = params.map(raw);
                Ok(match id.map(read_id).transpose()? {
                    Some(id) => Message::Request { id, method, params },
                    None => Message::Notification { method, params },
                })
            }
            (None, Some(result), None) => Ok(Message::Result {
                id: read_id(id.ok_or((Cause::MissingId, self.start))?)?,
                result: raw(result),
            }),
            (None, None, Some(error)) => Ok(Message::Error {
                id: id.filter(not_null).map(read_id).transpose()?,
                error: raw(error),
            }),
            (Some(method), ..) => Err((Cause::MethodWithResponse, method.start)),
            (None, Some(_), Some(error)) => Err((Cause::ResultWithError, error.start)),
            (None, None, None) => Err((Cause::MissingMethod, self.start)),
        }
    }
}

impl Parser {
    /// Parses the rest of a line as one message, from its opening brace.
    pub(super) fn message<'a>(self, mut cursor: Cursor<'a>) -> Result<Message<'a>, Invalid<'a>> {
        let mut envelope = Envelope::new(self, cursor);
        let walked = envelope.walk(&mut cursor);
        match self.whole_line(cursor, walked) {
            Ok(text) => envelope.message(text),
            Err(invalid) => Err(envelope.refuse(invalid.cause, invalid.offset)),
        }
    }

    /// The line as text, if the walk that stopped at `cursor` went well and took in all of it.
    pub(super) fn whole_line<'a>(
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
                Some(_) if starts_as_message(cursor) => Err(Cause::TwoMessages.at(cursor.at)),
                Some(_) => Err(Cause::TextAfter.at(cursor.at)),
            },
        }
    }
}

/// Whether an object with a key, or an array of such, starts at `cursor`.
pub(super) fn starts_as_message(mut cursor: Cursor<'_>) -> bool {
    cursor.eat(b'[');
    cursor.eat(b'{') && cursor.eat(b'"')
}
