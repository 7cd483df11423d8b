//! What `tap` needs from Unix: its own stdio, signals, and the child's end.

#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{self, Child, Command, ExitStatus};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ, c_int};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Resource, Rlimit, Signal};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use crate::recording::Recorder;

const FORWARDED: [c_int; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

/// One of our own stdio streams. It blocks even if the host left it non-blocking, without
/// changing that flag, which other processes share.
#[derive(Debug)]
pub struct StdStream(File);

impl StdStream {
    fn when_ready(
        &self,
        flags: PollFlags,
        mut call: impl FnMut(&File) -> io::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            match call(&self.0) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    poll(&mut [PollFd::new(&self.0, flags)], None)?;
                }
                done => return done,
            }
        }
    }
}

impl Read for StdStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.when_ready(PollFlags::IN, |mut file| file.read(buffer))
    }
}

impl Write for StdStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.when_ready(PollFlags::OUT, |mut file| file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Takes stdin and stdout, so that dropping one closes it, and shares stderr.
pub fn take_stdio() -> io::Result<(StdStream, StdStream, StdStream)> {
    let own = |fd: &dyn AsFd| {
        fd.as_fd()
            .try_clone_to_owned()
            .map(|fd| StdStream(fd.into()))
    };
    let ends = (own(&io::stdin())?, own(&io::stdout())?, own(&io::stderr())?);
    let null = File::options().read(true).write(true).open("/dev/null");
    let null = null.map_err(|error| io::Error::other(format!("cannot open /dev/null: {error}")))?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    Ok(ends)
}

/// The server's command. It stays in our process group, which is what hosts kill.
pub fn command(program: &OsStr) -> Command {
    #[allow(unused_mut)]
    let mut command = Command::new(program);
    // SIGKILL cannot be forwarded, but Linux can be asked to repeat it.
    #[cfg(target_os = "linux")]
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(&mut command, || {
            Ok(rustix::process::set_parent_process_death_signal(Some(
                Signal::KILL,
            ))?)
        });
    }
    command
}

/// Forwards signals to the child and waits for it.
pub struct ChildWatcher {
    signals: SignalsInfo<WithRawSiginfo>,
    /// Closed when the child has exited, which makes `exited` readable.
    running: PipeWriter,
    exited: Arc<PipeReader>,
}

impl ChildWatcher {
    /// Call this before the child is spawned, so that no signal is missed.
    pub fn new() -> io::Result<Self> {
        // A signal that was ignored (`nohup`) stays so, for the child to inherit that.
        // SIGXFSZ is caught so that a file size limit ends the recording and not us.
        let caught = FORWARDED.into_iter().chain([SIGXFSZ]);
        let caught = caught.filter(|&signal| !is_ignored(signal));
        let (exited, running) = io::pipe()?;
        Ok(Self {
            signals: SignalsInfo::new(caught.chain([SIGCHLD]))?,
            running,
            exited: Arc::new(exited),
        })
    }

    /// Makes one of the child's pipes end with the child, even if a grandchild holds it.
    pub fn until_exit(&self, pipe: impl Into<OwnedFd>) -> UntilExit {
        UntilExit {
            pipe: File::from(pipe.into()),
            exited: Arc::clone(&self.exited),
            left: None,
        }
    }

    /// Forwards signals until the child exits. One thread does both, so the child's id
    /// cannot have been reused when it is signalled.
    pub fn wait(
        &mut self,
        child: &mut Child,
        recorder: Option<&Recorder>,
    ) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            for info in self.signals.wait() {
                let Some(signal) = Signal::from_named_raw(info.si_signo) else {
                    continue;
                };
                if !FORWARDED.contains(&info.si_signo) {
                    continue;
                }
                if let Some(recorder) = recorder {
                    recorder.signal(info.si_signo);
                }
                if !is_from_keyboard(&info) {
                    // This fails only for a child that has become another user's.
                    let _ = rustix::process::kill_process(Pid::from_child(child), signal);
                }
            }
        }
    }

    /// Waits until what the child wrote has been passed on. If the host has stopped
    /// reading, its next signal ends us.
    pub fn drain(mut self, pumps: [JoinHandle<()>; 2]) {
        drop(self.running);
        // Without this thread the output is still passed on, and only SIGKILL cuts that short.
        let _ = thread::Builder::new().spawn(move || {
            let mut signals = self.signals.forever().map(|info| info.si_signo);
            if let Some(signal) = signals.find(|signal| FORWARDED.contains(signal)) {
                // It may be our copy of the signal that ended the child.
                thread::sleep(Duration::from_secs(1));
                exit_like(ExitStatus::from_raw(signal));
            }
        });
        for pump in pumps {
            let _ = pump.join();
        }
    }
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Whether the terminal sent this to the whole group, so that the child has it already.
fn is_from_keyboard(info: &libc::siginfo_t) -> bool {
    #[cfg(target_os = "linux")]
    let from_kernel = info.si_code == libc::SI_KERNEL;
    #[cfg(not(target_os = "linux"))]
    // SAFETY: the kernel filled in the whole structure, and any value is a valid id.
    let from_kernel = unsafe { info.si_pid() } == 0;
    from_kernel && matches!(info.si_signo, SIGINT | SIGQUIT)
}

/// A child's pipe that ends after the bytes it held when the child exited.
#[derive(Debug)]
pub struct UntilExit {
    pipe: File,
    exited: Arc<PipeReader>,
    /// What remains to be read, once the child has exited.
    left: Option<u64>,
}

impl Read for UntilExit {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.left.is_none() {
            let mut watched = [
                PollFd::new(&self.pipe, PollFlags::IN),
                PollFd::new(&self.exited, PollFlags::IN),
            ];
            poll(&mut watched, None)?;
            if !watched[1].revents().is_empty() {
                self.left = Some(rustix::io::ioctl_fionread(&self.pipe)?);
            }
        }
        let Some(left) = &mut self.left else {
            return self.pipe.read(buffer);
        };
        let length = (&self.pipe).take(*left).read(buffer)?;
        *left -= length as u64;
        Ok(length)
    }
}

/// Ends this process with the same code, or by the same signal.
pub fn exit_like(status: ExitStatus) -> ! {
    let Some(signal) = status.signal() else {
        process::exit(status.code().unwrap_or(1));
    };
    // A core dump of ours would only overwrite the server's.
    let no_core = Rlimit {
        current: Some(0),
        maximum: Some(0),
    };
    let _ = rustix::process::setrlimit(Resource::Core, no_core);
    // SAFETY: restoring a default action and raising a signal touch none of our memory.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    process::exit(128 + signal)
}
