//! The results, as `--json` stores them. Members are only ever added within a version.

use serde::Serialize;

use super::args::{Mode, Pin, Transport};

/// A whole run.
#[derive(Debug, Serialize)]
pub struct BenchReport {
    pub format: &'static str,
    pub version: u32,
    pub linewire: &'static str,
    pub protocol: String,
    pub pin: Pin,
    pub rounds: u32,
    pub scenarios: Vec<Compared>,
}

/// One load.
#[derive(Clone, Debug, Serialize)]
pub struct Scenario {
    pub mode: Mode,
    pub transport: Transport,
    /// Bytes of text in an echo.
    pub size: Option<usize>,
}

/// Every command under one load.
#[derive(Debug, Serialize)]
pub struct Compared {
    #[serde(flatten)]
    pub scenario: Scenario,
    pub depth: u64,
    pub rate: Option<u32>,
    pub results: Vec<Measurement>,
}

/// One command under one load: its figures, or why it has none.
#[derive(Debug, Serialize)]
pub struct Measurement {
    pub name: String,
    pub command: Vec<String>,
    pub error: Option<String>,
    #[serde(flatten)]
    pub figures: Option<Figures>,
}

/// What was measured. A figure is null where the mode or the system does not give it.
#[derive(Debug, Serialize)]
pub struct Figures {
    /// The command copies its input, as `cat` does.
    pub mirror: bool,
    pub calls: u64,
    pub calls_per_second: Option<Spread>,
    /// Both directions together.
    pub bytes_per_second: Option<Spread>,
    pub p50_ns: Option<Spread>,
    /// Over the calls of all rounds, if at least ten of them are that slow or slower.
    pub p99_ns: Option<u64>,
    pub p999_ns: Option<u64>,
    pub cpu_ns_per_call: Option<Spread>,
    /// The share of the time that the generator was busy. Near 1, it may be the limit.
    pub generator_load: Option<Spread>,
    pub start_up_ns: Option<Spread>,
    pub peak_memory_bytes: Option<u64>,
    pub idle_memory_bytes: Option<u64>,
    /// Each round's figure divided by the first command's in the same round.
    pub calls_per_second_ratio: Option<Spread>,
    pub p50_ratio: Option<Spread>,
    pub cpu_ratio: Option<Spread>,
    pub start_up_ratio: Option<Spread>,
}

/// A figure over the rounds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Spread {
    pub median: f64,
    pub min: f64,
    pub max: f64,
}

impl Spread {
    /// Of at least one value.
    pub fn of(values: &[f64]) -> Option<Self> {
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        Some(Self {
            min: *sorted.first()?,
            max: *sorted.last()?,
            median: sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2]),
        })
    }

    /// Half the range, as a share of the median.
    pub fn relative(&self) -> f64 {
        (self.max - self.min) / 2.0 / self.median
    }
}
