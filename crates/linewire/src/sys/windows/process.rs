//! A launched process and its descendants, held together by a job object.

use std::os::windows::io::{AsHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::task::Waker;
use std::{io, thread};

use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, CREATE_SUSPENDED,
};

use super::job::{Job, wait_for_exit};
use super::pipe::Pipes;
use super::stdio;
use crate::sys::end::End;
use crate::sys::spawn::Streams;

const WAITER_STACK: usize = 64 * 1024;

pub(crate) struct ProcessTree {
    id: u32,
    /// The process, and once it has ended, its status: a job may count it while a handle is open.
    leader: Result<Child, ExitStatus>,
    job: Job,
    pipes: Pipes,
    exit_signal: ExitSignal,
}

/// Wakes when the leader has ended.
struct ExitSignal(Option<OwnedHandle>);

impl ProcessTree {
    pub(super) fn spawn(command: &mut Command, stderr: Stdio) -> io::Result<(Self, Streams)> {
        let (job, pipes) = (Job::new()?, Pipes::new()?);
        // Suspended, it cannot start anything before it is in the job.
        let mut leader = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(stderr)
            .creation_flags(CREATE_SUSPENDED | console_flag())
            .spawn()?;
        let (stdout, stdin) = (leader.stdout.take(), leader.stdin.take());
        let stderr = leader.stderr.take();
        let process = leader.as_handle().try_clone_to_owned();
        let mut tree = Self {
            id: leader.id(),
            leader: Ok(leader),
            job,
            pipes,
            exit_signal: ExitSignal(None),
        };
        let process = tree.exit_signal.0.insert(process?);
        tree.job.adopt(process.as_handle())?;
        let (Some(stdout), Some(stdin)) = (stdout, stdin) else {
            return Err(io::Error::other("the process has no pipes"));
        };
        let streams = Streams {
            stdout: tree.pipes.reader(stdout)?,
            stdin: tree.pipes.writer(stdin)?,
            stderr: stderr.map(|stderr| tree.pipes.reader(stderr)).transpose()?,
        };
        Ok((tree, streams))
    }

    pub(crate) fn id(&self) -> u32 {
        self.id
    }

    pub(crate) fn exit_signal(&mut self) -> &mut impl End {
        &mut self.exit_signal
    }

    pub(crate) fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        if let Ok(leader) = &mut self.leader
            && let Some(status) = leader.try_wait()?
        {
            self.leader = Err(status);
        }
        Ok(self.leader.as_ref().err().copied())
    }

    /// Windows has no way to ask a process that is on another console, or on none, to end.
    pub(crate) fn terminate(&mut self) {
        self.kill();
    }

    pub(crate) fn kill(&mut self) {
        self.job.kill();
        if let Ok(leader) = &mut self.leader {
            // The job may have refused it.
            let _ = leader.kill();
        }
    }

    /// Whether the leader has been seen to end and nothing is left in its job.
    pub(crate) fn is_gone(&mut self) -> bool {
        self.leader.is_err() && self.job.is_empty()
    }
}

impl Drop for ProcessTree {
    /// For a tree whose loop went away first.
    fn drop(&mut self) {
        self.kill();
    }
}

/// Either way no window opens, and Ctrl-C does not reach the child. Our console is shared if
/// stderr is on it, since a child with a hidden console of its own could not write there.
fn console_flag() -> u32 {
    if stdio::is_stderr_a_console() {
        CREATE_NEW_PROCESS_GROUP
    } else {
        CREATE_NO_WINDOW
    }
}

impl End for ExitSignal {
    /// If no thread can be had, an exit still shows as the end of stdout.
    fn set_waker(&mut self, waker: Waker) {
        let Some(process) = self.0.take() else { return };
        let builder = thread::Builder::new()
            .name("linewire-wait".into())
            .stack_size(WAITER_STACK);
        let _ = builder.spawn(move || {
            wait_for_exit(process);
            waker.wake();
        });
    }
}
