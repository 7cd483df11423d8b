//! A running server, for the commands that work on its raw streams.

use std::io::{self, ErrorKind, Read, Write};
use std::process::ExitStatus;
use std::time::Duration;

use linewire::{Exit, Process, WireReader, WireWriter};

use crate::target::Program;

/// Which streams are worth trying.
#[derive(Clone, Copy, Debug)]
pub struct Ready {
    pub read: bool,
    pub write: bool,
}

/// A running server whose streams never block. Dropping it stops its whole process tree, and
/// waits for that.
#[derive(Debug)]
pub struct ServerProcess {
    process: Process,
    stdin: Option<WireWriter>,
    stdout: Option<WireReader>,
}

impl ServerProcess {
    /// How long a server gets for each step of its shutdown, as in the official SDKs.
    pub const EXIT_WAIT: Duration = Duration::from_secs(2);

    /// Starts a server on pipes, or on sockets as Node hosts do.
    pub fn start(program: &Program, sockets: bool) -> io::Result<Self> {
        // The caller waits for an exit at EOF itself, since it goes on reading meanwhile.
        let launch = program
            .launch()
            .shutdown_waits(Duration::ZERO, Self::EXIT_WAIT);
        let (wire, process) = launch.sockets(sockets).start_raw()?;
        let (stdout, stdin) = wire.split();
        Ok(Self {
            process,
            stdin: Some(stdin),
            stdout: Some(stdout),
        })
    }

    /// Writes what the server has room for, which may be nothing.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self
            .stdin
            .as_mut()
            .ok_or(ErrorKind::BrokenPipe)?
            .write(bytes)
        {
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                Ok(0)
            }
            written => written,
        }
    }

    /// Waits up to `time` for output if `read`, and for room if `write`.
    pub fn wait(&self, read: bool, write: bool, time: Duration) -> Ready {
        let stdout = self.stdout.as_ref().filter(|_| read);
        let stdin = self.stdin.as_ref().filter(|_| write);
        #[cfg(unix)]
        {
            use rustix::event::{PollFd, PollFlags, poll};
            let ends = [
                (stdout.and_then(WireReader::pollable_fd), PollFlags::IN),
                (stdin.and_then(WireWriter::pollable_fd), PollFlags::OUT),
            ];
            let ends = ends.map(|(fd, flags)| Some(PollFd::from_borrowed_fd(fd?, flags)));
            let mut polled = Vec::from_iter(ends.into_iter().flatten());
            // After a failure, such as a signal, nothing is marked as ready.
            let _ = poll(&mut polled, time.try_into().ok().as_ref());
            let is_ready =
                |end: Option<&PollFd<'_>>| end.is_some_and(|it| !it.revents().is_empty());
            Ready {
                read: stdout.is_some() && is_ready(polled.first()),
                write: stdin.is_some() && is_ready(polled.last()),
            }
        }
        #[cfg(not(unix))]
        {
            // These pipes cannot be polled, so the caller tries them again at once.
            std::thread::sleep(time.min(Duration::from_micros(50)));
            Ready {
                read: stdout.is_some(),
                write: stdin.is_some(),
            }
        }
    }

    pub fn is_stdout_open(&self) -> bool {
        self.stdout.is_some()
    }

    pub fn close_stdin(&mut self) {
        self.stdin = None;
    }

    pub fn close_stdout(&mut self) {
        self.stdout = None;
    }

    /// The process, for its id, its stderr and signals.
    pub fn process(&self) -> &Process {
        &self.process
    }

    /// How the process ended, once it and its descendants are gone.
    pub fn status(&self) -> Option<ExitStatus> {
        self.process.wait_gone(Duration::ZERO)?.status()
    }

    /// Closes stdin, allows the server `time` to exit, and then stops it. Gives its exit, if it
    /// ended by itself.
    pub fn stop(&mut self, time: Duration) -> Option<Exit> {
        self.close_stdin();
        let exit = self.process.wait_gone(time);
        self.process.stop();
        self.process.wait_gone(Duration::MAX);
        exit
    }
}

/// Reads the server's stdout. It fails with `WouldBlock` if nothing has come.
impl Read for ServerProcess {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stdout
            .as_mut()
            .map_or(Ok(0), |stdout| stdout.read(buffer))
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        self.stop(Duration::ZERO);
    }
}
