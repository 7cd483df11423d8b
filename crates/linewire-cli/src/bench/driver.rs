//! One running server under load.

use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use linewire::internal::{Item, LineReader};
use linewire_core::Kernel;

use super::args::{Pin, Transport};
use super::fault::Fault;
use super::pace::Pace;
use super::system::{Placement, Tree};
use super::verify::Verifier;
use super::workload::{Outbox, Workload};
use crate::exit::Exit;
use crate::server_process::ServerProcess;
use crate::target::Program;
use crate::{interrupt, term};

const RING: usize = 256 * 1024;
const LINE_LIMIT: usize = 256 * 1024 * 1024;

/// A sleep overshoots by up to this much, which would count as the server's latency. With a
/// CPU of its own the generator polls through that last stretch before a call is due.
const SPIN: Duration = Duration::from_micros(300);

/// The longest sleep, after which Ctrl-C is looked for.
const MAX_SLEEP: Duration = Duration::from_millis(100);

/// What one turn did.
#[derive(Debug)]
pub struct Turn {
    /// Calls sent and answered.
    pub calls: u64,
    /// Bytes written and read.
    pub bytes: u64,
    /// From the first call to the last reply.
    pub elapsed: Duration,
    /// Each call's latency in nanoseconds.
    pub latency: Histogram<u64>,
}

/// A server past its handshake.
#[derive(Debug)]
pub struct Driver<'a> {
    /// From the launch to the handshake's reply.
    pub start_up: Duration,
    process: ServerProcess,
    workload: &'a Workload,
    reader: LineReader,
    outbox: Outbox,
    verifier: Verifier<'a>,
    timeout: Duration,
    spin: Duration,
}

impl<'a> Driver<'a> {
    /// Launches `program` and shakes hands.
    pub fn open(
        program: &Program,
        transport: Transport,
        workload: &'a Workload,
        placement: &Placement,
        timeout: Duration,
    ) -> Result<Self, Fault> {
        let reader = LineReader::new(RING, LINE_LIMIT, Kernel::detect());
        let (outbox, verifier) = (Outbox::new(workload), Verifier::new(workload));
        let (launched, process) = placement.on_server_cpus(|| {
            (
                Instant::now(),
                ServerProcess::start(program, transport == Transport::Socket),
            )
        });
        let process = process?;
        let mut driver = Self {
            start_up: Duration::ZERO,
            process,
            workload,
            reader,
            outbox,
            verifier,
            timeout,
            spin: SPIN * u32::from(placement.pin() == Pin::Apart),
        };
        let shaken = driver.shake_hands(launched);
        shaken.map_err(|fault| driver.explain(fault))?;
        Ok(driver)
    }

    /// The server's processes, as they are now.
    pub fn tree(&self) -> Tree {
        Tree::of(self.process.process().id().unwrap_or(u32::MAX))
    }

    /// Whether the server copies its input instead of answering.
    pub fn is_mirror(&self) -> bool {
        self.verifier.is_mirror()
    }

    /// Sends calls at `pace` and waits for every reply.
    pub fn turn(&mut self, pace: Pace) -> Result<Turn, Fault> {
        self.drive(pace).map_err(|fault| self.explain(fault))
    }

    /// Shuts the server down, and checks that no further reply comes.
    pub fn close(mut self) -> Result<(), Fault> {
        self.process.close_stdin();
        let deadline = Instant::now() + ServerProcess::EXIT_WAIT;
        let mut open = true;
        while open && Instant::now() < deadline {
            if self.process.wait(true, false, MAX_SLEEP).read {
                open = self.read().is_ok();
                while let Some(line) = next_line(&mut self.reader)? {
                    self.verifier.line(line)?;
                }
            }
        }
        self.process
            .stop(deadline.saturating_duration_since(Instant::now()));
        Ok(())
    }

    fn shake_hands(&mut self, launched: Instant) -> Result<(), Fault> {
        self.send(self.workload.opening.as_bytes(), launched)?;
        loop {
            while let Some(line) = next_line(&mut self.reader)? {
                if self.verifier.opens(line)? {
                    self.start_up = launched.elapsed();
                    return self.send(self.workload.opened.as_bytes(), launched);
                }
            }
            self.keep_waiting(launched.elapsed())?;
            if self.process.wait(true, false, MAX_SLEEP).read {
                self.read()?;
            }
        }
    }

    /// Writes a line of the handshake.
    fn send(&mut self, mut bytes: &[u8], since: Instant) -> Result<(), Fault> {
        while !bytes.is_empty() {
            self.keep_waiting(since.elapsed())?;
            bytes = &bytes[self.process.write(bytes)?..];
            if !bytes.is_empty() && self.process.wait(true, true, MAX_SLEEP).read {
                self.read()?;
                while next_line(&mut self.reader)?.is_some() {}
            }
        }
        Ok(())
    }

    fn drive(&mut self, pace: Pace) -> Result<Turn, Fault> {
        let mut latency = histogram();
        let (mut sent, mut bytes, mut has_room) = (0, 0, true);
        // When a reply last came, or none was owed.
        let mut served_at = 0;
        let start = Instant::now();
        let clock = || start.elapsed().as_nanos() as u64;
        loop {
            let now = clock();
            if self.verifier.in_flight() == 0 {
                served_at = now;
                if pace.remaining(sent, now) == 0 && self.outbox.unsent().is_empty() {
                    return Ok(Turn {
                        calls: sent,
                        bytes: bytes as u64,
                        elapsed: Duration::from_nanos(now),
                        latency,
                    });
                }
            }
            self.keep_waiting(Duration::from_nanos(now - served_at))?;

            let mut allowed = pace.allowed(sent, self.verifier.in_flight(), now);
            if allowed > 0 && has_room && self.outbox.unsent().is_empty() {
                let count = self
                    .outbox
                    .ready(self.workload, self.verifier.next(), allowed);
                let times = (sent..sent + count).map(|index| pace.due(index).unwrap_or(now));
                self.verifier.sent(times);
                (sent, allowed) = (sent + count, allowed - count);
            }
            if has_room && !self.outbox.unsent().is_empty() {
                let written = self.process.write(self.outbox.unsent())?;
                self.outbox.advance(written);
                bytes += written;
            }

            let wants_room = allowed > 0 || !self.outbox.unsent().is_empty();
            let sleep = match pace.due(sent).filter(|_| pace.remaining(sent, now) > 0) {
                Some(due) if due > now => self.sleep_until(due, clock()),
                Some(due) if now - due > self.timeout.as_nanos() as u64 => {
                    return Err(Fault::absent("the server cannot keep up with this rate"));
                }
                _ => MAX_SLEEP,
            };
            let ready = self.process.wait(true, wants_room, sleep);
            has_room = ready.write || !wants_room;
            if ready.read {
                bytes += self.read()?;
                let (now, owed) = (clock(), self.verifier.in_flight());
                self.take_replies(now, &mut latency)?;
                if self.verifier.in_flight() < owed {
                    served_at = now;
                }
            }
        }
    }

    /// Checks the lines that have been read. Calls that left together are recorded together.
    fn take_replies(&mut self, now: u64, latency: &mut Histogram<u64>) -> Result<(), Fault> {
        let (mut sent_at, mut calls) = (now, 0_u64);
        let mut record = |sent_at: u64, calls: u64| {
            if calls > 0 {
                latency.saturating_record_n(now - sent_at, calls);
            }
        };
        while let Some(line) = next_line(&mut self.reader)? {
            if let Some(time) = self.verifier.line(line)? {
                if time != sent_at {
                    record(sent_at, calls);
                    (sent_at, calls) = (time, 0);
                }
                calls += 1;
            }
        }
        record(sent_at, calls);
        Ok(())
    }

    fn sleep_until(&self, due: u64, now: u64) -> Duration {
        let time = Duration::from_nanos(due.saturating_sub(now));
        time.saturating_sub(self.spin).min(MAX_SLEEP)
    }

    fn keep_waiting(&self, waited: Duration) -> Result<(), Fault> {
        if interrupt::is_raised() {
            let (exit, message) = (Exit::Interrupted, "interrupted".into());
            return Err(Fault { exit, message });
        }
        if waited > self.timeout {
            let (missing, timeout) = (self.verifier.missing(), term::duration(self.timeout));
            return Err(Fault::absent(format!("{missing} within {timeout}")));
        }
        Ok(())
    }

    fn read(&mut self) -> Result<usize, Fault> {
        match self.reader.read_from(&mut self.process) {
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => Ok(0),
            Ok(0) => {
                let missing = self.verifier.missing();
                Err(Fault::absent(format!("the output ended with {missing}")))
            }
            length => Ok(length?),
        }
    }

    /// Ends a server that is absent, and adds what it can tell.
    fn explain(&mut self, mut fault: Fault) -> Fault {
        if fault.exit == Exit::Server {
            if let Some(status) = self
                .process
                .stop(ServerProcess::EXIT_WAIT)
                .and_then(|it| it.status())
            {
                fault.message += &format!("; {status}");
            }
            let stderr = self.process.process().stderr_tail();
            let start =
                (stderr.len().saturating_sub(1024)..).find(|at| stderr.is_char_boundary(*at));
            let stderr = stderr[start.unwrap_or(0)..].trim();
            if !stderr.is_empty() {
                fault.message += &format!("; stderr: {stderr}");
            }
        }
        fault
    }
}

/// For nanoseconds up to a day, exact to three digits.
pub fn histogram() -> Histogram<u64> {
    Histogram::new_with_max(86_400_000_000_000, 3).expect("the bounds are constants")
}

fn next_line(reader: &mut LineReader) -> Result<Option<&[u8]>, Fault> {
    match reader.next_item() {
        None => Ok(None),
        Some(Item::Line(line)) => Ok(Some(line.bytes())),
        Some(_) => Err(Fault::wrong(
            "unreadable",
            b"a line over 256 MiB, or UTF-16",
        )),
    }
}
