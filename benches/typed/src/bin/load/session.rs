//! Keeps a server's pipes busy from one thread, and reads its CPU clock.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use linewire_typed::Failure;
use nix::time::{ClockId, clock_getcpuclockid};
use nix::unistd::Pid;
use rustix::event::{PollFd, PollFlags, poll};
use serde::Serialize;

use crate::ledger::Ledger;

/// What a pipe holds on Linux.
const PIPE_BYTES: usize = 64 * 1024;
/// Room for the longest reply, many times over.
const READ_BYTES: usize = 4 * PIPE_BYTES;

#[derive(Serialize)]
pub struct Figures {
    calls_per_second: f64,
    /// The user and system time of all of the server's threads.
    cpu_ns_per_call: f64,
    /// The median round trip, if there is one call in flight at a time.
    p50_ns: Option<u128>,
}

pub struct Session {
    server: Child,
    clock: ClockId,
    stdin: ChildStdin,
    stdout: ChildStdout,
    ledger: Ledger,
    depth: usize,
    unsent: Vec<u8>,
    received: Vec<u8>,
    filled: usize,
}

impl Session {
    pub fn start(command: &[String], ledger: Ledger, depth: usize) -> Result<Self, Failure> {
        let mut server = Command::new(&command[0])
            .args(&command[1..])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(|error| format!("{}: {error}", command[0]))?;
        let mut stdin = server.stdin.take().expect("a pipe");
        let mut stdout = server.stdout.take().expect("a pipe");
        if let Some(request) = ledger.handshake() {
            stdin.write_all(format!("{request}\n").as_bytes())?;
            let mut reply = String::new();
            BufReader::new(&mut stdout).read_line(&mut reply)?;
            if !reply.contains("2025-11-25") {
                return Err(format!("the handshake failed: {reply}").into());
            }
            stdin.write_all(b"{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n")?;
        }
        rustix::io::ioctl_fionbio(&stdin, true)?;
        let clock = clock_getcpuclockid(Pid::from_raw(server.id().try_into()?))?;
        let (unsent, received) = (Vec::new(), vec![0; READ_BYTES]);
        Ok(Self {
            server,
            clock,
            stdin,
            stdout,
            ledger,
            depth,
            unsent,
            received,
            filled: 0,
        })
    }

    pub fn variants(&self) -> usize {
        self.ledger.variants()
    }

    /// Makes calls until `wanted`, given how many were sent, wants no more. It then waits for
    /// every reply.
    pub fn run(&mut self, wanted: impl Fn(usize) -> usize) -> Result<Figures, Failure> {
        let (start, cpu_start) = (Instant::now(), self.cpu_time()?);
        let (mut sent, mut round_trips) = (0, Vec::new());
        loop {
            let mut room = wanted(sent).min(self.depth - self.ledger.open());
            while room > 0 && self.unsent.len() < PIPE_BYTES {
                self.ledger.request(&mut self.unsent);
                (sent, room) = (sent + 1, room - 1);
            }
            if self.ledger.open() == 0 {
                break;
            }
            let before = Instant::now();
            self.write()?;
            // With nothing left to write, a blocking read saves a system call.
            if (self.unsent.is_empty() && room == 0) || self.wait_is_readable()? {
                self.read()?;
            }
            if self.depth == 1 && self.ledger.open() == 0 {
                round_trips.push(before.elapsed().as_nanos());
            }
        }
        round_trips.sort_unstable();
        Ok(Figures {
            calls_per_second: sent as f64 / start.elapsed().as_secs_f64(),
            cpu_ns_per_call: (self.cpu_time()? - cpu_start).as_nanos() as f64 / sent as f64,
            p50_ns: round_trips.get(round_trips.len() / 2).copied(),
        })
    }

    fn cpu_time(&self) -> Result<Duration, Failure> {
        Ok(self.clock.now()?.into())
    }

    fn write(&mut self) -> Result<(), Failure> {
        if !self.unsent.is_empty() {
            match self.stdin.write(&self.unsent) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                written => drop(self.unsent.drain(..written?)),
            }
        }
        Ok(())
    }

    fn wait_is_readable(&self) -> Result<bool, Failure> {
        let mut pipes = [
            PollFd::new(&self.stdout, PollFlags::IN),
            PollFd::new(&self.stdin, PollFlags::OUT),
        ];
        poll(&mut pipes, None)?;
        Ok(!pipes[0].revents().is_empty())
    }

    fn read(&mut self) -> Result<(), Failure> {
        let count = self.stdout.read(&mut self.received[self.filled..])?;
        if count == 0 {
            return Err(format!("{} calls got no reply", self.ledger.open()).into());
        }
        let (mut start, filled) = (0, self.filled + count);
        for end in memchr::memchr_iter(b'\n', &self.received[..filled]) {
            self.ledger.reply(&self.received[start..end])?;
            start = end + 1;
        }
        self.received.copy_within(start..filled, 0);
        self.filled = filled - start;
        Ok(())
    }

    /// Checks that the server has nothing more to say, and exits with 0.
    pub fn finish(mut self) -> Result<(), Failure> {
        drop(self.stdin);
        let rest = self.filled + self.stdout.read_to_end(&mut Vec::new())?;
        let status = self.server.wait()?;
        if rest > 0 || !status.success() {
            return Err(
                format!("the server wrote {rest} bytes too many, and ended with {status}").into(),
            );
        }
        Ok(())
    }
}
