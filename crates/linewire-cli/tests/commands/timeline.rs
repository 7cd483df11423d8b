//! What `inspect` says became of each call.

use serde_json::{Value, json};

use crate::inspect::{inspect, recording, request, result};
use crate::support::*;

pub fn tool_call(id: u64, name: &str, arguments: Value) -> Value {
    let mut call = request(id, "tools/call");
    call["params"] = json!({"name": name, "arguments": arguments});
    call
}

pub fn answer(id: u64, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

fn failure(id: u64, text: &str) -> Value {
    answer(
        id,
        json!({"isError": true, "content": [{"type": "text", "text": text}]}),
    )
}

/// One call hangs until it is cancelled, two fail, and the server crashes during the last.
fn troubled_session() -> String {
    let cancel = json!({"requestId": 1, "reason": "Request timed out"});
    let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": cancel});
    let refusal =
        json!({"jsonrpc": "2.0", "id": 3, "error": {"code": -32602, "message": "no path"}});
    recording([
        (
            1_000_000,
            "client",
            tool_call(1, "search", json!({"query": "é"})),
        ),
        (
            2_000_000,
            "client",
            tool_call(2, "read", json!({"path": "a"})),
        ),
        (2_005_000, "server", failure(2, "no such\nfile")),
        (3_000_000, "client", tool_call(3, "read", json!({}))),
        (3_001_000, "server", refusal),
        (61_000_000, "client", cancel),
        (62_000_000, "client", tool_call(4, "write", json!({}))),
    ]) + r#"{"us":62100000,"from":"stderr","line":"Traceback"}
{"us":62100000,"from":"stderr","part":"KeyError: 'path'"}
{"us":62200000,"event":"exit","code":1}
"#
}

#[test]
fn the_timeline_has_a_line_for_each_call_with_stderr_in_between() {
    let output = run(&["inspect", "--timeline", "-"], troubled_session());
    let wanted = r#"    1.000s  search {"query":"é"}  60s cancelled: Request timed out
    2.000s  read {"path":"a"}  5ms tool error: no such\nfile
    3.000s  read {}  1ms error: no path (-32602)
   62.000s  write {}  no reply
   62.100s  stderr: Traceback
   62.100s  stderr: KeyError: 'path'
   62.200s  the server exited with code 1
"#;
    assert_eq!(
        text(&output.stdout)
            .split_inclusive('\n')
            .take(7)
            .collect::<String>(),
        wanted
    );
    assert_eq!(output.status.code(), Some(1));

    let rows = run(
        &["inspect", "--timeline", "--json", "-"],
        troubled_session(),
    );
    let rows = Vec::from_iter(
        text(&rows.stdout)
            .lines()
            .map(|row| serde_json::from_str::<Value>(row).unwrap()),
    );
    assert_eq!(
        (rows.len(), &rows[1]["outcome"], &rows[1]["latency_us"]),
        (7, &json!("tool_error"), &json!(5000))
    );
}

#[test]
fn the_summary_names_a_cancelled_call_counts_by_tool_and_shows_a_crash() {
    let output = run(&["inspect", "-"], troubled_session());
    for words in [
        "tools/call search, id 1, was cancelled after 60s: Request timed out",
        "last error of read: no path (-32602)",
        "The end of stderr\n  Traceback\n  KeyError: 'path'\n",
        "Problems 1 unanswered call, 1 cancelled call, 1 crash of the server",
    ] {
        assert_contains(&output.stdout, words);
    }
    let tools = &inspect(troubled_session())["tools"];
    assert_eq!(
        ["calls", "tool_errors", "errors"].map(|count| &tools["read"][count]),
        [2, 1, 1]
    );
    assert_eq!(
        [&tools["search"]["cancelled"], &tools["write"]["unanswered"]],
        [1, 1]
    );
}

#[test]
fn a_failed_tool_or_a_requested_stop_is_not_a_fault_of_the_protocol() {
    let session = recording([
        (0, "client", tool_call(1, "read", json!({}))),
        (1, "server", failure(1, "no")),
    ]) + "{\"us\":2,\"event\":\"signal\",\"signal\":15}\n{\"us\":3,\"event\":\"exit\",\"signal\":15}\n";
    let output = run(&["inspect", "-"], session);
    assert!(output.status.success());
    assert_contains(&output.stdout, "1 tool call failed");
}

#[test]
fn a_call_that_outlasts_the_rows_that_can_wait_ends_on_a_row_of_its_own() {
    let noise = (0..10_001).map(|_| (1, "stderr", json!(1)));
    let (call, reply) = (
        (0, "client", request(1, "ping")),
        (2_000_000, "server", result(1)),
    );
    let output = run(
        &["inspect", "--timeline", "-"],
        recording([call].into_iter().chain(noise).chain([reply])),
    );
    assert_contains(&output.stdout, "2.000s  ping (the call on line 2)  2s ok");
}

#[test]
fn a_session_goes_from_an_editors_configuration_to_its_timeline() {
    let project = tempfile::tempdir().unwrap();
    let config = project.path().join(".vscode/mcp.json");
    std::fs::create_dir(config.parent().unwrap()).unwrap();
    let program = json!(LINEWIRE);
    let saved = format!(
        r#"{{
  // Recorded while we look for the hang.
  "servers": {{
    "notes": {{
      "command": {program},
      "args": ["tap", "--record", "${{workspaceFolder}}/session.jsonl", "--", {program}, "serve",],
    }},
  }},
}}"#
    );
    std::fs::write(&config, format!("\u{feff}{}", saved.replace('\n', "\r\n"))).unwrap();

    let server = ["--config", config.to_str().unwrap(), "--server", "notes"];
    let call = run(&[&["call", "sleep", "ms=soon"][..], &server].concat(), "");
    assert_eq!(call.status.code(), Some(1), "{call:?}");

    let recording = project.path().join("session.jsonl");
    let timeline = run(&["inspect", "--timeline", recording.to_str().unwrap()], "");
    let mut rows = text(&timeline.stdout).lines();
    let row = rows.find(|row| row.contains(r#"sleep {"ms":"soon"}"#));
    let error = text(&call.stdout).lines().next().unwrap();
    assert_contains(row.unwrap().as_bytes(), &format!("s tool error: {error}"));
    assert_contains(&timeline.stdout, "the server exited with code 0");
    assert_contains(&timeline.stdout, "1 tool call failed");
}
