//! Routes each line to the handler or to a pending call, and refuses what is no message.

use linewire_core::{Batch, Cause, Frame, Id, Intent, Invalid, JsonStr, Message, Raw};

use super::batch::BatchKey;
use super::request::Params;
use super::session::{Role, Session};
use crate::decode::Scratch;
use crate::diagnostic::Place;
use crate::handler::shield;
use crate::reader::{Item, Line, Refusal};
use crate::{Error, Handler, Notification, Problem, Request, RpcError};

/// How many of a line's first `{` are tried as the start of a reply glued behind other text.
const GLUED_ATTEMPTS: usize = 8;

/// What dispatch needs besides the line, borrowed apart from the reader that lends the line.
pub(super) struct Dispatcher<'a, H> {
    pub(super) session: &'a mut Session,
    pub(super) scratch: &'a mut Scratch,
    pub(super) handler: &'a mut H,
}

impl<H: Handler> Dispatcher<'_, H> {
    #[inline]
    pub(super) fn item(&mut self, item: Item<'_>) {
        match item {
            Item::Line(line) => self.line(line),
            Item::Refused(refused) => {
                self.session.place = Place {
                    line: refused.number(),
                    offset: refused.offset(),
                };
                self.session
                    .report(self.problem_of(refused.reason()), refused.start());
            }
            Item::Dropped(dropped) => {
                self.reject(
                    self.problem_of(dropped.reason()),
                    dropped.intent(),
                    dropped.id(),
                    None,
                );
            }
        }
        self.session.deliver_diagnostics(self.handler);
    }

    #[inline]
    fn line(&mut self, line: Line<'_>) {
        self.session.place = Place {
            line: line.number(),
            offset: line.offset(),
        };
        if let Some(shared) = line.shared() {
            self.session.output.source = Some(shared.clone());
        }
        match self.session.parser.parse(line.bytes()) {
            Ok(Frame::Message(ref message)) => self.message(message, None, line.bytes()),
            Ok(Frame::Batch(batch)) => self.batch(batch, line),
            Ok(Frame::Blank) => {}
            Err(invalid) => self.invalid(invalid, None, line),
        }
        self.session.output.source = None;
    }

    #[inline(always)]
    fn message(&mut self, message: &Message<'_>, batch: Option<BatchKey>, line: &[u8]) {
        match *message {
            Message::Request {
                id, method, params, ..
            } => {
                self.request(id, method, params, batch, line);
            }
            Message::Notification { method, params, .. } => self.notification(method, params, line),
            Message::Result { id, result, .. } => self.session.on_result(id, result, line),
            Message::Error { id, error, .. } => self.session.on_error(id, error, line),
        }
    }

    #[inline(always)]
    fn request(
        &mut self,
        id: Id<'_>,
        method: JsonStr<'_>,
        params: Option<Raw<'_>>,
        batch: Option<BatchKey>,
        line: &[u8],
    ) {
        let Self {
            session,
            scratch,
            handler,
        } = self;
        if session.served.find(id).is_some() {
            session.report(Problem::DuplicateId, line);
            return session.refuse(Some(id), batch, Problem::DuplicateId.into());
        }
        if session.role != Role::Server && session.is_backlogged() {
            // A client never stops reading, and has no room for an answer.
            return session.report(Problem::Overloaded, line);
        }
        let mut unescaped = String::new();
        let method = unescape(method, &mut unescaped);
        let params = Params::new(params, scratch, &session.config);
        let request = Request::new(session, id, method, params, batch);
        let returned = shield(|| handler.request(request));
        session.report_panic(returned);
    }

    #[inline(never)]
    fn notification(&mut self, method: JsonStr<'_>, params: Option<Raw<'_>>, line: &[u8]) {
        let Self {
            session,
            scratch,
            handler,
        } = self;
        let mut unescaped = String::new();
        let method = unescape(method, &mut unescaped);
        let dialect = session.config.dialect;
        if let Some(marker) = dialect
            .cancellation
            .filter(|marker| marker.method == method)
        {
            if let Some(call) = marker.target(params).and_then(|id| session.served.find(id)) {
                session.cancel_deferred(&call.clone());
            }
        } else if let Some(marker) = dialect.progress.filter(|marker| marker.method == method)
            && !session.on_progress(marker, params, line)
        {
            return;
        }
        let params = Params::new(params, scratch, &session.config);
        let notification = Notification::new(&session.peer, method, params);
        let returned = shield(|| handler.notification(notification));
        session.report_panic(returned);
    }

    #[inline(never)]
    fn batch(&mut self, batch: Batch<'_>, line: Line<'_>) {
        let config = &self.session.config;
        let problem = if !config.dialect.batches {
            Some(Problem::BatchNotAllowed)
        } else if batch.clone().nth(config.batch_limit).is_some() {
            Some(Problem::BatchTooLong(config.batch_limit))
        } else if self.session.batches.bytes() >= config.backlog_limit {
            Some(Problem::Overloaded)
        } else {
            None
        };
        if let Some(problem) = problem {
            self.session.report(problem, line.bytes());
            return self.reject_batch(problem, batch);
        }
        let key = self.session.batches.open();
        for member in batch {
            match member {
                Ok(message) => self.message(&message, Some(key), line.bytes()),
                Err(invalid) => self.invalid(invalid, Some(key), line),
            }
        }
        self.session.release_batch(key);
    }

    /// One error answers the whole batch, unless it holds nothing but responses.
    fn reject_batch(&mut self, problem: Problem, batch: Batch<'_>) {
        let mut only_responses = true;
        for member in batch {
            let (is_response, id) = match &member {
                Ok(message) => (message.method().is_none(), message.id()),
                Err(invalid) => (invalid.intent() == Intent::Response, invalid.id()),
            };
            if is_response {
                self.reject(problem, Intent::Response, id, None);
            }
            only_responses &= is_response;
        }
        if !only_responses {
            self.reject(problem, Intent::Unknown, None, None);
        }
    }

    #[cold]
    fn invalid(&mut self, invalid: Invalid<'_>, batch: Option<BatchKey>, line: Line<'_>) {
        let problem = Problem::of_line(&line, &invalid);
        self.session.report(problem, line.bytes());
        if batch.is_none() && self.session.config.recover_glued_replies {
            self.recover_glued_reply(line.bytes());
        }
        self.reject(problem, invalid.intent(), invalid.id(), batch);
    }

    fn recover_glued_reply(&mut self, line: &[u8]) {
        for start in memchr::memchr_iter(b'{', line).take(GLUED_ATTEMPTS) {
            if let Ok(Frame::Message(reply)) = self.session.parser.parse(&line[start..])
                && reply.method().is_none()
                && reply
                    .id()
                    .is_some_and(|id| self.session.pending.answered_by(id).is_some())
            {
                return self.message(&reply, None, line);
            }
        }
    }

    /// Tells whoever waits for a line that it will not be served.
    #[cold]
    fn reject(
        &mut self,
        problem: Problem,
        intent: Intent,
        id: Option<Id<'_>>,
        batch: Option<BatchKey>,
    ) {
        let session = &mut *self.session;
        let error = RpcError::from(problem);
        let has_sound_envelope = matches!(
            problem,
            Problem::LineTooLong(_) | Problem::Invalid(Cause::MalformedPayload | Cause::TooDeep)
        );
        let answer = match (intent, problem) {
            // The server is dying, and its exit will tell the caller more.
            (Intent::Response, Problem::CutOff) if session.role == Role::Supervised => false,
            (Intent::Response, _) => {
                session.complete(id, Err(Error::BadReply(problem)));
                false
            }
            (Intent::Notification, _) if has_sound_envelope => false,
            _ if session.role == Role::Server => true,
            // A client answers a request that it cannot serve, but never junk.
            _ => {
                let is_junk = error.code() == RpcError::PARSE_ERROR && !has_sound_envelope;
                intent == Intent::Request && id.is_some() && !is_junk && !session.is_backlogged()
            }
        };
        if answer {
            session.refuse(id.filter(|_| intent == Intent::Request), batch, error);
        }
    }

    fn problem_of(&self, refusal: Refusal) -> Problem {
        Problem::of_refusal(refusal, self.session.config.line_limit)
    }
}

#[inline]
fn unescape<'a>(method: JsonStr<'a>, buffer: &'a mut String) -> &'a str {
    method.as_plain().unwrap_or_else(|| {
        buffer.extend(method.chars());
        buffer
    })
}
