//! Tools. Only the one that the user names is ever called.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Check, Checked, Needs, Test, is_error, mildly, require, result};
use crate::check::session::{Received, Session};
use crate::check::{Era, Finding, Verdict};
use crate::term;

/// The shortest call in which a cancellation or a probe is sure to arrive in time.
const SLOW: Duration = Duration::from_millis(400);

pub const CHECKS: &[Check] = &[
    Check {
        name: "tool-list",
        worst: Verdict::Breach,
        needs: Needs::Nothing,
        expects: "each tool has a name and an object schema",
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
        needs: Needs::Tool,
        expects: "the result has a list of content",
        fix: "Return `content`: a list of blocks, each with a `type`.",
        test: Test::Running(tool_result),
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
        fix: "Keep reading while a tool runs, and drop the reply of a cancelled call.",
        test: Test::Running(cancel),
    },
    Check {
        name: "busy",
        worst: Verdict::Fragile,
        needs: Needs::Tool,
        expects: "a slow call does not hold up other requests",
        fix: "Run tools off the thread or task that reads stdin.",
        test: Test::Running(busy),
    },
];

fn skip(reason: impl Into<String>) -> Finding {
    Finding::at_most(Verdict::Skip, reason)
}

fn tool_list(session: &mut Session<'_>) -> Checked {
    if !session.capabilities["tools"].is_object() {
        return Err(skip("the server offers no tools"));
    }
    let result = result(session.call("tools/list", Value::Null)?)?;
    let tools = result["tools"].as_array();
    for tool in tools.ok_or_else(|| Finding::new("`tools` is no list"))? {
        let name = tool["name"].as_str();
        let name = name.ok_or_else(|| Finding::new("a tool has no name"))?;
        let found = format!("the `inputSchema` of {name} is not of type `object`");
        require(tool["inputSchema"]["type"] == "object", found)?;
    }
    Ok(())
}

fn unknown_tool(session: &mut Session<'_>) -> Checked {
    let params = json!({"name": "linewire-no-such-tool", "arguments": {}});
    is_error(&session.call("tools/call", params)?, -32602)
}

/// Starts a call of the user's tool, and returns its id.
fn start(session: &mut Session<'_>, token: Option<&str>) -> String {
    let mut params = session.setup.tool_call.clone().unwrap_or_default();
    if let Some(token) = token {
        params["_meta"] = json!({"progressToken": token});
    }
    let id = session.id();
    session.send(session.request(&id, "tools/call", params));
    id
}

/// Calls the user's tool and notes how long it takes.
fn call(session: &mut Session<'_>, token: Option<&str>) -> Result<Value, Finding> {
    let began = Instant::now();
    let id = start(session, token);
    let reply = session.reply_within(&id, session.patience())?;
    session.tool_time = Some(began.elapsed());
    match reply.is_error {
        true => Err(skip(format!(
            "the call was refused: {}",
            reply.body["message"]
        ))),
        false => Ok(reply.body),
    }
}

/// How long the user's tool takes, if that is long enough to get a word in.
fn slow_time(session: &mut Session<'_>) -> Result<Duration, Finding> {
    if session.tool_time.is_none() {
        call(session, None)?;
    }
    let reason = || skip(format!("needs a tool that takes {}", term::duration(SLOW)));
    (session.tool_time.filter(|time| *time >= SLOW)).ok_or_else(reason)
}

fn tool_result(session: &mut Session<'_>) -> Checked {
    let result = call(session, None)?;
    if result["resultType"] == "input_required" {
        return Err(skip("the tool asks for input"));
    }
    let content = result["content"].as_array();
    let content = content.ok_or_else(|| Finding::new("`content` is no list"))?;
    let is_typed = content.iter().all(|block| block["type"].is_string());
    require(is_typed, "a block of `content` has no `type`")
}

fn progress(session: &mut Session<'_>) -> Checked {
    const TOKEN: &str = "linewire-progress";
    let is_progress = |m: &Received| m.method.as_deref() == Some("notifications/progress");
    let id = start(session, Some(TOKEN));
    let deadline = Instant::now() + session.patience();
    let mut last = None;
    loop {
        let left = deadline.saturating_duration_since(Instant::now());
        let Some(next) = session.take(left, |m| is_progress(m) || m.answers(&id)) else {
            return Err(Finding::new("the call got no reply"));
        };
        if next.answers(&id) {
            break;
        }
        require(
            next.body["progressToken"] == TOKEN,
            "progress came with another token",
        )?;
        let value = next.body["progress"].as_f64();
        require(value > last, "`progress` did not rise")?;
        last = value;
    }
    let late = session.answer(is_progress)?;
    require(late.is_none(), "progress came after the reply")?;
    last.map(drop)
        .ok_or_else(|| skip("the tool sends no progress"))
}

fn cancel(session: &mut Session<'_>) -> Checked {
    let time = slow_time(session)?;
    let id = start(session, None);
    // A moment for the call to start: a cancellation that overtakes it may be ignored.
    session.wait(SLOW / 8, |_| false);
    session.cancel(&id);
    if let Some(reply) = session.take(time + time / 2, |received| received.answers(&id)) {
        let finding = Finding::new(format!("the cancelled call got {}", reply.describe()));
        // The legacy revisions only recommend silence.
        return Err(match session.era {
            Era::Legacy => mildly(finding),
            Era::Modern => finding,
        });
    }
    session.settle()
}

fn busy(session: &mut Session<'_>) -> Checked {
    slow_time(session)?;
    let slow = start(session, None);
    session.wait(SLOW / 8, |_| false);
    let (quick, probe) = session.probe();
    session.send(probe);
    let first = session.take(session.patience(), |m| {
        m.answers(&slow) || m.answers(&quick)
    });
    let is_quick = first.is_some_and(|reply| reply.answers(&quick));
    require(is_quick, "the request had to wait for the call")?;
    session.reply_within(&slow, session.patience()).map(drop)
}
