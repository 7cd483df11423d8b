//! The results, for people.

use std::time::Duration;

use super::args::{Mode, Transport};
use super::report::{Compared, Figures, Spread};
use crate::term::{self, Paint};

type Column = (&'static str, fn(&Figures) -> Option<String>);

const UNDER_LOAD: &[Column] = &[
    ("calls/s", |it| {
        spread(it.calls_per_second, |rate| term::count(rate.round() as u64))
    }),
    ("vs first", |it| spread(it.calls_per_second_ratio, ratio)),
    ("bytes/s", |it| {
        Some(term::bytes(it.bytes_per_second?.median as u64))
    }),
    ("p50", |it| spread(it.p50_ns, time)),
    ("p99", |it| Some(time(it.p99_ns? as f64))),
    ("p99.9", |it| Some(time(it.p999_ns? as f64))),
    ("CPU/call", |it| Some(time(it.cpu_ns_per_call?.median))),
    ("peak RSS", |it| it.peak_memory_bytes.map(term::bytes)),
    ("start-up", |it| Some(time(it.start_up_ns?.median))),
    ("generator", |it| {
        Some(format!("{:.0}%", it.generator_load?.median * 100.0))
    }),
];

const AT_START: &[Column] = &[
    ("first reply", |it| spread(it.start_up_ns, time)),
    ("vs first", |it| spread(it.start_up_ratio, ratio)),
    ("idle RSS", |it| it.idle_memory_bytes.map(term::bytes)),
];

/// What the tables' signs mean.
pub const LEGEND: &str = "Medians of the rounds, ± half their range. \
    A generator near 100% busy may be the limit.\n\
    p99 needs 1,000 calls, and p99.9 needs 10,000.";

fn time(nanos: f64) -> String {
    term::duration(Duration::from_nanos(nanos as u64))
}

fn ratio(ratio: f64) -> String {
    let decimals = if ratio < 0.1 { 4 } else { 2 };
    format!("{ratio:.decimals$}×")
}

fn spread(figure: Option<Spread>, show: fn(f64) -> String) -> Option<String> {
    figure.map(|it| match it.min < it.max {
        true => format!("{} ±{:>2.0}%", show(it.median), it.relative() * 100.0),
        false => show(it.median),
    })
}

fn title(compared: &Compared) -> String {
    let scenario = &compared.scenario;
    let mut title = match (scenario.mode, compared.rate) {
        (Mode::StartUp, _) => "Start-up".into(),
        (Mode::RoundTrip, _) => "Round trips".into(),
        (_, Some(rate)) => format!("{} calls a second", term::count(rate.into())),
        (_, None) => format!("Pipelined, {} deep", term::count(compared.depth)),
    };
    if let Some(size) = scenario.size {
        title += &format!(", {} of text", term::bytes(size as u64));
    }
    title
        + match scenario.transport {
            Transport::Pipe => ", pipes",
            Transport::Socket => ", sockets",
        }
}

/// Prints one load's table.
pub fn print(compared: &Compared) {
    let columns = match compared.scenario.mode {
        Mode::StartUp => AT_START,
        _ => UNDER_LOAD,
    };
    let figures = compared.results.iter().filter_map(|it| it.figures.as_ref());
    let columns = Vec::from_iter(
        columns
            .iter()
            .filter(|column| figures.clone().any(|it| column.1(it).is_some())),
    );
    outln!("{}", title(compared).bold());
    let heading = Vec::from_iter(
        [""].into_iter()
            .chain(columns.iter().map(|column| column.0)),
    );
    let rows = compared.results.iter().filter_map(|measurement| {
        let figures = measurement.figures.as_ref()?;
        let cells = columns
            .iter()
            .map(|column| column.1(figures).unwrap_or("-".into()));
        Some(
            [measurement.name.clone()]
                .into_iter()
                .chain(cells)
                .collect(),
        )
    });
    let rows = Vec::from_iter(rows);
    if !rows.is_empty() {
        outln!("{}", term::table(&heading, 1, rows));
    }
    for measurement in &compared.results {
        if let Some(error) = &measurement.error {
            let (name, error) = (term::escape(&measurement.name), term::escape(error));
            outln!("  {name}  {} {error}", "failed:".bad());
        }
    }
    outln!();
}
