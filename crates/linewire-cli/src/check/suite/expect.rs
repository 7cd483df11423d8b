//! The expectations that checks of several groups have.

use linewire_core::Raw;
use serde_json::Value;

use crate::check::args::Era;
use crate::check::finding::{Checked, Stop};
use crate::check::tested::{Received, TestedServer};
use crate::json::entries;
use crate::pages::{Pages, Unfinished};
use crate::term;

pub fn require(condition: bool, otherwise: impl Into<String>) -> Checked {
    match condition {
        true => Ok(()),
        false => Err(Stop::breach(otherwise)),
    }
}

/// The reply must be an error with this code.
pub fn is_error(reply: &Received, code: i64) -> Checked {
    let found = format!("{}, not error {code}", reply.describe());
    require(reply.code() == Some(code), found)
}

/// The reply must be a result.
pub fn result(reply: Received) -> Checked<Received> {
    require(
        !reply.is_error,
        format!("{}, not a result", reply.describe()),
    )?;
    Ok(reply)
}

/// The reply to a probe must be the usual one.
pub fn is_usual(server: &TestedServer<'_>, reply: &Received) -> Checked {
    let found = format!("the request got {}", reply.describe());
    require(reply.code() == server.probe.code, found)
}

/// The probe with this id must be served as usual, with no further input to prod the server.
pub fn is_served(server: &mut TestedServer<'_>, id: &str) -> Checked {
    let reply = server.reply(id)?;
    is_usual(server, &reply)
}

/// The answer with this id to a line that servers often ignore. It is quicker than a timeout.
pub fn answer_to(server: &mut TestedServer<'_>, id: &str) -> Checked<Received> {
    server.settle()?;
    let answer = server.take(server.args.late_timeout(), |received| received.answers(id));
    let id = term::escape(id);
    answer.ok_or_else(|| {
        Stop::breach(format!(
            "no reply with id {id}, though a later request got one"
        ))
    })
}

/// A probe with this id, in a form that servers often ignore, must be served as usual.
pub fn is_tolerated(server: &mut TestedServer<'_>, id: &str) -> Checked {
    let reply = answer_to(server, id)?;
    is_usual(server, &reply)
}

/// What was sent must never get a response.
pub fn is_ignored(server: &mut TestedServer<'_>) -> Checked {
    match server.ever(|received| received.is_stray)? {
        Some(reply) => Err(Stop::breach(format!(
            "it was answered with {}",
            reply.describe()
        ))),
        None => Ok(()),
    }
}

/// Skips the check unless the server has declared this capability.
pub fn declares(server: &TestedServer<'_>, capability: &str) -> Checked {
    let reason = || Stop::skip(format!("the server does not declare `{capability}`"));
    server.capability(capability).map(drop).ok_or_else(reason)
}

/// Calls a method of a declared capability, which the server must therefore know.
pub fn call_declared(
    server: &mut TestedServer<'_>,
    method: &str,
    params: Value,
) -> Checked<Received> {
    let reply = server.call_judged(method, params, server.args.long_timeout())?;
    let found = format!("{method} got error -32601, though its capability is declared");
    require(reply.code() != Some(-32601), found)
        .map_err(|stop| stop.with_fix("Implement the method, or do not declare the capability."))?;
    Ok(reply)
}

/// Judges all pages of a list, and shows `each` the entries, which are in the member `key`.
pub fn list(
    server: &mut TestedServer<'_>,
    method: &str,
    key: &str,
    mut each: impl FnMut(Raw<'_>),
) -> Checked {
    let (mut pages, mut next) = (Pages::default(), Some(Value::Null));
    while let Some(params) = next {
        let page = result(call_declared(server, method, params)?).map_err(|stop| {
            stop.with_fix("Serve the first page, and each `nextCursor` that you send.")
        })?;
        entries(page.body(), key).for_each(&mut each);
        next = pages.after(page.body()).map_err(|why| {
            // Only the modern revision says that an empty cursor is one to follow.
            let is_mild = why == Unfinished::TooLong
                || why == Unfinished::RepeatedEmptyCursor && server.era == Era::Legacy;
            let stop = if is_mild { Stop::fragile } else { Stop::breach };
            stop(why.describe()).with_fix("Leave `nextCursor` out of the last page.")
        })?;
    }
    Ok(())
}

/// Reads a list for a check that needs its entries. The list's own check reports its faults.
pub fn list_quietly(
    server: &mut TestedServer<'_>,
    method: &str,
    key: &str,
    each: impl FnMut(Raw<'_>),
) -> Checked {
    let listed = list(server, method, key, each);
    server.findings.clear();
    listed.map_err(|stop| match server.settle() {
        Ok(()) => Stop::skip(format!("{method} failed")),
        Err(_) => stop,
    })
}
