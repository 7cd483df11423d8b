//! Cancels a request from a thread other than the one that waits for it.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::task::Waker;

use linewire::internal::lock;

use super::queue::Place;

/// Cancels one request, from any thread. It comes from [`Call::canceller`](crate::Call::canceller),
/// and dropping it does nothing.
#[derive(Clone)]
pub struct Canceller(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    is_cancelled: bool,
    target: Option<Target>,
    waker: Option<Waker>,
}

/// Where the request is now.
pub(super) enum Target {
    Sent(linewire::Canceller),
    Queued(Place),
}

impl Target {
    fn cancel(self) {
        match self {
            Self::Sent(canceller) => canceller.cancel(),
            Self::Queued(place) => place.withdraw(),
        }
    }
}

impl Canceller {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    /// Unless the request has ended, tells the server and ends it with
    /// [`linewire::Error::Cancelled`].
    pub fn cancel(&self) {
        let mut state = lock(&self.0);
        state.is_cancelled = true;
        let (target, waker) = (state.target.take(), state.waker.take());
        drop(state);
        target.into_iter().for_each(Target::cancel);
        waker.into_iter().for_each(Waker::wake);
    }

    /// Notes where the request is and who waits for it, and says whether it has been cancelled.
    pub(super) fn follow(&self, target: Option<Target>, waker: Option<&Waker>) -> bool {
        let mut state = lock(&self.0);
        state.target = target;
        state.waker = waker.cloned().or(state.waker.take());
        state.is_cancelled
    }
}

impl fmt::Debug for Canceller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Canceller").finish_non_exhaustive()
    }
}
