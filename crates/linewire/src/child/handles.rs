//! The handles to a launched server.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use super::status::Status;
use crate::handle::OnLoop;
use crate::{Exit, Peer};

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
        self.status.request(|requests| requests.stop = true);
    }

    /// Shuts the running process down in the same steps as [`stop`](Self::stop), and then starts
    /// another at once, with or without a [`Restart`](crate::Restart) policy. During a backoff it
    /// cuts the wait short. It returns at once, and does nothing once the server has ended for good.
    ///
    /// Calls that the old process leaves unanswered fail. The handler gets
    /// [`Event::Exited`](crate::Event::Exited) and then [`Event::Started`](crate::Event::Started).
    pub fn restart(&self) {
        self.status.request(|requests| requests.restart = true);
    }

    /// Terminates the running process. It counts as the death of a server that was never healthy,
    /// and the restart policy decides what follows.
    #[doc(hidden)]
    pub fn fail_run(&self) {
        self.status.request(|requests| requests.fail_run = true);
    }

    /// Sends SIGTERM to the process tree, and does nothing else. On Windows it ends the tree.
    #[doc(hidden)]
    pub fn terminate(&self) {
        self.status.request(|requests| requests.terminate = true);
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
