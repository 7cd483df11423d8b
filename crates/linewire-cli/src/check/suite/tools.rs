//! Tools. Only the one that the user names is ever called.

use std::time::{Duration, Instant};

use linewire_mcp::internal::meta;
use serde_json::{Map, Value, json};

use super::check::{Check, Needs, Test};
use super::expect::{call_declared, declares, is_error, list, list_quietly, require};
use crate::check::args::Era;
use crate::check::finding::{Checked, Stop, Verdict};
use crate::check::tested::{Received, TestedServer};
use crate::exit::Failure;
use crate::json::{entries, is_true, member, nested, string_member};
use crate::term;

/// The shortest call in which a cancellation or a probe is sure to arrive in time.
const SLOW: Duration = Duration::from_millis(400);

/// How often a call is sent again with the input that it asks for.
const ROUNDS: usize = 8;

const TOKEN: &str = "linewire-progress";

pub const CHECKS: &[Check] = &[
    Check {
        name: "tool-list",
        worst: Verdict::Breach,
        needs: Needs::EachEra,
        expects: "every page of tools keeps its revision's rules",
        fix: "Give each tool a `name`, and an `inputSchema` whose `type` is `object`.",
        test: Test::Running(tool_list),
    },
    Check {
        name: "unknown-tool",
        worst: Verdict::Fragile,
        needs: Needs::Tool,
        expects: "an unknown tool gets -32602",
        fix: "Answer an unknown tool with error -32602; `isError` is for a tool that ran.",
        test: Test::Running(unknown_tool),
    },
    Check {
        name: "tool-result",
        worst: Verdict::Breach,
        needs: Needs::ToolInEachEra,
        expects: "the result keeps its revision's rules and its schema",
        fix: "Return `content`: a list of blocks, each with a `type`.",
        test: Test::Running(tool_result),
    },
    Check {
        name: "input-required",
        worst: Verdict::Breach,
        needs: Needs::ToolInModern,
        expects: "a tool asks only for input that the client can give",
        fix: "Look at the client's capabilities in `_meta`, and answer -32021 if one is missing.",
        test: Test::Running(input_required),
    },
    Check {
        name: "busy",
        worst: Verdict::Fragile,
        needs: Needs::Tool,
        expects: "a slow call does not hold up other requests",
        fix: "Run tools off the thread or task that reads stdin.",
        test: Test::Running(busy),
    },
    Check {
        name: "progress",
        worst: Verdict::Breach,
        needs: Needs::Tool,
        expects: "progress rises, has the token, and stops",
        fix: "Send the request's `progressToken` with a rising `progress`, and none after the reply.",
        test: Test::Running(progress),
    },
    Check {
        name: "cancel",
        worst: Verdict::Breach,
        needs: Needs::Tool,
        expects: "nothing follows a cancellation",
        fix: "Keep reading while a tool runs, and send no progress or reply for a cancelled call.",
        test: Test::Running(cancel),
    },
];

/// Ends the run unless the server lists the user's tool.
pub fn find_tool(server: &mut TestedServer<'_>) -> Checked {
    let wanted = server.args.tool.as_deref().unwrap_or_default();
    let (mut is_listed, mut names) = (false, String::new());
    let listed = list_quietly(server, "tools/list", "tools", |tool| {
        let name = string_member(tool, "name").unwrap_or_default();
        is_listed |= name == wanted;
        if names.len() <= 400 {
            names += &format!("{}{name}", if names.is_empty() { "" } else { ", " });
        }
    });
    // If a declared list fails or is unreadable, the name may be right, and `tool-list` reports it.
    if is_listed || server.capability("tools").is_some() && listed.is_err() {
        return Ok(());
    }
    let failure = Failure::usage(format!("the server lists no tool named {wanted}"));
    Err(Stop::Abort(match names.is_empty() {
        true => failure,
        false => failure.note(format!("its tools: {}", term::excerpt(names, 400))),
    }))
}

fn tool_list(server: &mut TestedServer<'_>) -> Checked {
    if server.capability("tools").is_some() {
        return list(server, "tools/list", "tools", |_| ());
    }
    // server/tools in the specification demands that a server with tools declare them.
    let reply = server.call("tools/list", Value::Null).ok();
    let has_tools = reply.is_some_and(|reply| entries(reply.body(), "tools").next().is_some());
    require(
        !has_tools,
        "the server lists tools, but does not declare `tools`",
    )
    .map_err(|stop| stop.with_fix("Add `tools` to the server's `capabilities`."))?;
    declares(server, "tools")
}

fn unknown_tool(server: &mut TestedServer<'_>) -> Checked {
    let params = json!({"name": "linewire-no-such-tool", "arguments": {}});
    is_error(&server.call("tools/call", params)?, -32602)
}

/// The params of a call of the user's tool. A modern one says that it can give any input.
fn tool_params(server: &TestedServer<'_>) -> Value {
    let mut params = server.tool_call.cloned().unwrap_or_default();
    if server.era == Era::Modern {
        params["_meta"][meta::CAPABILITIES] =
            json!({"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}});
    }
    params
}

/// Starts a call of the user's tool that asks for progress, and returns its id.
fn start(server: &mut TestedServer<'_>) -> String {
    let (id, mut params) = (server.id(), tool_params(server));
    params["_meta"][meta::PROGRESS_TOKEN] = json!(format!("{TOKEN}-{id}"));
    server.watch.has_asked_for_progress = true;
    server.send(server.request(&id, "tools/call", params));
    id
}

fn is_progress(received: &Received) -> bool {
    received.is_notification("notifications/progress")
}

/// Whether this is progress that does not belong to a call other than the one with this id.
fn is_progress_of(received: &Received, id: &str) -> bool {
    let token = || string_member(received.body(), meta::PROGRESS_TOKEN).unwrap_or_default();
    is_progress(received)
        && token()
            .strip_prefix(TOKEN)
            .is_none_or(|rest| rest.strip_prefix('-') == Some(id))
}

/// Ends the run if the tool refused the user's arguments, since nothing of it was then tested.
fn is_accepted(server: &TestedServer<'_>, reply: &Received) -> Checked {
    let why = match reply.is_error {
        true => member(reply.body(), "message"),
        false if !is_true(member(reply.body(), "isError")) => return Ok(()),
        false => entries(reply.body(), "content")
            .next()
            .and_then(|it| member(it, "text")),
    };
    if server
        .findings
        .iter()
        .any(|finding| finding.verdict == Verdict::Breach)
    {
        return Ok(());
    }
    let why = term::excerpt(why.unwrap_or(reply.body()).text(), 400);
    let failure = Failure::usage(format!("the tool refused the call: {why}"));
    Err(Stop::Abort(
        failure.note("give --arguments for which it succeeds"),
    ))
}

fn asks_for_input(reply: &Received) -> bool {
    string_member(reply.body(), "resultType").as_deref() == Some("input_required")
}

/// Calls the tool, and judges each round. See basic/patterns/mrtr in the specification.
fn tool_result(server: &mut TestedServer<'_>) -> Checked {
    // The judge learns the tool's output schema from the list.
    match list_quietly(server, "tools/list", "tools", |_| ()) {
        Ok(()) | Err(Stop::Skip(_)) => {}
        lost => return lost,
    }
    let began = Instant::now();
    let mut reply = call_declared(server, "tools/call", tool_params(server))?;
    server.tool_time = Some(began.elapsed());
    is_accepted(server, &reply)?;
    for _ in 0..ROUNDS {
        if server.era == Era::Legacy || !asks_for_input(&reply) {
            break;
        }
        let mut params = tool_params(server);
        if let Some(state) = string_member(reply.body(), "requestState") {
            params["requestState"] = json!(state);
        }
        if let Some(requests) = member(reply.body(), "inputRequests") {
            let requests = requests.members().map_while(Result::ok).take(100);
            let answers = requests.map(|(key, request)| {
                (
                    key.to_string(),
                    harmless_answer(string_member(request, "method")),
                )
            });
            params["inputResponses"] = Map::from_iter(answers).into();
        }
        // After a declined question the tool may fail or ask again, but it must do so validly.
        reply = call_declared(server, "tools/call", params)?;
    }
    Ok(())
}

/// An answer that confirms nothing and gives nothing away.
fn harmless_answer(method: Option<String>) -> Value {
    match method.as_deref() {
        Some("roots/list") => json!({"roots": []}),
        Some("sampling/createMessage") => {
            json!({"role": "assistant", "model": "none", "content": {"type": "text", "text": "No."}})
        }
        _ => json!({"action": "decline"}),
    }
}

fn input_required(server: &mut TestedServer<'_>) -> Checked {
    let params = server.tool_call.cloned().unwrap_or_default();
    let reply = call_declared(server, "tools/call", params)?;
    if asks_for_input(&reply) {
        return Ok(());
    }
    // `tool-result` reports the faults of any other result.
    server.findings.clear();
    if reply.code() != Some(-32021) {
        return Err(Stop::skip("the tool asks for no input"));
    }
    let required = nested(reply.body(), &["data", "requiredCapabilities"]);
    require(
        required.is_some_and(|it| it.is_object()),
        "error -32021 lacks `data.requiredCapabilities`",
    )
    .map_err(|stop| stop.with_fix("Name the missing capabilities in `data.requiredCapabilities`."))
}

/// See basic/patterns/progress in the specification.
fn progress(server: &mut TestedServer<'_>) -> Checked {
    let began = Instant::now();
    let id = start(server);
    let (token, mut last) = (format!("{TOKEN}-{id}"), None);
    let reply = loop {
        let left = server.args.long_timeout().checked_sub(began.elapsed());
        let next = left
            .and_then(|left| server.take(left, |it| is_progress_of(it, &id) || it.answers(&id)));
        let next = next.ok_or_else(|| Stop::breach("the call got no reply"))?;
        if next.answers(&id) {
            break next;
        }
        let is_ours = string_member(next.body(), meta::PROGRESS_TOKEN).as_ref() == Some(&token);
        require(is_ours, "progress came with another token")?;
        let value = member(next.body(), "progress").and_then(|it| it.as_f64());
        require(value > last, "`progress` did not rise")?;
        last = value;
    };
    server.tool_time = Some(began.elapsed());
    is_accepted(server, &reply)?;
    let late = server.ever(|it| is_progress_of(it, &id))?;
    require(late.is_none(), "progress came after the reply")?;
    last.map(drop)
        .ok_or_else(|| Stop::skip("the tool sends no progress"))
}

/// Starts a call, if the tool is slow enough to get a word in. Returns its id, and the tool's time.
fn start_slow(server: &mut TestedServer<'_>) -> Checked<(String, Duration)> {
    if server.tool_time.is_none() {
        let (began, id) = (Instant::now(), start(server));
        let reply = server.reply_within(&id, server.args.long_timeout())?;
        is_accepted(server, &reply)?;
        server.tool_time = Some(began.elapsed());
    }
    let time = server
        .tool_time
        .filter(|time| *time >= SLOW)
        .ok_or_else(too_quick)?;
    let id = start(server);
    // The call gets a moment to start, since a message that overtakes it proves nothing.
    server.pause(SLOW / 8);
    match server.take(Duration::ZERO, |it| it.answers(&id)) {
        Some(_) => Err(too_quick()),
        None => Ok((id, time)),
    }
}

fn too_quick() -> Stop {
    Stop::skip(format!("needs a tool that takes {}", term::duration(SLOW)))
}

fn busy(server: &mut TestedServer<'_>) -> Checked {
    let (slow, _) = start_slow(server)?;
    let (sent, (quick, probe)) = (Instant::now(), server.probe());
    server.send(probe);
    let time = server.args.long_timeout();
    match server.take(time, |it| it.answers(&slow) || it.answers(&quick)) {
        Some(first) if first.answers(&quick) => server.reply_within(&slow, time).map(drop),
        Some(_) if sent.elapsed() < SLOW / 2 => Err(too_quick()),
        _ => Err(Stop::breach("the request had to wait for the call")),
    }
}

/// basic/transports/stdio in the specification of 2026-07-28 forbids any further message for a
/// cancelled request. The legacy revisions only recommend that.
fn cancel(server: &mut TestedServer<'_>) -> Checked {
    let (id, time) = start_slow(server)?;
    server.cancel(&id);
    // The probe's reply shows that the server has read the cancellation.
    let (after, probe) = server.probe();
    server.send(probe);
    let first = server.take(server.args.long_timeout(), |it| {
        it.answers(&id) || it.answers(&after)
    });
    let late =
        match first.ok_or_else(|| Stop::breach("a request after the cancellation got no reply"))? {
            reply if reply.answers(&id) && reply.is_error => Some(reply),
            reply if reply.answers(&id) => {
                return Err(Stop::skip(
                    "the call ended before the server read its cancellation",
                ));
            }
            _ => {
                // Progress that another thread was already writing is not held against the server.
                server.pause(SLOW / 4);
                server.discard(is_progress);
                let is_late = |it: &Received| it.answers(&id) || is_progress_of(it, &id);
                server
                    .take(time, is_late)
                    .map_or_else(|| server.ever(is_late), |late| Ok(Some(late)))?
            }
        };
    let Some(late) = late else {
        return Ok(());
    };
    let what = if is_progress(&late) {
        "progress".to_owned()
    } else {
        late.describe()
    };
    let found = format!("the cancelled call got {what}");
    Err(match server.era {
        Era::Legacy => Stop::fragile(found),
        Era::Modern => Stop::breach(found),
    })
}
