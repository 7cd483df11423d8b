//! Following our own calls: sending, replies, progress, timeouts and cancellation.

use std::time::Instant;

use linewire_core::{Frame, Id, Parser, Raw};

use super::phase::Phase;
use super::serving::Member;
use super::session::Session;
use crate::dialect::Marker;
use crate::handle::call::{Outgoing, Token};
use crate::handler::shield;
use crate::{Error, Problem, RpcError};

impl Session {
    pub(super) fn start_call(&mut self, call: Outgoing) {
        let Outgoing {
            number,
            line,
            options,
            completion,
        } = call;
        let (Phase::Open, Some(now)) = (&self.phase, self.now) else {
            return self.report_panic(completion.complete(Err(self.phase.refusal()), None));
        };
        let mut digits = itoa::Buffer::new();
        let token = match options.token {
            Token::InParams => self.progress_token(&line),
            Token::Id => Id::parse(digits.format(number)),
            Token::None => None,
        };
        self.pending
            .insert(number, (options, completion), token, &self.config, now);
        self.output.push(line);
    }

    /// The token by which the request on this line asks for progress.
    fn progress_token<'a>(&self, line: &'a [u8]) -> Option<Id<'a>> {
        let progress = self.config.dialect.progress?;
        let line = line.strip_suffix(b"\n")?;
        let Ok(Frame::Message(request)) = Parser::new(self.config.kernel).parse(line) else {
            return None;
        };
        progress.target(request.payload()?.get("_meta").ok()?)
    }

    pub(super) fn on_result(&mut self, id: Id<'_>, result: Raw<'_>, line: &[u8]) {
        if !self.complete(Some(id), Ok(result)) {
            self.report(Problem::UnexpectedResponse, line);
        }
    }

    pub(super) fn on_error(&mut self, id: Option<Id<'_>>, error: Raw<'_>, line: &[u8]) {
        let Some(error) = RpcError::received(error) else {
            self.report(Problem::MalformedError, line);
            self.complete(id, Err(Error::BadReply(Problem::MalformedError)));
            return;
        };
        if !self.complete(id, Err(Error::Rpc(error))) {
            self.report(Problem::UnexpectedResponse, line);
        }
    }

    /// Ends the call that `id` answers, and says whether there was one.
    pub(super) fn complete(&mut self, id: Option<Id<'_>>, outcome: Result<Raw<'_>, Error>) -> bool {
        let number = id.and_then(|id| self.pending.answered_by(id));
        let Some(call) = number.and_then(|number| self.pending.remove(number)) else {
            return false;
        };
        self.report_panic(
            call.completion
                .complete(outcome, self.output.source.as_ref()),
        );
        true
    }

    /// Applies progress to its call, and says whether the handler should see it too.
    pub(super) fn on_progress(&mut self, marker: Marker, params: Option<Raw>, line: &[u8]) -> bool {
        // A call that its caller has just cancelled takes no more progress.
        self.take_mail();
        let call = marker.target(params).zip(self.now);
        let call = call.and_then(|(token, now)| self.pending.progressed(token, now));
        let (Some(call), Some(params)) = (call, params) else {
            self.report(Problem::UnexpectedProgress, line);
            return false;
        };
        let Some(callback) = &mut call.options.on_progress else {
            return true;
        };
        let returned = shield(|| callback(params));
        self.report_panic(returned);
        false
    }

    pub(super) fn cancel_call(&mut self, number: u64) {
        self.abandon(number, Error::Cancelled);
    }

    #[inline]
    pub(super) fn expire_calls(&mut self, now: Instant) {
        while let Some((deadline, number)) = self.pending.next_deadline()
            && deadline <= now
        {
            self.abandon(number, Error::Timeout);
        }
    }

    fn abandon(&mut self, number: u64, error: Error) {
        let Some(call) = self.pending.remove(number) else {
            return;
        };
        if let Some(Marker { method, member }) = self.config.dialect.cancellation
            && !call.options.cancel_silently
        {
            let sent = self
                .encoder
                .notification(&mut self.output, method, &Member(member, number));
            debug_assert!(sent.is_ok());
        }
        self.report_panic(call.completion.complete(Err(error), None));
    }

    pub(super) fn fail_calls(&mut self, error: &Error) {
        while let Some(call) = self
            .pending
            .oldest()
            .and_then(|number| self.pending.remove(number))
        {
            self.report_panic(call.completion.complete(Err(error.clone()), None));
        }
    }
}
