//! Every kind of message that either side writes, against the official schema of each revision.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, mpsc};

use linewire::{Config, Connection, LoopThread, Wire};
use linewire_mcp::{Change, Client, Error, Filter, Prompt, Resource, Revision, Tool};
use serde_json::{Value, json};

use crate::spec::{Schema, Side};
use crate::{PATIENCE, fixture, raw};

type Transcript = Arc<Mutex<Vec<(Side, Value)>>>;

/// Notes each line before it is passed on.
struct Tap {
    pipe: io::PipeWriter,
    side: Side,
    line: Vec<u8>,
    transcript: Transcript,
}

impl Write for Tap {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for &byte in bytes {
            self.line.push(byte);
            if byte == b'\n' {
                let message = serde_json::from_slice(&std::mem::take(&mut self.line)).unwrap();
                self.transcript.lock().unwrap().push((self.side, message));
            }
        }
        self.pipe.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Our client uses every feature of our server, and checks what it gets.
fn converse(revision: Revision) -> Vec<(Side, Value)> {
    let transcript = Transcript::default();
    let ((server_in, client_out), (client_in, server_out)) =
        (io::pipe().unwrap(), io::pipe().unwrap());
    let wire = |input, pipe, side| {
        Wire::from_blocking(
            input,
            Tap {
                pipe,
                side,
                line: Vec::new(),
                transcript: transcript.clone(),
            },
        )
        .unwrap()
    };
    let server = fixture::server().page_size(4);
    let connection = Connection::server(Config::new());
    let server_peer = LoopThread::new().unwrap().add(
        wire(server_in, server_out, Side::Server),
        connection,
        server.handler(),
    );
    let client = Client::builder("test", "1")
        .revisions(&[revision])
        .capability("roots", json!({}))
        .capability("sampling", json!({}))
        .on_request(|request| {
            let answer = fixture::answer(request.method());
            request.reply(&answer);
        })
        .connect(wire(client_in, client_out, Side::Client), Config::new())
        .unwrap();
    assert_eq!(client.revision(), revision);
    assert_eq!(client.server_info().unwrap().version(), "1.2.3");
    assert_eq!(client.instructions().unwrap(), "Try everything.");
    assert_eq!(client.server_capabilities()["resources"]["subscribe"], true);

    use_tools(&client);
    use_resources_and_prompts(&client);
    if !revision.is_modern() {
        server_peer.call::<Value>("ping", &()).unwrap();
        client.request::<Value>("ping", &()).wait().unwrap();
        client
            .request::<Value>("logging/setLevel", &json!({"level": "info"}))
            .wait()
            .unwrap();
    }

    let updated = Change::ResourceUpdated("test://text".into());
    let mut changes = client
        .listen(Filter::lists().with(updated.clone()))
        .unwrap();
    server.tool(Tool::new("late", "Added"), |(), _| ());
    server.resource(Resource::new("test://late", "late"), |_| "");
    server.prompt(Prompt::new("late", "Added"), |(), _| "");
    server.resource_updated("test://bytes");
    server.resource_updated("test://text");
    for change in [Change::Tools, Change::Resources, Change::Prompts, updated] {
        assert_eq!(changes.wait(PATIENCE).unwrap(), change);
    }
    drop(changes);

    let mut last = client.listen(Filter::new()).unwrap();
    client.list_prompts().wait().unwrap();
    server_peer.close();
    assert!(matches!(
        last.wait(PATIENCE),
        Err(Error::Connection(linewire::Error::Closed))
    ));
    transcript.lock().unwrap().clone()
}

fn use_tools(client: &Client) {
    assert_eq!(client.list_tools().wait().unwrap().len(), 9);
    let call = |name, arguments: Value| client.call_tool(name, &arguments).wait().unwrap();
    assert_eq!(
        call("first", json!({"corners": [{"x": 1, "y": 2}]})).text(),
        r#"{"x":1,"y":2}"#
    );
    assert!(call("first", json!({"corners": []})).is_error());
    assert_eq!(call("numbers", json!({})).text(), "[0.1,2.0]");
    assert_eq!(
        call("kinds", json!({})).content()[1].to_bytes().unwrap(),
        [1, 2, 3]
    );
    assert_eq!(call("echo", json!({"text": "a\n\"é"})).text(), "a\n\"é");
    assert!(call("echo", json!({})).is_error());
    assert_eq!(
        call("measure", json!({"text": "a\nb"})).text(),
        r#"{"x":3,"y":2}"#
    );
    assert!(call("nothing", Value::Null).content().is_empty());
    assert!(
        matches!(client.call_tool("absent", &()).wait(), Err(Error::Rpc(e)) if e.code() == -32602)
    );

    let (report, reports) = mpsc::channel();
    let steps = report.clone();
    client
        .call_tool("steps", &())
        .on_progress(move |p| steps.send(p.progress()).unwrap())
        .wait()
        .unwrap();
    assert_eq!(Vec::from_iter(reports.try_iter()), [1.0, 2.0]);
    let hanging = client
        .call_tool("hang", &())
        .on_progress(move |p| report.send(p.progress()).unwrap())
        .send();
    reports.recv_timeout(PATIENCE).unwrap();
    drop(hanging);

    let mut outcome = client.call_tool("ask", &()).wait();
    while let Err(Error::InputRequired(input)) = &outcome {
        assert!(client.revision().is_modern());
        let answers = input
            .requests()
            .map(|(key, request)| (key, fixture::answer(request.method())));
        outcome = client
            .call_tool("ask", &())
            .answering(input, answers)
            .wait();
    }
    assert_eq!(outcome.unwrap().text(), "file:///root sampled");
}

fn use_resources_and_prompts(client: &Client) {
    assert_eq!(
        client.list_resources().wait().unwrap()[1].uri(),
        "test://bytes"
    );
    assert_eq!(
        client.list_resource_templates().wait().unwrap()[0].name(),
        "repeat"
    );
    let read = |uri| client.read_resource(uri).wait();
    assert_eq!(
        read("test://text").unwrap()[0].mime_type(),
        Some("text/plain")
    );
    assert_eq!(
        read("test://bytes").unwrap()[0].to_bytes().unwrap(),
        [0, 255]
    );
    assert_eq!(
        read("test://repeat/a%20?times=2").unwrap()[0].as_text(),
        Some("a a ")
    );
    assert!(matches!(read("test://absent"), Err(Error::Rpc(_))));

    assert_eq!(client.list_prompts().wait().unwrap().len(), 2);
    let prompt = client
        .get_prompt("repeat", &json!({"word": "ha", "times": "2"}))
        .wait()
        .unwrap();
    assert_eq!(prompt.messages()[0].content().as_text(), Some("haha"));
    assert_eq!(
        client
            .get_prompt("kinds", &())
            .wait()
            .unwrap()
            .messages()
            .len(),
        5
    );

    let params = json!({"ref": {"type": "ref/prompt", "name": "repeat"}, "argument": {"name": "word", "value": ""}});
    let completed: Value = client
        .request("completion/complete", &params)
        .wait()
        .unwrap();
    assert_eq!(completed["completion"]["values"][0], "one");
}

const BOTH_ERAS: &str = "CallToolRequest CallToolResult CancelledNotification CompleteRequest \
    CompleteResult GetPromptRequest GetPromptResult ListPromptsRequest ListPromptsResult \
    ListResourceTemplatesRequest ListResourceTemplatesResult ListResourcesRequest ListResourcesResult \
    ListToolsRequest ListToolsResult ProgressNotification PromptListChangedNotification \
    ReadResourceRequest ReadResourceResult ResourceListChangedNotification \
    ResourceUpdatedNotification ToolListChangedNotification";
const LEGACY: &str = "CreateMessageRequest CreateMessageResult EmptyResult InitializeRequest \
    InitializeResult InitializedNotification ListRootsRequest ListRootsResult PingRequest \
    SetLevelRequest SubscribeRequest UnsubscribeRequest";
const MODERN: &str = "DiscoverRequest DiscoverResult InputRequiredResult \
    SubscriptionsAcknowledgedNotification SubscriptionsListenRequest SubscriptionsListenResult";

#[test]
fn a_whole_conversation_runs_in_every_revision() {
    for &revision in Revision::ALL {
        let transcript = converse(revision);
        let replies = transcript
            .iter()
            .filter(|(side, message)| *side == Side::Server && message.get("method").is_none());
        assert!(replies.count() > 10, "{revision}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn a_whole_conversation_fits_the_shared_schema_of_every_revision() {
    for &revision in Revision::ALL {
        let transcript = converse(revision);
        let mut schema = Schema::load(revision);
        let used = schema.check(&transcript);
        let era = if revision.is_modern() { MODERN } else { LEGACY };
        for name in BOTH_ERAS.split(' ').chain(era.split(' ')) {
            assert!(used.contains(name), "{revision}: no {name} was written");
        }
        assert!(
            schema
                .validate(
                    "CallToolResult",
                    &json!({"resultType": "complete", "content": [{}]})
                )
                .is_err()
        );
    }
}

#[test]
#[ignore = "needs ../shared"]
fn modern_errors_fit_the_shared_schema() {
    let mut schema = Schema::load(Revision::V2026_07_28);
    let mut client = raw::open(&fixture::server(), Revision::V2026_07_28);
    client.tool("ask", json!({}));
    client.send_line("oops");
    client.receive();
    client.meta.as_mut().unwrap()["io.modelcontextprotocol/protocolVersion"] = "1900-01-01".into();
    client.call("tools/list", json!({}));
    let used = schema.check(&client.transcript);
    for name in [
        "MissingRequiredClientCapabilityError",
        "UnsupportedProtocolVersionError",
        "JSONRPCErrorResponse",
    ] {
        assert!(used.contains(name), "{name}");
    }
}

#[test]
fn only_2025_03_26_serves_a_batch() {
    let batch = r#"[{"jsonrpc":"2.0","id":1,"method":"ping"},
        {"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"kinds"}}]"#;
    for &revision in Revision::ALL {
        let mut client = raw::open(&fixture::server(), revision);
        client.send_line(&batch.replace('\n', ""));
        if revision != Revision::V2025_03_26 && revision < Revision::V2025_11_25 {
            // These revisions have no form for an error without an id.
            for id in [1, 2] {
                let reply = client.receive();
                assert_eq!(
                    (&reply["error"]["code"], &reply["id"]),
                    (&json!(-32600), &json!(id))
                );
            }
            client.assert_quiet();
            continue;
        }
        let reply = client.receive();
        if revision != Revision::V2025_03_26 {
            assert_eq!(
                (&reply["error"]["code"], reply.get("id")),
                (&json!(-32600), None)
            );
            continue;
        }
        assert_eq!(reply.as_array().unwrap().len(), 2);
        assert!(reply[0]["result"].is_object() && reply[1]["result"].is_object());
    }
}

/// The schemas allow unknown members, so they cannot tell a later revision's from a peer's own.
#[test]
fn each_revision_gets_only_its_own_members() {
    let keys = |value: &Value| Vec::from_iter(value.as_object().unwrap().keys().cloned()).join(" ");
    let expected = [
        (
            "description inputSchema name",
            "text image resource resource text",
            [false, false],
        ),
        (
            "annotations description inputSchema name",
            "text image audio resource text",
            [false, false],
        ),
        (
            "annotations description inputSchema name outputSchema title",
            "text image audio resource resource_link",
            [true, false],
        ),
        (
            "annotations description icons inputSchema name outputSchema title",
            "text image audio resource resource_link",
            [true, false],
        ),
        (
            "annotations description icons inputSchema name outputSchema title",
            "text image audio resource resource_link",
            [true, true],
        ),
    ];
    for (&revision, (members, kinds, [objects, arrays])) in Revision::ALL.iter().zip(expected) {
        let mut client = raw::open(&fixture::server(), revision);
        let list = client.call("tools/list", json!({}))["result"].take();
        assert_eq!(keys(&list["tools"][0]), members);
        assert_eq!(list["tools"][1].get("outputSchema").is_some(), arrays);
        assert_eq!(
            keys(&list),
            if revision.is_modern() {
                "_meta cacheScope resultType tools ttlMs"
            } else {
                "tools"
            }
        );

        let content = client.tool("kinds", json!({}))["result"]["content"].take();
        let found = content
            .as_array()
            .unwrap()
            .iter()
            .map(|block| block["type"].as_str().unwrap());
        assert_eq!(Vec::from_iter(found).join(" "), kinds);

        let mut structured = |name, arguments| {
            client.tool(name, arguments)["result"]
                .get("structuredContent")
                .cloned()
        };
        let point = json!({"x": 1, "y": 1});
        assert_eq!(
            structured("first", json!({"corners": [point]})),
            objects.then(|| point.clone())
        );
        assert_eq!(
            structured("measure", json!({"text": "a"})),
            objects.then_some(point)
        );
        assert_eq!(
            structured("numbers", json!({})),
            arrays.then(|| json!([0.1, 2.0]))
        );
    }
}
