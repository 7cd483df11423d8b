//! Wake-ups that other threads send to a loop.

use std::io;
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};

use mio::{Registry, Token};

use crate::sync::atomic::{AtomicU8, Ordering::AcqRel, Ordering::Acquire};
use crate::sync::{Mutex, lock};
use crate::sys::interrupt_input;

/// The token of a wake-up that concerns the loop itself, and none of its tasks.
pub(super) const LOOP: Token = Token(usize::MAX);

/// The room that a list of wake-ups starts with, so that senders seldom have to allocate.
pub(super) const USUAL_WAKEUPS: usize = 64;

const AWAKE: u8 = 0;
const ASLEEP: u8 = 1;
/// A wake-up has been sent since the loop last took them.
const PENDING: u8 = 2;
/// The loop sleeps in a read of stdin, and not in its poll.
const READING: u8 = 3;

/// Collects wake-ups from any thread, and makes a system call only if the loop is asleep. The loop
/// takes the lock only when there is one.
pub(super) struct Wakeups {
    state: AtomicU8,
    tokens: Mutex<Vec<Token>>,
    waker: mio::Waker,
}

impl Wakeups {
    pub(super) fn new(registry: &Registry) -> io::Result<Self> {
        Ok(Self {
            state: AtomicU8::new(AWAKE),
            tokens: Mutex::new(Vec::with_capacity(USUAL_WAKEUPS)),
            waker: mio::Waker::new(registry, LOOP)?,
        })
    }

    pub(super) fn send(&self, token: Token) {
        let mut tokens = lock(&self.tokens);
        // A loop that is busy elsewhere needs to hear of one token only once.
        if tokens.last() != Some(&token) {
            tokens.push(token);
        }
        drop(tokens);
        match self.state.swap(PENDING, AcqRel) {
            // It fails only for a descriptor that is not open, and we own this one.
            ASLEEP => drop(self.waker.wake()),
            READING => interrupt_input(),
            _ => {}
        }
    }

    /// Says whether the loop may sleep, which it may unless a wake-up is waiting.
    pub(super) fn prepare_to_sleep(&self) -> bool {
        self.state.compare_exchange(AWAKE, ASLEEP, AcqRel, Acquire) != Err(PENDING)
    }

    /// The same, for a sleep in a [`BlockingInput`](crate::sys::BlockingInput).
    pub(super) fn prepare_to_read(&self) -> bool {
        self.state
            .compare_exchange(AWAKE, READING, AcqRel, Acquire)
            .is_ok()
    }

    /// Swaps the waiting wake-ups with the empty `tokens`.
    #[inline]
    pub(super) fn take(&self, tokens: &mut Vec<Token>) {
        if self.state.load(Acquire) != AWAKE && self.state.swap(AWAKE, AcqRel) == PENDING {
            std::mem::swap(&mut *lock(&self.tokens), tokens);
        }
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
