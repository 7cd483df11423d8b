//! What no conforming client sends. In each case the next request must still be served.

use serde_json::json;

use super::{Check, Checked, Needs, Test, answer_to, is_error, require};
use crate::check::session::{Received, Session};
use crate::check::{Finding, Verdict};

pub const CHECKS: &[Check] = &[
    Check {
        name: "junk-line",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "the server outlives a line of plain text",
        fix: "Catch the parse error for each line, and read on.",
        test: Test::Running(junk_line),
    },
    Check {
        name: "parse-error",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "a line that is no JSON gets -32700",
        fix: "Answer it with error -32700, so that the client's author sees the cause.",
        test: Test::Running(parse_error),
    },
    Check {
        name: "torn-line",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "a line that is cut short is not run",
        fix: "Parse each line by itself and whole; never repair it, or join it to the next.",
        test: Test::Running(torn_line),
    },
    Check {
        name: "glued-lines",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "two messages on a line are not run",
        fix: "Refuse a line that has text after the message.",
        test: Test::Running(glued_lines),
    },
    Check {
        name: "invalid-utf8",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "a line of invalid UTF-8 is not run",
        fix: "Decode each line strictly, and refuse that line alone: replacing bytes changes the request.",
        test: Test::Running(invalid_utf8),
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
        name: "null-id",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "a request with a null id gets -32600",
        fix: "Tell an absent `id` from a null one: only the first makes a notification.",
        test: Test::Running(null_id),
    },
    Check {
        name: "batch",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "a batch is served, or gets -32600",
        fix: "Answer a batch that you do not serve with -32600.",
        test: Test::Running(batch),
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
fn is_not_run(session: &mut Session<'_>, id: &str) -> Checked {
    let reply = session.answer(|received| received.is_error || received.answers(id))?;
    require(
        reply.is_none_or(|reply| reply.is_error),
        "the request was served",
    )
}

/// The first response to a line that has no usable id.
fn any_response(session: &mut Session<'_>) -> Result<Received, Finding> {
    let response = session.answer(|received| received.method.is_none())?;
    response.ok_or_else(|| Finding::new("no reply, though a later request got one"))
}

/// A probe with `json` in its `_meta`, where no handler needs to look, and the probe's id.
fn probe_holding(session: &mut Session<'_>, json: &[u8]) -> (String, Vec<u8>) {
    let id = session.id();
    let line = session.request(&id, session.probe.method, json!({"_meta": {"note": "@"}}));
    let (before, after) = line.split_once(r#""@""#).unwrap_or_default();
    (id, [before.as_bytes(), json, after.as_bytes()].concat())
}

fn junk_line(session: &mut Session<'_>) -> Checked {
    session.send("oops");
    // Waiting for the error keeps it out of the next check.
    session.answer(|received| received.is_error).map(drop)
}

fn parse_error(session: &mut Session<'_>) -> Checked {
    session.send("{oops}");
    is_error(&any_response(session)?, -32700)
}

fn torn_line(session: &mut Session<'_>) -> Checked {
    let (id, mut probe) = session.probe();
    probe.pop();
    session.send(probe);
    is_not_run(session, &id)
}

fn glued_lines(session: &mut Session<'_>) -> Checked {
    let ((id, first), (_, second)) = (session.probe(), session.probe());
    session.send(first + &second);
    is_not_run(session, &id)
}

fn invalid_utf8(session: &mut Session<'_>) -> Checked {
    let (id, probe) = probe_holding(session, b"\"caf\xe9\"");
    session.send(probe);
    is_not_run(session, &id)
}

fn content_length(session: &mut Session<'_>) -> Checked {
    session.send("Content-Length: 4000\r\n\r");
    session.answer(|received| received.is_error)?;
    session.unexpected().map(drop)
}

fn invalid_request(session: &mut Session<'_>) -> Checked {
    let (id, probe) = session.probe();
    session.send(probe.replacen(r#""2.0""#, r#""1.0""#, 1));
    is_error(&answer_to(session, &id)?, -32600)?;

    let id = session.id();
    session.send(format!(r#"{{"jsonrpc":"2.0","id":{id},"method":7}}"#));
    is_error(&answer_to(session, &id)?, -32600)
}

fn null_id(session: &mut Session<'_>) -> Checked {
    session.send(session.probe_with("null"));
    is_error(&any_response(session)?, -32600)
}

fn batch(session: &mut Session<'_>) -> Checked {
    let (id, probe) = session.probe();
    session.send(format!("[{probe}]"));
    let reply = any_response(session)?;
    match reply.answers(&id) {
        true => Ok(()),
        false => is_error(&reply, -32600),
    }
}

fn deep_nesting(session: &mut Session<'_>) -> Checked {
    let nest = "[".repeat(100_000) + &"]".repeat(100_000);
    let (id, probe) = probe_holding(session, nest.as_bytes());
    session.send(probe);
    answer_to(session, &id).map(drop)
}

fn lone_surrogate(session: &mut Session<'_>) -> Checked {
    let (id, probe) = probe_holding(session, br#""\ud83d""#);
    session.send(probe);
    answer_to(session, &id).map(drop)
}
