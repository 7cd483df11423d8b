//! Writes what a client of any revision might send, with any member missing or wrong.

use super::LAST_STATE;
use crate::choices::Choices;
use crate::generate;

const REVISIONS: [&str; 6] = [
    "2026-07-28",
    "2025-11-25",
    "2025-06-18",
    "2025-03-26",
    "2024-11-05",
    "1999",
];
const URIS: [&str; 7] = [
    "note://a",
    "note://..%2Fx/b",
    "note://%2Fx/b",
    "note://x%20y/b?a=3",
    "note://x/b?a=0",
    "note://%ff/b?a=z",
    "c",
];
const TOOLS: [&str; 7] = ["echo", "mirror", "pooled", "count", "ask", "ruled", "none"];
const CAPABILITIES: &str = r#"{"roots":{}}"#;

pub(super) fn line(choices: &mut Choices<'_>, id: usize) -> Vec<u8> {
    let mut line = message(choices, 2 * id);
    if choices.one_in(12) {
        line = format!("[{line},{}]", message(choices, 2 * id + 1));
    }
    let mut line = line.replace('\n', " ").into_bytes();
    if choices.one_in(12) {
        generate::damage(choices, &mut line);
    }
    line
}

fn quoted(choices: &mut Choices<'_>, options: &[&str]) -> String {
    format!("\"{}\"", choices.pick(options))
}

/// An object of these members, each of which may be left out or take any other value.
fn object(choices: &mut Choices<'_>, members: Vec<(&str, String)>) -> String {
    let members = members.into_iter().filter_map(|(key, mut value)| {
        match choices.below(16) {
            15 => return None,
            14 => {
                value.clear();
                generate::value(choices, 2, &mut value);
            }
            _ => {}
        }
        Some(format!("\"{key}\":{value}"))
    });
    format!("{{{}}}", Vec::from_iter(members).join(","))
}

fn arguments(choices: &mut Choices<'_>) -> String {
    let mut text = String::new();
    generate::string(choices, &mut text);
    let number = choices.pick(&["3", "\"3\"", "null", "3.0", "1e39"]).into();
    let mut members = vec![("text", text), ("a", number)];
    if choices.one_in(4) {
        members.push((
            "list",
            choices.pick(&["[1,2]", "\"[1,1.0]\"", "[1,2,3]"]).into(),
        ));
    }
    object(choices, members)
}

fn message(choices: &mut Choices<'_>, id: usize) -> String {
    let (method, mut params) = match choices.below(16) {
        ..5 => {
            let mut params = vec![("name", quoted(choices, &TOOLS))];
            // A state fits only a call with the same arguments.
            if params[0].1 != r#""ask""# {
                params.push(("arguments", arguments(choices)));
            }
            if choices.one_in(4) {
                params.push(("inputResponses", r#"{"a":{"roots":[]}}"#.into()));
                params.push(("requestState", choices.pick(&[LAST_STATE, "\"a\""]).into()));
            }
            ("tools/call", params)
        }
        5 | 6 => {
            let revision = quoted(choices, &REVISIONS);
            (
                "initialize",
                vec![
                    ("protocolVersion", revision),
                    ("capabilities", CAPABILITIES.into()),
                ],
            )
        }
        7 => {
            let lists = [
                "tools/list",
                "resources/list",
                "resources/templates/list",
                "prompts/list",
            ];
            (
                choices.pick(&lists),
                vec![("cursor", choices.pick(&["null", "\"2\"", "\"99\""]).into())],
            )
        }
        8 | 9 => {
            let methods = [
                "resources/read",
                "resources/subscribe",
                "resources/unsubscribe",
            ];
            (
                choices.pick(&methods),
                vec![("uri", quoted(choices, &URIS))],
            )
        }
        10 => (
            "prompts/get",
            vec![
                ("name", "\"echo\"".into()),
                ("arguments", arguments(choices)),
            ],
        ),
        11 => {
            let methods = ["ping", "server/discover", "logging/setLevel", "none"];
            (choices.pick(&methods), vec![("level", "\"info\"".into())])
        }
        12 => {
            let uris = ("resourceSubscriptions", r#"["note://a"]"#.into());
            let filter = object(choices, vec![uris, ("toolsListChanged", "true".into())]);
            ("subscriptions/listen", vec![("notifications", filter)])
        }
        13 => {
            let target = id.saturating_sub(2 * choices.below(4)).to_string();
            let params = object(choices, vec![("requestId", target)]);
            let method = choices.pick(&["notifications/cancelled", "notifications/initialized"]);
            return format!(r#"{{"jsonrpc":"2.0","method":"{method}","params":{params}}}"#);
        }
        _ => {
            let (id, result) = (
                choices.below(4),
                object(choices, vec![("roots", "[]".into())]),
            );
            let member = choices.pick(&["result", "result", "error"]);
            return format!(r#"{{"jsonrpc":"2.0","id":{id},"{member}":{result}}}"#);
        }
    };
    let mut meta = vec![("progressToken", id.to_string())];
    if choices.one_in(2) {
        let revision = if choices.one_in(8) {
            &REVISIONS[..]
        } else {
            &REVISIONS[..1]
        };
        meta.push((
            "io.modelcontextprotocol/protocolVersion",
            quoted(choices, revision),
        ));
        meta.push((
            "io.modelcontextprotocol/clientCapabilities",
            CAPABILITIES.into(),
        ));
    }
    params.push(("_meta", object(choices, meta)));
    let params = object(choices, params);
    let mut id = id.to_string();
    if choices.one_in(8) {
        id.clear();
        generate::id(choices, &mut id);
    }
    format!(r#"{{"method":"{method}","params":{params},"jsonrpc":"2.0","id":{id}}}"#)
}
