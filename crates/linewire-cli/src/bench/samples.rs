//! Takes a server's figures, turn by turn.

use std::time::Duration;

use hdrhistogram::Histogram;

use super::driver::{Driver, histogram};
use super::fault::Fault;
use super::pace::Pace;
use super::report::{Figures, Spread};
use super::system::Tree;

/// One server's samples under one load.
#[derive(Debug)]
pub struct Samples {
    mirror: bool,
    latency: Histogram<u64>,
    calls_per_second: Vec<f64>,
    bytes_per_second: Vec<f64>,
    p50: Vec<f64>,
    cpu_per_call: Vec<f64>,
    generator_load: Vec<f64>,
    start_up: Vec<f64>,
    peak_memory: Option<u64>,
    idle_memory: Option<u64>,
}

impl Samples {
    /// With no samples.
    pub fn new() -> Self {
        Self {
            mirror: false,
            latency: histogram(),
            calls_per_second: Vec::new(),
            bytes_per_second: Vec::new(),
            p50: Vec::new(),
            cpu_per_call: Vec::new(),
            generator_load: Vec::new(),
            start_up: Vec::new(),
            peak_memory: None,
            idle_memory: None,
        }
    }

    /// Enters a launch.
    pub fn launch(&mut self, driver: &Driver) {
        self.mirror = driver.is_mirror();
        self.start_up.push(nanos(driver.start_up));
    }

    /// Runs a turn and enters it.
    pub fn turn(&mut self, driver: &mut Driver, pace: Pace) -> Result<(), Fault> {
        let (server, own) = (driver.tree(), Tree::own());
        let (server_before, own_before) = (server.cpu(), own.cpu());
        let turn = driver.turn(pace)?;
        let used = |tree: &Tree, before| Some(nanos(tree.cpu()?.checked_sub(before?)?));
        let (calls, seconds) = (turn.calls as f64, turn.elapsed.as_secs_f64());
        let load = used(&own, own_before).map(|time| time / nanos(turn.elapsed));
        self.generator_load.extend(load);
        let cpu = used(&server, server_before).map(|time| time / calls);
        self.cpu_per_call.extend(cpu);
        self.calls_per_second.push(calls / seconds);
        self.bytes_per_second.push(turn.bytes as f64 / seconds);
        self.p50.push(turn.latency.value_at_quantile(0.5) as f64);
        self.latency += turn.latency;
        Ok(())
    }

    /// Reads an idle server's memory. Of several readings the highest counts.
    pub fn memory(&mut self, driver: &Driver) {
        let tree = driver.tree();
        self.idle_memory = self.idle_memory.max(tree.resident_memory());
        self.peak_memory = self.peak_memory.max(tree.peak_memory());
    }

    /// Sums up, with ratios to the `first` command's samples.
    pub fn figures(&self, first: Option<&Self>) -> Figures {
        // A percentile is given only if ten calls lie beyond it, which takes 1,000 calls for p99.
        let tail = |one_in: u64| {
            let quantile = 1.0 - 1.0 / one_in as f64;
            (self.latency.len() >= 10 * one_in).then(|| self.latency.value_at_quantile(quantile))
        };
        let ratio = |figure: fn(&Self) -> &Vec<f64>| {
            let ratios = figure(self)
                .iter()
                .zip(figure(first?))
                .map(|(ours, theirs)| ours / theirs);
            Spread::of(&Vec::from_iter(ratios.filter(|ratio| ratio.is_finite())))
        };
        Figures {
            mirror: self.mirror,
            calls: self.latency.len(),
            calls_per_second: Spread::of(&self.calls_per_second),
            bytes_per_second: Spread::of(&self.bytes_per_second),
            p50_ns: Spread::of(&self.p50),
            p99_ns: tail(100),
            p999_ns: tail(1000),
            cpu_ns_per_call: Spread::of(&self.cpu_per_call),
            generator_load: Spread::of(&self.generator_load),
            start_up_ns: Spread::of(&self.start_up),
            peak_memory_bytes: self.peak_memory,
            idle_memory_bytes: self.idle_memory,
            calls_per_second_ratio: ratio(|it| &it.calls_per_second),
            p50_ratio: ratio(|it| &it.p50),
            cpu_ratio: ratio(|it| &it.cpu_per_call),
            start_up_ratio: ratio(|it| &it.start_up),
        }
    }
}

fn nanos(time: Duration) -> f64 {
    time.as_nanos() as f64
}
