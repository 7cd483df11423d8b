//! A server process and its two byte streams. Nothing here blocks for long.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use linewire::{Launch, Process, Wire, WireReader, WireWriter};

/// The longest wait in one go, since neither an exit nor Ctrl-C wakes it.
const SLICE: Duration = Duration::from_millis(10);

/// How long each step of a shutdown may take.
const SHUTDOWN_STEP: Duration = Duration::from_secs(1);

pub struct Link {
    process: Process,
    stdin: Option<WireWriter>,
    stdout: Option<WireReader>,
    queued: Vec<u8>,
    written: usize,
    is_paused: bool,
    buffer: Vec<u8>,
}

impl Link {
    pub fn start(words: &[OsString], sockets: bool) -> io::Result<Self> {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        let sockets = sockets
            .then(|| sys::use_sockets(&mut command))
            .transpose()?;
        let launch = Launch::new(command).shutdown_waits(SHUTDOWN_STEP, SHUTDOWN_STEP);
        let (pipes, process) = launch.start_raw()?;
        let (stdout, stdin) = sockets.unwrap_or(pipes).split();
        Ok(Self {
            process,
            stdin: Some(stdin),
            stdout: Some(stdout),
            queued: Vec::new(),
            written: 0,
            is_paused: false,
            buffer: vec![0; 64 << 10],
        })
    }

    /// Adds bytes to what [`exchange`](Self::exchange) writes.
    pub fn queue(&mut self, bytes: &[u8]) {
        self.queued.extend_from_slice(bytes);
    }

    /// Waits a little for either stream, writes what fits, and returns what has come.
    pub fn exchange(&mut self, deadline: Instant) -> &[u8] {
        self.write();
        let stdout = self.stdout.as_ref().filter(|_| !self.is_paused);
        let stdin = self.stdin.as_ref().filter(|_| !self.is_flushed());
        let time = deadline.saturating_duration_since(Instant::now());
        sys::wait(stdout, stdin, time.min(SLICE));

        let Some(stdout) = self.stdout.as_mut().filter(|_| !self.is_paused) else {
            return &[];
        };
        match stdout.read(&mut self.buffer) {
            Ok(length @ 1..) => return &self.buffer[..length],
            Err(error) if is_passing(&error) => {}
            Ok(0) | Err(_) => self.stdout = None,
        }
        &[]
    }

    fn write(&mut self) {
        while let Some(stdin) = &mut self.stdin
            && self.written < self.queued.len()
        {
            match stdin.write(&self.queued[self.written..]) {
                Ok(length) => self.written += length,
                Err(error) if is_passing(&error) => return,
                Err(_) => self.stdin = None,
            }
        }
        self.queued = Vec::new();
        self.written = 0;
    }

    pub fn is_flushed(&self) -> bool {
        self.queued.is_empty()
    }

    /// Whether nothing more can come.
    pub fn is_drained(&self) -> bool {
        self.stdout.is_none()
    }

    pub fn is_open(&self) -> bool {
        self.stdin.is_some() && self.stdout.is_some()
    }

    pub fn pause_reading(&mut self, is_paused: bool) {
        self.is_paused = is_paused;
    }

    pub fn close_stdin(&mut self) {
        self.stdin = None;
    }

    pub fn close_stdout(&mut self) {
        self.stdout = None;
    }

    /// Sends SIGTERM to the server, and to any wrapper around it.
    pub fn terminate(&mut self) {
        self.process.id().into_iter().for_each(sys::terminate);
    }

    /// How the process ended, once it and its descendants are gone.
    pub fn status(&self) -> Option<ExitStatus> {
        self.process.wait_gone(Duration::ZERO)?.status()
    }

    pub fn stderr(&self) -> String {
        self.process.stderr_tail()
    }
}

impl Drop for Link {
    /// Waits, so that no process outlives the command.
    fn drop(&mut self) {
        self.close_stdin();
        self.process.stop();
        self.process.wait_gone(Duration::MAX);
    }
}

fn is_passing(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
    )
}

#[cfg(unix)]
#[allow(unsafe_code)]
mod sys {
    use std::os::unix::net::UnixStream;
    use std::os::unix::process::CommandExt;

    use rustix::event::{PollFd, PollFlags, poll};
    use rustix::process::{Pid, Signal, kill_process_group};

    use super::*;

    pub fn wait(stdout: Option<&WireReader>, stdin: Option<&WireWriter>, time: Duration) {
        let ends = [
            (stdout.and_then(WireReader::pollable_fd), PollFlags::IN),
            (stdin.and_then(WireWriter::pollable_fd), PollFlags::OUT),
        ];
        let ends = ends.map(|(fd, flags)| fd.map(|fd| PollFd::from_borrowed_fd(fd, flags)));
        let mut ends: Vec<_> = ends.into_iter().flatten().collect();
        // Whatever ends the wait, the caller tries both streams.
        let _ = poll(&mut ends, time.try_into().ok().as_ref());
    }

    /// Makes the command replace its pipes by sockets, as Node's are. Returns our ends.
    pub fn use_sockets(command: &mut Command) -> io::Result<Wire> {
        let (to_server, stdin) = UnixStream::pair()?;
        let (from_server, stdout) = UnixStream::pair()?;
        // SAFETY: the closure makes two system calls, and neither allocates nor locks.
        unsafe {
            command.pre_exec(move || {
                rustix::stdio::dup2_stdin(&stdin)?;
                Ok(rustix::stdio::dup2_stdout(&stdout)?)
            });
        }
        Wire::from_fds(from_server, to_server)
    }

    pub fn terminate(id: u32) {
        if let Some(group) = Pid::from_raw(id as i32) {
            // It fails if the group is gone, which is what was wanted.
            let _ = kill_process_group(group, Signal::TERM);
        }
    }
}

/// The checks that need sockets or signals are skipped here.
#[cfg(not(unix))]
mod sys {
    use super::*;

    pub fn wait(_: Option<&WireReader>, _: Option<&WireWriter>, time: Duration) {
        std::thread::sleep(time.min(Duration::from_micros(200)));
    }

    pub fn use_sockets(_: &mut Command) -> io::Result<Wire> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn terminate(_: u32) {}
}
