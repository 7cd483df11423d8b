//! How the server runs handlers: arguments, failures, threads, cancellation and questions.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use linewire_mcp::{Failure, InputRequired, Resource, Revision, RpcError, Server, Tool};
use serde_json::{Value, json};

use crate::{PATIENCE, fixture, raw};

const LEGACY: Revision = Revision::V2025_11_25;
const MODERN: Revision = Revision::V2026_07_28;

fn tool(name: &str) -> Tool {
    Tool::new(name, "For tests")
}

fn error_text(reply: &Value) -> &str {
    assert_eq!(reply["result"]["isError"], true, "{reply}");
    reply["result"]["content"][0]["text"].as_str().unwrap()
}

#[test]
fn wrong_arguments_name_the_field() {
    let mut client = raw::open(&fixture::server(), MODERN);
    for (name, arguments, expected) in [
        (
            "first",
            json!({"corners": [{"x": 1, "y": 2}, {"x": "1", "y": 2}]}),
            "corners[1].x: invalid type",
        ),
        ("first", json!({}), "missing field `corners`"),
        ("first", Value::Null, "missing field `corners`"),
        ("echo", json!({"text": 1}), "text: expected a string"),
        ("echo", Value::Null, "missing field `text`"),
        ("measure", json!({"text": []}), "text: invalid type"),
    ] {
        let reply = client.tool(name, arguments);
        assert!(error_text(&reply).contains(expected), "{reply}");
    }
    for (arguments, expected) in [
        (json!({}), "`word`"),
        (json!({"word": "a", "times": "x"}), "times:"),
        (json!({"word": 1}), "word:"),
    ] {
        let error = client.call(
            "prompts/get",
            json!({"name": "repeat", "arguments": arguments}),
        )["error"]
            .take();
        assert!(
            error["code"] == -32602 && error["message"].as_str().unwrap().contains(expected),
            "{error}"
        );
    }
}

#[test]
fn params_that_are_no_call_get_an_error_with_their_id() {
    let mut client = raw::open(&fixture::server(), LEGACY);
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let mut cases = Vec::from(
        [
            "null",
            "[]",
            "{}",
            r#"{"name":1}"#,
            r#"{"name":"echo","name":"first"}"#,
        ]
        .map(String::from),
    );
    for (name, field) in [("echo", "text"), ("measure", "text"), ("first", "corners")] {
        let arguments = [
            "[]".into(),
            format!(r#"{{"{field}":[1,,]}}"#),
            format!(r#"{{"{field}":"\q"}}"#),
            format!(r#"{{"{field}":{deep}}}"#),
        ];
        cases.extend(
            arguments.map(|arguments| format!(r#"{{"name":"{name}","arguments":{arguments}}}"#)),
        );
    }
    for params in cases {
        client.send_line(&format!(
            r#"{{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{params}}}"#
        ));
        let reply = client.receive();
        assert!(
            reply["id"] == 7 && reply["error"].is_object(),
            "{params:.80}: {reply}"
        );
    }
    let reply = client.tool(&"x".repeat(100_000), json!({}));
    assert!(reply["error"]["message"].as_str().unwrap().len() < 300);
}

#[test]
fn an_inline_string_goes_back_as_it_came() {
    let mut client = raw::open(&fixture::server(), LEGACY);
    client.send_line(r#"{"params":{"arguments":{"text":"\u0041\/\ud83d"},"name":"e\u0063ho"},"method":"tools\/call","jsonrpc":"2.0","id":1}"#);
    assert!(
        client
            .receive_line()
            .contains(r#"{"content":[{"type":"text","text":"\u0041\/\ud83d"}]}"#)
    );
}

#[test]
fn a_failure_or_a_panic_costs_one_call() {
    fn explode() {
        std::panic::resume_unwind(Box::new(()));
    }
    let server = Server::new("s", "1")
        .workers(1)
        .tool(tool("pooled"), |(), _| explode())
        .async_tool(tool("async"), |(), _| async { explode() })
        .inline_tool(tool("inline"), |_| {
            explode();
            Ok(())
        })
        .tool(tool("io"), |(), _| {
            Err::<(), _>(std::io::Error::other("disk full"))
        })
        .tool(tool("rpc"), |(), _| Err::<(), _>(RpcError::new(42, "mine")))
        .resource(Resource::new("a:b", "b"), |_| Err::<String, _>("broken"));
    let mut client = raw::open(&server, LEGACY);
    for name in ["pooled", "async", "inline"] {
        assert_eq!(client.tool(name, json!({}))["error"]["code"], -32603);
    }
    assert_eq!(error_text(&client.tool("io", json!({}))), "disk full");
    assert_eq!(
        client.tool("rpc", json!({}))["error"],
        json!({"code": 42, "message": "mine"})
    );
    assert_eq!(
        client.call("resources/read", json!({"uri": "a:b"}))["error"],
        json!({"code": -32603, "message": "broken"})
    );
}

#[test]
fn a_queued_call_that_is_cancelled_never_runs() {
    let (started, starts) = mpsc::channel();
    let runs = Arc::new(AtomicUsize::new(0));
    let (pooled, polled) = (runs.clone(), runs.clone());
    let server = Server::new("s", "1")
        .workers(1)
        .tool(tool("block"), move |(), cx| {
            started.send(()).unwrap();
            assert!(cx.wait_cancelled(PATIENCE));
        })
        .tool(tool("pooled"), move |(), _| {
            pooled.fetch_add(1, Ordering::SeqCst).to_string()
        })
        .async_tool(tool("async"), move |(), _| {
            std::future::ready(polled.fetch_add(1, Ordering::SeqCst).to_string())
        });
    let mut client = raw::open(&server, LEGACY);
    let blocker = client.request("tools/call", json!({"name": "block"}));
    starts.recv_timeout(PATIENCE).unwrap();
    // More than the engine's running limit, so that both its queue and the pool's are used.
    let queued = Vec::from_iter(
        ["pooled", "async"]
            .repeat(600)
            .into_iter()
            .map(|name| client.request("tools/call", json!({"name": name}))),
    );
    client.call("ping", json!({}));
    queued
        .into_iter()
        .chain([blocker])
        .for_each(|id| client.cancel(id));
    assert_eq!(
        client.tool("pooled", json!({}))["result"]["content"][0]["text"],
        "0"
    );
    assert_eq!(runs.load(Ordering::SeqCst), 1);
}

#[test]
fn a_blocked_tool_delays_no_other() {
    let server =
        fixture::server().tool(tool("block"), |(), cx| assert!(cx.wait_cancelled(PATIENCE)));
    let mut client = raw::open(&server, LEGACY);
    for name in ["block"; 31].into_iter().chain(["hang"; 500]) {
        client.request("tools/call", json!({"name": name}));
    }
    assert_eq!(
        client.tool("numbers", json!({}))["result"]["content"][0]["text"],
        "[0.1,2.0]"
    );
}

#[test]
fn an_async_tool_runs_on_the_users_runtime_and_is_dropped_when_cancelled() {
    use std::task::{Context, Waker};
    let tasks = Arc::new(Mutex::new(Vec::new()));
    let spawned = tasks.clone();
    let held = Arc::new(());
    let weak = Arc::downgrade(&held);
    let server = Server::new("s", "1").spawn_with(move |task| spawned.lock().unwrap().push(task));
    server.async_tool(tool("hold"), move |(), _| {
        let held = weak.upgrade();
        async move {
            std::future::pending::<()>().await;
            drop(held);
        }
    });
    let mut client = raw::open(&server, MODERN);
    let id = client.request("tools/call", json!({"name": "hold"}));
    let mut task = tasks.lock().unwrap().pop().unwrap();
    let mut poll = || {
        task.as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
            .is_ready()
    };
    assert_eq!((poll(), Arc::strong_count(&held)), (false, 2));
    client.cancel(id);
    assert_eq!((poll(), Arc::strong_count(&held)), (true, 1));
    client.assert_quiet();
}

#[test]
fn progress_needs_a_token_and_increases() {
    let mut client = raw::open(&fixture::server(), Revision::V2024_11_05);
    client.tool("steps", json!({}));
    let id = client.request(
        "tools/call",
        json!({"name": "steps", "_meta": {"progressToken": "t"}}),
    );
    for step in [1.0, 2.0] {
        assert_eq!(
            client.receive()["params"],
            json!({"progressToken": "t", "progress": step, "total": 2.0})
        );
    }
    assert_eq!(client.receive()["id"], id);
}

#[test]
fn a_question_needs_the_clients_capability() {
    let server = fixture::server().tool(tool("elicit"), |params: Value, _| {
        Err::<(), _>(InputRequired::new().with_request("q", "elicitation/create", params))
    });
    for (declared, mode, lacking) in [
        (json!({}), "form", json!({"elicitation": {}})),
        (json!({"elicitation": {}}), "form", Value::Null),
        (
            json!({"elicitation": {}}),
            "url",
            json!({"elicitation": {"url": {}}}),
        ),
        (
            json!({"elicitation": {"url": {}}}),
            "form",
            json!({"elicitation": {"form": {}}}),
        ),
    ] {
        let reply = raw::open_with(&server, MODERN, declared).tool("elicit", json!({"mode": mode}));
        assert_eq!(
            reply["error"]["data"]["requiredCapabilities"], lacking,
            "{reply}"
        );
        assert_eq!(
            reply["result"]["resultType"] == "input_required",
            lacking.is_null()
        );
    }
    assert!(
        error_text(&raw::open(&server, LEGACY).tool("ask", json!({}))).contains("roots capability")
    );
}

#[test]
fn a_question_to_a_legacy_client_ends_with_its_call() {
    let server = fixture::server().tool(tool("forever"), |(), _| {
        Err::<(), _>(InputRequired::new().with_state("again"))
    });
    let mut client = raw::open_with(&server, LEGACY, json!({"roots": {}}));

    client.request("tools/call", json!({"name": "ask"}));
    let question = client.receive();
    client.send(json!({"id": question["id"], "error": {"code": 1, "message": "not telling"}}));
    assert!(error_text(&client.receive()).contains("not telling"));

    let id = client.request("tools/call", json!({"name": "ask"}));
    let question = client.receive();
    client.cancel(id);
    assert_eq!(client.receive()["params"]["requestId"], question["id"]);

    assert!(error_text(&client.tool("forever", json!({}))).contains("32 times"));
}

#[test]
fn only_a_legacy_client_can_be_sent_a_request() {
    let server = Server::new("s", "1").tool(tool("ping"), |(), cx| -> Result<String, Failure> {
        Ok(cx
            .legacy_peer()
            .ok_or("modern")?
            .call::<Value>("ping", &())?
            .to_string())
    });
    assert_eq!(
        error_text(&raw::open(&server, MODERN).tool("ping", json!({}))),
        "modern"
    );
    let mut client = raw::open(&server, LEGACY);
    client.request("tools/call", json!({"name": "ping"}));
    let ping = client.receive();
    client.send(json!({"id": ping["id"], "result": {}}));
    assert_eq!(client.receive()["result"]["content"][0]["text"], "{}");
}

#[test]
fn a_short_inline_text_is_written_as_any_other() {
    let server = fixture::server().inline_tool(tool("encode"), |call| {
        let fixture::Borrowed { text } = call.arguments()?;
        call.reply_text(text);
        Ok(())
    });
    for revision in [LEGACY, MODERN] {
        let mut client = raw::open(&server, revision);
        for length in (0..4).chain(1015..1030) {
            let text = format!("\"\n{}", "x".repeat(length));
            let [copied, encoded] = ["echo", "encode"].map(|name| {
                client.request(
                    "tools/call",
                    json!({"name": name, "arguments": {"text": text}}),
                );
                client
                    .receive_line()
                    .split_once("result")
                    .unwrap()
                    .1
                    .to_owned()
            });
            assert_eq!(copied, encoded);
        }
    }
}
