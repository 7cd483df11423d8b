//! How the server runs handlers: arguments, results, failures, threads and cancellation.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use linewire_mcp::{
    Prompt, Resource, ResourceTemplate, Revision, RpcError, Server, Structured, ToolResult,
};
use serde_json::{Value, json};

use crate::raw::{LEGACY, MODERN, error_text, text, tool};
use crate::{PATIENCE, fixture, raw};

#[test]
fn wrong_arguments_name_the_field() {
    let mut client = raw::open(&fixture::server(), MODERN);
    for (name, arguments, expected) in [
        (
            "first",
            json!({"corners": [{"x": 1, "y": 2}, {"x": "one", "y": 2}]}),
            "corners[1].x: invalid type",
        ),
        ("first", json!({}), "missing field `corners`"),
        ("first", Value::Null, "missing field `corners`"),
        ("echo", json!({"text": 1}), "text: invalid type"),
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

/// A server with one handler of each kind, and the count of their runs.
fn counting_server() -> (Server, Arc<AtomicUsize>) {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Word {
        #[allow(dead_code)]
        word: Option<String>,
    }
    fn count(cx: &linewire_mcp::Context) -> String {
        cx.state::<Arc<AtomicUsize>>()
            .fetch_add(1, Ordering::SeqCst)
            .to_string()
    }
    let runs = Arc::new(AtomicUsize::new(0));
    let inline_runs = runs.clone();
    let server = Server::new("s", "1")
        .state(runs.clone())
        .tool(tool("unit"), |(), cx| count(&cx))
        .tool(tool("typed"), |_: Word, cx| count(&cx))
        .tool(tool("any"), |_: Value, cx| count(&cx))
        .tool(
            tool("map"),
            |_: std::collections::HashMap<String, Value>, cx| count(&cx),
        )
        .tool_on_loop(tool("loop"), |_: Word, cx| count(&cx))
        .async_tool(tool("async"), |_: Word, cx| async move { count(&cx) })
        .inline_tool(tool("inline"), move |_| {
            inline_runs.fetch_add(1, Ordering::SeqCst);
            Ok(())
        })
        .tool(tool("\u{fffd}"), |(), cx| count(&cx))
        .resource(Resource::new("a:\u{fffd}", "a"), |cx| count(&cx))
        .prompt(Prompt::new("prompt", "For tests"), |_: Word, cx| count(&cx));
    (server, runs)
}

#[test]
fn nothing_runs_for_a_request_that_is_not_json() {
    let (server, runs) = counting_server();
    let mut client = raw::open(&server, LEGACY);
    let tools = [
        "unit", "typed", "any", "map", "loop", "async", "inline", "unlisted",
    ];
    let named = tools.map(|name| ("tools/call", name)).into_iter();
    for (method, name) in named.chain([("prompts/get", "prompt"), ("tools/list", ""), ("ping", "")])
    {
        for rest in [
            r#""arguments":{ not json }"#,
            r#""arguments":{"other":[tru]}"#,
            r#""arguments":{"other":01}"#,
            r#""arguments":{"other":"\x"}"#,
            r#""arguments":{},"junk":[tru]"#,
            r#""arguments":{},"_meta":{"a":[1,]}"#,
            r#""arguments":nul"#,
        ] {
            let reply = client.call_with_text(method, &format!(r#"{{"name":"{name}",{rest}}}"#));
            assert_eq!(reply["error"]["code"], -32700, "{name} {rest}: {reply}");
        }
    }
    client.send_line(
        r#"{"jsonrpc":"2.0","id":1,"junk":[tru],"method":"tools/call","params":{"name":"unit"}}"#,
    );
    assert_eq!(client.receive()["error"]["code"], -32700);
    assert_eq!(runs.load(Ordering::SeqCst), 0);
    assert_eq!(text(&client.tool("typed", json!({"other": [true]}))), "0");
}

#[test]
fn a_repeated_key_or_a_lone_surrogate_is_refused() {
    let (server, runs) = counting_server();
    let mut client = raw::open(&server, LEGACY);
    for (method, params) in [
        (
            "tools/call",
            r#"{"name":"typed","arguments":{"word":"a","word":"b"}}"#,
        ),
        (
            "tools/call",
            r#"{"name":"any","arguments":{"a":{"b":1,"\u0062":2}}}"#,
        ),
        ("tools/call", r#"{"name":"map","arguments":{"a":1,"a":2}}"#),
        (
            "tools/call",
            r#"{"name":"unit","arguments":{},"arguments":{}}"#,
        ),
        ("tools/call", r#"{"name":"\ud800"}"#),
        (
            "prompts/get",
            r#"{"name":"prompt","arguments":{"word":"a","word":"b"}}"#,
        ),
        ("resources/read", r#"{"uri":"a:\ud800"}"#),
        ("tools/list", r#"{"cursor":"0","cursor":"0"}"#),
        (
            "initialize",
            r#"{"protocolVersion":"2025-11-25","capabilities":{},"capabilities":{}}"#,
        ),
    ] {
        let reply = client.call_with_text(method, params);
        let is_refused = reply["error"].is_object() || reply["result"]["isError"] == true;
        assert!(is_refused, "{params}: {reply}");
    }
    assert_eq!(runs.load(Ordering::SeqCst), 0);
}

#[test]
fn a_structured_result_has_the_same_digits_twice() {
    #[derive(serde::Serialize, schemars::JsonSchema)]
    struct Numbers {
        float: f64,
        wide: u128,
    }
    let numbers = || {
        Structured(Numbers {
            float: 0.21291890726713458,
            wide: u128::MAX,
        })
    };
    let server = Server::new("s", "1")
        .tool(tool("pooled"), move |(), _| numbers())
        .tool_on_loop(tool("loop"), move |(), _| numbers());
    for (revision, name) in [(LEGACY, "pooled"), (MODERN, "pooled"), (LEGACY, "loop")] {
        let mut client = raw::open(&server, revision);
        client.request("tools/call", json!({"name": name}));
        let line = client.receive_line();
        for digits in ["0.21291890726713458", &u128::MAX.to_string()] {
            assert_eq!(line.matches(digits).count(), 2, "{line}");
        }
    }
}

#[test]
fn a_result_that_clients_would_throw_on_becomes_an_error_that_names_the_cause() {
    #[derive(serde::Serialize, schemars::JsonSchema)]
    struct Ratio {
        ratio: f64,
    }
    let listed = |name| tool(name).with_output::<Ratio>();
    let server = Server::new("s", "1")
        .tool(tool("infinite"), |(), _| {
            Structured(Ratio {
                ratio: f64::INFINITY,
            })
        })
        .tool(tool("nan"), |(), _| Structured(Ratio { ratio: f64::NAN }))
        .tool(listed("text"), |(), _| "words")
        .tool(listed("empty"), |(), _| ToolResult::default())
        .inline_tool(listed("silent"), |_| Ok(()))
        .inline_tool(listed("other"), |call| {
            call.reply_structured(&json!({"ratio": "half"}));
            Ok(())
        });
    let mut client = raw::open(&server, LEGACY);
    for (name, cause) in [
        ("infinite", "ratio"),
        ("nan", "ratio"),
        ("text", "no structured result"),
        ("empty", "no structured result"),
        ("silent", "no structured result"),
        ("other", "ratio"),
    ] {
        let reply = client.tool(name, json!({}));
        assert!(error_text(&reply).contains(cause), "{name}: {reply}");
    }
}

#[test]
fn a_tool_that_is_removed_while_its_call_waits_never_runs() {
    let (server, runs) = counting_server();
    let (started, starts) = mpsc::channel();
    server.workers(1).tool(tool("block"), move |(), cx| {
        started.send(()).unwrap();
        cx.wait_cancelled(PATIENCE);
    });
    let mut client = raw::open(&server, MODERN);
    let blocker = client.request("tools/call", json!({"name": "block"}));
    starts.recv_timeout(PATIENCE).unwrap();
    client.request("tools/call", json!({"name": "unit"}));
    assert!(server.remove_tool("unit"));
    client.cancel(blocker);
    assert!(
        client.receive()["error"]["message"]
            .as_str()
            .unwrap()
            .contains("never ran")
    );
    assert_eq!(runs.load(Ordering::SeqCst), 0);
}

#[test]
fn resources_prompts_completions_and_methods_can_be_async() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Number {
        n: u32,
    }
    let server = Server::new("s", "1")
        .async_resource(Resource::new("a:b", "b"), |_| async { "read" })
        .async_resource_template(
            ResourceTemplate::new("n:{n}", "n"),
            |it: Number, _| async move { (it.n + 1).to_string() },
        )
        .async_prompt(Prompt::new("p", "For tests"), |it: Number, _| async move {
            (it.n * 2).to_string()
        })
        .async_completion(|typed, _| async move { vec![format!("{}0", typed.value())] })
        .async_method(
            "my/own",
            |it: Number, _| async move { Ok(json!({"n": it.n})) },
        );
    let complete = json!({"ref": {"type": "ref/prompt", "name": "p"}, "argument": {"name": "n", "value": "4"}});
    for &revision in Revision::ALL {
        let mut client = raw::open(&server, revision);
        for (method, params, pointer, expected) in [
            (
                "resources/read",
                json!({"uri": "a:b"}),
                "/contents/0/text",
                json!("read"),
            ),
            (
                "resources/read",
                json!({"uri": "n:4"}),
                "/contents/0/text",
                json!("5"),
            ),
            (
                "prompts/get",
                json!({"name": "p", "arguments": {"n": "4"}}),
                "/messages/0/content/text",
                json!("8"),
            ),
            (
                "completion/complete",
                complete.clone(),
                "/completion/values",
                json!(["40"]),
            ),
            ("my/own", json!({"n": 4}), "/n", json!(4)),
        ] {
            let reply = client.call(method, params);
            assert_eq!(reply["result"].pointer(pointer), Some(&expected), "{reply}");
        }
    }
}

#[test]
fn a_completion_holds_a_hundred_values_and_their_total() {
    let server = fixture::server().completion(|typed, _| {
        let prefix = typed.other("word").unwrap_or_default().to_owned();
        Vec::from_iter((0..150).map(|n| format!("{prefix}{}{n}", typed.argument())))
    });
    let mut client = raw::open(&server, LEGACY);
    let mut params = json!({
        "ref": {"type": "ref/prompt", "name": "repeat"},
        "argument": {"name": "times", "value": ""},
        "context": {"arguments": {"word": "w"}},
    });
    let found = client.call("completion/complete", params.clone())["result"]["completion"].take();
    assert_eq!(found["values"].as_array().unwrap().len(), 100);
    assert_eq!(
        [&found["values"][0], &found["total"], &found["hasMore"]],
        [&json!("wtimes0"), &json!(150), &json!(true)]
    );
    params["ref"]["name"] = "unlisted".into();
    assert_eq!(
        client.call("completion/complete", params)["error"]["code"],
        -32602
    );
}

#[test]
fn a_log_message_goes_only_to_a_client_that_wants_its_level() {
    let server = Server::new("s", "1").tool(tool("log"), |(), cx| {
        for level in ["debug", "error"] {
            cx.notify(
                "notifications/message",
                &json!({"level": level, "data": "x"}),
            )
            .unwrap();
        }
    });
    let mut unasked = raw::open(&server, MODERN);
    unasked.tool("log", json!({}));

    let mut modern = raw::open(&server, MODERN);
    modern.meta.as_mut().unwrap()["io.modelcontextprotocol/logLevel"] = "warning".into();
    let mut legacy = raw::open(&server, LEGACY);
    legacy.call("logging/setLevel", json!({"level": "warning"}));
    for mut client in [modern, legacy] {
        let id = client.request("tools/call", json!({"name": "log"}));
        assert_eq!(client.receive()["params"]["level"], "error");
        assert_eq!(client.receive()["id"], id);
    }
}
