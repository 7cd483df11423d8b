//! `inspect` on the logs and transcripts of other programs.

use serde_json::{Value, json};

use crate::inspect::{inspect, problems, request, result};
use crate::support::*;
use crate::timeline::{answer, tool_call};

/// Both sides count ids from 0, and the server asks twice while the client's call 1 is open.
/// Each message has its millisecond, and whether the client sends it.
fn session() -> Vec<(u64, bool, Value)> {
    vec![
        (0, true, request(0, "tools/list")),
        (10, false, answer(0, json!({"tools": []}))),
        (
            20,
            true,
            tool_call(1, "search", json!({"query": "a {\"b\"}"})),
        ),
        (30, false, request(0, "roots/list")),
        (40, true, answer(0, json!({"roots": []}))),
        (50, false, request(1, "ping")),
        (60, true, result(1)),
        (270, false, answer(1, json!({"content": []}))),
    ]
}

fn written(line: impl Fn(u64, bool, Value) -> String) -> String {
    session()
        .into_iter()
        .map(|(ms, is_client, message)| line(ms, is_client, message) + "\n")
        .collect()
}

fn desktop(server: &str, ms: u64, is_client: bool, message: impl std::fmt::Display) -> String {
    let side = if is_client { "client" } else { "server" };
    format!(
        "2026-01-05T09:30:00.{ms:03}Z [{server}] [info] Message from {side}: {message} {{ metadata: undefined }}"
    )
}

fn lines(messages: impl IntoIterator<Item = impl ToString>) -> String {
    messages
        .into_iter()
        .map(|message| message.to_string() + "\n")
        .collect()
}

#[test]
fn a_session_is_the_same_in_every_kind_of_log() {
    let plain = inspect(written(|_, _, message| message.to_string()));
    assert_eq!((problems(&plain), &plain["answered"]), (vec![], &json!(4)));
    let word = |is_client, client, server| if is_client { client } else { server };
    for log in [
        written(|ms, is_client, message| {
            desktop("my-server", ms, is_client, message) + "\nNode.js v20"
        }),
        written(|ms, is_client, message| desktop("my-server", ms, is_client, message))
            .replace('\n', " "),
        written(|ms, is_client, message| {
            desktop("a", ms, is_client, message).replace("from ", "from\u{a0}")
        })
        .replace('\n', "\r"),
        written(|ms, is_client, message| {
            let way = word(is_client, "editor -> server", "server -> editor");
            format!("2026-01-05 09:30:00.{ms:03} [debug] [{way}] {message}")
        }),
        written(|ms, is_client, message| {
            format!(
                "09:30:00,{ms:03} DEBUG {}: {message}",
                word(is_client, "Received", "Sending")
            )
        }),
        written(|ms, _, message| format!("[09:30:00.{ms:03}] {message}")),
        written(|ms, is_client, message| {
            json!({"ts": 1_767_605_400_000 + ms, "direction": word(is_client, "out", "in"), "payload": message}).to_string()
        }),
        written(|ms, is_client, message| {
            let (time, way) = (
                format!("2026-01-05T09:30:00.{ms:03}+02:00"),
                word(is_client, "client_to_server", "server_to_client"),
            );
            json!({"time": time, "dir": way, "raw": message.to_string()}).to_string()
        }),
    ] {
        let marked = format!("\u{feff}{}", log.replace('\n', "\r\n"));
        for report in [
            inspect(&log),
            inspect(Vec::from_iter(
                marked.encode_utf16().flat_map(u16::to_le_bytes),
            )),
        ] {
            assert_eq!(
                (problems(&report), &report["rows"]),
                (vec![], &plain["rows"]),
                "{log}"
            );
            assert_eq!(report["tools"]["search"]["max_us"], 250_000, "{log}");
        }
    }
}

#[test]
fn a_hosts_log_keeps_its_servers_and_their_starts_apart() {
    let report = inspect(lines([
        desktop("a", 0, true, request(0, "initialize")),
        desktop("a", 1, true, request(0, "initialize")),
        desktop("b", 2, true, request(0, "initialize")),
        desktop("a", 3, false, result(0)),
        desktop("a", 4, false, result(0)),
        desktop("a", 5, true, tool_call(1, "hangs", json!({}))),
        desktop("a", 6, true, request(0, "initialize")),
        desktop("a", 7, false, result(0)),
        desktop("a", 8, true, request(1, "tools/list")),
        desktop(
            "a",
            9,
            false,
            r#"{"jsonrpc":"2.0","id":1,"result":{"tools":[{"na[900 chars truncated]}}"#,
        ),
    ]));
    let unanswered = report["unanswered_calls"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(unanswered.iter().map(|call| &call["line"])),
        [6, 3]
    );
    assert_eq!(
        (problems(&report), &report["shortened"]),
        (vec![], &json!(1))
    );
}

#[test]
fn a_file_without_whole_messages_is_named_for_what_it_is() {
    for (file, words) in [
        (
            desktop("a", 0, true, r#"method="tools/list" id=1 params"#),
            "linewire tap",
        ),
        (
            "2026-01-05 09:30:00.000 [info] Starting server a\n".into(),
            "linewire tap",
        ),
        (
            json!({"debug": "Connected", "timestamp": "2026-01-05T09:30:00Z"}).to_string(),
            "linewire tap",
        ),
        (format!("{:#}", request(1, "ping")), "jq -c ."),
    ] {
        let output = run(&["inspect", "-"], &file);
        assert_eq!(
            (text(&output.stdout), output.status.code()),
            ("", Some(2)),
            "{file}"
        );
        assert_contains(&output.stderr, words);
    }
}

#[test]
fn a_server_that_logs_to_its_stdout_is_still_blamed() {
    let stdout = lines([
        format!("09:30:00 received {}", request(1, "ping")),
        format!("09:30:00 sent {}", result(1)),
        result(1).to_string(),
    ]);
    assert_eq!(
        problems(&inspect(stdout)),
        [(1, "bad_line"), (2, "bad_line")]
    );
}

#[test]
fn a_missing_version_is_said_once_and_the_calls_are_paired() {
    let report = inspect(lines([
        json!({"id": 0, "method": "initialize", "params": {}}),
        json!({"id": 0, "result": {"userAgent": "a"}}),
        json!({"id": 1, "method": "turn/start", "params": {}}),
        json!({"id": 0, "method": "item/requestApproval", "params": {}}),
        json!({"id": 0, "result": {"decision": "accept"}}),
        json!({"id": 1, "method": "item/requestApproval", "params": {}}),
        json!({"id": 1, "result": {"decision": "accept"}}),
        json!({"id": 1, "result": {"turn": {}}}),
    ]));
    assert_eq!(problems(&report), [(1, "bad_line")]);
    assert_eq!([&report["answered"], &report["unanswered"]], [4, 0]);
}

#[test]
fn a_retry_must_carry_the_state_that_the_server_gave() {
    let retry = |state: Option<&str>| {
        let mut again = tool_call(2, "wipe", json!({}));
        again["params"]["inputResponses"] = json!({});
        if let Some(state) = state {
            again["params"]["requestState"] = json!(state);
        }
        let question = answer(
            1,
            json!({"resultType": "input_required", "requestState": "a/b"}),
        );
        let file = lines([tool_call(1, "wipe", json!({})), question, again, result(2)]);
        inspect(file.replacen("a/b", r"a\/b", 1))
    };
    assert_eq!(problems(&retry(Some("a/b"))), []);
    for state in [Some("a/c"), None] {
        assert_eq!(problems(&retry(state)), [(3, "altered_state")]);
    }
}
