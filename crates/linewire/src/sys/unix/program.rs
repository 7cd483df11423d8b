//! Starts a process in a session of its own, with no descriptor but its three streams.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::process::{Resource, getrlimit};

use super::descriptor::{child_reader, child_writer};
use super::process::ProcessTree;
use crate::sys::spawn::{Environment, Options, Streams};

/// A command that can be started many times.
pub(crate) struct Program {
    pub(crate) command: Command,
    environment: Environment,
    /// Read by the new process before it runs the program.
    keeps_descriptors: Arc<AtomicBool>,
}

impl Program {
    pub(crate) fn new(mut command: Command) -> Self {
        let keeps_descriptors = Arc::new(AtomicBool::new(false));
        let keeps = keeps_descriptors.clone();
        let limit = descriptor_limit().try_into().unwrap_or(c_int::MAX);
        // SAFETY: the closure only makes system calls. It neither allocates nor takes a lock.
        unsafe {
            command.pre_exec(move || {
                start_session();
                if !keeps.load(Relaxed) {
                    close_on_exec_from_3(limit);
                }
                Ok(())
            });
        }
        Self {
            environment: Environment::of(&mut command),
            command,
            keeps_descriptors,
        }
    }

    pub(crate) fn spawn(&mut self, options: Options) -> io::Result<(ProcessTree, Streams)> {
        self.environment
            .apply(&mut self.command, options.inherit_env);
        self.keeps_descriptors.store(options.inherit_env, Relaxed);
        // macOS makes a pipe close-on-exec only after creating it. A server that keeps its
        // descriptors could inherit a sibling's stdin, so there servers start one at a time.
        #[cfg(target_vendor = "apple")]
        let _turn = {
            static STARTING: std::sync::Mutex<()> = std::sync::Mutex::new(());
            STARTING.lock()
        };
        let (their_stdin, stdin) = stream(options.sockets)?;
        let (stdout, their_stdout) = stream(options.sockets)?;
        let (stderr, their_stderr) = if options.inherit_stderr {
            (None, Stdio::inherit())
        } else {
            let (ours, theirs) = stream(false)?;
            (Some(child_reader(ours, false)?), theirs.into())
        };
        let streams = Streams {
            stdin: child_writer(stdin, options.sockets)?,
            stdout: child_reader(stdout, options.sockets)?,
            stderr,
        };
        let command = self.command.stdin(their_stdin).stdout(their_stdout);
        let leader = command.stderr(their_stderr).spawn();
        // The command would otherwise hold the child's ends open.
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Ok((ProcessTree::new(leader?), streams))
    }

    /// What to add to an error that the limit on descriptors has caused.
    pub(crate) fn limit_behind(error: &io::Error) -> Option<String> {
        (error.raw_os_error() == Some(libc::EMFILE)).then(|| {
            let limit = descriptor_limit();
            format!("this process may have {limit} descriptors open (RLIMIT_NOFILE, `ulimit -n`)")
        })
    }
}

fn descriptor_limit() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// A reading end and a writing end.
fn stream(socket: bool) -> io::Result<(OwnedFd, OwnedFd)> {
    if socket {
        UnixStream::pair().map(|(one, other)| (one.into(), other.into()))
    } else {
        io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))
    }
}

/// A new session is also a new process group, and has no controlling terminal. In a mere group, a
/// server that prompts on `/dev/tty` would be stopped by job control. Here the `open` fails.
fn start_session() {
    // SAFETY: these calls take and give only numbers.
    unsafe {
        if libc::setsid() == -1 {
            // The command has asked for a group of its own, and a leader cannot start a session.
            libc::setpgid(0, libc::getpgid(libc::getppid()));
            libc::setsid();
        }
    }
}

/// They are marked and not closed, since the standard library reports a failed `exec` through one.
fn close_on_exec_from_3(limit: c_int) {
    #[cfg(target_os = "linux")]
    {
        let (last, flags) = (libc::c_uint::MAX, libc::CLOSE_RANGE_CLOEXEC);
        // SAFETY: it changes only flags of descriptors. Before Linux 5.11 it fails.
        if unsafe { libc::syscall(libc::SYS_close_range, 3, last, flags) } == 0 {
            return;
        }
    }
    // The limit is often a million, and the table of descriptors is far smaller.
    #[cfg(target_vendor = "apple")]
    let limit = {
        let none = std::ptr::null_mut();
        // SAFETY: with no buffer, this system call only gives the size that a listing would need.
        match unsafe { libc::proc_pidinfo(libc::getpid(), libc::PROC_PIDLISTFDS, 0, none, 0) } {
            bytes @ 1.. => bytes / size_of::<libc::proc_fdinfo>() as c_int,
            _ => limit,
        }
    };
    for descriptor in 3..limit.min(1 << 20) {
        // SAFETY: it changes only a flag, and fails for a number that is not open.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}
