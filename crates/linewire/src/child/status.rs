//! What the loop and the handles share of a launched server.

use std::collections::VecDeque;
use std::mem;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Waker;

use crate::Exit;
use crate::event_loop::poller::{Channel, Watcher};
use crate::handle::latch::Latch;
use crate::sync::unpoisoned;

#[derive(Debug, Default)]
pub(super) struct Status {
    state: Mutex<State>,
    /// The last process has ended.
    pub(super) exited: Latch,
    /// Its whole tree has too.
    pub(super) gone: Latch,
}

#[derive(Debug, Default)]
pub(super) struct State {
    pub(super) id: Option<u32>,
    pub(super) stderr_tail: VecDeque<u8>,
    pub(super) exit: Exit,
    requests: Requests,
    waker: Option<Waker>,
}

/// What the handles have asked for since the task last looked.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Requests {
    pub(super) stop: bool,
    pub(super) restart: bool,
    pub(super) fail_run: bool,
    pub(super) terminate: bool,
}

impl Status {
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        unpoisoned(self.state.lock())
    }

    pub(super) fn request(&self, change: impl FnOnce(&mut Requests)) {
        let mut state = self.lock();
        change(&mut state.requests);
        let waker = state.waker.take();
        drop(state);
        waker.into_iter().for_each(Waker::wake);
    }

    /// The next request will wake the task.
    pub(super) fn take_requests(&self, watcher: &Watcher<'_>) -> Requests {
        let mut state = self.lock();
        state
            .waker
            .get_or_insert_with(|| watcher.waker(Channel::Handle));
        mem::take(&mut state.requests)
    }
}

impl State {
    pub(super) fn stderr_text(&mut self) -> String {
        String::from_utf8_lossy(self.stderr_tail.make_contiguous()).into_owned()
    }
}

/// Releases those who wait for the server, however its task ends.
pub(super) struct StatusGuard(pub(super) Arc<Status>);

impl Drop for StatusGuard {
    fn drop(&mut self) {
        self.0.lock().id = None;
        self.0.exited.set();
        self.0.gone.set();
    }
}
