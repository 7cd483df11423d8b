//! Runs several commands under one load, taking turns, so that a slow period affects them all.

use std::time::{Duration, Instant};

use super::args::{Args, Mode};
use super::driver::Driver;
use super::fault::Fault;
use super::pace::{Length, Pace};
use super::report::{Compared, Measurement, Scenario};
use super::samples::Samples;
use super::system::Placement;
use super::workload::Workload;
use crate::exit::Exit;
use crate::target::Program;
use crate::{interrupt, term};

/// The most bytes of requests in flight.
const WINDOW: usize = 8 * 1024 * 1024;

/// A server to measure.
#[derive(Debug)]
pub struct Contender {
    /// What the results call it.
    pub name: String,
    /// How it is started.
    pub program: Program,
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

/// One contender under one load. After a fault it gets no more turns.
struct Trial<'a> {
    contender: &'a Contender,
    driver: Option<Driver<'a>>,
    samples: Result<Samples, Fault>,
}

impl<'a> Trial<'a> {
    fn attempt(
        &mut self,
        step: impl FnOnce(&mut Option<Driver<'a>>, &mut Samples) -> Result<(), Fault>,
    ) {
        if !interrupt::is_raised()
            && let Ok(samples) = &mut self.samples
            && let Err(fault) = step(&mut self.driver, samples)
        {
            (self.driver, self.samples) = (None, Err(fault));
        }
    }

    fn close(&mut self) {
        self.attempt(|driver, samples| {
            let driver = driver.take().inspect(|driver| samples.memory(driver));
            driver.map_or(Ok(()), Driver::close)
        });
    }

    fn measurement(&self, first: Option<&Samples>) -> Measurement {
        let words = self.contender.program.label.iter();
        Measurement {
            name: self.contender.name.clone(),
            command: words.map(|word| word.to_string_lossy().into()).collect(),
            figures: self.samples.as_ref().ok().map(|it| it.figures(first)),
            error: self
                .samples
                .as_ref()
                .err()
                .map(|fault| fault.message.clone()),
        }
    }
}

impl Bench<'_> {
    /// Measures every contender, each in a fresh process, under one load.
    pub fn compare(&mut self, scenario: Scenario) -> Compared {
        let args = self.args;
        let workload = Workload::new(args, scenario.size);
        let pace = self.pace(scenario.mode, &workload);
        let trial = |contender| Trial {
            contender,
            driver: None,
            samples: Ok(Samples::new()),
        };
        let mut trials: Vec<_> = self.contenders.iter().map(trial).collect();
        for round in 0..args.rounds {
            // The order rotates, so that nobody always goes first.
            for place in 0..trials.len() {
                let index = (place + round as usize) % trials.len();
                self.turn(&mut trials[index], &scenario, &workload, pace);
            }
        }
        if scenario.mode != Mode::StartUp {
            idle(args.settle);
        }
        trials.iter_mut().for_each(Trial::close);
        let fault = trials.iter().find_map(|trial| trial.samples.as_ref().err());
        if let (Exit::Success, Some(fault)) = (self.exit, fault) {
            self.exit = fault.exit;
        }
        let first = trials[0].samples.as_ref().ok().filter(|_| trials.len() > 1);
        Compared {
            scenario,
            depth: pace.depth,
            rate: pace.rate,
            results: trials
                .iter()
                .map(|trial| trial.measurement(first))
                .collect(),
        }
    }

    fn turn<'a>(&self, trial: &mut Trial<'a>, at: &Scenario, workload: &'a Workload, pace: Pace) {
        let Contender { name, program } = trial.contender;
        let (warm_up, timeout) = (self.args.warm_up, self.args.timeout);
        self.progress.set_message(term::escape(name));
        trial.attempt(|slot, samples| {
            let is_fresh = slot.is_none();
            let driver = match slot {
                Some(driver) => driver,
                None => {
                    let opened =
                        Driver::open(program, at.transport, workload, &self.placement, timeout)?;
                    samples.launch(&opened);
                    slot.insert(opened)
                }
            };
            if at.mode == Mode::StartUp {
                idle(self.args.settle);
                return Ok(());
            }
            if is_fresh && !warm_up.is_zero() {
                let length = Length::Time(warm_up.as_nanos() as u64);
                driver.turn(Pace { length, ..pace })?;
            }
            samples.turn(driver, pace)
        });
        if at.mode == Mode::StartUp {
            trial.close();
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
