//! Answering the peer's requests: inline, deferred, and within batches.

use std::sync::Arc;

use bytes::Bytes;
use linewire_core::{EncodeError, Encoder, ErrorId, Id, Raw};

use super::batch::BatchKey;
use super::output::{Output, to_bytes};
use super::served::Waiting;
use super::session::Session;
use crate::handle::responder::Deferred;
use crate::handler::shield;
use crate::{Payload, Problem, Responder, RpcError};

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
            None => encode(encoder, &mut self.output),
            Some(key) => {
                to_bytes(|out| encode(encoder, out)).map(|l| self.add_to_batch(key, id, &l))
            }
        };
        if let Err(error) = encoded {
            self.send_error(Some(id), batch, &RpcError::unencodable(error));
        }
    }

    fn add_to_batch(&mut self, key: BatchKey, id: Id<'_>, line: &[u8]) {
        if self.batches.bytes() < self.config.backlog_limit {
            self.batches.add(key, line);
        } else {
            let error = RpcError::internal("the replies of the batch exceed the backlog limit");
            self.send_error(Some(id), Some(key), &error);
        }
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
        if !at_once && !self.served.can_wait(&self.config) {
            self.report(Problem::Overloaded, id.text().as_bytes());
            return self.send_error(
                Some(id),
                batch,
                &RpcError::internal("too many calls at once"),
            );
        }
        let call = self
            .served
            .insert(id, params.map_or(0, |raw| raw.text().len()), batch);
        let params = params.map(|raw| Payload::keep(raw, self.output.source.as_ref()));
        if let Some(key) = batch {
            self.batches.hold(key);
        }
        if at_once {
            self.start_deferred(call, params, start);
        } else {
            self.served.push_waiting(Waiting {
                call,
                params,
                start: Box::new(start),
            });
        }
    }

    pub(super) fn can_start_at_once(&self) -> bool {
        !self.served.has_waiting() && self.served.can_run(&self.config)
    }

    pub(super) fn start_at_once(
        &mut self,
        id: Id<'_>,
        batch: Option<BatchKey>,
        params: Option<Raw<'_>>,
    ) -> Responder {
        let call = self
            .served
            .insert(id, params.map_or(0, |raw| raw.text().len()), batch);
        let params = params.map(|raw| Payload::keep(raw, self.output.source.as_ref()));
        if let Some(key) = batch {
            self.batches.hold(key);
        }
        self.served.started(&call);
        Responder::new(self.peer.clone(), call, params)
    }

    pub(super) fn start_waiting(&mut self) {
        while self.can_start_waiting()
            && let Some(Waiting {
                call,
                params,
                start,
            }) = self.served.pop_waiting()
        {
            self.start_deferred(call, params, start);
        }
    }

    #[inline]
    pub(super) fn can_start_waiting(&self) -> bool {
        self.served.has_waiting() && self.served.can_run(&self.config) && !self.is_paused()
    }

    fn start_deferred(
        &mut self,
        call: Arc<Deferred>,
        params: Option<Payload>,
        start: impl FnOnce(Responder),
    ) {
        self.served.started(&call);
        let responder = Responder::new(self.peer.clone(), call, params);
        self.report_panic(shield(|| start(responder)));
        // What it sent at once must count before the next call starts.
        self.take_mail();
    }

    /// Takes the end of a responder, with its reply if it gave one.
    pub(super) fn finish_deferred(&mut self, call: &Arc<Deferred>, line: Option<Bytes>) {
        self.served.stopped(call);
        if call.has_ended() {
            return;
        }
        self.latest
            .remove_about(call, |line| self.output.copy(line));
        match (line, call.batch) {
            (Some(line), _) if line.is_empty() => {}
            (Some(line), None) => self.output.push(line),
            (Some(line), Some(key)) => self.add_to_batch(key, call.id.get(), &line),
            (None, batch) => self.send_error(Some(call.id.get()), batch, &RpcError::unanswered()),
        }
        self.end_deferred(call);
        call.cancelled.forget_callbacks();
    }

    /// From here on nothing is sent for the call, whatever its responder has posted.
    pub(super) fn cancel_deferred(&mut self, call: &Arc<Deferred>) {
        // Between these two, a worker that sees the cancellation can only post mail, which is
        // opened on this thread, later.
        call.cancelled.set();
        self.latest.remove_about(call, |_| {});
        self.end_deferred(call);
        self.peer.mailbox.nudge();
    }

    fn end_deferred(&mut self, call: &Arc<Deferred>) {
        self.served.end(call);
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
