//! A connection, as server or client, under any order of reads, short writes, replies,
//! cancellations, clock steps and EOF.
//!
//! `remote` plays the other end and `local` the user's code. Both write what they do into the
//! `ledger`, and `audit` holds the output to it.

mod audit;
mod ledger;
mod local;
mod remote;

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::time::{Duration, Instant};

use linewire::internal::rules::GRACE_PERIOD;
use linewire::{Config, Connection};

use self::ledger::Shared;
use self::local::Local;
use self::remote::Remote;
use crate::choices::Choices;

const SIZES: [usize; 8] = [usize::MAX, usize::MAX, 1, 7, 40, 100, 1000, 20_000];
const STALL_TIMEOUT: Duration = Duration::from_secs(3);
/// With small limits, each queue holds about this many bytes.
const SMALL_QUEUE: usize = 1024;

#[derive(Clone, Copy)]
struct Setup {
    is_server: bool,
    has_small_limits: bool,
    running_limit: usize,
    /// Most faults show in a short run. Few runs are long enough for large lines and floods, since
    /// those take many times as long.
    is_long: bool,
}

/// Checks one input, which is a series of choices.
pub fn run(data: &[u8]) {
    let choices = &mut Choices::new(data);
    let mut world = World::new(choices);
    let ending = choices.below(4);
    for _ in 0..if world.setup.is_long { 150 } else { 60 } {
        if choices.is_empty() {
            break;
        }
        world.step(choices);
    }
    if ending == 3 {
        world.drop_and_weigh()
    } else {
        world.finish(ending == 2)
    }
}

struct World {
    connection: Connection,
    setup: Setup,
    shared: Shared,
    local: Local,
    remote: Remote,
    output: Vec<u8>,
    epoch: Instant,
    /// Something happened that may cost messages: a close, an I/O error, or EOF at a client.
    disturbed: bool,
}

impl World {
    fn new(choices: &mut Choices<'_>) -> Self {
        let first = choices.byte();
        let setup = Setup {
            is_server: first % 3 != 2,
            is_long: first >= 240,
            has_small_limits: choices.one_in(2),
            running_limit: choices.pick(&[1, 2, 4]),
        };
        let mut config = Config::new()
            .kernel(choices.kernel())
            .strict(choices.one_in(4))
            .ring_size(4096)
            .line_limit(choices.pick(&[1 << 20, 200, 6000]))
            .batch_limit(3)
            .stall_timeout(STALL_TIMEOUT)
            .running_limit(setup.running_limit);
        if setup.has_small_limits {
            config = config
                .output_limit(choices.pick(&[SMALL_QUEUE, 1, 100]))
                .backlog_limit(choices.pick(&[SMALL_QUEUE, 100]))
                .waiting_limit(choices.pick(&[SMALL_QUEUE, 0]));
        }
        let connection = if setup.is_server {
            Connection::server(config)
        } else {
            Connection::client(config)
        };
        let shared = Shared::default();
        Self {
            local: Local::new(shared.clone(), connection.peer().clone()),
            remote: Remote::new(setup.is_long),
            connection,
            setup,
            shared,
            output: Vec::new(),
            epoch: Instant::now(),
            disturbed: false,
        }
    }

    fn step(&mut self, choices: &mut Choices<'_>) {
        match choices.below(64) {
            ..20 => self.remote.send(choices, &mut self.shared.lock()),
            20..32 => self.local.act(choices),
            32..38 => drop(self.read(choices.pick(&SIZES))),
            38..44 => drop(self.write(choices.pick(&SIZES))),
            44..49 => self.process(),
            49..57 => {
                self.read(usize::MAX);
                self.process();
            }
            57..60 => {
                self.shared.lock().now +=
                    Duration::from_millis(choices.pick(&[1, 40, 100, 1500, 5000]))
            }
            60..63 => self.fail(choices, &[ErrorKind::WouldBlock, ErrorKind::Interrupted]),
            _ => match choices.below(6) {
                0 => {
                    self.disturbed = true;
                    self.fail(choices, &[ErrorKind::BrokenPipe, ErrorKind::Other]);
                }
                1 => {
                    self.disturbed = true;
                    self.connection.peer().close();
                }
                way => {
                    self.disturbed |= !self.setup.is_server;
                    self.remote.hang_up(way == 2);
                }
            },
        }
    }

    fn fail(&mut self, choices: &mut Choices<'_>, kinds: &[ErrorKind]) {
        let failing = &mut Failing(choices.pick(kinds));
        if choices.one_in(2) {
            assert!(self.connection.read_from(failing).is_err());
        } else if self.connection.wants_write() {
            assert!(self.connection.write_to(failing).is_err());
        }
    }

    /// Says whether anything moved, as does `write`.
    fn read(&mut self, most: usize) -> bool {
        let Some(mut read) = self.remote.unread(most) else {
            return false;
        };
        let count = self.connection.read_from(&mut read);
        count.map(|count| self.remote.consume(count)).is_ok()
    }

    fn write(&mut self, room: usize) -> bool {
        let taken = &mut self.output;
        self.connection.wants_write()
            && self.connection.write_to(&mut Short { taken, room }).is_ok()
    }

    fn process(&mut self) {
        let now = self.epoch + self.shared.lock().start_turn();
        self.connection.process(&mut self.local, now);
        self.shared.lock().end_turn(self.setup);
        if self.setup.has_small_limits {
            let counters = self.connection.counters();
            // One call fits below the limit, and a whole batch may join it.
            assert!(counters.waiting_calls <= 4, "{counters:?}");
            assert!(counters.unsent_bytes <= self.bound() as u64, "{counters:?}");
        }
    }

    /// The most bytes that the connection may hold with small limits.
    fn bound(&self) -> usize {
        let lines = (4 + self.setup.running_limit) * self.remote.longest_line;
        // The user's own calls and notifications are the user's to bound.
        4 * (4 * SMALL_QUEUE + lines) + 1024 * self.local.sent
    }

    /// Drives the connection as its documentation says, until it would wait.
    fn settle(&mut self) {
        for _ in 0..100_000 {
            let moved = self.write(usize::MAX) | self.read(usize::MAX);
            let now = self.epoch + self.shared.lock().now;
            let is_new = self.shared.lock().turns == 0;
            if !moved && !is_new && self.connection.deadline().is_none_or(|at| at > now) {
                return;
            }
            self.process();
        }
        panic!("the connection spins");
    }

    /// Lets all traffic through and ends the input. Calls finish, or are left to the grace period.
    fn finish(mut self, leaves_calls: bool) {
        self.settle();
        let leaves_calls = leaves_calls && self.setup.is_server;
        while !leaves_calls && self.local.answer_all() {
            self.settle();
        }
        self.remote.hang_up(false);
        self.settle();
        // A full queue takes the stall timeout to get past, and then the grace period begins.
        // Both start again if a notification behind that queue ends a call.
        let mut answers = self.shared.lock().answers;
        let mut latest = self.shared.lock().now + STALL_TIMEOUT + GRACE_PERIOD;
        while leaves_calls && let Some(deadline) = self.connection.deadline() {
            let mut ledger = self.shared.lock();
            if std::mem::replace(&mut answers, ledger.answers) < answers {
                latest = ledger.now + STALL_TIMEOUT + GRACE_PERIOD;
            }
            let limit = if ledger.is_ending {
                ledger.now + GRACE_PERIOD
            } else {
                latest
            };
            ledger.now = deadline - self.epoch;
            assert!(ledger.now <= limit.min(latest), "it waits for too long");
            drop(ledger);
            self.settle();
        }
        assert!(self.connection.is_closed(), "it outlived its input");
        self.local.answer_all();
        assert!(!self.connection.wants_write(), "output after the close");

        let ledger = self.shared.lock();
        assert_eq!(ledger.closings, 1);
        let is_complete = !self.disturbed && !ledger.failed;
        audit::check(&ledger, &self.output, self.setup, is_complete);
    }

    /// Drops the connection as it stands. What that frees is what it held.
    fn drop_and_weigh(mut self) {
        self.process();
        let bound = self.bound();
        let Self {
            connection,
            shared,
            local,
            setup,
            output,
            ..
        } = self;
        let freed = -allocation_counter::measure(|| drop(connection)).bytes_current;
        assert!(
            !setup.has_small_limits || freed <= bound as i64,
            "held {freed} bytes of {bound}"
        );
        local.answer_all();
        audit::check(&shared.lock(), &output, setup, false);
    }
}

/// Takes at most `room` bytes.
struct Short<'a> {
    taken: &'a mut Vec<u8>,
    room: usize,
}

impl Write for Short<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = bytes.len().min(self.room);
        self.room -= count;
        self.taken.write(&bytes[..count])
    }

    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        slices.iter().map(|slice| self.write(slice)).sum()
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Failing(ErrorKind);

impl Read for Failing {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(self.0.into())
    }
}

impl Write for Failing {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        Err(self.0.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Err(self.0.into())
    }
}
