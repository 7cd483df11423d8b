//! Prints problems as they are found, and then the summary, for people or as JSON.

use std::time::Duration;

use indicatif::ProgressBar;

use super::entry::Place;
use super::problem::Problem;
use super::summary::{Bucket, Latency, ListedCall, Recording, Summary};
use super::timeline::{Ending, Row, Timeline};
use crate::term::{self, Paint, bytes, count, escape, plural};

/// The most unanswered or cancelled calls that are listed for people.
const LISTED: usize = 20;

const BAR_WIDTH: u64 = 40;

/// How the JSON starts. Problems come first because they are not kept.
const JSON_START: &str = r#"{"version":1,"problems":["#;

pub struct InspectReport {
    json: bool,
    timeline: Option<Timeline>,
    progress: ProgressBar,
    has_printed: bool,
}

impl InspectReport {
    pub fn new(json: bool, has_timeline: bool, progress: ProgressBar) -> Self {
        Self {
            json,
            timeline: has_timeline.then(Timeline::default),
            progress,
            has_printed: false,
        }
    }

    pub fn problem(&mut self, problem: &Problem, us: Option<u64>) {
        let Problem {
            line,
            from,
            cause,
            excerpt,
            ..
        } = problem;
        if self.timeline.is_some() {
            let place = Place {
                line: *line,
                from: *from,
                us,
                server: None,
            };
            self.add_row(|| {
                Row::note(place, "problem", format!("line {line}: {cause}: {excerpt}"))
            });
        } else if self.json {
            let before = if self.has_printed { "," } else { JSON_START };
            self.print(format!("{before}{}", term::to_json(problem)));
        } else {
            let from = from.map(|from| format!(" ({from})")).unwrap_or_default();
            let place = format!("line {line}{from}:");
            self.print(format!(
                "{} {}\n  {}\n",
                place.bad(),
                escape(cause),
                excerpt.dim()
            ));
        }
    }

    /// Adds a row to the timeline, if there is one, and gives its number.
    pub fn add_row(&mut self, row: impl FnOnce() -> Row) -> u64 {
        let number = self
            .timeline
            .as_mut()
            .map_or(0, |timeline| timeline.push(row()));
        self.print_rows(false);
        number
    }

    /// See [`Timeline::end`].
    pub fn end_row(&mut self, number: u64, ending: Ending, otherwise: impl FnOnce() -> Row) {
        if let Some(timeline) = &mut self.timeline {
            timeline.end(number, ending, otherwise);
            self.print_rows(false);
        }
    }

    fn print_rows(&mut self, is_at_end: bool) {
        while let Some(row) = self
            .timeline
            .as_mut()
            .and_then(|timeline| timeline.pop(is_at_end))
        {
            self.print(
                if self.json {
                    term::to_json(&row)
                } else {
                    row.show()
                } + "\n",
            );
        }
    }

    fn print(&mut self, text: String) {
        self.has_printed = true;
        self.progress.suspend(|| term::write_stdout(text));
    }

    pub fn finish(mut self, summary: &Summary) {
        self.progress.finish_and_clear();
        self.print_rows(true);
        if self.json && self.timeline.is_none() {
            let before = if self.has_printed { "" } else { JSON_START };
            outln!("{before}],{}", &term::to_json(summary)[1..]);
        }
        if self.json || summary.messages == 0 && summary.is_clean() {
            return;
        }
        if self.has_printed {
            outln!();
        }
        if let Some(recording) = &summary.recording {
            origin(recording);
        }
        if self.timeline.is_none() {
            if summary.recording.is_some() {
                outln!();
            }
            messages(summary);
        }
        if let (Some(all), None) = (&summary.latency, &self.timeline) {
            latencies(summary, all);
            histogram(&summary.histogram);
        }
        tools(summary);
        calls(summary);
        if !summary.is_clean() && !summary.stderr_tail.is_empty() && self.timeline.is_none() {
            let source = if summary.is_log {
                "the log's other text"
            } else {
                "stderr"
            };
            outln!("\n{}", format!("The end of {source}").bold());
            summary
                .stderr_tail
                .iter()
                .for_each(|line| outln!("  {}", escape(line)));
        }
        if !summary.warnings.is_empty() {
            outln!("\n{}", "Warnings".warn());
            summary
                .warnings
                .iter()
                .for_each(|it| outln!("  {}", escape(it)));
        }
        verdict(summary);
    }
}

fn micros(us: u64) -> String {
    term::duration(Duration::from_micros(us))
}

fn origin(recording: &Recording) {
    let end = recording.describe_end();
    outln!(
        "{} {}",
        "Server".bold(),
        escape(recording.command.join(" "))
    );
    let (time, stderr) = (micros(recording.duration_us), bytes(recording.stderr_bytes));
    outln!("  ran for {time}, {stderr} on stderr, {end}");
}

fn messages(summary: &Summary) {
    let note = match summary.senders_guessed && summary.messages > 0 {
        true => "  (senders judged by content)",
        false => "",
    };
    let (total, size) = (count(summary.messages), bytes(summary.bytes));
    outln!("{} {total}, {size}{}", "Messages".bold(), note.dim());
    if summary.rows.is_empty() {
        return;
    }
    let rows = summary.rows.iter().map(|row| {
        vec![
            row.from.to_string(),
            format!("{:?}", row.kind).to_lowercase(),
            row.method.clone().unwrap_or("-".into()),
            count(row.count),
            bytes(row.bytes),
            bytes(row.largest),
        ]
    });
    let heading = ["from", "kind", "method", "count", "total", "largest"];
    outln!("{}", term::table(&heading, 3, rows.collect()));
}

fn latencies(summary: &Summary, all: &Latency) {
    let methods = (summary.latency_by_method.iter()).map(|(method, times)| (&method[..], times));
    let rows = methods.chain([("all", all)]).map(|(method, times)| {
        let times_us = [times.p50_us, times.p90_us, times.p99_us, times.max_us];
        [
            &[method.to_owned(), count(times.calls)],
            &times_us.map(micros)[..],
        ]
        .concat()
    });
    let heading = ["method", "calls", "p50", "p90", "p99", "max"];
    outln!(
        "\n{}\n{}",
        "Latency".bold(),
        term::table(&heading, 1, rows.collect())
    );
}

fn histogram(buckets: &[Bucket]) {
    let tallest = buckets.iter().map(|bucket| bucket.calls).max().unwrap_or(1);
    outln!();
    for Bucket { up_to_us, calls } in buckets {
        let bar = "█".repeat((calls * BAR_WIDTH).div_ceil(tallest) as usize);
        let (bound, gap) = (micros(*up_to_us), if *calls > 0 { " " } else { "" });
        outln!(
            "  ≤ {bound:>5} {}{gap}{}",
            bar.accent(),
            count(*calls).dim()
        );
    }
}

fn tools(summary: &Summary) {
    if summary.tools.is_empty() {
        return;
    }
    let rows = summary.tools.iter().map(|(name, it)| {
        let counts = [
            it.calls,
            it.tool_errors,
            it.errors,
            it.cancelled,
            it.unanswered,
        ]
        .map(count);
        [
            std::slice::from_ref(name),
            &counts[..],
            &[it.max_us.map_or("-".into(), micros)],
        ]
        .concat()
    });
    let heading = [
        "tool",
        "calls",
        "tool errors",
        "error replies",
        "cancelled",
        "no reply",
        "slowest",
    ];
    outln!(
        "\n{}\n{}",
        "Tools".bold(),
        term::table(&heading, 1, rows.collect())
    );
    for (name, counts) in &summary.tools {
        if let Some(error) = &counts.last_error {
            outln!(
                "  {} {}",
                format!("last error of {}:", escape(name)).warn(),
                escape(error)
            );
        }
    }
}

/// Lists the first of `total` calls, each with what became of it.
fn list_calls(calls: &[ListedCall], total: u64, fate: &str) {
    for call in calls.iter().take(LISTED) {
        let place = format!("line {} ({}):", call.line, call.from);
        let tool = call
            .tool
            .as_ref()
            .map(|tool| format!(" {tool}"))
            .unwrap_or_default();
        let after = call
            .after_us
            .map(|us| format!(" after {}", micros(us)))
            .unwrap_or_default();
        let reason = call
            .reason
            .as_ref()
            .map(|it| format!(": {it}"))
            .unwrap_or_default();
        let text = format!(
            "{}{tool}, id {}, {fate}{after}{reason}",
            call.method, call.id
        );
        outln!("  {} {}", place.bad(), escape(text));
    }
    if total > LISTED as u64 {
        outln!("  and {} more", count(total - LISTED as u64));
    }
}

fn calls(summary: &Summary) {
    if summary.two_sided {
        let [answered, cancelled, unanswered] =
            [summary.answered, summary.cancelled, summary.unanswered].map(count);
        outln!(
            "\n{} {answered} answered, {cancelled} cancelled, {unanswered} unanswered",
            "Calls".bold()
        );
    } else if summary.messages > 0 {
        outln!(
            "\n{} no call has its reply here, so this is read as one direction",
            "Calls".bold()
        );
    }
    list_calls(&summary.abandoned_calls, summary.abandoned, "was cancelled");
    list_calls(
        &summary.unanswered_calls,
        summary.unanswered,
        "got no reply",
    );
    if summary.shortened > 0 {
        let messages = plural(summary.shortened, "message");
        outln!("  the log has not kept {messages} whole; `linewire tap --record` keeps everything");
    }
    if summary.not_followed > 0 {
        let calls = plural(summary.not_followed, "call");
        outln!("  {calls} not followed, since too many were open at once or the log has gaps");
    }
}

fn verdict(summary: &Summary) {
    let found = Vec::from_iter(
        summary
            .problems()
            .map(|(n, noun, rest)| plural(n, noun) + rest),
    );
    let failed = summary
        .tools
        .values()
        .map(|it| it.tool_errors + it.errors)
        .sum();
    match (&found[..], failed) {
        ([], 0) => outln!("\n{}", "No problems".good()),
        ([], _) => outln!(
            "\n{}, but the protocol was kept",
            format!("{} failed", plural(failed, "tool call")).warn()
        ),
        _ => outln!("\n{} {}", "Problems".bad(), found.join(", ")),
    }
}
