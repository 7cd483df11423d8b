//! Runs several commands under one load, taking turns, so that a slow spell hits them all.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use super::args::{Args, Mode};
use super::fault::Fault;
use super::pace::{Length, Pace};
use super::report::{Compared, Entry, Scenario};
use super::session::Session;
use super::system::Placement;
use super::tally::Tally;
use super::workload::Workload;
use crate::exit::Exit;
use crate::{interrupt, term};

/// The most bytes of requests in flight.
const WINDOW: usize = 8 * 1024 * 1024;

/// A server to measure.
#[derive(Debug)]
pub struct Contender {
    /// What the results call it.
    pub name: String,
    /// Its program and arguments.
    pub command: Vec<OsString>,
}

/// What all loads of a run share.
#[derive(Debug)]
pub struct Bench<'a> {
    /// The command line.
    pub args: &'a Args,
    /// The servers.
    pub contenders: &'a [Contender],
    /// Who runs where.
    pub placement: Placement,
    /// Counts turns.
    pub progress: indicatif::ProgressBar,
    /// The code that the first fault calls for.
    pub exit: Exit,
}

/// One contender under one load. After a fault it sits out.
struct Lane<'a> {
    contender: &'a Contender,
    session: Option<Session<'a>>,
    tally: Result<Tally, Fault>,
}

impl<'a> Lane<'a> {
    fn attempt(
        &mut self,
        step: impl FnOnce(&mut Option<Session<'a>>, &mut Tally) -> Result<(), Fault>,
    ) {
        if !interrupt::is_raised()
            && let Ok(tally) = &mut self.tally
            && let Err(fault) = step(&mut self.session, tally)
        {
            (self.session, self.tally) = (None, Err(fault));
        }
    }

    fn close(&mut self) {
        self.attempt(|session, tally| {
            let session = session.take().inspect(|session| tally.memory(session));
            session.map_or(Ok(()), Session::close)
        });
    }

    fn entry(self) -> Entry {
        let words = self.contender.command.iter();
        Entry {
            name: self.contender.name.clone(),
            command: words.map(|word| word.to_string_lossy().into()).collect(),
            figures: self.tally.as_ref().ok().map(Tally::figures),
            error: self.tally.err().map(|fault| fault.message),
        }
    }
}

impl Bench<'_> {
    /// Measures every contender, each in a fresh process, under one load.
    pub fn compare(&mut self, scenario: Scenario) -> Compared {
        let args = self.args;
        let workload = Workload::new(args, scenario.size);
        let pace = self.pace(scenario.mode, &workload);
        let lane = |contender| Lane {
            contender,
            session: None,
            tally: Ok(Tally::new()),
        };
        let mut lanes: Vec<_> = self.contenders.iter().map(lane).collect();
        for round in 0..args.rounds {
            // The order rotates, so that nobody always goes first.
            for place in 0..lanes.len() {
                let index = (place + round as usize) % lanes.len();
                self.turn(&mut lanes[index], &scenario, &workload, pace);
            }
        }
        if scenario.mode != Mode::StartUp {
            idle(args.settle);
        }
        lanes.iter_mut().for_each(Lane::close);
        let fault = lanes.iter().find_map(|lane| lane.tally.as_ref().err());
        if let (Exit::Success, Some(fault)) = (self.exit, fault) {
            self.exit = fault.exit;
        }
        Compared {
            scenario,
            depth: pace.depth,
            rate: pace.rate,
            results: lanes.into_iter().map(Lane::entry).collect(),
        }
    }

    fn turn<'a>(&self, lane: &mut Lane<'a>, at: &Scenario, workload: &'a Workload, pace: Pace) {
        let Contender { name, command } = lane.contender;
        let (warm_up, timeout) = (self.args.warm_up, self.args.timeout);
        self.progress.set_message(term::escape(name));
        lane.attempt(|slot, tally| {
            let is_fresh = slot.is_none();
            let session = match slot {
                Some(session) => session,
                None => {
                    let opened =
                        Session::open(command, at.transport, workload, &self.placement, timeout)?;
                    tally.launch(&opened);
                    slot.insert(opened)
                }
            };
            if at.mode == Mode::StartUp {
                idle(self.args.settle);
                return Ok(());
            }
            if is_fresh && !warm_up.is_zero() {
                let length = Length::Time(warm_up.as_nanos() as u64);
                session.turn(Pace { length, ..pace })?;
            }
            tally.turn(session, pace)
        });
        if at.mode == Mode::StartUp {
            lane.close();
        }
        self.progress.inc(1);
    }

    fn pace(&self, mode: Mode, workload: &Workload) -> Pace {
        let fitting = (WINDOW / workload.request_length()).max(2) as u64;
        let time = Length::Time(self.args.time.as_nanos() as u64);
        Pace {
            depth: match mode {
                Mode::RoundTrip | Mode::StartUp => 1,
                Mode::Pipelined | Mode::FixedRate => fitting.min(self.args.depth.into()),
            },
            rate: (mode == Mode::FixedRate).then_some(self.args.rate),
            length: self.args.calls.map_or(time, |it| Length::Calls(it.into())),
        }
    }
}

fn idle(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time && !interrupt::is_raised() {
        std::thread::sleep(time.min(Duration::from_millis(20)));
    }
}
