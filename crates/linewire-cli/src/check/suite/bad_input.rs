//! What no conforming client sends. In each case the next request must still be served.

use linewire_mcp::Revision;
use serde_json::json;

use super::check::{Check, Needs, Test};
use super::expect::{answer_to, is_error, require};
use crate::check::finding::{Checked, Stop, Verdict};
use crate::check::tested::{Received, TestedServer};

pub const CHECKS: &[Check] = &[
    Check {
        name: "parse-error",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "a line that is not JSON gets -32700",
        fix: "Answer it with error -32700, so that the client's author sees the cause.",
        test: Test::Undisturbed(parse_error),
    },
    Check {
        name: "torn-line",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "a line that is cut short is not run",
        fix: "Parse each line by itself and whole; never repair it, or join it to the next.",
        test: Test::Undisturbed(torn_line),
    },
    Check {
        name: "glued-lines",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "two messages on a line are not run",
        fix: "Refuse a line that has text after the message.",
        test: Test::Undisturbed(glued_lines),
    },
    Check {
        name: "invalid-utf8",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "a line of invalid UTF-8 is not run",
        fix: "Decode each line strictly, and refuse that line alone: replacing bytes changes the request.",
        test: Test::Undisturbed(invalid_utf8),
    },
    Check {
        name: "null-id",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "a request with a null id gets -32600",
        fix: "Tell an absent `id` from a null one: only the first makes a notification.",
        test: Test::Undisturbed(null_id),
    },
    Check {
        name: "batch",
        worst: Verdict::Breach,
        needs: Needs::Nothing,
        expects: "a batch is served in 2025-03-26; else it may get -32600",
        fix: "Answer a batch that you do not serve with -32600.",
        test: Test::Undisturbed(batch),
    },
    Check {
        name: "junk-line",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "the server outlives a line of plain text",
        fix: "Catch the parse error for each line, and read on.",
        test: Test::Running(junk_line),
    },
    Check {
        name: "content-length",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "the server outlives a Content-Length header",
        fix: "Treat the header as one more bad line, and do not wait for that many bytes.",
        test: Test::Running(content_length),
    },
    Check {
        name: "invalid-request",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "a malformed request gets -32600 with its id",
        fix: "Answer with -32600 and the id, or the client waits until its timeout.",
        test: Test::Running(invalid_request),
    },
    Check {
        name: "deep-nesting",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "params nested 100,000 deep get a reply",
        fix: "Limit the parser's depth, and answer with an error that has the id.",
        test: Test::Running(deep_nesting),
    },
    Check {
        name: "lone-surrogate",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "a lone surrogate escape gets a reply",
        fix: "Answer by id even if a string does not decode: JavaScript writes these for a cut emoji.",
        test: Test::Running(lone_surrogate),
    },
];

/// The request with this id may be refused or ignored, but not served.
fn is_not_run(server: &mut TestedServer<'_>, id: &str) -> Checked {
    let reply = server.ever(|received| received.is_stray || received.answers(id))?;
    // The line may get more errors, or an error and then a result.
    server.is_disturbed = true;
    let served = server.take(std::time::Duration::ZERO, |received| received.answers(id));
    require(
        reply.iter().chain(&served).all(|reply| reply.is_error),
        "the request was served",
    )
}

/// The first response to a line that has no usable id.
fn any_response(server: &mut TestedServer<'_>) -> Checked<Received> {
    let response = server.ever(|received| received.method.is_none())?;
    response.ok_or_else(|| Stop::breach("no reply, though a later request got one"))
}

/// A probe with `json` in its `_meta`, where no handler needs to look, and the probe's id.
fn probe_holding(server: &mut TestedServer<'_>, json: &[u8]) -> (String, Vec<u8>) {
    let id = server.id();
    let line = server.request(&id, server.probe.method, json!({"_meta": {"note": "@"}}));
    let (before, after) = line.split_once(r#""@""#).unwrap_or_default();
    (id, [before.as_bytes(), json, after.as_bytes()].concat())
}

/// The server must still serve when it has had time to choke on this line.
fn outlives(server: &mut TestedServer<'_>, line: &str) -> Checked {
    server.is_disturbed = true;
    server.send(line);
    server.settle()?;
    server.take(server.args.late_timeout(), |received| received.is_stray);
    server.settle()
}

fn junk_line(server: &mut TestedServer<'_>) -> Checked {
    outlives(server, "oops")
}

fn parse_error(server: &mut TestedServer<'_>) -> Checked {
    server.send("{oops}");
    is_error(&any_response(server)?, -32700)
}

fn torn_line(server: &mut TestedServer<'_>) -> Checked {
    let (id, mut probe) = server.probe();
    probe.pop();
    server.send(probe);
    is_not_run(server, &id)
}

fn glued_lines(server: &mut TestedServer<'_>) -> Checked {
    let ((id, first), (_, second)) = (server.probe(), server.probe());
    server.send(first + &second);
    is_not_run(server, &id)
}

fn invalid_utf8(server: &mut TestedServer<'_>) -> Checked {
    let (id, probe) = probe_holding(server, b"\"caf\xe9\"");
    server.send(probe);
    is_not_run(server, &id)
}

fn content_length(server: &mut TestedServer<'_>) -> Checked {
    outlives(server, "Content-Length: 4000\r\n\r")
}

fn invalid_request(server: &mut TestedServer<'_>) -> Checked {
    let (id, probe) = server.probe();
    server.send(probe.replacen(r#""2.0""#, r#""1.0""#, 1));
    is_error(&answer_to(server, &id)?, -32600)?;

    let id = server.id();
    server.send(format!(r#"{{"jsonrpc":"2.0","id":{id},"method":7}}"#));
    is_error(&answer_to(server, &id)?, -32600)
}

fn null_id(server: &mut TestedServer<'_>) -> Checked {
    server.send_probe("null");
    is_error(&any_response(server)?, -32600)
}

fn batch(server: &mut TestedServer<'_>) -> Checked {
    let (id, probe) = server.probe();
    server.send(format!("[{probe}]"));
    // basic/index in the specification of 2025-03-26 demands that batches be received.
    if server.revision == Revision::V2025_03_26 {
        let served = any_response(server).and_then(|reply| {
            let found = format!("the batch got {}", reply.describe());
            require(
                reply.answers(&id) && reply.code() == server.probe.code,
                found,
            )
        });
        return served
            .map_err(|stop| stop.with_fix("Serve batches, or do not agree to 2025-03-26."));
    }
    let refused = any_response(server).and_then(|reply| match reply.answers(&id) {
        true => Ok(()),
        false => is_error(&reply, -32600),
    });
    refused.map_err(Stop::at_most_fragile)
}

fn deep_nesting(server: &mut TestedServer<'_>) -> Checked {
    let nest = "[".repeat(100_000) + &"]".repeat(100_000);
    let (id, probe) = probe_holding(server, nest.as_bytes());
    server.send(probe);
    answer_to(server, &id).map(drop)
}

fn lone_surrogate(server: &mut TestedServer<'_>) -> Checked {
    let (id, probe) = probe_holding(server, br#""\ud83d""#);
    server.send(probe);
    answer_to(server, &id).map(drop)
}
