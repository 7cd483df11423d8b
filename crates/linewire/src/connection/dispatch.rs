//! Routes each line to the handler or to a pending call, and refuses what is no message.

use bytes::Bytes;
use linewire_core::{Batch, Cause, Frame, Id, Intent, Invalid, JsonStr, Message, Raw};

use super::request::Params;
use super::session::{Role, Session};
use crate::decode::Scratch;
use crate::diagnostic::Place;
use crate::handle::deferred::BatchKey;
use crate::output::slice_within;
use crate::reader::{Item, Line, Refusal};
use crate::rules::{self, Verdict};
use crate::shield::shield;
use crate::{Diagnostic, Error, Handler, Notification, Problem, Request};

/// What a parked line costs beyond its bytes.
const PARKED_OVERHEAD: usize = size_of::<(Place, Bytes)>();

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
                    .report_refusal(self.problem_of(refused.reason()), refused.start());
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

    /// Takes an item while requests have to wait. It parks whatever has to stay behind them.
    #[inline(never)]
    pub(super) fn item_while_behind(&mut self, item: Item<'_>) {
        if let Item::Line(line) = item
            && self.must_wait(line.bytes())
        {
            let bytes = slice_within(line.shared(), line.bytes())
                .unwrap_or_else(|| Bytes::copy_from_slice(line.bytes()));
            let flow = &mut self.session.flow;
            flow.parked_bytes += bytes.len() + PARKED_OVERHEAD;
            flow.parked.push_back((place_of(line), bytes));
            self.session.was_busy = true;
        } else {
            let before = self.session.output.len();
            self.item(item);
            self.session.take_mail();
            self.session.flow.added_while_behind += self.session.output.len() - before;
        }
    }

    fn must_wait(&self, line: &[u8]) -> bool {
        let session = &*self.session;
        match session.parser.parse(line) {
            Ok(Frame::Batch(_) | Frame::Message(Message::Request { .. })) => true,
            Ok(Frame::Message(Message::Notification { method, params, .. })) => {
                let (mut unescaped, dialect) = (String::new(), session.config.dialect);
                let method = unescape(method, &mut unescaped);
                let cancellation = dialect.cancellation.filter(|it| it.method == method);
                let cancelled = cancellation.and_then(|it| session.served.find(it.target(params)?));
                let is_progress = dialect.progress.is_some_and(|it| it.method == method);
                !session.flow.parked.is_empty() && cancelled.is_none() && !is_progress
            }
            _ => false,
        }
    }

    /// Dispatches the line that has been parked longest.
    #[inline(never)]
    pub(super) fn unpark(&mut self) {
        let Some((place, line)) = self.session.flow.parked.pop_front() else {
            return;
        };
        self.session.flow.parked_bytes -= line.len() + PARKED_OVERHEAD;
        (self.session.place, self.session.output.source) = (place, Some(line.clone()));
        match self.session.parser.parse(&line) {
            Ok(Frame::Message(message)) => self.rare_message(&message, None, &line),
            Ok(Frame::Batch(batch)) => self.batch(batch, &line),
            _ => debug_assert!(false, "only messages and batches are parked"),
        }
        self.session.output.source = None;
        self.session.deliver_diagnostics(self.handler);
    }

    #[inline]
    fn line(&mut self, line: Line<'_>) {
        self.session.place = place_of(line);
        if let Some(shared) = line.shared() {
            self.session.output.source = Some(shared.clone());
        }
        match self.session.parser.parse(line.bytes()) {
            Ok(Frame::Message(ref message)) => self.message(message, None, line.bytes()),
            Ok(Frame::Batch(batch)) => self.batch(batch, line.bytes()),
            Ok(Frame::Blank) => {}
            Err(invalid) => self.invalid(invalid, line),
        }
        self.session.output.source = None;
    }

    /// One copy of `message` for all the paths that are not worth their own.
    #[inline(never)]
    fn rare_message(&mut self, message: &Message<'_>, batch: Option<BatchKey>, line: &[u8]) {
        self.message(message, batch, line);
    }

    #[inline(always)]
    fn message(&mut self, message: &Message<'_>, batch: Option<BatchKey>, line: &[u8]) {
        self.session.counters.messages_in += 1;
        self.session.junk.reset();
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
            session.report_refusal(Problem::DuplicateId, line);
            return session.refuse(Some(id), batch, Problem::DuplicateId.into());
        }
        if session.role != Role::Server && session.cannot_answer() {
            // A client does not pause for its output, and has no room for an answer.
            return session.report_refusal(Problem::Overloaded, line);
        }
        if batch.is_some() && session.are_batches_full() {
            return session.refuse_for_room(id, batch);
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
        let cancellation = dialect.cancellation.filter(|it| it.method == method);
        if let Some(marker) = cancellation {
            if let Some(call) = marker.target(params).and_then(|id| session.served.find(id)) {
                session.on_cancellation(&call.clone());
            }
        } else if let Some(marker) = dialect.progress.filter(|marker| marker.method == method)
            && !session.on_progress(marker, params, line)
        {
            return;
        }
        let params = Params::new(params, scratch, &session.config);
        let notification = Notification::new(&session.peer, method, params, cancellation.is_some());
        let returned = shield(|| handler.notification(notification));
        session.report_panic(returned);
        // What it sent must count before the next line is taken.
        session.take_mail();
    }

    #[inline(never)]
    fn batch(&mut self, batch: Batch<'_>, line: &[u8]) {
        let config = &self.session.config;
        let problem = if !config.dialect.batches {
            Some(Problem::BatchNotAllowed)
        } else if batch.clone().nth(config.batch_limit).is_some() {
            Some(Problem::BatchTooLong(config.batch_limit))
        } else if self.session.are_batches_full() {
            Some(Problem::Overloaded)
        } else {
            None
        };
        if let Some(problem) = problem {
            self.session.report_refusal(problem, line);
            return self.reject_batch(problem, batch);
        }
        let key = self.session.batches.open();
        for member in batch {
            match member {
                Ok(message) => self.rare_message(&message, Some(key), line),
                Err(invalid) => {
                    let problem = Problem::Invalid(invalid.cause());
                    self.session.report_refusal(problem, line);
                    self.reject(problem, invalid.intent(), invalid.id(), Some(key));
                }
            }
        }
        self.session.release_batch(key);
    }

    #[cold]
    fn reject_batch(&mut self, problem: Problem, batch: Batch<'_>) {
        let side = self.session.role.side();
        rules::answer_to_refused_batch(side, batch.clone(), |verdict| match verdict {
            Verdict::Answer(None) if !self.session.config.dialect.errors_without_id => {
                for id in rules::requests_in(batch.clone()) {
                    if self.session.cannot_answer() {
                        break;
                    }
                    self.session.refuse(Some(id), None, problem.into());
                }
            }
            verdict => self.carry_out(verdict, problem, None),
        });
    }

    #[cold]
    fn invalid(&mut self, invalid: Invalid<'_>, line: Line<'_>) {
        let (problem, bytes) = (Problem::of_line(&line, &invalid), line.bytes());
        let session = &mut *self.session;
        if invalid.cause() == Cause::ResultWithError
            && !session.config.strict
            && let Some(id) = invalid.id()
            && let Some(outcome) = rules::member_beside_null(session.parser, bytes)
        {
            session.report(problem, bytes);
            session.counters.messages_in += 1;
            return match outcome {
                Ok(result) => session.on_result(id, result, bytes),
                Err(error) => session.on_error(Some(id), error, bytes),
            };
        }
        session.report_refusal(problem, bytes);
        let is_open = |id: Id<'_>| session.pending.answered_by(id).is_some();
        if session.config.recover_glued_replies
            && let Some((_, reply)) = rules::glued_reply(session.parser, bytes, is_open)
        {
            // The caller may wake at once, and should find the report already made.
            session.deliver_diagnostics(self.handler);
            self.rare_message(&reply, None, bytes);
        }
        self.reject(problem, invalid.intent(), invalid.id(), None);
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
        let verdict = rules::answer_to_bad_line(self.session.role.side(), problem, intent, id);
        self.carry_out(verdict, problem, batch);
    }

    fn carry_out(&mut self, verdict: Verdict<'_>, problem: Problem, batch: Option<BatchKey>) {
        let session = &mut *self.session;
        let verdict = match batch {
            Some(_) => verdict,
            None => session.junk.limit(verdict),
        };
        match verdict {
            Verdict::Ignore => {}
            // The server is dying, and its exit will tell the caller more.
            Verdict::FailCall(_)
                if problem == Problem::CutOff && session.role == Role::Supervised => {}
            Verdict::FailCall(id) => _ = session.complete(Some(id), Err(Error::BadReply(problem))),
            Verdict::Answer(_) if session.role != Role::Server && session.cannot_answer() => {}
            Verdict::Answer(id) => session.refuse(id, batch, problem.into()),
        }
    }

    fn problem_of(&self, refusal: Refusal) -> Problem {
        Problem::of_refusal(refusal, self.session.config.line_limit)
    }
}

impl Session {
    #[inline]
    pub(super) fn deliver_diagnostics(&mut self, handler: &mut impl Handler) {
        #[cold]
        fn deliver(diagnostics: &mut Vec<Diagnostic>, handler: &mut impl Handler) {
            for diagnostic in std::mem::take(diagnostics) {
                shield(|| handler.diagnostic(&diagnostic));
            }
        }
        if !self.diagnostics.is_empty() {
            deliver(&mut self.diagnostics, handler);
        }
    }
}

#[inline]
fn place_of(line: Line<'_>) -> Place {
    Place {
        line: line.number(),
        offset: line.offset(),
    }
}

#[inline]
fn unescape<'a>(method: JsonStr<'a>, buffer: &'a mut String) -> &'a str {
    method.as_plain().unwrap_or_else(|| {
        buffer.extend(method.chars());
        buffer
    })
}
