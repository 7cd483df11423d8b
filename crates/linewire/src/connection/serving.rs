//! Answering the peer's requests: inline, deferred, and within batches.

use std::sync::Arc;

use linewire_core::{EncodeError, Encoder, ErrorId, Id, Raw};

use super::served::Waiting;
use super::session::Session;
use crate::handle::deferred::{BatchKey, Deferred, Forwarded};
use crate::handle::mailbox::Line;
use crate::output::{LARGE, Output, to_bytes};
use crate::shield::shield;
use crate::{Payload, Problem, Responder, RpcError};

/// An idle connection keeps the records of calls that have together weighed no more than this.
const MODEST_WEIGHT: usize = 2048;

impl Session {
    /// Encodes a reply straight into the output, or into its batch.
    #[inline]
    pub(super) fn answer(
        &mut self,
        id: Id<'_>,
        batch: Option<BatchKey>,
        encode: impl FnOnce(Encoder, &mut Output) -> Result<(), EncodeError>,
    ) {
        self.take_mail();
        let encoder = self.encoder;
        let encoded = match batch {
            None => encode(encoder, &mut self.output).map(|()| self.counters.messages_out += 1),
            Some(key) => {
                let line = &mut Output::default();
                encode(encoder, line).map(|()| self.add_to_batch(key, id, line.written_since(0)))
            }
        };
        if let Err(error) = encoded {
            self.send_error(Some(id), batch, &RpcError::unencodable(error));
        }
    }

    pub(super) fn are_batches_full(&self) -> bool {
        self.batches.bytes() >= self.config.backlog_limit
    }

    fn add_to_batch(&mut self, key: BatchKey, id: Id<'_>, line: &[u8]) {
        if self.are_batches_full() {
            let error = RpcError::internal("the replies of the batch exceed the backlog limit");
            self.send_error(Some(id), Some(key), &error);
        } else {
            self.counters.messages_out += 1;
            self.batches.add(key, line);
        }
    }

    /// Answers a request for which there is no room, before any work is done for it.
    #[cold]
    pub(super) fn refuse_for_room(&mut self, id: Id<'_>, batch: Option<BatchKey>) {
        self.report_refusal(Problem::Overloaded, id.text().as_bytes());
        self.send_error(Some(id), batch, &Problem::Overloaded.into());
    }

    /// Sends an error of the engine's own, which always encodes.
    #[cold]
    pub(super) fn send_error(
        &mut self,
        id: Option<Id<'_>>,
        batch: Option<BatchKey>,
        error: &RpcError,
    ) {
        let id = match id {
            Some(id) => ErrorId::Known(id),
            None if !self.config.dialect.errors_without_id => return,
            None if self.config.dialect.null_id => ErrorId::Null,
            None => ErrorId::Absent,
        };
        self.counters.messages_out += 1;
        match (to_bytes(|out| self.encoder.error(out, id, error)), batch) {
            (Ok(line), None) => self.output.push(line),
            (Ok(line), Some(key)) => self.batches.add(key, &line),
            (Err(error), _) => debug_assert!(false, "an error did not encode: {error}"),
        }
    }

    /// Refuses a request. An id that is in flight goes into `data`, where it ends no call.
    #[cold]
    pub(super) fn refuse(&mut self, id: Option<Id<'_>>, batch: Option<BatchKey>, error: RpcError) {
        match id {
            Some(id) if self.served.find(id).is_some() => {
                self.send_error(None, batch, &error.with_data(&Member("id", id)));
            }
            id => self.send_error(id, batch, &error),
        }
    }

    pub(super) fn defer(
        &mut self,
        id: Id<'_>,
        batch: Option<BatchKey>,
        params: Option<Raw<'_>>,
        start: impl FnOnce(Responder) + Send + 'static,
    ) {
        let at_once = self.can_start_at_once();
        if !at_once && self.flow.refuses && self.served.is_crowded(&self.config) {
            return self.refuse_for_room(id, batch);
        }
        let (call, large_params) = self.record(id, batch, params);
        if at_once {
            self.start_deferred(call, large_params, start);
        } else {
            self.was_busy = true;
            self.served.push_waiting(Waiting {
                call,
                large_params,
                start: Box::new(start),
            });
        }
    }

    #[inline]
    pub(super) fn can_start_at_once(&self) -> bool {
        !self.served.has_waiting() && self.served.can_run(&self.config)
    }

    /// Makes a call's record. Large params stay outside it, since they may share the line's buffer.
    #[inline]
    pub(super) fn record(
        &mut self,
        id: Id<'_>,
        batch: Option<BatchKey>,
        params: Option<Raw<'_>>,
    ) -> (Arc<Deferred>, Option<Box<Payload>>) {
        let text = params.map_or("", |raw| raw.text());
        let large = params.filter(|_| text.len() >= LARGE).map(|raw| {
            let payload = Payload::keep(raw, self.output.source.as_ref());
            Box::new(payload.lossy_strings(self.config.lossy_strings))
        });
        let kept = if large.is_some() { "" } else { text };
        (
            self.record_keeping(id, batch, (kept, text.len()), None),
            large,
        )
    }

    #[inline]
    pub(super) fn record_keeping(
        &mut self,
        id: Id<'_>,
        batch: Option<BatchKey>,
        params: (&str, usize),
        forwarded: Option<Forwarded>,
    ) -> Arc<Deferred> {
        if let Some(key) = batch {
            self.batches.hold(key);
        }
        self.served.insert(id, params, batch, forwarded)
    }

    #[inline]
    pub(super) fn start(
        &mut self,
        call: Arc<Deferred>,
        large_params: Option<Box<Payload>>,
    ) -> Responder {
        self.served.started(&call);
        self.was_busy |= self.served.running_bytes > MODEST_WEIGHT;
        Responder::new(self.peer.clone(), call, large_params)
    }

    #[inline]
    pub(super) fn start_waiting(&mut self) {
        while self.can_start_waiting()
            && let Some(Waiting {
                call,
                large_params,
                start,
            }) = self.served.pop_waiting()
        {
            if call.batch.is_some() && self.are_batches_full() {
                self.refuse_for_room(call.id(), call.batch);
                self.end_deferred(&call);
            } else {
                self.start_deferred(call, large_params, start);
                self.notice_full_target();
            }
        }
    }

    #[inline]
    pub(super) fn can_start_waiting(&self) -> bool {
        self.served.has_waiting()
            && self.served.can_run(&self.config)
            && !self.is_full_of_replies()
            && self.flow.blocked_on.is_none()
    }

    fn start_deferred(
        &mut self,
        call: Arc<Deferred>,
        large_params: Option<Box<Payload>>,
        start: impl FnOnce(Responder),
    ) {
        let responder = self.start(call, large_params);
        self.report_panic(shield(|| start(responder)));
        // What it sent at once must count before the next call starts.
        self.take_mail();
    }

    /// Takes the end of a responder, with its reply if it gave one.
    #[inline]
    pub(super) fn finish_deferred(&mut self, call: Arc<Deferred>, line: Option<Line>, text: &[u8]) {
        self.served.stopped(&call);
        self.note_progress();
        if !call.has_ended() {
            if !self.latest.is_empty() {
                self.latest.remove_about(&call, |line| {
                    self.output.copy(line);
                    self.counters.messages_out += 1;
                });
            }
            match (line, call.batch) {
                (None, _) => self.answer_for_handler(&call, Some(RpcError::unanswered())),
                (Some(Line::Small(range)), _) if range.is_empty() => {
                    self.answer_for_handler(&call, None);
                }
                (Some(line), None) => {
                    self.counters.messages_out += 1;
                    self.push_line(line, text);
                }
                (Some(line), Some(key)) => self.add_to_batch(key, call.id(), line.bytes(text)),
            }
            self.end_deferred(&call);
            self.flow.until_last_reply = self.output.len();
        }
        self.served.recycle(call);
    }

    /// Sends `error` for a call that has no reply, or the dialect's error if it was cancelled.
    #[cold]
    fn answer_for_handler(&mut self, call: &Deferred, error: Option<RpcError>) {
        let code = self.config.dialect.cancelled_code;
        let cancelled = code
            .filter(|_| call.cancelled.is_set())
            .map(|code| RpcError::new(code, "Request cancelled"));
        if let Some(error) = cancelled.or(error) {
            self.send_error(Some(call.id()), call.batch, &error);
        }
    }

    pub(super) fn on_cancellation(&mut self, call: &Arc<Deferred>) {
        if self.config.dialect.cancelled_code.is_none() {
            return self.cancel_deferred(call);
        }
        call.cancel();
        if self.served.is_waiting(call) {
            self.answer_for_handler(call, None);
            self.end_deferred(call);
        }
    }

    /// From here on nothing is sent for the call, whatever its responder has posted.
    pub(super) fn cancel_deferred(&mut self, call: &Arc<Deferred>) {
        // Between these two, a worker that sees the cancellation can only post mail, which is
        // opened on this thread, later.
        call.cancel();
        self.latest.remove_about(call, |_| {});
        self.end_deferred(call);
        self.peer.mailbox.nudge();
    }

    #[inline]
    fn end_deferred(&mut self, call: &Arc<Deferred>) {
        self.served.end(call);
        self.last_served = (self.last_served.0.max(call.serial), self.now);
        if let Some(key) = call.batch {
            self.release_batch(key);
        }
    }

    pub(super) fn release_batch(&mut self, key: BatchKey) {
        if let Some(line) = self.batches.release(key) {
            self.output.push(line);
        }
    }
}

/// An object with one member.
pub(super) struct Member<T>(pub(super) &'static str, pub(super) T);

impl<T: serde::Serialize> serde::Serialize for Member<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([(self.0, &self.1)])
    }
}
