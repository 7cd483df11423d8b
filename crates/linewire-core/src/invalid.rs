//! Lines that hold no message, and what can still be learned from them.

use core::fmt;

use crate::Id;

/// Why a line was refused, with what is needed to answer it or to fail the call it answers.
///
/// ```
/// use linewire_core::{Cause, Intent, Parser};
///
/// let invalid = Parser::default().parse(br#"{"id":7,"method":"echo","params":{"te"#).unwrap_err();
/// assert_eq!((invalid.cause(), invalid.intent()), (Cause::Torn, Intent::Request));
/// assert_eq!(invalid.id().unwrap().as_u64(), Some(7));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Invalid<'a> {
    pub(crate) cause: Cause,
    pub(crate) offset: usize,
    pub(crate) intent: Intent,
    pub(crate) id: Option<Id<'a>>,
}

impl<'a> Invalid<'a> {
    /// What is wrong.
    pub fn cause(&self) -> Cause {
        self.cause
    }

    /// The byte offset of the fault in the line.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// What the line seems meant to be.
    pub fn intent(&self) -> Intent {
        self.intent
    }

    /// The id, if just one was seen, it is valid, and a comma or a brace follows it.
    pub fn id(&self) -> Option<Id<'a>> {
        self.id
    }

    /// The id that an error in answer may carry: the [`id`](Self::id), if the line is a request.
    /// Any other line's could end a call that has nothing to do with it.
    pub fn request_id(&self) -> Option<Id<'a>> {
        self.id().filter(|_| self.intent() == Intent::Request)
    }
}

impl fmt::Display for Invalid<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (at byte {})", self.cause, self.offset)
    }
}

impl core::error::Error for Invalid<'_> {}

/// What a refused line seems meant to be, from the members that were seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Intent {
    /// It has a method, and has an id or broke off where one might follow.
    Request,
    /// It has a method, and ended with no id.
    Notification,
    /// It has a result or an error, and no method. It must not be answered.
    Response,
    /// None of those members was seen.
    Unknown,
}

impl Intent {
    pub(crate) fn infer(has_method: bool, has_outcome: bool, may_have_id: bool) -> Self {
        match (has_method, has_outcome) {
            (true, _) if may_have_id => Self::Request,
            (true, _) => Self::Notification,
            (false, true) => Self::Response,
            (false, false) => Self::Unknown,
        }
    }
}

/// What is wrong with a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// The line is not valid UTF-8.
    InvalidUtf8,
    /// The line is UTF-16; the transport is UTF-8.
    Utf16,
    /// A header of the framing that LSP uses.
    ContentLength,
    /// Part of a pretty-printed message; each message must be on one line.
    PrettyPrinted,
    /// Text such as a log line.
    NotJson,
    /// Text with a whole message after it, which starts at [`Invalid::offset`].
    TextBefore,
    /// Text after the message.
    TextAfter,
    /// Two messages on one line.
    TwoMessages,
    /// The line ends in the middle of a message.
    Torn,
    /// A fault in the JSON of the message's top level.
    MalformedEnvelope,
    /// A fault in the JSON below the top level: in strict mode, or in a member that JSON-RPC does
    /// not define.
    MalformedPayload,
    /// A value nested deeper than [`MAX_DEPTH`](crate::MAX_DEPTH): in strict mode, in a member that
    /// JSON-RPC does not define, or in place of a message in a batch.
    TooDeep,
    /// A message must be an object.
    NotAnObject,
    /// The batch is empty.
    EmptyBatch,
    /// `jsonrpc`, `id`, `method`, `params`, `result` or `error` is repeated.
    RepeatedMember,
    /// `jsonrpc` is missing, or is not `"2.0"`.
    BadVersion,
    /// The id must be a string or a number.
    BadId,
    /// A result must have an id.
    MissingId,
    /// The method must be a string.
    BadMethod,
    /// Params must be an object or an array.
    BadParams,
    /// A method cannot come with a result or an error.
    MethodWithResponse,
    /// A result cannot come with an error.
    ResultWithError,
    /// The message has no method, result or error.
    MissingMethod,
}

impl Cause {
    /// True for a parse error (-32700), false for an invalid request (-32600).
    pub fn is_syntax(self) -> bool {
        matches!(
            self,
            Self::InvalidUtf8
                | Self::Utf16
                | Self::ContentLength
                | Self::PrettyPrinted
                | Self::NotJson
                | Self::TextBefore
                | Self::TextAfter
                | Self::TwoMessages
                | Self::Torn
                | Self::MalformedEnvelope
                | Self::MalformedPayload
                | Self::TooDeep
        )
    }

    pub(crate) fn at(self, offset: usize) -> Invalid<'static> {
        Invalid {
            cause: self,
            offset,
            intent: Intent::Unknown,
            id: None,
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::InvalidUtf8 => "the line is not valid UTF-8",
            Self::Utf16 => "the line is UTF-16; the transport is UTF-8",
            Self::ContentLength => {
                "a Content-Length header; the transport is one message a line, with no headers"
            }
            Self::PrettyPrinted => {
                "part of a pretty-printed message; each message must be on one line"
            }
            Self::NotJson => "the line is not JSON; logs belong on stderr",
            Self::TextBefore => "text before the message, such as a print with no newline",
            Self::TextAfter => "text after the message",
            Self::TwoMessages => "two messages on one line",
            Self::Torn => "the line ends in the middle of a message",
            Self::MalformedEnvelope => "the message is not valid JSON",
            Self::MalformedPayload => "a value in the message is not valid JSON",
            Self::TooDeep => "a value in the message is nested too deep",
            Self::NotAnObject => "a message must be an object",
            Self::EmptyBatch => "the batch is empty",
            Self::RepeatedMember => "jsonrpc, id, method, params, result or error is repeated",
            Self::BadVersion => "jsonrpc must be \"2.0\"",
            Self::BadId => "the id must be a string or a number",
            Self::MissingId => "a result must have an id",
            Self::BadMethod => "the method must be a string",
            Self::BadParams => "params must be an object or an array",
            Self::MethodWithResponse => "a method cannot come with a result or an error",
            Self::ResultWithError => "a result cannot come with an error",
            Self::MissingMethod => "the message has no method, result or error",
        })
    }
}
