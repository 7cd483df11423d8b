//! What a loop asks of the things that it drives.

use std::io;
use std::time::Instant;

use super::poller::{Channel, Watcher};

/// Something that a loop drives, such as a connection on its wire, a process or a timer.
pub(crate) trait Task {
    /// Records that a channel may be ready.
    fn notice(&mut self, _channel: Channel, _hung_up: bool) {}

    /// Works for one bounded turn.
    fn drive(&mut self, watcher: &Watcher<'_>) -> Next;

    /// Starts an orderly end, because the whole loop is closing. It is called once.
    fn close(&mut self) {}

    /// Whether the loop goes on running for its sake.
    fn keeps_loop_alive(&self, _is_closing: bool) -> bool {
        true
    }
}

/// What a task needs after its turn.
pub(crate) enum Next {
    /// There is more to do, after the others have had their turn.
    Again,
    /// Nothing moves before something is noticed, or this time has come.
    Wait(Option<Instant>),
    Done(Option<io::Error>),
}
