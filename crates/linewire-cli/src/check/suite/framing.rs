//! Where lines begin and end, however the bytes arrive.

use std::time::Duration;

use serde_json::json;

use super::{Check, Checked, Needs, Test, is_ignored, is_served, is_usual};
use crate::check::session::{Received, Session};
use crate::check::transcript::{self, Entry};
use crate::check::{Finding, Verdict};

pub const CHECKS: &[Check] = &[
    Check {
        name: "split-line",
        worst: Verdict::Breach,
        needs: Needs::Nothing,
        expects: "a line may arrive a byte at a time",
        fix: "Collect bytes up to a newline, and only then decode them as UTF-8.",
        test: Test::Running(split_line),
    },
    Check {
        name: "joined-lines",
        worst: Verdict::Breach,
        needs: Needs::Nothing,
        expects: "three lines in one write are all served",
        fix: "After each read, handle every whole line before you wait again.",
        test: Test::Running(joined_lines),
    },
    Check {
        name: "line-separators",
        worst: Verdict::Breach,
        needs: Needs::Nothing,
        expects: "U+2028 and its kin do not end a line",
        fix: "Split on the byte 0x0A only; `splitlines` and some `readline`s do more.",
        test: Test::Running(line_separators),
    },
    Check {
        name: "pipeline",
        worst: Verdict::Breach,
        needs: Needs::Nothing,
        expects: "1,000 requests survive a reader that stalls",
        fix: "Finish each partial write before the next line, and wait when stdout is full.",
        test: Test::Running(pipeline),
    },
    Check {
        name: "crlf",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "a line may end in CRLF",
        fix: "Treat a CR before the newline as whitespace.",
        test: Test::Running(crlf),
    },
    Check {
        name: "blank-lines",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "blank lines are skipped in silence",
        fix: "Skip a line that holds only whitespace.",
        test: Test::Running(blank_lines),
    },
    Check {
        name: "bom",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "a byte order mark is skipped",
        fix: "Strip U+FEFF from the start of a line: .NET and PowerShell write it.",
        test: Test::Running(bom),
    },
    Check {
        name: "large-line",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "a line of 5 MiB is served",
        fix: "Let the line buffer grow: images and files make lines this long.",
        test: Test::Running(large_line),
    },
    Check {
        name: "oversized-line",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "a line of 65 MiB is served or refused by id",
        fix: "Past your limit, drop bytes up to the newline, answer with an error, and go on.",
        test: Test::Running(oversized_line),
    },
];

/// The probes with these ids must be served with no further input to prod the server.
fn are_served(session: &mut Session<'_>, ids: &[String]) -> Checked {
    ids.iter().try_for_each(|id| {
        let reply = session.reply(id)?;
        is_usual(session, &reply)
    })
}

fn split_line(session: &mut Session<'_>) -> Checked {
    let id = r#""é世😀""#;
    let line = session.probe_with(id) + "\n";
    session.log(Entry::Sent(transcript::show(line.as_bytes())));
    session.note("sent a byte at a time");
    for &byte in line.as_bytes() {
        session.link.queue(&[byte]);
        // The pause lets the server read; it matters most inside a character.
        let pause = if byte.is_ascii() { 1 } else { 15 };
        session.wait(Duration::from_millis(pause), |_| false);
    }
    is_served(session, id)
}

fn joined_lines(session: &mut Session<'_>) -> Checked {
    let (ids, lines): (Vec<_>, Vec<_>) = (0..3).map(|_| session.probe()).unzip();
    session.send(lines.join("\n"));
    are_served(session, &ids)
}

fn line_separators(session: &mut Session<'_>) -> Checked {
    let id = "\"a\u{2028}b\u{2029}c\u{85}d\"";
    session.send(session.probe_with(id));
    is_served(session, id)
}

fn pipeline(session: &mut Session<'_>) -> Checked {
    // Long ids make the replies overflow a pipe.
    let ids: Vec<_> = (0..1000)
        .map(|n| format!(r#""{n}{}""#, "-".repeat(200)))
        .collect();
    session.note("stdout is not read for the first 300 ms");
    for id in &ids {
        session.send(session.probe_with(id));
    }
    session.link.pause_reading(true);
    session.wait(Duration::from_millis(300), |_| false);
    session.link.pause_reading(false);
    // An error would do: a server may limit the rate.
    ids.iter().try_for_each(|id| session.reply(id).map(drop))
}

fn crlf(session: &mut Session<'_>) -> Checked {
    let (id, probe) = session.probe();
    session.send(probe + "\r");
    is_served(session, &id)
}

fn blank_lines(session: &mut Session<'_>) -> Checked {
    session.send("\n \t\r");
    is_ignored(session)
}

fn bom(session: &mut Session<'_>) -> Checked {
    let (id, probe) = session.probe();
    session.send(format!("\u{feff}{probe}"));
    is_served(session, &id)
}

/// Sends a probe that is padded by `length` bytes and has its id last, and returns that id.
fn send_padded(session: &mut Session<'_>, length: usize) -> String {
    let (id, method) = (session.id(), session.probe.method);
    let params = session.params(json!({"_meta": {"padding": "@"}}));
    let line = format!(r#"{{"jsonrpc":"2.0","method":"{method}","params":{params},"id":{id}}}"#);
    session.send(line.replacen('@', &"x".repeat(length), 1));
    id
}

/// Waits until the server has worked through a long line, and returns its reply to that.
fn reply_to_padded(session: &mut Session<'_>, length: usize) -> Result<Received, Finding> {
    let id = send_padded(session, length);
    let (next, probe) = session.probe();
    session.send(probe);
    let served = session.reply_within(&next, session.patience());
    served.inspect_err(|_| session.is_stuck = true)?;
    session.reply(&id)
}

fn large_line(session: &mut Session<'_>) -> Checked {
    let reply = reply_to_padded(session, 5 << 20)?;
    is_usual(session, &reply)
}

fn oversized_line(session: &mut Session<'_>) -> Checked {
    reply_to_padded(session, 65 << 20).map(drop)
}
