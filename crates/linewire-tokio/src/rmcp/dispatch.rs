//! Turns a line into rmcp's message. What is done about any other line is the engine's rule.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::BytesMut;
use linewire::internal::Line;
use linewire::internal::rules::{
    JunkRun, Side, Verdict, answer_to_bad_line, answer_to_refused_batch, member_beside_null,
};
use linewire::{Diagnostic, Problem, RpcError};
use linewire_core::{Cause, Encoder, ErrorId, Frame, Id, Intent, Message, Parser};

use super::outbox::Outbox;
use crate::inbound::{BadLine, Step, diagnose};
use crate::sink::BufferSink;

/// Makes rmcp's message from a routed one and from the JSON text that it was found in.
pub(super) type Decode<T> = fn(Message<'_>, &[u8]) -> serde_json::Result<T>;

/// What is needed to deal with a line, apart from the reader that lends the line.
pub(super) struct Dispatcher {
    pub(super) outbox: Arc<Outbox>,
    pub(super) report: Box<dyn FnMut(&Diagnostic) + Send>,
    pub(super) has_reported: bool,
    /// Error responses for rmcp, in place of responses that could not be read.
    failures: VecDeque<BytesMut>,
    junk: JunkRun,
}

impl Dispatcher {
    pub(super) fn new(outbox: Outbox) -> Self {
        Self {
            outbox: Arc::new(outbox),
            report: Box::new(Diagnostic::log),
            has_reported: false,
            failures: VecDeque::new(),
            junk: JunkRun::default(),
        }
    }

    /// Returns the message that rmcp gets for `step`, if any.
    pub(super) fn step<T>(&mut self, step: Step<'_>, side: Side, decode: Decode<T>) -> Option<T> {
        match step {
            Step::Routed(Frame::Message(message), line) => {
                self.junk.reset();
                let text = line.bytes().trim_ascii_start();
                let text = text.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(text);
                return self.message(message, text, line, side, decode);
            }
            Step::Routed(Frame::Blank, _) => {}
            Step::Routed(Frame::Batch(batch), line) => {
                let problem = Problem::BatchNotAllowed;
                self.report(&diagnose(problem, line));
                answer_to_refused_batch(side, batch, |verdict| {
                    self.act(side, verdict, &problem.into())
                });
            }
            Step::Refused(bad) => self.report(bad.diagnostic()),
            Step::Invalid(bad, line) => {
                self.report(bad.diagnostic());
                if let Some(text) = without_null_member(&bad, line)
                    && let Ok(Frame::Message(message)) = Parser::default().parse(text.as_bytes())
                {
                    return self.message(message, text.as_bytes(), line, side, decode);
                }
                self.reject_line(side, &bad);
            }
            Step::Dropped(bad) => self.reject_line(side, &bad),
        }
        None
    }

    /// Returns the error that ends one of our own calls, if a bad line has left one.
    pub(super) fn next_failure<T>(&mut self, decode: Decode<T>) -> Option<T> {
        std::iter::from_fn(|| self.failures.pop_front()).find_map(|line| {
            match Parser::default().parse(line.trim_ascii_end()) {
                Ok(Frame::Message(message)) => decode(message, &line).ok(),
                _ => None,
            }
        })
    }

    fn message<T>(
        &mut self,
        message: Message<'_>,
        text: &[u8],
        line: Line<'_>,
        side: Side,
        decode: Decode<T>,
    ) -> Option<T> {
        if let Message::Request { id, .. } = message {
            if self.is_backlogged(side) {
                self.report(&diagnose(Problem::Overloaded, line));
                return None;
            }
            // rmcp's own type would read such a request as a notification, and never answer it.
            if !fits_rmcp(id) {
                let text = "the id is neither a string nor a 64-bit integer";
                let error = RpcError::new(RpcError::INVALID_REQUEST, text);
                self.report(&diagnose(Problem::Undecodable, line));
                self.act(side, Verdict::Answer(Some(id)), &error);
                return None;
            }
            self.outbox.note_request(line.bytes().len());
        }
        decode(message, text)
            .inspect_err(|error| self.reject_undecodable(message, line, side, error))
            .ok()
    }

    /// Deals with a sound envelope whose payload rmcp's types cannot hold.
    #[cold]
    fn reject_undecodable(
        &mut self,
        message: Message<'_>,
        line: Line<'_>,
        side: Side,
        error: &serde_json::Error,
    ) {
        let (problem, error) = match message.payload().map(|payload| payload.validate()) {
            Some(Err(_)) => {
                let problem = Problem::Invalid(Cause::MalformedPayload);
                (problem, problem.into())
            }
            _ => {
                let problem = Problem::Undecodable;
                (
                    problem,
                    RpcError::invalid_params(format!("{problem}: {error}")),
                )
            }
        };
        self.report(&diagnose(problem, line));
        let intent = match message {
            Message::Request { .. } => Intent::Request,
            Message::Notification { .. } => Intent::Notification,
            Message::Result { .. } | Message::Error { .. } => Intent::Response,
        };
        self.act(
            side,
            answer_to_bad_line(side, problem, intent, message.id()),
            &error,
        );
    }

    fn reject_line(&mut self, side: Side, bad: &BadLine) {
        let problem = bad.diagnostic().problem();
        let verdict = answer_to_bad_line(side, problem, bad.intent(), bad.id());
        self.act(side, verdict, &problem.into());
    }

    /// Tells whoever waits for a line that it will not be served: the peer, or our own call.
    #[cold]
    fn act(&mut self, side: Side, verdict: Verdict<'_>, error: &RpcError) {
        match self.junk.limit(verdict) {
            Verdict::Answer(_) if self.is_backlogged(side) => {}
            Verdict::Answer(id) => {
                // If the output has failed, there is nobody left to tell.
                drop(
                    self.outbox
                        .push_error(id.map_or(ErrorId::Absent, ErrorId::Known), error),
                );
            }
            Verdict::FailCall(id) => {
                let error =
                    RpcError::internal(format!("the reply cannot be read: {}", error.message()));
                let mut line = BytesMut::new();
                let encoded = Encoder::default().error(
                    &mut BufferSink::new(&mut line),
                    ErrorId::Known(id),
                    &error,
                );
                self.failures.extend(encoded.ok().map(|()| line));
            }
            Verdict::Ignore => {}
        }
    }

    fn is_backlogged(&self, side: Side) -> bool {
        !side.pauses_for_output() && self.outbox.is_backlogged()
    }

    fn report(&mut self, diagnostic: &Diagnostic) {
        self.has_reported = true;
        (self.report)(diagnostic);
    }
}

/// Rewrites a response whose only fault is a `null` beside its result or its error.
fn without_null_member(bad: &BadLine, line: Line<'_>) -> Option<String> {
    if bad.diagnostic().problem() != Problem::Invalid(Cause::ResultWithError) {
        return None;
    }
    let (key, value) = match member_beside_null(Parser::default(), line.bytes())? {
        Ok(result) => ("result", result.text()),
        Err(error) => ("error", error.text()),
    };
    let id = bad.id()?.text();
    Some(format!(r#"{{"jsonrpc":"2.0","id":{id},"{key}":{value}}}"#))
}

/// rmcp's ids are strings and `i64`s. It reads `1.0` as `1`.
fn fits_rmcp(id: Id<'_>) -> bool {
    let is_whole = |number: f64| number.fract() == 0.0 && number.abs() < i64::MAX as f64;
    id.as_str().is_some()
        || id.text().parse::<i64>().is_ok()
        || id.text().parse().is_ok_and(is_whole)
}
