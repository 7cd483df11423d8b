//! Turns a line into rmcp's message, or answers it if it is none.

use linewire::reader::Line;
use linewire::{Diagnostic, Problem, RpcError};
use linewire_core::{Cause, Encoder, ErrorId, Frame, Id, Intent, Message};
use rmcp::ErrorData;
use rmcp::model::JsonRpcMessage;
use rmcp::service::{RxJsonRpcMessage, ServiceRole};

use super::convert;
use super::outbox::{Outbox, Receipt};
use crate::inbound::{BadLine, Step, diagnose};
use crate::sink::BufferSink;

/// What is needed to deal with a line, apart from the reader that lends the line.
pub(super) struct Answers {
    pub(super) outbox: Outbox,
    pub(super) encoder: Encoder,
    pub(super) report: Box<dyn FnMut(&Diagnostic) + Send>,
    /// Whether the outbox had room when this poll began.
    pub(super) has_room: bool,
    pub(super) has_reported: bool,
    pub(super) last_error: Option<Receipt>,
}

impl Answers {
    fn report(&mut self, diagnostic: &Diagnostic) {
        self.has_reported = true;
        (self.report)(diagnostic);
    }

    /// Returns the message that rmcp gets for `step`, if any.
    pub(super) fn step<R: ServiceRole>(&mut self, step: Step<'_>) -> Option<RxJsonRpcMessage<R>> {
        match step {
            Step::Routed(Frame::Message(message), line) => {
                match convert::typed::<R>(message, line.bytes()) {
                    Ok(message) => Some(message),
                    Err(error) => self.unreadable::<R>(message, line, &error),
                }
            }
            Step::Routed(Frame::Batch(mut batch), line) => {
                self.report(&diagnose(Problem::BatchNotAllowed, line));
                let is_response =
                    |member: Result<Message<'_>, linewire_core::Invalid<'_>>| match member {
                        Ok(message) => message.method().is_none(),
                        Err(invalid) => invalid.intent() == Intent::Response,
                    };
                let intent = if batch.all(is_response) {
                    Intent::Response
                } else {
                    Intent::Unknown
                };
                self.reject::<R>(intent, None, &Problem::BatchNotAllowed.into())
            }
            Step::Routed(..) => None,
            Step::Invalid(bad) => {
                self.report(bad.diagnostic());
                self.reject_line::<R>(&bad)
            }
            Step::Refused(bad) => {
                self.report(bad.diagnostic());
                None
            }
            Step::Dropped(bad) if bad.intent() == Intent::Notification => None,
            Step::Dropped(bad) => self.reject_line::<R>(&bad),
        }
    }

    fn reject_line<R: ServiceRole>(&mut self, bad: &BadLine) -> Option<RxJsonRpcMessage<R>> {
        self.reject::<R>(bad.intent(), bad.id(), &bad.diagnostic().problem().into())
    }

    /// Deals with a sound envelope whose id or payload rmcp's types cannot hold.
    #[cold]
    fn unreadable<R: ServiceRole>(
        &mut self,
        message: Message<'_>,
        line: Line<'_>,
        error: &serde_json::Error,
    ) -> Option<RxJsonRpcMessage<R>> {
        let malformed = message
            .payload()
            .is_some_and(|payload| payload.validate().is_err());
        let problem = if malformed {
            Problem::Invalid(Cause::MalformedPayload)
        } else {
            Problem::Undecodable
        };
        self.report(&diagnose(problem, line));
        let id = message.id()?;
        let error = if malformed {
            problem.into()
        } else if convert::request_id(id).is_err() {
            RpcError::new(
                RpcError::INVALID_REQUEST,
                "the id is neither a string nor a 64-bit integer",
            )
        } else {
            RpcError::new(RpcError::INVALID_PARAMS, format!("{problem}: {error}"))
        };
        let intent = if message.method().is_some() {
            Intent::Request
        } else {
            Intent::Response
        };
        self.reject::<R>(intent, Some(id), &error)
    }

    /// Tells whoever waits for a line that it will not be served: the peer, or our own call.
    #[cold]
    fn reject<R: ServiceRole>(
        &mut self,
        intent: Intent,
        id: Option<Id<'_>>,
        error: &RpcError,
    ) -> Option<RxJsonRpcMessage<R>> {
        if intent == Intent::Response {
            let error = ErrorData::internal_error(
                format!("the reply cannot be read: {}", error.message()),
                None,
            );
            return Some(JsonRpcMessage::error(
                error,
                Some(convert::request_id(id?).ok()?),
            ));
        }
        let id = id.filter(|_| intent == Intent::Request);
        // A client answers a request that it cannot serve, but never junk.
        if !R::IS_CLIENT || (id.is_some() && error.code() != RpcError::PARSE_ERROR && self.has_room)
        {
            let id = id.map_or(ErrorId::Absent, ErrorId::Known);
            // If the output has failed, there is nobody left to tell.
            self.last_error = self
                .outbox
                .push(|buffer| self.encoder.error(&mut BufferSink::new(buffer), id, error))
                .ok();
        }
        None
    }
}
