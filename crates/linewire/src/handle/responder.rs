//! A request that is answered later, from any thread.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use linewire_core::{EncodeError, Encoder, ErrorId, Id, Kernel, Raw};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::latch::Latch;
use super::mailbox::Mail;
use crate::connection::batch::BatchKey;
use crate::connection::output::{Output, to_bytes};
use crate::decode::decode_owned;
use crate::owned_id::OwnedId;
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::{DecodeError, Error, Payload, Peer, RpcError};

/// What the connection and the handles share of one deferred request.
#[derive(Debug)]
pub(crate) struct Deferred {
    pub(crate) id: OwnedId,
    pub(crate) id_hash: u64,
    /// Its place in the order of arrival.
    pub(crate) serial: u64,
    /// The bytes that it is counted as holding.
    pub(crate) weight: usize,
    pub(crate) batch: Option<BatchKey>,
    pub(crate) cancelled: Latch,
    /// Answered or cancelled: nothing more is sent for it. Only the connection sets it.
    pub(crate) ended: AtomicBool,
}

impl Deferred {
    pub(crate) fn has_ended(&self) -> bool {
        self.ended.load(Ordering::Acquire)
    }
}

/// Answers one [deferred](crate::Request::defer) request, from any thread or runtime.
///
/// Dropping it unanswered sends -32603. Once the call is cancelled, nothing is sent.
#[derive(Debug)]
pub struct Responder {
    context: CallContext,
    params: Option<Payload>,
    reply: Option<Bytes>,
}

impl Responder {
    pub(crate) fn new(peer: Peer, call: Arc<Deferred>, params: Option<Payload>) -> Self {
        Self {
            context: CallContext { peer, call },
            params,
            reply: None,
        }
    }

    /// The request's params, unless they were absent or `null`.
    pub fn params(&self) -> Option<&Payload> {
        self.params.as_ref()
    }

    /// Decodes the params; absent ones read as `null`.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, DecodeError> {
        let absent = Raw::new("null", Kernel::portable());
        self.decode_part(self.params().map_or(absent, Payload::as_raw))
    }

    /// Decodes one part of the params, found by [`Raw::get`], and leaves the rest unread.
    pub fn decode_part<T: DeserializeOwned>(&self, part: Raw<'_>) -> Result<T, DecodeError> {
        decode_owned(part, self.context.peer.mailbox.lossy_strings)
    }

    /// The call's id, cancellation and notifications.
    pub fn context(&self) -> &CallContext {
        &self.context
    }

    /// For async code: neither this nor its context will block while the output is full. Await
    /// [`Peer::writable`] before sending, to keep the backpressure.
    #[must_use]
    pub fn nonblocking(mut self) -> Self {
        self.context.peer = self.context.peer.clone().nonblocking();
        self
    }

    /// Answers with a result, or with -32603 if it cannot be encoded.
    ///
    /// While the [output is full](crate::Config::output_limit) this blocks, except on the thread
    /// of the loop and on a [`nonblocking`](Self::nonblocking) responder.
    pub fn reply(self, result: &(impl Serialize + ?Sized)) {
        self.answer(|encoder, out, id| encoder.result(out, id, result));
    }

    /// Answers with the result that `write` puts straight into the line. It must write one JSON
    /// value with no line break. If it fails, the answer is -32603.
    #[doc(hidden)]
    pub fn reply_with(self, write: impl FnOnce(&mut Output) -> Result<(), EncodeError>) {
        self.answer(|_, out, id| out.result_line(id, write));
    }

    /// The request's params, byte for byte as they came, so that offsets into them still hold.
    #[doc(hidden)]
    #[inline]
    pub fn raw_params(&self) -> Option<Raw<'_>> {
        self.params().map(Payload::as_raw)
    }

    /// Answers with an error. It blocks as [`reply`](Self::reply) does.
    pub fn fail(self, error: impl Into<RpcError>) {
        let error = error.into();
        self.answer(|encoder, out, id| encoder.error(out, ErrorId::Known(id), &error));
    }

    /// Ends the call with no reply, for a protocol in which something else has told the peer that
    /// none will come.
    pub fn abandon(mut self) {
        self.reply = Some(Bytes::new());
    }

    /// Leaves the line for `drop` to post, so that a panic in `encode` still ends the call.
    fn answer(
        mut self,
        encode: impl FnOnce(Encoder, &mut Output, Id<'_>) -> Result<(), EncodeError>,
    ) {
        let CallContext { peer, call } = &self.context;
        peer.wait_for_room(Some(call));
        if call.has_ended() {
            return;
        }
        let (encoder, id) = (peer.mailbox.encoder, call.id.get());
        let line = to_bytes(|out| encode(encoder, out, id)).or_else(|error| {
            to_bytes(|out| encoder.error(out, ErrorId::Known(id), &RpcError::unencodable(error)))
        });
        self.reply = line.ok();
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        // The connection may want the large line's buffer back as soon as it sees the reply.
        self.params = None;
        let CallContext { peer, call } = &self.context;
        peer.mailbox.post(Mail::Reply {
            line: self.reply.take(),
            to: call.clone(),
        });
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
        self.call.id.get()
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
