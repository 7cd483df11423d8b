//! A call of our own, as its caller sees it.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use linewire_core::Raw;

use super::OnLoop;
use super::latch::Latch;
use super::mailbox::{Mail, Mailbox};
use crate::handler::shield;
use crate::sync::{Mutex, lock};
use crate::{Error, Payload};

pub(crate) type OnProgress = Box<dyn FnMut(Raw<'_>) + Send>;
type OnReply = Box<dyn FnOnce(Result<Raw<'_>, Error>) + Send>;

/// A call on its way to the connection.
pub(crate) struct Outgoing {
    pub(crate) number: u64,
    pub(crate) line: Bytes,
    pub(crate) options: Options,
    pub(crate) completion: Completion,
}

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) timeout: Option<Duration>,
    pub(crate) max_timeout: Option<Duration>,
    pub(crate) on_progress: Option<OnProgress>,
    pub(crate) cancel_silently: bool,
    pub(crate) token: Token,
}

/// The token by which a call asks for progress.
#[derive(Default)]
pub(crate) enum Token {
    /// The one in the `_meta` of its params, if there is one.
    #[default]
    InParams,
    /// The call's own id.
    Id,
    None,
}

/// Where a call's outcome goes. Completing consumes it, so a call ends at most once.
pub(crate) enum Completion {
    Slot(Arc<Slot>),
    Callback(OnReply),
}

#[derive(Debug, Default)]
pub(crate) struct Slot {
    outcome: Mutex<Option<Result<Payload, Error>>>,
    filled: Latch,
}

impl Completion {
    /// Says whether the callback, if any, returned without a panic.
    pub(crate) fn complete(self, outcome: Result<Raw<'_>, Error>, line: Option<&Bytes>) -> bool {
        match self {
            Self::Callback(callback) => shield(|| callback(outcome)),
            Self::Slot(slot) => {
                *lock(&slot.outcome) = Some(outcome.map(|raw| Payload::keep(raw, line)));
                slot.filled.set();
                true
            }
        }
    }
}

/// A call that has been encoded but not sent. It comes from [`Peer::request`](crate::Peer::request).
#[must_use = "nothing is sent before `send` or `on_reply`"]
pub struct CallBuilder<'a> {
    mailbox: &'a Arc<Mailbox>,
    number: u64,
    line: Result<Bytes, Error>,
    options: Options,
}

impl<'a> CallBuilder<'a> {
    pub(crate) fn new(mailbox: &'a Arc<Mailbox>, number: u64, line: Result<Bytes, Error>) -> Self {
        Self {
            mailbox,
            number,
            line,
            options: Options::default(),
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

    /// How long this call may take in all, whatever its timeout and however much progress comes.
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

    /// Sends no cancellation when this call times out or is dropped, as MCP's `initialize` needs.
    pub fn cancel_silently(mut self) -> Self {
        self.options.cancel_silently = true;
        self
    }

    /// Sends the call. Await the [`Call`], or [`wait`](Call::wait) for it.
    pub fn send(self) -> Call {
        let slot = Arc::new(Slot::default());
        Call {
            canceller: self.post(Completion::Slot(slot.clone())),
            slot,
        }
    }

    /// Sends the call, and runs `callback` exactly once with its outcome.
    ///
    /// The callback runs on the loop and must not block. If the call cannot be sent at all, it
    /// runs here, before this returns.
    pub fn on_reply(
        self,
        callback: impl FnOnce(Result<Raw<'_>, Error>) + Send + 'static,
    ) -> Canceller {
        self.post(Completion::Callback(Box::new(callback)))
    }

    fn post(self, completion: Completion) -> Canceller {
        let Self {
            mailbox,
            number,
            line,
            options,
        } = self;
        match line {
            Ok(line) => {
                let call = Mail::Call(Outgoing {
                    number,
                    line,
                    options,
                    completion,
                });
                if let Err(refused) = mailbox.offer(call, false)
                    && let (error, Mail::Call(call)) = *refused
                {
                    call.completion.complete(Err(error), None);
                }
            }
            Err(error) => drop(completion.complete(Err(error), None)),
        }
        Canceller {
            mailbox: mailbox.clone(),
            number,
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
            if OnLoop::now() {
                return Err(Error::WouldDeadlock);
            }
            self.slot.filled.wait(Duration::MAX);
        }
        self.take_outcome()
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_finished(&self) -> bool {
        self.slot.filled.is_set()
    }

    /// A handle with which another thread can cancel this call.
    pub fn canceller(&self) -> Canceller {
        self.canceller.clone()
    }

    fn take_outcome(&self) -> Result<Payload, Error> {
        lock(&self.slot.outcome)
            .take()
            .unwrap_or(Err(Error::Cancelled))
    }
}

impl Future for Call {
    type Output = Result<Payload, Error>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.slot.filled.poll(cx).map(|()| self.take_outcome())
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if !self.is_finished() {
            self.canceller.cancel();
        }
    }
}
