//! The client against scripted servers.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use linewire::{Config, Connection, Handler, LoopThread, Request, RpcError, Wire};
use linewire_mcp::{Change, Client, ClientBuilder, Error, Filter, Revision, Server};
use serde_json::{Value, json};

use crate::{PATIENCE, fixture};

fn builder() -> ClientBuilder {
    Client::builder("test", "1").probe_timeout(PATIENCE)
}

fn scripted_with(
    builder: &ClientBuilder,
    handler: impl Handler + Send + 'static,
) -> Result<Client, Error> {
    let ((server_in, client_out), (client_in, server_out)) = (std::io::pipe()?, std::io::pipe()?);
    #[cfg(unix)]
    let wire = Wire::from_fds;
    #[cfg(not(unix))]
    let wire = Wire::from_blocking;
    let thread = LoopThread::new()?;
    thread.add(
        wire(server_in, server_out)?,
        Connection::server(Config::new()),
        handler,
    );
    builder
        .clone()
        .loop_thread(&thread)
        .connect(wire(client_in, client_out)?, Config::new())
}

pub fn scripted(handler: impl Handler + Send + 'static) -> Result<Client, Error> {
    scripted_with(&builder(), handler)
}

fn discovery() -> Value {
    json!({"supportedVersions": ["2099-01-01", "2026-07-28"], "capabilities": {}})
}

/// A modern server that leaves all but `server/discover` to `handler`.
pub fn discovered(mut handler: impl FnMut(Request<'_>) + Send + 'static) -> Client {
    let server = move |request: Request<'_>| match request.method() {
        "server/discover" => request.reply(&discovery()),
        _ => handler(request),
    };
    scripted(server).unwrap()
}

/// Connects to a server that gives `probed` to the probe, and agrees to any `initialize`.
fn negotiate(builder: &ClientBuilder, probed: Result<Value, RpcError>) -> Result<Revision, Error> {
    let server = move |mut request: Request<'_>| match (request.method(), &probed) {
        ("server/discover", Ok(result)) => request.reply(result),
        ("server/discover", Err(error)) => request.fail(error.clone()),
        _ => {
            let params: Value = request.decode().unwrap();
            request
                .reply(&json!({"protocolVersion": params["protocolVersion"], "capabilities": {}}));
        }
    };
    scripted_with(builder, server).map(|client| client.revision())
}

#[test]
fn any_error_that_is_not_modern_means_legacy() {
    for code in [-32601, -32602, -32600, -32000, -32002, 0, 500] {
        assert_eq!(
            negotiate(&builder(), Err(RpcError::new(code, "no"))).unwrap(),
            Revision::V2025_11_25
        );
    }
    assert_eq!(
        negotiate(&builder(), Ok(json!({}))).unwrap(),
        Revision::V2025_11_25
    );
    let modern_only = builder().revisions(&[Revision::V2026_07_28]);
    assert!(matches!(
        negotiate(&modern_only, Err(RpcError::method_not_found())),
        Err(Error::Rpc(_))
    ));
}

#[test]
fn a_modern_error_never_falls_back() {
    let unsupported =
        |versions| Err(RpcError::new(-32022, "no").with_data(&json!({"supported": versions})));
    let error = negotiate(&builder(), unsupported(["2099-01-01"])).unwrap_err();
    assert!(
        matches!(&error, Error::Protocol(text) if text.contains("2099-01-01")),
        "{error}"
    );
    assert_eq!(
        negotiate(&builder(), unsupported(["2025-06-18"])).unwrap(),
        Revision::V2025_06_18
    );
    assert!(matches!(
        negotiate(&builder(), Err(RpcError::new(-32021, "no"))),
        Err(Error::Rpc(_))
    ));
    assert_eq!(
        negotiate(&builder(), Ok(discovery())).unwrap(),
        Revision::V2026_07_28
    );
}

#[test]
fn initialize_must_agree_a_legacy_revision_that_is_allowed() {
    let builder = builder().revisions(&Revision::ALL[1..4]);
    for (answer, accepted) in [
        ("2025-03-26", true),
        ("2024-11-05", false),
        ("2026-07-28", false),
        ("1", false),
    ] {
        let server = move |request: Request<'_>| request.reply(&json!({"protocolVersion": answer}));
        match scripted_with(&builder, server) {
            Ok(client) => assert!(accepted && client.revision().name() == answer),
            Err(error) => assert!(!accepted && matches!(error, Error::Protocol(_)), "{error}"),
        }
    }
}

#[test]
fn a_modern_server_that_was_slow_to_start_is_probed_again() {
    let held = Arc::new(Mutex::new(Vec::new()));
    let server = move |request: Request<'_>| match request.method() {
        "server/discover" if held.lock().unwrap().is_empty() => {
            let held = held.clone();
            request.defer(move |responder| held.lock().unwrap().push(responder));
        }
        "server/discover" => request.reply(&discovery()),
        _ => request.fail(RpcError::method_not_found()),
    };
    let client = scripted_with(&builder().probe_timeout(Duration::from_millis(1)), server).unwrap();
    assert!(client.revision().is_modern());
}

#[test]
fn a_list_that_never_ends_is_refused() {
    let endless = discovered(|request| {
        let cursor = request.id().to_string();
        request.reply(&json!({"tools": [], "nextCursor": cursor}));
    });
    assert!(
        endless
            .list_tools()
            .wait()
            .unwrap_err()
            .to_string()
            .contains("10000 pages")
    );
}

#[test]
fn results_are_read_by_their_type() {
    let call = |result: &'static str| {
        let client =
            discovered(move |request| request.reply(&linewire::Json::parse(result).unwrap()));
        client.call_tool("any", &()).wait()
    };
    assert_eq!(
        call(r#"{"content":[{"type":"text","text":"a\ud83d"}]}"#)
            .unwrap()
            .text(),
        "a\u{fffd}"
    );
    assert_eq!(
        call(r#"{"content":[{"type":"hologram"}]}"#)
            .unwrap()
            .content()[0]
            .kind(),
        "hologram"
    );
    for invalid in [
        r#"{"resultType":1}"#,
        r#"{"content":{}}"#,
        r#"{"content":[],"isError":"true"}"#,
        "[]",
    ] {
        assert!(
            matches!(call(invalid), Err(Error::Protocol(_))),
            "{invalid}"
        );
    }
}

#[test]
fn params_keep_their_meta_and_must_be_objects() {
    let client = discovered(|request| {
        let params = request.params();
        request.reply(&params);
    });
    let sent: Value = client
        .request("x", &json!({"a": 1, "_meta": {"b": 2}}))
        .meta("c", 3)
        .wait()
        .unwrap();
    assert_eq!(
        [&sent["a"], &sent["_meta"]["b"], &sent["_meta"]["c"]],
        [1, 2, 3]
    );
    assert_eq!(
        sent["_meta"]["io.modelcontextprotocol/clientInfo"]["name"],
        "test"
    );
    assert!(
        client
            .request::<Value>("x", &[1])
            .wait()
            .unwrap_err()
            .to_string()
            .contains("object")
    );
    assert!(
        client
            .call_tool("x", "text")
            .wait()
            .unwrap_err()
            .to_string()
            .contains("object")
    );
}

#[test]
fn a_call_times_out_and_a_wait_on_the_loop_is_refused() {
    let client = builder().connect_in_process(&fixture::server()).unwrap();
    let outcome = client
        .call_tool("hang", &())
        .timeout(Duration::from_millis(1))
        .wait();
    assert!(matches!(outcome, Err(Error::Timeout)));

    let (inner, (report, reports)) = (client.clone(), mpsc::channel());
    let nested = move |_| report.send(inner.list_tools().wait()).unwrap();
    client
        .call_tool("steps", &())
        .on_progress(nested)
        .wait()
        .unwrap();
    assert!(matches!(
        reports.recv().unwrap(),
        Err(Error::Connection(linewire::Error::WouldDeadlock))
    ));

    client.close();
    assert!(matches!(
        client.list_tools().wait(),
        Err(Error::Connection(linewire::Error::Closed))
    ));
}

#[test]
fn subscriptions_are_independent_and_bounded() {
    for revision in [Revision::V2025_11_25, Revision::V2026_07_28] {
        let server = Server::new("s", "1");
        let client = builder()
            .revisions(&[revision])
            .connect_in_process(&server)
            .unwrap();
        let updated = |n: usize| Change::ResourceUpdated(format!("test://{n}"));
        let mut one = client.listen(Filter::new().with(updated(0))).unwrap();
        let mut many = client
            .listen((0..=1024).map(updated).fold(Filter::new(), Filter::with))
            .unwrap();
        let sync = || client.list_tools().wait().unwrap();

        (0..3).for_each(|_| server.resource_updated("test://0"));
        sync();
        assert_eq!(one.wait(Duration::ZERO).unwrap(), updated(0));
        assert!(
            matches!(one.wait(Duration::ZERO), Err(Error::Timeout)),
            "unread changes merge"
        );

        (1..=1024).for_each(|n| server.resource_updated(&format!("test://{n}")));
        sync();
        assert_eq!(many.wait(Duration::ZERO).unwrap(), Change::Missed);
        drop(many);
        sync();
        server.resource_updated("test://0");
        assert_eq!(one.wait(PATIENCE).unwrap(), updated(0));
    }
}

#[test]
fn a_server_can_refuse_or_tear_down_a_subscription() {
    let refusing = discovered(|request| request.fail(RpcError::internal("no")));
    assert!(matches!(
        refusing.listen(Filter::lists()),
        Err(Error::Rpc(_))
    ));

    let held = Arc::new(Mutex::new(Vec::new()));
    let client = discovered(move |mut request| {
        let (id, held) = (request.id(), held.clone());
        let meta =
            json!({"_meta": {"io.modelcontextprotocol/subscriptionId": id}, "notifications": {}});
        request
            .notify("notifications/subscriptions/acknowledged", &meta)
            .unwrap();
        request
            .notify("notifications/cancelled", &json!({"requestId": id}))
            .unwrap();
        request.defer(move |responder| held.lock().unwrap().push(responder));
    });
    let ended = client.listen(Filter::lists()).unwrap().wait(PATIENCE);
    assert!(matches!(
        ended,
        Err(Error::Connection(linewire::Error::Closed))
    ));
}

#[test]
fn raw_params_and_results_cross_unharmed() {
    use serde_json::value::RawValue;
    const MEMBERS: &str = r#"{"z":18446744073709551617,"a":"\ud83d""#;
    let server = Server::new("s", "1").method("x", |params: Box<RawValue>, _| Ok(params));
    let client = builder().connect_in_process(&server).unwrap();
    let params = RawValue::from_string(format!("{MEMBERS}}}")).unwrap();
    let result: Box<RawValue> = client.request("x", &params).wait().unwrap();
    assert!(result.get().starts_with(MEMBERS), "{result}");
}

#[test]
fn max_timeout_ends_a_call_that_keeps_making_progress() {
    let server =
        Server::new("busy", "1").tool(linewire_mcp::Tool::new("spin", "Spins"), |(), cx| {
            let steps = (1..).take_while(|_| !cx.wait_cancelled(Duration::from_millis(2)));
            steps.for_each(|step| cx.progress(f64::from(step), None, None));
        });
    let client = builder().connect_in_process(&server).unwrap();
    let call = client.call_tool("spin", &()).on_progress(|_| {});
    let call = call
        .timeout(Duration::MAX)
        .max_timeout(Duration::from_millis(50));
    assert!(matches!(call.wait(), Err(Error::Timeout)));
}
