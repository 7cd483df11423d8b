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
    ("idle RSS", |it| it.idle_memory_bytes.map(term::bytes)),
];

/// What the tables' signs mean.
pub const LEGEND: &str = "Medians of the rounds, ± half their range. \
    A generator near 100% busy may be the limit.";

fn time(nanos: f64) -> String {
    term::duration(Duration::from_nanos(nanos as u64))
}

fn spread(figure: Option<Spread>, show: fn(f64) -> String) -> Option<String> {
    figure.map(|it| format!("{} ±{:>2.0}%", show(it.median), it.relative() * 100.0))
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
    let heads = columns.iter().map(|column| column.0.into());
    let mut rows: Vec<Vec<String>> = vec![[String::new()].into_iter().chain(heads).collect()];
    for entry in &compared.results {
        let cells = entry.figures.iter().flat_map(|figures| {
            let cells = columns.iter().map(|column| column.1(figures));
            cells.map(|cell| cell.unwrap_or_else(|| "-".into()))
        });
        let name = term::escape(&entry.name);
        rows.push([name].into_iter().chain(cells).collect());
    }
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let line = |row: &[String]| {
        let cells = row.iter().enumerate().map(|(column, cell)| match column {
            0 => format!("{cell:<0$}", width(0)),
            _ => format!("{cell:>0$}", width(column)),
        });
        cells.collect::<Vec<_>>().join("  ")
    };

    outln!("{}", title(compared).bold());
    if compared.results.iter().any(|entry| entry.error.is_none()) {
        outln!("{}", line(&rows[0]).dim());
    }
    for (row, entry) in rows[1..].iter().zip(&compared.results) {
        match &entry.error {
            None => outln!("{}", line(row)),
            Some(error) => outln!("{}  {} {}", line(row), "failed:".bad(), term::escape(error)),
        }
    }
    outln!();
}
