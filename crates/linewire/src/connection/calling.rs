//! Following our own calls: sending, replies, progress, timeouts and cancellation.

use std::time::Instant;

use linewire_core::{Frame, Id, Parser, Raw};

use super::serving::Member;
use super::session::{Phase, Role, Session};
use crate::dialect::Marker;
use crate::handle::mailbox::Line;
use crate::handle::outgoing::{Outgoing, Token};
use crate::shield::shield;
use crate::{Error, Problem, RpcError};

/// An idle connection keeps a table that has held no more calls than this.
const MODEST_CALLS: usize = 3;

impl Session {
    pub(super) fn start_call(&mut self, call: Outgoing, line: Line, text: &[u8]) {
        let Outgoing {
            number,
            options,
            completion,
        } = call;
        let (Phase::Open, Some(now)) = (&self.phase, self.now) else {
            return self.report_panic(completion.complete(Err(self.phase.refusal()), None));
        };
        let mut digits = itoa::Buffer::new();
        let token = match options.token {
            Token::InParams => self.progress_token(line.bytes(text)),
            Token::Id => Id::parse(digits.format(number)),
            Token::None => None,
        };
        let call = (number, (&line, text), options, completion);
        let circumstances = (&self.config, now, self.served.serial);
        if self.pending.insert(call, token, circumstances) {
            self.send_call(line, text);
        }
        self.was_busy |= self.pending.len() > MODEST_CALLS;
    }

    #[inline]
    fn send_call(&mut self, line: Line, text: &[u8]) {
        self.counters.messages_out += 1;
        self.flow.unasked += line.bytes(text).len();
        self.push_line(line, text);
    }

    /// Sends as many as may be in flight, or all of them if the output is about to close.
    #[inline]
    pub(super) fn send_held_calls(&mut self, now: Instant) {
        while self.pending.held_bytes > 0
            && (self.pending.can_send(&self.config) || matches!(self.phase, Phase::Closing))
            && let Some(line) = self
                .pending
                .release((&self.config, now, self.served.serial))
        {
            self.send_call(Line::Large(line), &[]);
        }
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
            self.report_stray(Some(id), line);
        }
    }

    pub(super) fn on_error(&mut self, id: Option<Id<'_>>, error: Raw<'_>, line: &[u8]) {
        let Some(error) = RpcError::received(error) else {
            self.report(Problem::MalformedError, line);
            self.complete(id, Err(Error::BadReply(Problem::MalformedError)));
            return;
        };
        if !self.complete(id, Err(Error::Rpc(error))) {
            self.report_stray(id, line);
        }
    }

    /// Where cancelled calls are answered, a late reply to one of ours is as it should be.
    #[cold]
    fn report_stray(&mut self, id: Option<Id<'_>>, line: &[u8]) {
        let number = id.and_then(|id| id.as_u64());
        let was_ours = number.is_some_and(|number| self.peer.mailbox.has_numbered(number));
        if !was_ours || self.config.dialect.cancelled_code.is_none() {
            self.report(Problem::UnexpectedResponse, line);
        }
    }

    /// Ends the call that `id` answers, and says whether there was one.
    pub(super) fn complete(&mut self, id: Option<Id<'_>>, outcome: Result<Raw<'_>, Error>) -> bool {
        let number = id.and_then(|id| self.pending.answered_by(id));
        let Some(call) = number.and_then(|number| self.pending.remove(number)) else {
            return false;
        };
        (self.flow.quiet_since, self.flow.answered_at) = (None, self.now);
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

    #[cold]
    pub(super) fn expire_calls(&mut self, now: Instant) {
        while let Some(number) = self.pending.find_expired(&self.config, now, |call| {
            // A server that asks us something after our call may need the answer for that call.
            let (last_serial, answered_at) = self.last_served;
            let questioned_until = match self.role {
                Role::Server => None,
                _ if self.served.has_newer_than(call.served_before) => Some(now),
                _ => answered_at.filter(|_| last_serial > call.served_before),
            };
            questioned_until.max(self.flow.paused_until)
        }) {
            self.abandon(number, Error::Timeout);
        }
    }

    fn abandon(&mut self, number: u64, error: Error) {
        let Some(call) = self.pending.remove(number) else {
            return;
        };
        if let Some(Marker { method, member }) = self.config.dialect.cancellation
            && !call.options.cancel_silently
            && call.was_sent()
        {
            let before = self.output.len();
            let sent = self
                .encoder
                .notification(&mut self.output, method, &Member(member, number));
            debug_assert!(sent.is_ok());
            self.count_sent(before);
        }
        let error = match error {
            Error::Timeout if !call.was_sent() => Error::Full,
            error => error,
        };
        self.report_panic(call.completion.complete(Err(error), None));
    }

    pub(super) fn fail_calls(&mut self, error: &Error) {
        for number in self.pending.numbers() {
            if let Some(call) = self.pending.remove(number) {
                self.report_panic(call.completion.complete(Err(error.clone()), None));
            }
        }
    }
}
