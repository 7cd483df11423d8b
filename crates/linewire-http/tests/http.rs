//! The service, called as a router would call it, with no socket.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use axum::body::Body;
use http::request::{Builder, Parts};
use http::{HeaderMap, Request, StatusCode};
use http_body_util::BodyExt;
use linewire_http::HttpService;
use linewire_mcp::{
    Content, Context, Failure, InputRequired, Resource, RpcError, Server, Structured, Tool,
};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tower_service::Service;

const MODERN: &str = "2026-07-28";
const PATIENCE: Duration = Duration::from_secs(60);

async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future)
        .await
        .expect("it took too long")
}

/// A response, whose body is one JSON message or a stream of events.
struct Reply {
    status: StatusCode,
    headers: HeaderMap,
    body: Body,
    messages: VecDeque<Value>,
}

impl Reply {
    async fn next(&mut self) -> Value {
        while self.messages.is_empty() {
            let frame = soon(self.body.frame())
                .await
                .expect("another message")
                .unwrap();
            let text = String::from_utf8(frame.into_data().unwrap().into()).unwrap();
            let lines = text.lines().map(|line| line.trim_start_matches("data: "));
            let messages = lines.filter(|line| line.starts_with('{'));
            self.messages
                .extend(messages.map(|line| line.parse::<Value>().unwrap()));
        }
        self.messages.pop_front().unwrap()
    }

    async fn text(&mut self) -> String {
        let message = self.next().await;
        let text = message["result"]["content"][0]["text"].as_str();
        text.unwrap_or_else(|| panic!("no text: {message}")).into()
    }
}

fn post() -> Builder {
    Request::post("/mcp")
        .header("content-type", "application/json")
        .header("accept", "application/json, text/event-stream")
}

fn local() -> Builder {
    post().header("host", "localhost:8000")
}

async fn send(service: &HttpService, head: Builder, message: Value) -> Reply {
    let request = head.body(Body::from(message.to_string())).unwrap();
    let (head, body) = soon(service.clone().call(request))
        .await
        .unwrap()
        .into_parts();
    Reply {
        status: head.status,
        headers: head.headers,
        body: Body::new(body),
        messages: VecDeque::new(),
    }
}

fn request(id: u32, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

async fn stateless(
    service: &HttpService,
    mut head: Builder,
    method: &str,
    mut params: Value,
) -> Reply {
    head = head
        .header("mcp-protocol-version", MODERN)
        .header("mcp-method", method);
    if let Some(name) = params["name"].as_str() {
        head = head.header("mcp-name", name);
    }
    let meta = &mut params["_meta"];
    meta["io.modelcontextprotocol/protocolVersion"] = json!(MODERN);
    meta["io.modelcontextprotocol/clientCapabilities"] = json!({"elicitation": {}});
    send(service, head, request(1, method, params)).await
}

/// Opens a session, and returns what starts each of its requests.
async fn session(service: &HttpService) -> impl Fn() -> Builder + use<> {
    let params = json!({
        "protocolVersion": "2025-11-25",
        "capabilities": {"elicitation": {}},
        "clientInfo": {"name": "test", "version": "0"},
    });
    let mut reply = send(service, local(), request(0, "initialize", params)).await;
    assert_eq!(
        reply.next().await["result"]["serverInfo"]["name"],
        "fixture"
    );
    let id = reply.headers["mcp-session-id"].clone();
    let head = move || {
        local()
            .header("mcp-session-id", &id)
            .header("mcp-protocol-version", "2025-11-25")
    };
    let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    assert_eq!(
        send(service, head(), initialized).await.status,
        StatusCode::ACCEPTED
    );
    head
}

#[derive(Clone)]
struct User(&'static str);

fn whoami((): (), cx: Context) -> String {
    let parts = cx.extension::<Parts>().unwrap();
    let user = parts.extensions.get::<User>().map(|user| user.0);
    format!("{user:?} {:?}", parts.headers.get("x-tenant"))
}

/// Asks two questions, one after the other.
fn interview((): (), cx: Context) -> Result<String, Failure> {
    let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}});
    let ask = |key| {
        let form = json!({"message": key, "requestedSchema": schema});
        InputRequired::new().with_request(key, "elicitation/create", form)
    };
    let answer = |key| {
        cx.input(key)
            .map(|answer| answer["content"]["text"].to_string())
    };
    match (cx.input_state(), answer("name"), answer("colour")) {
        (Some(name), _, Some(colour)) => Ok(format!("{name} likes {colour}")),
        (_, Some(name), _) => Err(ask("colour").with_state(name).into()),
        _ => Err(ask("name").into()),
    }
}

fn count((): (), cx: Context) -> &'static str {
    cx.progress(1.0, Some(2.0), None);
    "counted"
}

fn accepted(text: &str) -> Value {
    json!({"action": "accept", "content": {"text": text}})
}

fn fixture() -> Server {
    let region = json!({"type": "string", "x-mcp-header": "Region"});
    let schema = json!({"type": "object", "properties": {"region": region}});
    Server::new("fixture", "1.0.0")
        .tool(Tool::new("whoami", ""), whoami)
        .tool(Tool::new("interview", ""), interview)
        .tool(
            Tool::new("route", "").with("inputSchema", schema),
            |_: Value, _| "routed",
        )
        .tool(Tool::new("link", ""), |(), _| {
            Content::link(Resource::new("t://a", "a"))
        })
        .tool(Tool::new("count", ""), count)
        .tool_on_loop(Tool::new("count_on_loop", ""), count)
        .resource(Resource::new("t://a", "a"), |_| "text")
}

#[tokio::test]
async fn each_call_sees_the_headers_and_extensions_of_its_own_request() {
    let service = HttpService::new(&fixture());
    let call = json!({"name": "whoami"});
    let head = local().header("x-tenant", "a").extension(User("ada"));
    let mut reply = stateless(&service, head, "tools/call", call.clone()).await;
    assert_eq!(reply.text().await, r#"Some("ada") Some("a")"#);

    let head = session(&service).await;
    let mut first = send(
        &service,
        head().extension(User("bob")),
        request(1, "tools/call", call.clone()),
    )
    .await;
    let mut second = send(
        &service,
        head().header("x-tenant", "c"),
        request(2, "tools/call", call),
    )
    .await;
    assert_eq!(second.text().await, r#"None Some("c")"#);
    assert_eq!(first.text().await, r#"Some("bob") None"#);
}

#[tokio::test]
async fn a_foreign_host_or_origin_is_refused_until_it_is_allowed() {
    let strict = HttpService::new(&fixture());
    let wider = strict
        .clone()
        .allow_host("mcp.example")
        .allow_origin("https://app.example:443");
    for (host, origin, by_default, when_wider) in [
        ("127.0.0.1:8000", None, 200, 200),
        ("localhost:8000", Some("http://localhost:8000"), 200, 200),
        ("localhost:8000", Some("http://localhost:9000"), 403, 403),
        ("localhost:8000", Some("null"), 403, 403),
        ("localhost:8000", Some("https://app.example"), 403, 200),
        ("mcp.example", None, 403, 200),
        ("other.example", Some("http://other.example"), 403, 403),
    ] {
        for (service, status) in [(&strict, by_default), (&wider, when_wider)] {
            let head = post().header("host", host);
            let head = origin
                .into_iter()
                .fold(head, |head, it| head.header("origin", it));
            let reply = stateless(service, head, "tools/list", json!({})).await;
            assert_eq!(reply.status, status, "{host} {origin:?}");
        }
    }
}

#[tokio::test]
async fn a_parameter_header_has_to_match_its_argument() {
    let service = HttpService::new(&fixture());
    for (header, status) in [("eu", 200), ("us", 400)] {
        let call = json!({"name": "route", "arguments": {"region": "eu"}});
        let head = local().header("mcp-param-region", header);
        assert_eq!(
            stateless(&service, head, "tools/call", call).await.status,
            status
        );
    }
}

#[tokio::test]
async fn two_replicas_with_one_key_take_turns_at_a_call_of_three_rounds() {
    let replica = |key| HttpService::new(&fixture().state_key([key; 32]));
    let (replicas, stranger) = ([replica(1), replica(1)], replica(2));
    let mut call = json!({"name": "interview"});
    for (replica, (key, answer)) in replicas.iter().zip([("name", "Ada"), ("colour", "red")]) {
        let reply = stateless(replica, local(), "tools/call", call.clone())
            .await
            .next()
            .await;
        assert!(reply["result"]["inputRequests"][key].is_object(), "{reply}");
        call["requestState"] = reply["result"]["requestState"].clone();
        call["inputResponses"] = json!({key: accepted(answer)});
    }
    let refused = stateless(&stranger, local(), "tools/call", call.clone())
        .await
        .next()
        .await;
    assert_eq!(refused["error"]["code"], -32602);
    let mut reply = stateless(&replicas[0], local(), "tools/call", call).await;
    assert_eq!(reply.text().await, r#""Ada" likes "red""#);
}

#[tokio::test]
async fn each_question_goes_on_the_stream_of_its_own_call() {
    let service = HttpService::new(&fixture());
    let head = session(&service).await;
    let mut calls = Vec::new();
    for id in 1..=3 {
        calls.push(
            send(
                &service,
                head(),
                request(id, "tools/call", json!({"name": "interview"})),
            )
            .await,
        );
    }
    for key in ["name", "colour"] {
        for (index, call) in calls.iter_mut().enumerate() {
            let question = call.next().await;
            assert_eq!(question["params"]["message"], key);
            let result = accepted(&format!("{key} {index}"));
            send(
                &service,
                head(),
                json!({"jsonrpc": "2.0", "id": question["id"], "result": result}),
            )
            .await;
        }
    }
    for (index, call) in calls.iter_mut().enumerate() {
        assert_eq!(
            call.text().await,
            format!(r#""name {index}" likes "colour {index}""#)
        );
    }
}

#[tokio::test]
async fn the_requests_of_a_session_share_its_client_and_its_state() {
    let (heard, mut hearings) = mpsc::unbounded_channel();
    let server = fixture()
        // rmcp would wait for ever to send this during `initialize`.
        .middleware(|_, cx| Ok(cx.notify("fixture/seen", &json!({}))?))
        .notification("fixture/hello", move |it| {
            heard.send(it.params().unwrap().text().to_owned()).unwrap()
        })
        .tool(Tool::new("tally", ""), |(), cx: Context| {
            let count = cx.connection_state::<AtomicU32>().fetch_add(1, Relaxed);
            format!("{} {count}", cx.client_info().unwrap().name())
        });
    let service = HttpService::new(&server);
    let sessions = [session(&service).await, session(&service).await];
    for (id, session, text) in [(1, 0, "test 0"), (2, 0, "test 1"), (3, 1, "test 0")] {
        let call = request(id, "tools/call", json!({"name": "tally"}));
        assert_eq!(
            send(&service, sessions[session](), call).await.text().await,
            text
        );
    }
    let hello = json!({"jsonrpc": "2.0", "method": "fixture/hello", "params": {"n": 1}});
    send(&service, sessions[0](), hello).await;
    assert_eq!(soon(hearings.recv()).await.unwrap(), r#"{"n":1}"#);
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_of_every_size_at_once_each_get_their_own_reply() {
    let echo = |arguments: Value, _| {
        arguments["text"]
            .as_str()
            .map(String::from)
            .ok_or("no text")
    };
    let service = HttpService::new(&fixture().tool(Tool::new("echo", ""), echo));
    let head = session(&service).await;
    let mut calls = JoinSet::new();
    for id in 0..40 {
        let (service, head) = (service.clone(), head());
        calls.spawn(async move {
            let text = format!("{id}é\n").repeat(1 << (id / 2).min(18));
            let call = json!({"name": "echo", "arguments": {"text": text}});
            let mut reply = match id % 2 {
                0 => send(&service, head, request(id + 1, "tools/call", call)).await,
                _ => stateless(&service, local(), "tools/call", call).await,
            };
            assert!(reply.text().await == text, "the reply to call {id} differs");
        });
    }
    calls.join_all().await;
}

#[tokio::test]
async fn a_result_that_rmcp_cannot_hold_is_an_error_that_says_so() {
    let server = fixture().method("tools/list", |_: Value, _| Ok(json!({"tools": 1})));
    let mut reply = stateless(&HttpService::new(&server), local(), "tools/list", json!({})).await;
    let message = reply.next().await["error"]["message"].to_string();
    assert!(message.contains("rmcp's types cannot hold"), "{message}");
}

#[tokio::test]
async fn progress_comes_before_the_result_in_both_eras() {
    let service = HttpService::new(&fixture());
    let head = session(&service).await;
    for (id, tool) in [(1, "count"), (2, "count_on_loop")] {
        let call = json!({"name": tool, "_meta": {"progressToken": tool}});
        for mut reply in [
            send(&service, head(), request(id, "tools/call", call.clone())).await,
            stateless(&service, local(), "tools/call", call).await,
        ] {
            assert_eq!(reply.next().await["params"]["progressToken"], tool);
            assert_eq!(reply.text().await, "counted");
        }
    }
}

#[tokio::test]
async fn numbers_keep_their_digits_in_both_directions() {
    let server = fixture().tool(Tool::new("echo", ""), |arguments: Value, _| {
        Structured(arguments)
    });
    let numbers = json!({"double": 0.21291890726713458, "most": u64::MAX, "least": i64::MIN});
    let call = json!({"name": "echo", "arguments": numbers});
    let reply = stateless(&HttpService::new(&server), local(), "tools/call", call)
        .await
        .next()
        .await;
    assert_eq!(reply["result"]["structuredContent"], numbers);
    let text = reply["result"]["content"][0]["text"].as_str().unwrap();
    assert!(text.contains("0.21291890726713458"), "{text}");
}

#[tokio::test]
async fn a_bad_body_or_a_panic_costs_only_its_own_request() {
    let server = fixture().tool(Tool::new("panic", ""), |(), _| -> String {
        panic!("on purpose")
    });
    let service = HttpService::new(&server);
    let head = session(&service).await;
    let too_large = request(1, "ping", json!({"padding": "x".repeat(4 << 20)})).to_string();
    for body in ["", "{", "[]", "\"text\"", &too_large] {
        let request = head().body(Body::from(body.to_owned())).unwrap();
        let status = soon(service.clone().call(request)).await.unwrap().status();
        assert!(status.is_client_error(), "{status} for {body:.20}");
    }
    let call = |id, tool| {
        send(
            &service,
            head(),
            request(id, "tools/call", json!({"name": tool})),
        )
    };
    assert_eq!(call(2, "panic").await.next().await["error"]["code"], -32603);
    assert_eq!(call(3, "count").await.text().await, "counted");
}

#[tokio::test]
async fn the_state_of_a_session_is_dropped_when_it_ends() {
    let (sender, mut receiver) = mpsc::channel::<()>(1);
    let sender = Mutex::new(Some(sender));
    let server = fixture().tool(Tool::new("keep", ""), move |(), cx: Context| {
        let kept = cx.connection_state::<Mutex<Option<mpsc::Sender<()>>>>();
        *kept.lock().unwrap() = sender.lock().unwrap().take();
        "kept"
    });
    let service = HttpService::new(&server);
    let head = session(&service).await;
    send(
        &service,
        head(),
        request(1, "tools/call", json!({"name": "keep"})),
    )
    .await
    .text()
    .await;
    assert!(!receiver.is_closed());
    send(&service, head().method("DELETE"), Value::Null).await;
    assert_eq!(soon(receiver.recv()).await, None);
}

#[tokio::test]
async fn a_call_is_cancelled_by_a_disconnect_by_a_notification_and_by_the_end_of_its_session() {
    let (cancelled, mut cancellations) = mpsc::unbounded_channel();
    let server = fixture().tool(Tool::new("wait", ""), move |(), cx: Context| {
        cx.progress(0.0, None, None);
        if cx.wait_cancelled(PATIENCE) {
            cancelled.send(()).unwrap();
        }
        "cancelled"
    });
    let service = HttpService::new(&server);
    let call = json!({"name": "wait", "_meta": {"progressToken": 1}});
    drop(stateless(&service, local(), "tools/call", call.clone()).await);
    soon(cancellations.recv()).await.unwrap();

    let head = session(&service).await;
    let cancel =
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}});
    for (id, ending) in [(1, head()), (2, head().method("DELETE"))] {
        let mut reply = send(&service, head(), request(id, "tools/call", call.clone())).await;
        reply.next().await;
        send(&service, ending, cancel.clone()).await;
        soon(cancellations.recv()).await.unwrap();
    }
}

#[tokio::test]
async fn a_change_right_after_subscribing_is_announced_in_both_eras() {
    let server = fixture();
    let service = HttpService::new(&server);
    let filter =
        json!({"notifications": {"resourceSubscriptions": ["t://a"], "toolsListChanged": true}});
    let mut modern = stateless(&service, local(), "subscriptions/listen", filter).await;
    server.resource_updated("t://a");
    assert_eq!(
        modern.next().await["method"],
        "notifications/subscriptions/acknowledged"
    );
    let update = modern.next().await;
    assert_eq!(update["params"]["uri"], "t://a");
    assert_eq!(
        update["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"],
        1
    );

    let head = session(&service).await;
    let mut legacy = send(&service, head().method("GET"), Value::Null).await;
    let subscribe = request(1, "resources/subscribe", json!({"uri": "t://a"}));
    send(&service, head(), subscribe).await.next().await;
    server.resource_updated("t://a");
    server.remove_tool("link");
    for stream in [&mut legacy, &mut modern] {
        assert_eq!(
            stream.next().await["method"],
            "notifications/resources/updated"
        );
        assert_eq!(
            stream.next().await["method"],
            "notifications/tools/list_changed"
        );
    }
}

#[tokio::test]
async fn without_sessions_an_older_client_is_served_in_the_revision_of_its_header() {
    let service = HttpService::new(&fixture()).configure(|it| it.legacy_session_mode = false);
    for (revision, kind) in [("2025-03-26", "text"), ("2025-06-18", "resource_link")] {
        let head = local().header("mcp-protocol-version", revision);
        let mut reply = send(
            &service,
            head,
            request(1, "tools/call", json!({"name": "link"})),
        )
        .await;
        assert_eq!(reply.next().await["result"]["content"][0]["type"], kind);
    }
}

#[tokio::test]
async fn no_request_goes_around_the_middleware() {
    let server = fixture().middleware(|_, cx| match cx.extension::<Parts>() {
        Some(parts) if parts.headers.contains_key("authorization") => Ok(()),
        _ => Err(RpcError::new(4010, "who are you?").into()),
    });
    let service = HttpService::new(&server);
    for (method, params) in [
        ("server/discover", json!({})),
        ("tools/list", json!({})),
        ("tools/call", json!({"name": "link"})),
        ("prompts/list", json!({})),
        ("resources/templates/list", json!({})),
        ("other/method", json!({})),
    ] {
        let refused = stateless(&service, local(), method, params.clone())
            .await
            .next()
            .await;
        assert_eq!(refused["error"]["code"], 4010, "{method}");
        let head = local().header("authorization", "yes");
        let served = stateless(&service, head, method, params).await.next().await;
        assert_ne!(served["error"]["code"], 4010, "{method}");
    }
    let filter = json!({"notifications": {"toolsListChanged": true}});
    let mut stream = stateless(&service, local(), "subscriptions/listen", filter).await;
    server.remove_tool("link");
    assert_eq!(
        stream.next().await["method"],
        "notifications/subscriptions/acknowledged"
    );
    assert_eq!(stream.next().await["error"]["code"], 4010);
}

#[tokio::test]
async fn the_handshake_and_the_list_of_revisions_agree_with_what_rmcp_serves() {
    let service = HttpService::new(&fixture());
    let mut reply = stateless(&service, local(), "server/discover", json!({})).await;
    let listed = reply.next().await["result"]["supportedVersions"].take();
    let revisions = [
        "2024-11-05",
        "2025-03-26",
        "2025-06-18",
        "2025-11-25",
        MODERN,
    ];
    assert_eq!(listed, json!(revisions));
    for wanted in revisions.into_iter().chain(["1999-01-01"]) {
        let client = json!({"name": "test", "version": "0"});
        let params = json!({"protocolVersion": wanted, "capabilities": {}, "clientInfo": client});
        let mut reply = send(&service, local(), request(0, "initialize", params)).await;
        let agreed = if revisions[..4].contains(&wanted) {
            wanted
        } else {
            "2025-11-25"
        };
        assert_eq!(reply.next().await["result"]["protocolVersion"], agreed);
    }
    let reply = stateless(&service, local(), "initialize", json!({})).await;
    assert_eq!(reply.status, StatusCode::NOT_FOUND);
}
