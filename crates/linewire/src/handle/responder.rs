//! A request that is answered later, from any thread.

use std::future::poll_fn;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use linewire_core::{EncodeError, Encoder, ErrorId, Id, Kernel, Raw};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::deferred::Deferred;
use super::mailbox::{Need, Patience};
use crate::output::Output;
use crate::{DecodeError, Error, Payload, Peer, RpcError};

/// Answers one [deferred](crate::Request::defer) request, from any thread or runtime.
///
/// Dropping it unanswered sends -32603. Once the call is cancelled nothing is sent, unless the
/// dialect [answers cancelled calls](crate::Dialect::answer_cancelled).
#[derive(Debug)]
pub struct Responder {
    /// It is only taken when the responder ends.
    context: Option<CallContext>,
    /// Large params are here from the start. Others are in the record, and are copied on demand.
    payload: OnceLock<Box<Payload>>,
}

impl Responder {
    #[inline]
    pub(crate) fn new(peer: Peer, call: Arc<Deferred>, large_params: Option<Box<Payload>>) -> Self {
        Self {
            context: Some(CallContext { peer, call }),
            payload: large_params.map_or_else(OnceLock::new, OnceLock::from),
        }
    }

    /// The request's params, unless they were absent or `null`.
    pub fn params(&self) -> Option<&Payload> {
        let (raw, lossy) = (
            self.raw_params()?,
            self.context().peer.mailbox.lossy_strings,
        );
        let copy = || Box::new(Payload::from(raw).lossy_strings(lossy));
        Some(self.payload.get_or_init(copy))
    }

    /// Decodes the params; absent ones read as `null`.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, DecodeError> {
        let absent = Raw::new("null", Kernel::portable());
        self.decode_part(self.raw_params().unwrap_or(absent))
    }

    /// Decodes one part of the params, found by [`Raw::get`], and leaves the rest unread.
    pub fn decode_part<T: DeserializeOwned>(&self, part: Raw<'_>) -> Result<T, DecodeError> {
        self.context().peer.decode_owned(part)
    }

    /// The call's id, cancellation and notifications.
    #[inline]
    pub fn context(&self) -> &CallContext {
        self.context.as_ref().expect("the responder has not ended")
    }

    /// For async code: neither this nor its context will block while the output is full. Await
    /// [`Peer::writable`] before sending, to keep the backpressure.
    #[must_use]
    pub fn nonblocking(mut self) -> Self {
        if let Some(context) = &mut self.context {
            context.peer.patience = Patience::Nonblocking;
        }
        self
    }

    /// Answers with a result, or with -32603 if it cannot be encoded.
    ///
    /// While the [output is full](crate::Config::output_limit) of replies this blocks, unless the
    /// responder is [`nonblocking`](Self::nonblocking). In a handler or a callback it returns at
    /// once, and the connection that is being served pauses until there is room.
    pub fn reply(self, result: &(impl Serialize + ?Sized)) {
        self.answer(|encoder, out, call| encoder.result(out, call.id(), result));
    }

    /// Answers with the result that `write` puts straight into the line. It must write one JSON
    /// value with no line break. If it fails, the answer is -32603.
    #[doc(hidden)]
    pub fn reply_with(self, write: impl FnOnce(&mut Output) -> Result<(), EncodeError>) {
        self.answer(|_, out, call| out.result_line(call.id_text(), write));
    }

    /// The request's params, byte for byte as they came, so that offsets into them still hold.
    #[doc(hidden)]
    #[inline]
    pub fn raw_params(&self) -> Option<Raw<'_>> {
        let CallContext { peer, call } = self.context();
        match call.params() {
            "" => self.payload.get().map(|payload| payload.as_raw()),
            text => Some(Raw::new(text, peer.mailbox.kernel)),
        }
    }

    /// Answers with an error. It blocks as [`reply`](Self::reply) does.
    pub fn fail(self, error: impl Into<RpcError>) {
        let error = error.into();
        self.answer(|encoder, out, call| encoder.error(out, ErrorId::Known(call.id()), &error));
    }

    /// Ends the call with no reply, for a protocol in which something else has told the peer that
    /// none will come.
    pub fn abandon(mut self) {
        self.end(Some(&mut Output::default()));
    }

    /// If `encode` panics, `drop` still ends the call.
    #[inline]
    fn answer(
        mut self,
        encode: impl FnOnce(Encoder, &mut Output, &Deferred) -> Result<(), EncodeError>,
    ) {
        let CallContext { peer, call } = self.context();
        peer.wait_for_room(Need::Reply, Some(call));
        if call.has_ended() {
            return;
        }
        let (encoder, line) = (peer.mailbox.encoder, &mut Output::default());
        let encoded = encode(encoder, line, call).or_else(|error| {
            let id = ErrorId::Known(call.id());
            encoder.error(line, id, &RpcError::unencodable(error))
        });
        self.end(encoded.is_ok().then_some(line));
    }

    fn end(&mut self, line: Option<&mut Output>) {
        // The connection may want the large line's buffer back as soon as it sees the reply.
        self.payload.take();
        if let Some(CallContext { peer, call }) = self.context.take() {
            peer.mailbox.post_reply(line, call);
        }
    }
}

impl Drop for Responder {
    #[inline]
    fn drop(&mut self) {
        if self.context.is_some() {
            self.end(None);
        }
    }
}

/// The side of a deferred call that can be shared: its cancellation and its notifications.
///
/// A call is cancelled by the peer, at the end of the grace period, or when the peer goes away.
#[derive(Clone, Debug)]
pub struct CallContext {
    peer: Peer,
    pub(crate) call: Arc<Deferred>,
}

impl CallContext {
    /// The request's id.
    pub fn id(&self) -> Id<'_> {
        self.call.id()
    }

    /// The handle for messages that do not belong to this call.
    pub fn peer(&self) -> &Peer {
        &self.peer
    }

    /// Sends a notification, such as progress, that never follows the call's reply or
    /// cancellation. It blocks as [`Peer::notify`] does.
    pub fn notify(&self, method: &str, params: &(impl Serialize + ?Sized)) -> Result<(), Error> {
        self.peer.notify_about(Some(&self.call), method, params)
    }

    /// As [`Peer::notify_latest`], with keys that belong to this call alone. A value that still
    /// waits is sent ahead of the reply, and is dropped if the call is cancelled.
    pub fn notify_latest(
        &self,
        key: &str,
        method: &str,
        params: &(impl Serialize + ?Sized),
    ) -> Result<(), Error> {
        self.peer
            .notify_latest_about(Some(&self.call), key, method, params)
    }

    /// Whether the call has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.call.cancelled.is_set()
    }

    /// Sleeps for `timeout` or until the call is cancelled, and says whether it is.
    pub fn wait_cancelled(&self, timeout: Duration) -> bool {
        self.call.cancelled.wait(timeout)
    }

    /// Finishes when the call is cancelled.
    pub async fn cancelled(&self) {
        poll_fn(|cx| self.call.cancelled.poll(cx)).await;
    }

    /// Runs `callback` on the loop if the call gets cancelled, or here if it already is.
    pub fn on_cancel(&self, callback: impl FnOnce() + Send + 'static) {
        self.call.cancelled.on_set(Box::new(callback));
        if self.call.has_ended() && !self.is_cancelled() {
            self.call.cancelled.forget_callbacks();
        }
    }
}
