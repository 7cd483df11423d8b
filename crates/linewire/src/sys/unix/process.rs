//! A launched process and its descendants, held together by a process group.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::{Child, ExitStatus};
use std::task::Waker;
use std::time::Duration;
use std::{io, thread};

use rustix::io::{Errno, retry_on_intr};
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitIdStatus, kill_process_group, test_kill_process_group,
    waitid,
};

use crate::sys::end::End;

const WAITER_STACK: usize = 64 * 1024;
const WHILE_STOPPED: Duration = Duration::from_millis(50);

pub(crate) struct ProcessTree {
    leader: Child,
    reaped: bool,
    /// The group has been seen empty, so its number may be somebody else's by now.
    gone: bool,
    exit_signal: ExitSignal,
}

/// Becomes ready when the leader has ended: a pidfd, or where there is none, a waiting thread.
pub(crate) struct ExitSignal {
    pid: Pid,
    pidfd: Option<OwnedFd>,
}

impl ProcessTree {
    /// Takes over a process that leads a group.
    pub(super) fn new(leader: Child) -> Self {
        Self {
            exit_signal: ExitSignal::new(Pid::from_child(&leader)),
            leader,
            reaped: false,
            gone: false,
        }
    }

    pub(crate) fn id(&self) -> u32 {
        self.leader.id()
    }

    pub(crate) fn exit_signal(&mut self) -> &mut impl End {
        &mut self.exit_signal
    }

    /// Reaps the leader if it has ended. An error means that somebody else has.
    pub(crate) fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        let outcome = self.leader.try_wait();
        self.reaped = !matches!(outcome, Ok(None));
        outcome
    }

    pub(crate) fn terminate(&mut self) {
        self.signal(Signal::TERM);
        // A stopped process would not act on it.
        self.signal(Signal::CONT);
    }

    pub(crate) fn kill(&mut self) {
        self.signal(Signal::KILL);
        if !self.reaped {
            // It may have left its group.
            let _ = self.leader.kill();
        }
    }

    /// Whether the leader has been reaped and nothing is left in its group. macOS answers `EPERM`
    /// for a group of zombies, which is then not empty yet, as on Linux.
    pub(crate) fn is_gone(&mut self) -> bool {
        if self.reaped && !self.gone {
            // Where we are process 1 or a subreaper, its orphans have become our children.
            let (group, ended) = (
                Some(self.exit_signal.pid),
                WaitIdOptions::EXITED | WaitIdOptions::NOHANG,
            );
            while waitid(WaitId::Pgid(group), ended)
                .is_ok_and(|orphan| orphan.is_some_and(has_ended))
            {}
            self.gone = test_kill_process_group(self.exit_signal.pid) == Err(Errno::SRCH);
        }
        self.gone
    }

    fn signal(&mut self, signal: Signal) {
        if !self.is_gone() {
            let _ = kill_process_group(self.exit_signal.pid, signal);
        }
    }
}

impl Drop for ProcessTree {
    /// For a tree whose loop went away first: kills it, and reaps it without blocking.
    fn drop(&mut self) {
        self.kill();
        if !self.reaped {
            wait_on_thread(self.exit_signal.pid, WaitIdOptions::EXITED, || ());
        }
    }
}

impl ExitSignal {
    fn new(pid: Pid) -> Self {
        #[cfg(target_os = "linux")]
        let pidfd = rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty()).ok();
        #[cfg(not(target_os = "linux"))]
        let pidfd = None;
        Self { pid, pidfd }
    }
}

impl End for ExitSignal {
    fn pollable_fd(&self) -> Option<BorrowedFd<'_>> {
        self.pidfd.as_ref().map(OwnedFd::as_fd)
    }

    fn set_waker(&mut self, waker: Waker) {
        wait_on_thread(
            self.pid,
            WaitIdOptions::EXITED | WaitIdOptions::NOWAIT,
            || waker.wake(),
        );
    }
}

/// macOS also reports a process that has only been stopped, for as long as it is.
fn has_ended(status: WaitIdStatus) -> bool {
    !(status.stopped() || status.trapped() || status.continued())
}

/// If no thread can be had, an exit still shows as the end of stdout.
fn wait_on_thread(pid: Pid, options: WaitIdOptions, then: impl FnOnce() + Send + 'static) {
    let builder = thread::Builder::new()
        .name("linewire-wait".into())
        .stack_size(WAITER_STACK);
    let _ = builder.spawn(move || {
        while let Ok(Some(status)) = retry_on_intr(|| waitid(WaitId::Pid(pid), options))
            && !has_ended(status)
        {
            thread::sleep(WHILE_STOPPED);
        }
        then();
    });
}
