//! Prints problems as they are found, and then the summary, for people or as JSON.

use std::time::Duration;

use super::problem::Problem;
use super::summary::{Bucket, Latency, Recording, Summary};
use crate::term::{self, Paint, bytes, count, escape, plural};

/// The most unanswered calls that are listed for people.
const LISTED: usize = 20;

const BAR_WIDTH: u64 = 40;

/// How the JSON starts. Problems come first because they are not kept.
const JSON_START: &str = r#"{"version":1,"problems":["#;

pub struct InspectReport {
    json: bool,
    has_problems: bool,
}

impl InspectReport {
    pub fn new(json: bool) -> Self {
        Self {
            json,
            has_problems: false,
        }
    }

    pub fn problem(&mut self, problem: &Problem) {
        if self.json {
            let before = if self.has_problems { "," } else { JSON_START };
            out!("{before}{}", term::to_json(problem));
        } else {
            let from = problem.from.map(|from| format!(" ({from})"));
            let place = format!("line {}{}:", problem.line, from.unwrap_or_default());
            outln!("{} {}", place.bad(), escape(&problem.cause));
            outln!("  {}", problem.excerpt.as_str().dim());
        }
        self.has_problems = true;
    }

    pub fn finish(self, summary: &Summary) {
        if self.json {
            let before = if self.has_problems { "" } else { JSON_START };
            return outln!("{before}],{}", &term::to_json(summary)[1..]);
        }
        if self.has_problems {
            outln!();
        }
        if let Some(recording) = &summary.recording {
            origin(recording);
        }
        messages(summary);
        if let Some(all) = &summary.latency {
            latencies(summary, all);
            histogram(&summary.histogram);
        }
        calls(summary);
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
    let end = match (recording.exit_code, recording.exit_signal) {
        (Some(code), _) => format!("exited with code {code}"),
        (_, Some(signal)) => format!("ended by signal {signal}"),
        _ => "no exit recorded".to_owned(),
    };
    outln!(
        "{} {}",
        "Server".bold(),
        escape(recording.command.join(" "))
    );
    let (time, stderr) = (micros(recording.duration_us), bytes(recording.stderr_bytes));
    outln!("  ran for {time}, {stderr} on stderr, {end}\n");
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

fn calls(summary: &Summary) {
    if !summary.two_sided {
        if summary.messages > 0 {
            let note = "no call has its reply here, so this is read as one direction";
            outln!("\n{} {note}", "Calls".bold());
        }
        return;
    }
    outln!(
        "\n{} {} answered, {} cancelled, {} unanswered",
        "Calls".bold(),
        count(summary.answered),
        count(summary.cancelled),
        count(summary.unanswered),
    );
    for call in summary.unanswered_calls.iter().take(LISTED) {
        let place = format!("line {} ({}):", call.line, call.from);
        let method = escape(&call.method);
        outln!("  {} {method}, id {}, got no reply", place.bad(), call.id);
    }
    if summary.unanswered > LISTED as u64 {
        outln!("  and {} more", count(summary.unanswered - LISTED as u64));
    }
    if summary.not_followed > 0 {
        let calls = plural(summary.not_followed, "call");
        outln!("  {calls} not followed, since too many were open at once");
    }
}

fn verdict(summary: &Summary) {
    let found = [
        (summary.bad_lines, "bad line", ""),
        (
            summary.wrong_direction,
            "message",
            " in the wrong direction",
        ),
        (summary.mismatched, "mismatched id", ""),
        (summary.bad_results, "fault", " in results"),
        (summary.unanswered, "unanswered call", ""),
    ];
    let found = found.iter().filter(|(number, ..)| *number > 0);
    let found: Vec<_> = found
        .map(|(n, noun, rest)| plural(*n, noun) + rest)
        .collect();
    match found.is_empty() {
        true if summary.messages == 0 => {}
        true => outln!("\n{}", "No problems".good()),
        false => outln!("\n{} {}", "Problems".bad(), found.join(", ")),
    }
}
