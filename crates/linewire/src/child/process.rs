//! The handles to a launched server.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Waker;
use std::time::Duration;

use crate::handle::OnLoop;
use crate::handle::latch::Latch;
use crate::sync::unpoisoned;
use crate::{Exit, Peer};

/// What the loop and the handles share of a launched server.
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
    pub(super) stop_requested: bool,
    pub(super) waker: Option<Waker>,
}

impl Status {
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        unpoisoned(self.state.lock())
    }
}

impl State {
    pub(super) fn stderr_text(&mut self) -> String {
        String::from_utf8_lossy(self.stderr_tail.make_contiguous()).into_owned()
    }
}

/// Releases those who wait for the server, however its task ends.
pub(super) struct Owned(pub(super) Arc<Status>);

impl Drop for Owned {
    fn drop(&mut self) {
        self.0.lock().id = None;
        self.0.exited.set();
        self.0.gone.set();
    }
}

/// A launched server's process, across restarts. Dropping it [stops](Self::stop) the server.
#[derive(Debug)]
pub struct Process {
    status: Arc<Status>,
}

impl Process {
    pub(super) fn new(status: Arc<Status>) -> Self {
        Self { status }
    }

    /// The process id, while one is running.
    pub fn id(&self) -> Option<u32> {
        self.status.lock().id
    }

    /// The end of what the latest process wrote to stderr, with invalid UTF-8 replaced.
    pub fn stderr_tail(&self) -> String {
        self.status.lock().stderr_text()
    }

    /// Starts the shutdown, and returns at once: stdin is closed when the output has been written,
    /// and after each of the [waits](crate::Launch::shutdown_waits), what is left of the process
    /// tree gets SIGTERM, then SIGKILL.
    pub fn stop(&self) {
        let mut state = self.status.lock();
        state.stop_requested = true;
        let waker = state.waker.take();
        drop(state);
        waker.into_iter().for_each(Waker::wake);
    }

    /// Blocks until the whole tree is gone and no restart will follow. It gives `None` if that
    /// takes longer than `timeout`; on the thread of a loop it does not block at all.
    pub fn wait_gone(&self, timeout: Duration) -> Option<Exit> {
        let timeout = if OnLoop::now() {
            Duration::ZERO
        } else {
            timeout
        };
        self.status.gone.wait(timeout).then(|| self.last_exit())
    }

    /// Finishes when the server's own process has ended and no restart will follow.
    pub async fn exited(&self) -> Exit {
        poll_fn(|cx| self.status.exited.poll(cx)).await;
        self.last_exit()
    }

    /// Finishes when its descendants are gone too.
    pub async fn gone(&self) -> Exit {
        poll_fn(|cx| self.status.gone.poll(cx)).await;
        self.last_exit()
    }

    fn last_exit(&self) -> Exit {
        self.status.lock().exit.clone()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A launched server and the connection to it. It comes from a [`Launch`](crate::Launch).
///
/// Dropping it starts the same shutdown as [`close`](Self::close), without waiting.
#[derive(Debug)]
#[must_use = "dropping a child stops the server"]
pub struct Child {
    peer: Peer,
    process: Process,
}

impl Child {
    pub(super) fn new(peer: Peer, process: Process) -> Self {
        Self { peer, process }
    }

    /// The handle for calls and notifications. It stays valid across restarts.
    pub fn peer(&self) -> &Peer {
        &self.peer
    }

    /// The process.
    pub fn process(&self) -> &Process {
        &self.process
    }

    /// [Stops](Process::stop) the server, and blocks until its whole tree is gone. Replies that
    /// come meanwhile are delivered.
    ///
    /// On the thread of a loop it cannot wait, and returns an unknown status.
    pub fn close(self) -> Exit {
        self.process.stop();
        self.process.wait_gone(Duration::MAX).unwrap_or_default()
    }
}
