//! The messages that a handler is given.

use std::fmt;

use linewire_core::{EncodeError, ErrorId, Id, Kernel, Raw};
use serde::{Deserialize, Serialize};

use super::session::Session;
use crate::decode::Scratch;
use crate::handle::deferred::BatchKey;
use crate::handle::forward::forward;
use crate::output::Output;
use crate::{Config, Counters, DecodeError, Dialect, Error, Peer, Responder, RpcError, Sender};

/// A message's params, with the scratch that a decoded value may borrow.
pub(super) struct Params<'a> {
    raw: Option<Raw<'a>>,
    scratch: Option<&'a mut Scratch>,
    lossy: bool,
}

impl<'a> Params<'a> {
    #[inline]
    pub(super) fn new(raw: Option<Raw<'a>>, scratch: &'a mut Scratch, config: &Config) -> Self {
        Self {
            raw,
            scratch: Some(scratch),
            lossy: config.lossy_strings,
        }
    }

    fn decode<T: Deserialize<'a>>(&mut self) -> Result<T, DecodeError> {
        self.decode_part(
            self.raw
                .unwrap_or_else(|| Raw::new("null", Kernel::portable())),
        )
    }

    fn decode_part<T: Deserialize<'a>>(&mut self, part: Raw<'_>) -> Result<T, DecodeError> {
        let scratch = self
            .scratch
            .take()
            .expect("an earlier decoding of this message panicked");
        let (value, rest) = scratch.decode(part, self.lossy);
        self.scratch = Some(rest);
        value
    }
}

/// A request from the peer, borrowed from the line that it came in.
///
/// End it with [`reply`](Self::reply), [`fail`](Self::fail), [`defer`](Self::defer) or
/// [`forward`](Self::forward). One that is dropped instead is answered with -32603.
pub struct Request<'a> {
    session: &'a mut Session,
    id: Id<'a>,
    method: &'a str,
    params: Params<'a>,
    batch: Option<BatchKey>,
    ended: bool,
}

impl<'a> Request<'a> {
    #[inline]
    pub(super) fn new(
        session: &'a mut Session,
        id: Id<'a>,
        method: &'a str,
        params: Params<'a>,
        batch: Option<BatchKey>,
    ) -> Self {
        Self {
            session,
            id,
            method,
            params,
            batch,
            ended: false,
        }
    }

    /// The id.
    #[inline]
    pub fn id(&self) -> Id<'a> {
        self.id
    }

    /// The method, unescaped.
    #[inline]
    pub fn method(&self) -> &'a str {
        self.method
    }

    /// The params, not yet parsed, unless they are absent or `null`.
    #[inline]
    pub fn params(&self) -> Option<Raw<'a>> {
        self.params.raw
    }

    /// Decodes the params; absent ones read as `null`. `T` may borrow its strings.
    pub fn decode<T: Deserialize<'a>>(&mut self) -> Result<T, DecodeError> {
        self.params.decode()
    }

    /// Decodes one part of the params, found by [`Raw::get`], and leaves the rest unread.
    pub fn decode_part<T: Deserialize<'a>>(&mut self, part: Raw<'_>) -> Result<T, DecodeError> {
        self.params.decode_part(part)
    }

    /// The handle for sending to the peer, now or later.
    pub fn peer(&self) -> &Peer {
        &self.session.peer
    }

    /// The connection's counters.
    pub fn counters(&self) -> Counters {
        self.session.counters()
    }

    /// Switches the connection's dialect, from the next line on.
    #[inline]
    pub fn set_dialect(&mut self, dialect: Dialect) {
        self.session.config.dialect = dialect;
    }

    /// Sends a notification ahead of the reply, with no allocation.
    pub fn notify(
        &mut self,
        method: &str,
        params: &(impl Serialize + ?Sized),
    ) -> Result<(), Error> {
        self.sender().notify(method, params)
    }

    /// Sends notifications ahead of the reply, with no allocation and no lock.
    pub fn sender(&mut self) -> Sender<'_> {
        Sender::new(self.session)
    }

    /// Answers with a result, or with -32603 if it cannot be encoded.
    #[inline]
    pub fn reply(mut self, result: &(impl Serialize + ?Sized)) {
        let id = self.id;
        self.session.answer(id, self.batch, |encoder, out| {
            encoder.result(out, id, result)
        });
        self.ended = true;
    }

    /// Answers with the result that `write` puts straight into the line. It must write one JSON
    /// value with no line break. If it fails, the answer is -32603.
    #[doc(hidden)]
    #[inline]
    pub fn reply_with(mut self, write: impl FnOnce(&mut Output) -> Result<(), EncodeError>) {
        let id = self.id;
        self.session
            .answer(id, self.batch, |_, out| out.result_line(id.text(), write));
        self.ended = true;
    }

    /// Defers the call if it may run at once, and otherwise gives the request back. Unlike
    /// [`defer`](Self::defer), it lets a handler keep the responder in state that is not `Send`.
    #[inline]
    #[allow(clippy::result_large_err)]
    pub fn try_defer(mut self) -> Result<Responder, Self> {
        if !self.session.can_start_at_once() {
            return Err(self);
        }
        self.ended = true;
        let (call, large_params) = self.session.record(self.id, self.batch, self.params.raw);
        Ok(self.session.start(call, large_params))
    }

    /// Answers with an error.
    pub fn fail(mut self, error: impl Into<RpcError>) {
        let (id, error) = (ErrorId::Known(self.id), error.into());
        self.session.answer(self.id, self.batch, |encoder, out| {
            encoder.error(out, id, &error)
        });
        self.ended = true;
    }

    /// Gives no answer at all, for a protocol in which this side must send none.
    pub fn ignore(mut self) {
        self.ended = true;
    }

    /// Answers later: `start` gets a [`Responder`] to hand to a thread or a task.
    ///
    /// `start` runs on the loop: at once, or, at the [running limit](crate::Config::running_limit),
    /// when its turn comes. It never runs if the call is cancelled first, or is refused after a
    /// [stall](crate::Config::stall_timeout).
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// fn nap(request: linewire::Request<'_>) {
    ///     request.defer(|responder| {
    ///         std::thread::spawn(move || {
    ///             responder.context().wait_cancelled(Duration::from_secs(1));
    ///             responder.reply("awake");
    ///         });
    ///     });
    /// }
    /// ```
    pub fn defer(mut self, start: impl FnOnce(Responder) + Send + 'static) {
        self.ended = true;
        self.session
            .defer(self.id, self.batch, self.params.raw, start);
    }

    /// Passes the request on to another connection's peer under a new id, and answers with that
    /// peer's reply. Progress comes back, and a cancellation goes on. No timeout of ours applies.
    ///
    /// Payloads are validated but not decoded. While either peer reads too slowly, the connection
    /// to the other one pauses, so nothing is lost and nothing piles up.
    pub fn forward(mut self, to: &Peer) {
        let params = self.params.raw;
        let meta = || params?.get("_meta").ok()?;
        let progress = self.session.config.dialect.progress;
        let progress = progress.and_then(|marker| marker.target(meta()).and(Some(marker.method)));
        if self.session.can_start_at_once() {
            self.ended = true;
            let size = params.map_or(0, |raw| raw.text().len());
            let call = to.request(self.method, &params);
            let forwarded = Some((to.mailbox.clone() as _, call.id()));
            let record = (self.session).record_keeping(self.id, self.batch, ("", size), forwarded);
            forward(call, self.session.start(record, None), progress);
        } else {
            let (to, method) = (to.clone(), self.method.to_owned());
            self.defer(move |responder| {
                let call = to.request(&method, &responder.raw_params());
                let canceller = call.canceller();
                let context = responder.context().clone();
                forward(call, responder, progress);
                context.on_cancel(move || canceller.cancel());
            });
        }
    }
}

impl Drop for Request<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.ended {
            self.session
                .send_error(Some(self.id), self.batch, &RpcError::unanswered());
        }
    }
}

impl fmt::Debug for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut request = f.debug_struct("Request");
        request
            .field("id", &self.id)
            .field("method", &self.method)
            .finish_non_exhaustive()
    }
}

/// A notification from the peer, borrowed from the line that it came in.
pub struct Notification<'a> {
    peer: &'a Peer,
    method: &'a str,
    params: Params<'a>,
    is_cancellation: bool,
}

impl<'a> Notification<'a> {
    pub(super) fn new(
        peer: &'a Peer,
        method: &'a str,
        params: Params<'a>,
        is_cancellation: bool,
    ) -> Self {
        Self {
            peer,
            method,
            params,
            is_cancellation,
        }
    }

    /// The method, unescaped.
    pub fn method(&self) -> &'a str {
        self.method
    }

    /// The params, not yet parsed, unless they are absent or `null`.
    pub fn params(&self) -> Option<Raw<'a>> {
        self.params.raw
    }

    /// Decodes the params; absent ones read as `null`. `T` may borrow its strings.
    pub fn decode<T: Deserialize<'a>>(&mut self) -> Result<T, DecodeError> {
        self.params.decode()
    }

    /// The handle for sending to the peer, now or later.
    pub fn peer(&self) -> &'a Peer {
        self.peer
    }

    /// Passes the notification on to another connection's peer, with the backpressure of
    /// [`Request::forward`]. A cancellation is left out, since that sends its own under the new id.
    /// Params that are not valid JSON are logged, and not passed on.
    pub fn forward(self, to: &Peer) {
        if !self.is_cancellation
            && let Err(error @ (Error::Full | Error::Encode(_))) =
                to.notify(self.method, &self.params.raw)
        {
            crate::log::write(&format_args!("a notification was not forwarded: {error}"));
        }
    }
}

impl fmt::Debug for Notification<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Notification")
            .field("method", &self.method)
            .finish_non_exhaustive()
    }
}
