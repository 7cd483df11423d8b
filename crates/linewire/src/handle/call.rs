//! A call of our own, as its caller sees it.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use linewire_core::Raw;

use super::OnLoop;
use super::mailbox::{Mail, Mailbox, Patience};
use super::outgoing::{Completion, Options, Outgoing, Slot, Token};
use crate::output::Output;
use crate::{Error, Payload};

/// How long a thread that drove the connection last waits for another thread to take that over.
const HANDOVER_WAIT: Duration = Duration::from_secs(1);

/// A call that has been encoded but not sent. It comes from [`Peer::request`](crate::Peer::request).
#[must_use = "nothing is sent before `send` or `on_reply`"]
pub struct CallBuilder<'a> {
    mailbox: &'a Arc<Mailbox>,
    number: u64,
    line: Result<Output, Error>,
    options: Options,
    patience: Patience,
}

impl<'a> CallBuilder<'a> {
    #[inline]
    pub(crate) fn new(
        mailbox: &'a Arc<Mailbox>,
        number: u64,
        line: Result<Output, Error>,
        patience: Patience,
    ) -> Self {
        Self {
            mailbox,
            number,
            line,
            options: Options::default(),
            patience,
        }
    }

    pub(crate) fn without_token(mut self) -> Self {
        self.options.token = Token::None;
        self
    }

    /// The id that the request has on the wire.
    pub fn id(&self) -> u64 {
        self.number
    }

    /// Replaces [`Config::timeout`](crate::Config::timeout) for this call.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.options.timeout = Some(timeout);
        self
    }

    /// How long this call may take in all, whatever its timeout, however much progress comes, and
    /// however long it is [held back](crate::Config::call_limit).
    /// It replaces [`Config::max_timeout`](crate::Config::max_timeout).
    pub fn max_timeout(mut self, max_timeout: Duration) -> Self {
        self.options.max_timeout = Some(max_timeout);
        self
    }

    /// Takes the params of this call's progress notifications, on the loop, in place of the
    /// handler. The call's own params ask for them, by a `_meta.progressToken`.
    pub fn on_progress(mut self, callback: impl FnMut(Raw<'_>) + Send + 'static) -> Self {
        self.options.on_progress = Some(Box::new(callback));
        self
    }

    /// Says that the params ask for progress with the call's [`id`](Self::id) as their token.
    #[doc(hidden)]
    pub fn id_is_progress_token(mut self) -> Self {
        self.options.token = Token::Id;
        self
    }

    /// Says that [`Peer::wait_until_calls_fit`](crate::Peer::wait_until_calls_fit) gave `true`, so
    /// that the call is taken even if another thread has filled the backlog since.
    #[doc(hidden)]
    pub fn has_waited(mut self) -> Self {
        self.patience = Patience::Waited;
        self
    }

    /// Sends no cancellation when this call times out or is dropped, as MCP's `initialize` needs.
    pub fn cancel_silently(mut self) -> Self {
        self.options.cancel_silently = true;
        self
    }

    /// Sends the call. Await the [`Call`], or [`wait`](Call::wait) for it.
    ///
    /// At the [backlog limit](crate::Config::backlog_limit) this blocks until the peer catches up.
    /// On the thread of the loop, and on a [`nonblocking`](crate::Peer::nonblocking) handle, the
    /// call fails with [`Error::Full`] instead.
    pub fn send(self) -> Call {
        let slot = Arc::new(Slot::default());
        let canceller = self.canceller();
        self.post(Completion::Slot(slot.clone()));
        Call { slot, canceller }
    }

    /// Sends the call, and runs `callback` exactly once with its outcome.
    ///
    /// The callback runs on the loop and must not block. If the call cannot be sent at all, it
    /// runs here, before this returns. This blocks as [`send`](Self::send) does.
    pub fn on_reply(
        self,
        callback: impl FnOnce(Result<Raw<'_>, Error>) + Send + 'static,
    ) -> Canceller {
        let canceller = self.canceller();
        self.post(Completion::Callback(Box::new(callback)));
        canceller
    }

    pub(crate) fn canceller(&self) -> Canceller {
        Canceller {
            mailbox: self.mailbox.clone(),
            number: self.number,
        }
    }

    #[inline]
    pub(super) fn post(self, completion: Completion) {
        let Self {
            mailbox,
            number,
            line,
            options,
            mut patience,
        } = self;
        match line {
            Ok(mut line) => {
                if patience == Patience::Blocking
                    && mailbox.wait_until_calls_fit(options.timeout, options.max_timeout)
                {
                    patience = Patience::Waited;
                }
                let call = Outgoing {
                    number,
                    options,
                    completion,
                };
                mailbox.offer_call(call, &mut line, patience);
            }
            Err(error) => drop(completion.complete(Err(error), None)),
        }
    }
}

impl fmt::Debug for CallBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallBuilder")
            .field("id", &self.number)
            .finish_non_exhaustive()
    }
}

/// Cancels one call. Dropping it does nothing.
#[derive(Clone, Debug)]
pub struct Canceller {
    mailbox: Arc<Mailbox>,
    number: u64,
}

impl Canceller {
    /// Unless the call has ended, tells the peer and ends it with [`Error::Cancelled`].
    pub fn cancel(&self) {
        self.mailbox.post(Mail::Cancel(self.number));
    }
}

/// A call in flight: a future that runs on any executor. Dropping it cancels the call.
#[derive(Debug)]
#[must_use = "dropping a call cancels it"]
pub struct Call {
    slot: Arc<Slot>,
    canceller: Canceller,
}

impl Call {
    /// Blocks until the call ends.
    pub fn wait(self) -> Result<Payload, Error> {
        if !self.is_finished() {
            let (mailbox, filled) = (&self.canceller.mailbox, &self.slot);
            if OnLoop::now()
                || mailbox.is_driven_here()
                    && !filled.wait(HANDOVER_WAIT)
                    && mailbox.is_driven_here()
            {
                return Err(Error::WouldDeadlock);
            }
            self.slot.wait(Duration::MAX);
        }
        self.take_outcome()
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_finished(&self) -> bool {
        self.slot.is_set()
    }

    /// A handle with which another thread can cancel this call.
    pub fn canceller(&self) -> Canceller {
        self.canceller.clone()
    }

    fn take_outcome(&self) -> Result<Payload, Error> {
        let payload = self.slot.take().ok_or(Error::Cancelled)??;
        Ok(payload.lossy_strings(self.canceller.mailbox.lossy_strings))
    }
}

impl Future for Call {
    type Output = Result<Payload, Error>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.slot.poll(cx).map(|()| self.take_outcome())
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if !self.is_finished() {
            self.canceller.cancel();
        }
    }
}
