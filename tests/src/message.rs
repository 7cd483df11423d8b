//! Writes and reads messages without any code of the engine's. Nothing here adds an LF.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde_json::value::RawValue;

/// A request, from the JSON text of its id and params.
pub fn request(id: impl Display, method: &str, params: impl Display) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{params}}}"#)
}

/// A request for `ping`, with no params.
pub fn ping(id: impl Display) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"ping"}}"#)
}

/// A notification, from the JSON text of its params.
pub fn notification(method: &str, params: impl Display) -> String {
    format!(r#"{{"jsonrpc":"2.0","method":"{method}","params":{params}}}"#)
}

/// A response, from the JSON text of its id and result.
pub fn result(id: impl Display, result: impl Display) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#)
}

/// The cancellation of a call.
pub fn cancel(id: impl Display) -> String {
    notification(
        "notifications/cancelled",
        format!(r#"{{"requestId":{id}}}"#),
    )
}

/// Progress for a token.
pub fn progress(token: impl Display, step: u32) -> String {
    let params = format!(r#"{{"progressToken":{token},"progress":{step}}}"#);
    notification("notifications/progress", params)
}

/// Checks that a line is valid JSON-RPC, and puts it in a form that is short to compare.
///
/// | Message | Summary |
/// |---|---|
/// | Result | `1 -> "pong"` |
/// | Error | `1 -> error -32600`, with `-` for an absent id |
/// | Request | `1 ping {}` |
/// | Notification | `- tick {}` |
/// | Batch | `[1 -> 2, 3 -> 4]` |
#[track_caller]
pub fn summary(line: &str) -> String {
    assert!(!line.contains(['\r', '\n']), "a line break in {line:.200}");
    if let Ok(batch) = serde_json::from_str::<Vec<&RawValue>>(line) {
        let members: Vec<_> = batch.iter().map(|member| summary(member.get())).collect();
        return format!("[{}]", members.join(", "));
    }
    let members: BTreeMap<&str, &RawValue> =
        serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line:.200}"));
    let get = |key| members.get(key).map(|value| value.get());
    assert_eq!(get("jsonrpc"), Some(r#""2.0""#), "{line:.200}");
    let id = get("id").unwrap_or("-");
    match (get("method"), get("result"), get("error")) {
        (Some(method), None, None) => {
            let params = get("params").unwrap_or("-");
            format!("{id} {} {params}", method.trim_matches('"'))
        }
        (None, Some(result), None) => format!("{id} -> {result}"),
        (None, None, Some(error)) => {
            let error: BTreeMap<&str, &RawValue> = serde_json::from_str(error).expect(line);
            assert!(error["message"].get().starts_with('"'), "{line:.200}");
            format!("{id} -> error {}", error["code"])
        }
        _ => panic!("no message: {line:.200}"),
    }
}

/// The message that `build` makes around as many `x` as make it `len` bytes long.
pub fn sized(len: usize, build: impl Fn(&str) -> String) -> String {
    build(&"x".repeat(len - build("").len()))
}
