//! Where lines begin and end, however the bytes arrive.

use std::time::Duration;

use serde_json::json;

use super::check::{Check, Needs, Test};
use super::expect::{is_ignored, is_served, is_tolerated, is_usual};
use crate::check::finding::{Checked, Verdict};
use crate::check::tested::{Received, TestedServer};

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
        expects: "U+2028, U+2029 and U+0085 do not end a line",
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
        test: Test::Undisturbed(blank_lines),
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

fn split_line(server: &mut TestedServer<'_>) -> Checked {
    let id = r#""é世😀""#;
    let line = server.probe_with(id);
    server.log_sent(line.as_bytes());
    server.note("sent a byte at a time");
    for byte in line.bytes().chain([b'\n']) {
        server.queue(&[byte]);
        // The pause lets the server read; it matters most inside a character.
        let pause = if byte.is_ascii() { 1 } else { 15 };
        server.pause(Duration::from_millis(pause));
    }
    is_served(server, id)
}

fn joined_lines(server: &mut TestedServer<'_>) -> Checked {
    let (ids, lines): (Vec<_>, Vec<_>) = (0..3).map(|_| server.probe()).unzip();
    server.send(lines.join("\n"));
    ids.iter().try_for_each(|id| is_served(server, id))
}

fn line_separators(server: &mut TestedServer<'_>) -> Checked {
    let id = "\"a\u{2028}b\u{2029}c\u{85}d\"";
    server.send_probe(id);
    is_served(server, id)
}

fn pipeline(server: &mut TestedServer<'_>) -> Checked {
    // Long ids make the replies overflow a pipe.
    let ids: Vec<_> = (0..1000)
        .map(|n| format!(r#""{n}{}""#, "-".repeat(200)))
        .collect();
    server.note("stdout is not read for the first 300 ms");
    for id in &ids {
        server.send_probe(id);
    }
    server.is_reading = false;
    server.pause(Duration::from_millis(300));
    server.is_reading = true;
    // An error would do: a server may limit the rate. It may also answer in any order.
    let time = server.args.long_timeout();
    ids.iter()
        .try_for_each(|id| server.reply_within(id, time).map(drop))
}

fn crlf(server: &mut TestedServer<'_>) -> Checked {
    let (id, probe) = server.probe();
    server.send(probe + "\r");
    is_tolerated(server, &id)
}

fn blank_lines(server: &mut TestedServer<'_>) -> Checked {
    server.send("\n \t\r");
    is_ignored(server)
}

fn bom(server: &mut TestedServer<'_>) -> Checked {
    let (id, probe) = server.probe();
    server.send(format!("\u{feff}{probe}"));
    is_tolerated(server, &id)
}

/// Sends a probe that is padded by `length` bytes and has its id last, and returns that id.
fn send_padded(server: &mut TestedServer<'_>, length: usize) -> String {
    let (id, method) = (server.id(), server.probe.method);
    let params = server.params(json!({"_meta": {"padding": "@"}}));
    let line = format!(r#"{{"jsonrpc":"2.0","method":"{method}","params":{params},"id":{id}}}"#);
    server.send(line.replacen('@', &"x".repeat(length), 1));
    id
}

/// Waits until the server has worked through a long line, and returns its reply to that.
fn reply_to_padded(server: &mut TestedServer<'_>, length: usize) -> Checked<Received> {
    let id = send_padded(server, length);
    server.settle_within(server.args.long_timeout())?;
    server.reply(&id)
}

fn large_line(server: &mut TestedServer<'_>) -> Checked {
    let reply = reply_to_padded(server, 5 << 20)?;
    is_usual(server, &reply)
}

fn oversized_line(server: &mut TestedServer<'_>) -> Checked {
    reply_to_padded(server, 65 << 20).map(drop)
}
