//! How a task asks to be driven again: by a descriptor's readiness, or by a waker.

use std::io;
use std::sync::Arc;
use std::task::{Wake, Waker};

use mio::{Registry, Token};

use crate::sync::{Mutex, lock};
use crate::wire::End;

/// The things that one task can wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Channel {
    Input,
    Output,
    Stderr,
    Exit,
    Handle,
}

const CHANNELS: [Channel; 5] = [
    Channel::Input,
    Channel::Output,
    Channel::Stderr,
    Channel::Exit,
    Channel::Handle,
];

pub(super) const BELL: Token = Token(usize::MAX);

/// The task's key, and what became ready.
pub(super) fn untoken(token: Token) -> (usize, Channel) {
    (token.0 / CHANNELS.len(), CHANNELS[token.0 % CHANNELS.len()])
}

/// Collects wake-ups from any thread, and makes a system call only if the loop is asleep.
pub(super) struct Bell {
    state: Mutex<Rung>,
    waker: mio::Waker,
}

#[derive(Default)]
struct Rung {
    tokens: Vec<Token>,
    asleep: bool,
}

impl Bell {
    pub(super) fn new(registry: &Registry) -> io::Result<Self> {
        Ok(Self {
            state: Mutex::default(),
            waker: mio::Waker::new(registry, BELL)?,
        })
    }

    pub(super) fn ring(&self, token: Token) {
        let mut state = lock(&self.state);
        state.tokens.push(token);
        if std::mem::take(&mut state.asleep) {
            drop(state);
            // It fails only for a descriptor that is not open, and we own this one.
            let _ = self.waker.wake();
        }
    }

    /// Says whether the loop may sleep, which it may unless the bell has been rung.
    pub(super) fn prepare_to_sleep(&self) -> bool {
        let mut state = lock(&self.state);
        state.asleep = state.tokens.is_empty();
        state.asleep
    }

    /// Swaps what has rung with the empty `tokens`.
    pub(super) fn wake_up(&self, tokens: &mut Vec<Token>) {
        let mut state = lock(&self.state);
        state.asleep = false;
        std::mem::swap(&mut state.tokens, tokens);
    }
}

/// It does not keep the bell, so that a leftover handle holds no descriptor of a finished loop.
struct Rope(std::sync::Weak<Bell>, Token);

impl Wake for Rope {
    fn wake(self: Arc<Self>) {
        if let Some(bell) = self.0.upgrade() {
            bell.ring(self.1);
        }
    }
}

/// One task's access to the loop.
pub(crate) struct Watcher<'a> {
    #[cfg_attr(not(unix), allow(dead_code))]
    pub(super) registry: &'a Registry,
    pub(super) bell: &'a Arc<Bell>,
    pub(super) key: usize,
}

impl Watcher<'_> {
    fn token(&self, channel: Channel) -> Token {
        Token(self.key * CHANNELS.len() + channel as usize)
    }

    pub(crate) fn waker(&self, channel: Channel) -> Waker {
        Arc::new(Rope(Arc::downgrade(self.bell), self.token(channel))).into()
    }

    /// Starts to report on `end`. Only changes are reported, so try it once after this.
    pub(crate) fn watch(&self, end: &mut (impl End + ?Sized), channel: Channel) -> io::Result<()> {
        #[cfg(unix)]
        if let Some(fd) = end.pollable_fd() {
            use {mio::Interest, mio::unix::SourceFd, std::os::fd::AsRawFd};
            let interest = if channel == Channel::Output {
                Interest::WRITABLE
            } else {
                Interest::READABLE
            };
            let source = &mut SourceFd(&fd.as_raw_fd());
            return self
                .registry
                .register(source, self.token(channel), interest);
        }
        end.set_waker(self.waker(channel));
        Ok(())
    }

    /// Closing is not enough: epoll goes on reporting a file while any copy of it is open.
    pub(crate) fn unwatch(&self, end: &(impl End + ?Sized)) {
        #[cfg(unix)]
        if let Some(fd) = end.pollable_fd() {
            use {mio::unix::SourceFd, std::os::fd::AsRawFd};
            let _ = self.registry.deregister(&mut SourceFd(&fd.as_raw_fd()));
        }
        #[cfg(not(unix))]
        let _ = end;
    }
}
