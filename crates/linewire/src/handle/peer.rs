//! The handle for sending to the other end of a connection.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::OnLoop;
use super::deferred::Deferred;
use super::mailbox::{Mail, Mailbox, Need, Patience};
use crate::decode::decode_owned;
use crate::output::Output;
use crate::owned_id::with_number;
use crate::{CallBuilder, Config, Counters, DecodeError, Dialect, EncodeError, Error, Raw};

/// Sends calls and notifications to the other end of a connection, from any thread.
///
/// Params are any [`Serialize`] value that encodes to an object or an array; `&()` sends none.
/// [`Raw`](crate::Raw) params are validated and passed on as they are.
///
/// See [`Launch`](crate::Launch) and [`LoopThread`](crate::LoopThread) for examples.
#[derive(Clone, Debug)]
pub struct Peer {
    pub(crate) mailbox: Arc<Mailbox>,
    pub(super) patience: Patience,
}

impl Peer {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            mailbox: Arc::new(Mailbox::new(config)),
            patience: Patience::Blocking,
        }
    }

    /// Calls a method, blocks until it ends, and decodes its result.
    pub fn call<R: DeserializeOwned>(
        &self,
        method: &str,
        params: &(impl Serialize + ?Sized),
    ) -> Result<R, Error> {
        if OnLoop::now() {
            return Err(Error::WouldDeadlock);
        }
        Ok(self.request(method, params).send().wait()?.decode()?)
    }

    /// Prepares a call that has options, is awaited, or ends in a callback.
    pub fn request(&self, method: &str, params: &(impl Serialize + ?Sized)) -> CallBuilder<'_> {
        self.prepare(|out, number| {
            with_number(number, |id| {
                self.mailbox.encoder.request(out, id, method, params)
            })
        })
    }

    #[inline]
    fn prepare(
        &self,
        encode: impl FnOnce(&mut Output, u64) -> Result<(), EncodeError>,
    ) -> CallBuilder<'_> {
        let (number, mut line) = (self.mailbox.next_call_number(), Output::default());
        let line = encode(&mut line, number).map(|()| line);
        CallBuilder::new(
            &self.mailbox,
            number,
            line.map_err(Error::from),
            self.patience,
        )
    }

    /// Prepares a call whose params `write` puts straight into the line: one JSON object or array
    /// with no line break. It is given the call's id. The params are not searched for a progress
    /// token; see [`CallBuilder::id_is_progress_token`].
    #[doc(hidden)]
    pub fn request_with(
        &self,
        method: &str,
        write: impl FnOnce(&mut Output, u64) -> Result<(), EncodeError>,
    ) -> CallBuilder<'_> {
        self.prepare(|out, number| {
            out.copy_all([
                br#"{"jsonrpc":"2.0","id":"#,
                itoa::Buffer::new().format(number).as_bytes(),
                br#","method":"#,
            ]);
            self.mailbox.encoder.value(out, method)?;
            out.copy(br#","params":"#);
            write(out, number)?;
            out.copy(b"}\n");
            Ok(())
        })
        .without_token()
    }

    /// Sends a notification.
    ///
    /// While the [output is full](Config::output_limit) this blocks. In a handler or a callback it
    /// returns at once, and the connection that is being served pauses until there is room.
    pub fn notify(&self, method: &str, params: &(impl Serialize + ?Sized)) -> Result<(), Error> {
        self.notify_about(None, method, params)
    }

    pub(crate) fn notify_about(
        &self,
        call: Option<&Arc<Deferred>>,
        method: &str,
        params: &(impl Serialize + ?Sized),
    ) -> Result<(), Error> {
        let patience = self.wait_for_room(Need::Notification, call);
        if call.is_some_and(|call| call.has_ended()) {
            return Err(Error::Cancelled);
        }
        let line = &mut Output::default();
        self.mailbox.encoder.notification(line, method, params)?;
        self.mailbox.offer_notification(line, call, patience)
    }

    /// Sends a notification of which only the newest value matters, such as a price.
    ///
    /// It never blocks, and the last value of a key always arrives. While the peer reads too
    /// slowly, the notification waits, and a newer one with the same `key` takes its place. So
    /// memory holds one value for each key, and other messages may overtake a value that waits.
    pub fn notify_latest(
        &self,
        key: &str,
        method: &str,
        params: &(impl Serialize + ?Sized),
    ) -> Result<(), Error> {
        self.notify_latest_about(None, key, method, params)
    }

    pub(crate) fn notify_latest_about(
        &self,
        call: Option<&Arc<Deferred>>,
        key: &str,
        method: &str,
        params: &(impl Serialize + ?Sized),
    ) -> Result<(), Error> {
        if call.is_some_and(|call| call.has_ended()) {
            return Err(Error::Cancelled);
        }
        let line = &mut Output::default();
        self.mailbox.encoder.notification(line, method, params)?;
        self.mailbox.offer_latest(call, key, line.written_since(0))
    }

    /// Decodes `raw` with this connection's [`lossy_strings`](Config::lossy_strings).
    #[doc(hidden)]
    pub fn decode_owned<T: DeserializeOwned>(&self, raw: Raw<'_>) -> Result<T, DecodeError> {
        decode_owned(raw, self.mailbox.lossy_strings)
    }

    #[inline]
    pub(super) fn wait_for_room(&self, need: Need, call: Option<&Arc<Deferred>>) -> Patience {
        if self.patience == Patience::Blocking && self.mailbox.wait_for_room(need, call) {
            Patience::Waited
        } else {
            self.patience
        }
    }

    /// Blocks as sending a call with these timeouts would, and says whether there is room now. It
    /// is for a caller that goes on to send under a lock, on a nonblocking handle.
    #[doc(hidden)]
    #[inline]
    pub fn wait_until_calls_fit(
        &self,
        timeout: Option<Duration>,
        max_timeout: Option<Duration>,
    ) -> bool {
        self.mailbox.wait_until_calls_fit(timeout, max_timeout)
    }

    /// The connection's counters, as of its latest turn.
    pub fn counters(&self) -> Counters {
        self.mailbox.counters.load()
    }

    /// A handle for async code and for broadcasts. Its calls and notifications never block a
    /// thread or pause another connection. They fail with [`Error::Full`]
    /// at the [backlog limit](Config::backlog_limit), which awaiting
    /// [`writable`](Self::writable) first avoids.
    #[must_use]
    pub fn nonblocking(self) -> Self {
        Self {
            patience: Patience::Nonblocking,
            ..self
        }
    }

    /// Whether the output is below its [limit](Config::output_limit), or closed.
    pub fn is_writable(&self) -> bool {
        !self.mailbox.is_full()
    }

    /// Waits until [`is_writable`](Self::is_writable).
    pub async fn writable(&self) {
        poll_fn(|cx| self.mailbox.poll_room(cx.waker())).await;
    }

    /// The connection's [`max_timeout`](Config::max_timeout).
    #[doc(hidden)]
    pub fn max_timeout(&self) -> Duration {
        self.mailbox.max_timeout
    }

    /// Switches the dialect, in order with what this thread sends.
    pub fn set_dialect(&self, dialect: Dialect) {
        self.mailbox.post(Mail::Dialect(dialect));
    }

    /// Starts an orderly close, and returns at once.
    ///
    /// A server acts as at the end of its input. A client writes what it has queued, closes its
    /// output, and takes replies until the server closes too or the grace period ends.
    pub fn close(&self) {
        self.mailbox.request_close();
    }
}
