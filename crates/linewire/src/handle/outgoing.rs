//! A call of our own, as the connection sees it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use linewire_core::Raw;

use super::latch::Latch;
use crate::shield::shield;
use crate::{Error, Payload};

pub(crate) type OnProgress = Box<dyn FnMut(Raw<'_>) + Send>;
type OnReply = Box<dyn FnOnce(Result<Raw<'_>, Error>) + Send>;

/// A call on its way to the connection.
pub(crate) struct Outgoing {
    pub(crate) number: u64,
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

pub(crate) type Slot = Latch<Result<Payload, Error>>;

impl Completion {
    /// Says whether the callback, if any, returned without a panic.
    pub(crate) fn complete(self, outcome: Result<Raw<'_>, Error>, line: Option<&Bytes>) -> bool {
        match self {
            Self::Callback(callback) => shield(|| callback(outcome)),
            Self::Slot(slot) => {
                slot.fill(outcome.map(|raw| Payload::keep(raw, line)));
                true
            }
        }
    }
}
