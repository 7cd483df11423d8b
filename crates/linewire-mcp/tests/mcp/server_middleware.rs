//! Middleware, and what a context knows of its caller.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use linewire::Payload;
use linewire_mcp::{Context, RpcError, Server};
use serde_json::{Value, json};

use crate::raw::{LEGACY, MODERN, error_text, text, tool};
use crate::{PATIENCE, fixture, raw};

fn one_request_of_each_kind() -> Vec<(&'static str, Value)> {
    let call = |name| {
        (
            "tools/call",
            json!({"name": name, "arguments": {"text": "a"}}),
        )
    };
    let mut requests =
        Vec::from(["numbers", "echo", "measure", "loop", "async", "unlisted"].map(call));
    requests.extend([
        ("tools/list", json!({})),
        ("server/discover", json!({})),
        ("initialize", json!({"protocolVersion": "2025-11-25"})),
        ("resources/read", json!({"uri": "test://text"})),
        ("prompts/get", json!({"name": "kinds"})),
        ("completion/complete", json!({})),
        ("no/such", json!({})),
    ]);
    requests
}

fn full_server() -> Server {
    fixture::server()
        .tool_on_loop(tool("loop"), |(), _| "loop")
        .async_tool(tool("async"), |(), _| async { "async" })
}

#[test]
fn no_request_goes_around_middleware() {
    let server = full_server().middleware(|_, _| Err(RpcError::new(401, "no entry").into()));
    let mut client = raw::connect(&server);
    let listen = ("subscriptions/listen", json!({"notifications": {}}));
    for meta in [None, Some(raw::modern_meta(json!({})))] {
        client.meta = meta;
        for (method, params) in one_request_of_each_kind()
            .into_iter()
            .chain([listen.clone()])
        {
            assert_eq!(
                client.call(method, params)["error"]["code"],
                401,
                "{method}"
            );
        }
    }
}

#[test]
fn middleware_sees_and_changes_every_reply_from_the_inside_out() {
    let marking = |mark: &'static str| {
        move |request: &mut linewire_mcp::Incoming<'_>, _: &Context| {
            request.on_reply(move |reply| {
                let seen = reply
                    .as_ref()
                    .ok()
                    .map(|result| result.decode::<Value>().unwrap());
                let marks = seen.as_ref().and_then(|result| result["marks"].as_str());
                *reply = Ok(Payload::encode(
                    &json!({"marks": format!("{}{mark}", marks.unwrap_or(""))}),
                )
                .unwrap());
            });
            Ok(())
        }
    };
    let server = full_server()
        .middleware(marking("outer"))
        .middleware(marking("inner "));
    let mut client = raw::open(&server, MODERN);
    for (method, params) in one_request_of_each_kind() {
        let result = &client.call(method, params)["result"];
        assert_eq!(result["marks"], "inner outer", "{method}");
        assert_eq!(result["resultType"] == "complete", method != "initialize");
    }
}

#[test]
fn middleware_changes_params_and_passes_values_to_the_handler() {
    struct User(String);
    let server = fixture::server()
        .middleware(|request, cx| {
            request
                .extensions()
                .insert(User(cx.client_info().map_or("", |_| "known").into()));
            match request.name().as_deref() {
                Some("alias") => {
                    request.set_params(&json!({"name": "whoami", "arguments": {"n": 2}}))
                }
                Some("panic") => std::panic::resume_unwind(Box::new(())),
                Some("closed") => Err("not today".into()),
                _ => Ok(()),
            }
        })
        .tool(tool("whoami"), |args: Value, cx| {
            format!("{} {args}", cx.extension::<User>().unwrap().0)
        });
    let mut client = raw::open(&server, LEGACY);
    assert_eq!(
        text(&client.tool("alias", json!({"n": 1}))),
        r#"known {"n":2}"#
    );
    assert_eq!(client.tool("panic", json!({}))["error"]["code"], -32603);
    assert_eq!(error_text(&client.tool("closed", json!({}))), "not today");
}

#[test]
fn a_wrapper_follows_a_call_to_whichever_thread_runs_it() {
    thread_local!(static CURRENT: std::cell::RefCell<String> = Default::default());
    let server = Server::new("s", "1")
        .middleware(|request, _| {
            let name = request.name().unwrap_or_default().into_owned();
            request.around(move |run| {
                CURRENT.set(name.clone());
                run();
                CURRENT.take();
            });
            Ok(())
        })
        .tool(tool("pooled"), |(), _| CURRENT.take())
        .tool_on_loop(tool("loop"), |(), _| CURRENT.take())
        .async_tool(tool("async"), |(), _| async { CURRENT.take() })
        .inline_tool(tool("inline"), |call| {
            call.reply_text(CURRENT.take());
            Ok(())
        });
    let mut client = raw::open(&server, MODERN);
    for name in ["pooled", "loop", "async", "inline"] {
        assert_eq!(text(&client.tool(name, json!({}))), name);
    }
}

#[test]
fn a_context_knows_its_caller_its_connection_and_the_shared_state() {
    fn describe(_: (), cx: Context) -> String {
        let (own, shared) = (
            cx.connection_state::<AtomicUsize>(),
            cx.state::<AtomicUsize>(),
        );
        let [own, shared] = [own, shared].map(|count| count.fetch_add(1, Ordering::SeqCst));
        format!(
            "{} {} {own} {shared}",
            cx.client_info().unwrap().name(),
            cx.request_id().text()
        )
    }
    let server = Server::new("s", "1")
        .state(AtomicUsize::new(10))
        .tool(tool("pooled"), describe)
        .tool_on_loop(tool("loop"), describe);
    let mut legacy = raw::open(&server, LEGACY);
    let mut modern = raw::open(&server, MODERN);
    modern.meta.as_mut().unwrap()["io.modelcontextprotocol/clientInfo"] =
        json!({"name": "new", "version": "1"});
    assert_eq!(text(&legacy.tool("pooled", json!({}))), "raw 1002 0 10");
    assert_eq!(text(&legacy.tool("loop", json!({}))), "raw 1003 1 11");
    assert_eq!(text(&modern.tool("loop", json!({}))), "new 1001 0 12");
}

#[test]
fn a_callback_interrupts_work_that_cannot_poll() {
    let (report, reports) = mpsc::channel();
    let server = Server::new("s", "1").tool(tool("query"), move |(), cx| {
        let (interrupt, interrupted) = mpsc::channel();
        cx.on_cancel(move || interrupt.send("interrupted").unwrap());
        report.send("started").unwrap();
        report.send(interrupted.recv().unwrap()).unwrap();
    });
    let mut client = raw::open(&server, LEGACY);
    let id = client.request("tools/call", json!({"name": "query"}));
    assert_eq!(reports.recv_timeout(PATIENCE), Ok("started"));
    client.cancel(id);
    assert_eq!(reports.recv_timeout(PATIENCE), Ok("interrupted"));
}

#[test]
fn a_context_that_outlives_its_call_on_the_loop_sends_nothing() {
    let kept = Arc::new(Mutex::new(Vec::new()));
    let keeper = kept.clone();
    let server = Server::new("s", "1")
        .tool_on_loop(tool("keep"), move |(), cx| keeper.lock().unwrap().push(cx));
    let mut client = raw::open(&server, LEGACY);
    for token in [1, 2] {
        client.call(
            "tools/call",
            json!({"name": "keep", "_meta": {"progressToken": token}}),
        );
    }
    for (cx, id) in kept.lock().unwrap().iter().zip(["1002", "1003"]) {
        assert_eq!(cx.request_id().text(), id);
        cx.progress(1.0, None, None);
        assert!(cx.notify("my/own", &()).is_err());
    }
    client.assert_quiet();
}
