//! The official examples of the messages that we read are read.

use std::sync::mpsc;

use linewire::{Request, RpcError};
use linewire_mcp::{
    Change, Content, Error, Filter, InputRequired, Progress, Prompt, Resource, ResourceContents,
    Revision, Tool,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::client::{discovered, scripted};
use crate::{PATIENCE, fixture, raw, spec};

struct Examples(Vec<Value>);

impl Examples {
    fn load() -> Self {
        let text = spec::read("mcp-2026-07-28.examples.jsonl");
        Self(
            text.lines()
                .map(|line| serde_json::from_str(line).unwrap())
                .collect(),
        )
    }

    fn of(&self, kind: &str) -> Vec<Value> {
        let found = Vec::from_iter(
            self.0
                .iter()
                .filter(|e| e["type"] == kind)
                .map(|e| e["value"].clone()),
        );
        assert!(!found.is_empty(), "no example of {kind}");
        found
    }

    /// The examples of a result, alone and inside a response.
    fn results(&self, kind: &str) -> Vec<Value> {
        let inside = self
            .of(&format!("{kind}Response"))
            .into_iter()
            .map(|mut response| response["result"].take());
        self.of(kind).into_iter().chain(inside).collect()
    }

    fn round_trip<T: Serialize + DeserializeOwned>(&self, kinds: &str) {
        for example in kinds.split(' ').flat_map(|kind| self.of(kind)) {
            assert_eq!(
                json!(serde_json::from_value::<T>(example.clone()).unwrap()),
                example
            );
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn types_keep_every_member_of_the_shared_examples() {
    let examples = Examples::load();
    examples.round_trip::<Tool>("Tool");
    examples.round_trip::<Resource>("Resource");
    examples.round_trip::<Content>(
        "TextContent ImageContent AudioContent EmbeddedResource ResourceLink",
    );
    examples.round_trip::<ResourceContents>("TextResourceContents BlobResourceContents");
}

#[test]
#[ignore = "needs ../shared"]
fn the_server_serves_the_shared_requests() {
    let examples = Examples::load();
    let server = fixture::server();
    let mut client = raw::connect(&server);
    let mut requests = Vec::new();
    for kind in "Discover ListTools ListResources ListResourceTemplates ListPrompts CallTool ReadResource GetPrompt Complete".split(' ') {
        requests.extend(examples.of(&format!("{kind}Request")));
    }
    for (kind, method) in [
        ("CallTool", "tools/call"),
        ("GetPrompt", "prompts/get"),
        ("Complete", "completion/complete"),
    ] {
        let params = examples.of(&format!("{kind}RequestParams"));
        requests.extend(
            params
                .into_iter()
                .map(|params| json!({"id": 1, "method": method, "params": params})),
        );
    }
    for request in requests {
        let params = &request["params"];
        let name = params["name"].as_str().unwrap_or("unnamed");
        server.tool(Tool::new(name, ""), |arguments: Value, _| {
            arguments.to_string()
        });
        server.prompt(Prompt::new(name, ""), |arguments: Value, _| {
            arguments.to_string()
        });
        server.resource(
            Resource::new(params["uri"].as_str().unwrap_or("test://any"), name),
            |_| "found",
        );
        client.send(request.clone());
        let reply = client.receive();
        assert_eq!(
            (&reply["id"], &reply["result"]["resultType"]),
            (&request["id"], &json!("complete")),
            "{reply}"
        );
        if let Some(arguments) = params.get("arguments") {
            assert!(
                reply
                    .to_string()
                    .contains(&json!(arguments.to_string()).to_string()),
                "{reply}"
            );
        }
    }

    let listen = examples.of("SubscriptionsListenRequest").remove(0);
    client.send(listen.clone());
    assert_eq!(
        client.receive(),
        examples.of("SubscriptionsAcknowledgedNotification")[0]
    );
    client.end_input();
    let mut ended = client.receive();
    let meta = ended["result"]["_meta"].as_object_mut().unwrap();
    meta.remove("io.modelcontextprotocol/serverInfo").unwrap();
    assert_eq!(ended, examples.of("SubscriptionsListenResultResponse")[0]);
}

#[test]
#[ignore = "needs ../shared"]
fn the_server_reads_the_shared_answers_capabilities_and_cancellations() {
    let examples = Examples::load();
    let server = fixture::server().tool(Tool::new("show", ""), |(), cx| {
        let Some(answer) = cx.input("github_login") else {
            let form =
                json!({"message": "Who?", "requestedSchema": {"type": "object", "properties": {}}});
            return Err(InputRequired::new().with_request(
                "github_login",
                "elicitation/create",
                form,
            ));
        };
        Ok(json!([answer, cx.client_capabilities()]).to_string())
    });
    let mut asking = raw::open_with(&server, raw::MODERN, json!({"elicitation": {}}));
    let state = asking.call("tools/call", json!({"name": "show"}))["result"]["requestState"].take();
    let responses = examples.of("InputResponses").remove(0);
    for capabilities in examples.of("ClientCapabilities") {
        let mut client = raw::open_with(&server, Revision::V2026_07_28, capabilities.clone());
        let reply = client.call(
            "tools/call",
            json!({"name": "show", "inputResponses": responses, "requestState": state}),
        );
        assert_eq!(
            reply["result"]["content"][0]["text"],
            json!([responses["github_login"], capabilities]).to_string()
        );
    }

    let mut client = raw::connect(&server);
    let cancellation = examples.of("CancelledNotification").remove(0);
    let id = &cancellation["params"]["requestId"];
    client.send(json!({"id": id, "method": "tools/call", "params": {"name": "hang"}}));
    client.send(cancellation.clone());
    client.send(json!({"id": id, "method": "ping"}));
    assert_eq!(
        client.receive()["result"],
        json!({}),
        "the id is free again"
    );
}

fn answering(result: &Value) -> linewire_mcp::Client {
    let result = result.clone();
    discovered(move |request| request.reply(&result))
}

#[test]
#[ignore = "needs ../shared"]
fn the_client_reads_the_shared_results() {
    let examples = Examples::load();
    for result in examples.results("DiscoverResult") {
        let reply = result.clone();
        let client = scripted(move |request: Request<'_>| request.reply(&reply)).unwrap();
        assert_eq!(client.server_info().unwrap().name(), "ExampleServer");
        assert_eq!(client.server_capabilities(), result["capabilities"]);
    }
    for result in examples.results("CallToolResult") {
        let mut read = json!(answering(&result).call_tool("any", &()).wait().unwrap());
        read["resultType"] = "complete".into();
        assert_eq!(read, result);
    }
    for result in examples.results("ReadResourceResult") {
        assert_eq!(
            json!(answering(&result).read_resource("any:").wait().unwrap()),
            result["contents"]
        );
    }
    for result in examples.results("GetPromptResult") {
        assert_eq!(
            json!(
                answering(&result)
                    .get_prompt("any", &())
                    .wait()
                    .unwrap()
                    .messages()
            ),
            result["messages"]
        );
    }
    for mut result in examples.of("InputRequiredResult") {
        let Err(Error::InputRequired(input)) = answering(&result).call_tool("any", &()).wait()
        else {
            panic!()
        };
        result.as_object_mut().unwrap().remove("resultType");
        assert_eq!(json!(input), result);
        assert_eq!(
            input,
            serde_json::from_value::<InputRequired>(result).unwrap()
        );
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_client_reads_the_shared_lists() {
    let examples = Examples::load();
    for (kind, key) in [
        ("Tools", "tools"),
        ("Resources", "resources"),
        ("ResourceTemplates", "resourceTemplates"),
        ("Prompts", "prompts"),
    ] {
        for result in examples.results(&format!("List{kind}Result")) {
            let first = result.clone();
            let client =
                discovered(
                    move |request| match request.params().unwrap().get("cursor").unwrap() {
                        None => request.reply(&first),
                        Some(_) => request.reply(&json!({key: []})),
                    },
                );
            let read = match kind {
                "Tools" => json!(client.list_tools().wait().unwrap()),
                "Resources" => json!(client.list_resources().wait().unwrap()),
                "Prompts" => json!(client.list_prompts().wait().unwrap()),
                _ => json!(client.list_resource_templates().wait().unwrap()),
            };
            assert_eq!(read, result[key]);
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_client_reads_the_shared_errors() {
    let examples = Examples::load();
    let kinds = "InvalidParams Internal MethodNotFound Parse HeaderMismatch MissingRequiredClientCapability UnsupportedProtocolVersion";
    for example in kinds
        .split(' ')
        .flat_map(|kind| examples.of(&format!("{kind}Error")))
    {
        let object = example.get("error").unwrap_or(&example);
        let mut error = RpcError::new(
            object["code"].as_i64().unwrap(),
            object["message"].as_str().unwrap().to_owned(),
        );
        if let Some(data) = object.get("data") {
            error = error.with_data(data);
        }
        let client = discovered(move |request| request.fail(error.clone()));
        let Err(Error::Rpc(read)) = client.call_tool("any", &()).wait() else {
            panic!("{example}")
        };
        assert_eq!(json!(read), *object);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_client_reads_the_shared_notifications() {
    let examples = Examples::load();
    let kinds = "SubscriptionsAcknowledged ToolListChanged ResourceListChanged PromptListChanged ResourceUpdated";
    let stream = Vec::from_iter(
        kinds
            .split(' ')
            .flat_map(|kind| examples.of(&format!("{kind}Notification"))),
    );
    let uri = stream[4]["params"]["uri"].as_str().unwrap().to_owned();
    let mut end = examples.of("SubscriptionsListenResult").remove(0);
    let mut progress = examples.of("ProgressNotification").remove(0)["params"].take();
    let expected: Progress = serde_json::from_value(progress.clone()).unwrap();

    // The examples' ids and tokens are replaced by the ones that our client chose.
    let client = discovered(move |mut request| {
        if request.method() == "tools/call" {
            progress["progressToken"] =
                request.decode::<Value>().unwrap()["_meta"]["progressToken"].take();
            request.notify("notifications/progress", &progress).unwrap();
            return request.reply(&json!({"content": []}));
        }
        end["_meta"] = json!({"io.modelcontextprotocol/subscriptionId": request.id()});
        for mut notification in stream.clone() {
            notification["params"]["_meta"] = end["_meta"].clone();
            request
                .notify(
                    notification["method"].as_str().unwrap(),
                    &notification["params"],
                )
                .unwrap();
        }
        request.reply(&end);
    });
    let changes = Vec::from_iter(client.listen(Filter::lists()).unwrap());
    assert_eq!(
        changes,
        [
            Change::Tools,
            Change::Resources,
            Change::Prompts,
            Change::ResourceUpdated(uri)
        ]
    );

    let (report, reports) = mpsc::channel();
    client
        .call_tool("any", &())
        .on_progress(move |progress| report.send(progress).unwrap())
        .wait()
        .unwrap();
    assert_eq!(reports.recv_timeout(PATIENCE).unwrap(), expected);
    assert!(expected.total().is_some() && expected.message().is_some());
}
