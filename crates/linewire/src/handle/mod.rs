//! The handles through which other threads use a connection.
//!
//! A handle encodes its message on the caller's thread and posts it to the [`mailbox`]. Only the
//! thread that drives the connection decides what reaches the wire, which settles every race
//! between a reply, a cancellation and a timeout in one place.

pub(crate) mod call;
pub(crate) mod deferred;
pub(crate) mod forward;
pub(crate) mod latch;
pub(crate) mod latest;
pub(crate) mod mailbox;
pub(crate) mod outgoing;
pub(crate) mod peer;
pub(crate) mod responder;

use std::cell::Cell;

crate::sync::per_thread!(static ON_LOOP: Cell<bool> = const { Cell::new(false) });

/// While it lives, this thread is driving connections, and handles must not wait on it.
pub(crate) struct OnLoop {
    before: bool,
}

impl OnLoop {
    #[inline]
    pub(crate) fn enter() -> Self {
        Self {
            before: ON_LOOP.with(|flag| flag.replace(true)),
        }
    }

    #[inline]
    pub(crate) fn now() -> bool {
        ON_LOOP.with(Cell::get)
    }
}

impl Drop for OnLoop {
    #[inline]
    fn drop(&mut self) {
        ON_LOOP.with(|flag| flag.set(self.before));
    }
}
