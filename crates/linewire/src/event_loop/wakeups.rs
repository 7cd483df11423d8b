//! Wake-ups that other threads send to a loop.

use std::io;
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};

use mio::{Registry, Token};

use crate::sync::{Mutex, lock};

/// The token of a wake-up that concerns the loop itself, and none of its tasks.
pub(super) const LOOP: Token = Token(usize::MAX);

/// Collects wake-ups from any thread, and makes a system call only if the loop is asleep.
pub(super) struct Wakeups {
    state: Mutex<State>,
    waker: mio::Waker,
}

#[derive(Default)]
struct State {
    tokens: Vec<Token>,
    asleep: bool,
}

impl Wakeups {
    pub(super) fn new(registry: &Registry) -> io::Result<Self> {
        Ok(Self {
            state: Mutex::default(),
            waker: mio::Waker::new(registry, LOOP)?,
        })
    }

    pub(super) fn send(&self, token: Token) {
        let mut state = lock(&self.state);
        // A loop that is busy elsewhere needs to hear of one token only once.
        if state.tokens.last() != Some(&token) {
            state.tokens.push(token);
        }
        if std::mem::take(&mut state.asleep) {
            drop(state);
            // It fails only for a descriptor that is not open, and we own this one.
            let _ = self.waker.wake();
        }
    }

    /// Says whether the loop may sleep, which it may unless a wake-up is waiting.
    pub(super) fn prepare_to_sleep(&self) -> bool {
        let mut state = lock(&self.state);
        state.asleep = state.tokens.is_empty();
        state.asleep
    }

    /// Swaps the waiting wake-ups with the empty `tokens`.
    pub(super) fn take(&self, tokens: &mut Vec<Token>) {
        let mut state = lock(&self.state);
        state.asleep = false;
        std::mem::swap(&mut state.tokens, tokens);
    }

    pub(super) fn waker(self: &Arc<Self>, token: Token) -> Waker {
        Arc::new(TokenWaker(Arc::downgrade(self), token)).into()
    }
}

/// The reference is weak, so that a leftover handle keeps no descriptor of a finished loop open.
struct TokenWaker(Weak<Wakeups>, Token);

impl Wake for TokenWaker {
    fn wake(self: Arc<Self>) {
        if let Some(wakeups) = self.0.upgrade() {
            wakeups.send(self.1);
        }
    }
}
