//! The server's eras, lists and subscriptions.

use linewire_mcp::{Prompt, Resource, Revision, Server, Tool};
use serde_json::{Value, json};

use crate::{fixture, raw};

const LEGACY: Revision = Revision::V2025_11_25;
const MODERN: Revision = Revision::V2026_07_28;
const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";

#[test]
fn initialize_agrees_the_clients_revision_or_the_newest_legacy_one() {
    for asked in ["2026-07-28", "1999-01-01", ""] {
        let reply =
            raw::connect(&fixture::server()).call("initialize", json!({"protocolVersion": asked}));
        assert_eq!(reply["result"]["protocolVersion"], "2025-11-25");
    }
    let reply = raw::connect(&fixture::server()).call("initialize", json!({"protocolVersion": 1}));
    assert_eq!(reply["error"]["code"], -32602);
}

#[test]
fn modern_meta_must_be_whole_and_supported() {
    let mut client = raw::connect(&fixture::server());
    for meta in [
        json!({VERSION: "2026-07-28"}),
        json!({CAPABILITIES: {}}),
        json!({VERSION: 1, CAPABILITIES: {}}),
        json!({VERSION: "2026-07-28", CAPABILITIES: []}),
        json!("text"),
    ] {
        assert_eq!(
            client.call("tools/list", json!({"_meta": meta}))["error"]["code"],
            -32602,
            "{meta}"
        );
    }
    let error = client.call(
        "tools/list",
        json!({"_meta": {VERSION: "1900-01-01", CAPABILITIES: {}}}),
    )["error"]
        .take();
    assert_eq!(error["code"], -32022);
    assert_eq!(
        error["data"],
        json!({"supported": ["2026-07-28"], "requested": "1900-01-01"})
    );
}

#[test]
fn the_eras_mix_on_one_connection_and_keep_their_own_methods() {
    let mut client = raw::open(&fixture::server(), Revision::V2024_11_05);
    assert_eq!(
        client.call("subscriptions/listen", json!({}))["error"]["code"],
        -32601
    );
    client.meta = Some(raw::modern_meta(json!({})));
    let result = client.tool("nothing", json!({}))["result"].take();
    assert_eq!(result["resultType"], "complete");
    assert_eq!(
        result["_meta"]["io.modelcontextprotocol/serverInfo"]["name"],
        "fixture"
    );
    for method in ["ping", "logging/setLevel", "resources/subscribe", "no/such"] {
        assert_eq!(client.call(method, json!({}))["error"]["code"], -32601);
    }
    client.meta = None;
    assert_eq!(
        client.tool("nothing", json!({}))["result"],
        json!({"content": []})
    );
}

#[test]
fn schemas_come_from_the_types() {
    let mut client = raw::open(&fixture::server(), LEGACY);
    let tools = client.call("tools/list", json!({}))["result"]["tools"].take();
    let point = json!({
        "type": "object",
        "properties": {"x": {"type": "integer", "description": "Across."}, "y": {"type": "integer"}},
        "required": ["x", "y"],
    });
    assert_eq!(tools[0]["outputSchema"], point);
    assert_eq!(
        tools[0]["inputSchema"]["properties"]["corners"]["items"],
        point
    );
    assert_eq!(tools[0]["inputSchema"]["required"], json!(["corners"]));
    assert_eq!(
        tools[1]["inputSchema"],
        json!({"type": "object", "properties": {}})
    );
    assert_eq!(
        client.call("prompts/list", json!({}))["result"]["prompts"][0]["arguments"],
        json!([{"name": "word", "required": true, "description": "What to say."}, {"name": "times", "required": false}]),
    );
}

#[test]
#[should_panic(expected = "must be a struct")]
fn arguments_that_are_no_object_are_refused_at_registration() {
    Server::new("s", "1").tool(Tool::new("t", ""), |text: String, _| text);
}

#[test]
fn paging_through_a_changing_list_skips_and_repeats_nothing() {
    let server = Server::new("s", "1").page_size(2);
    let add = |name| server.tool(Tool::new(name, ""), |(), _| ());
    let _ = ["e", "d", "c", "b", "a"].map(add);
    let mut client = raw::open(&server, MODERN);
    let (mut names, mut cursor) = (String::new(), Value::Null);
    loop {
        let mut page = client.call("tools/list", json!({"cursor": cursor}))["result"].take();
        names.extend(
            page["tools"]
                .as_array()
                .unwrap()
                .iter()
                .map(|tool| tool["name"].as_str().unwrap()),
        );
        if names == "ed" {
            assert!(server.remove_tool("e") && server.remove_tool("c") && !server.remove_tool("c"));
            let _ = ["d", "z"].map(add);
        }
        cursor = page["nextCursor"].take();
        if cursor.is_null() {
            break;
        }
    }
    assert_eq!(names, "edbaz");
    for cursor in [json!("junk"), json!("999"), json!("-1"), json!(1)] {
        assert_eq!(
            client.call("tools/list", json!({"cursor": cursor}))["error"]["code"],
            -32602
        );
    }
}

#[test]
fn a_missing_resource_has_the_code_of_its_era() {
    for (revision, code) in [(LEGACY, -32002), (MODERN, -32602)] {
        let mut client = raw::open(&fixture::server(), revision);
        for uri in ["test://absent", "test://repeat/nothing"] {
            let error = client.call("resources/read", json!({"uri": uri}))["error"].take();
            assert_eq!(
                (&error["code"], &error["data"]["uri"]),
                (&json!(code), &json!(uri))
            );
        }
        for uri in [
            json!(null),
            json!(1),
            json!("x".repeat(8193)),
            json!("test://repeat/a?times=x"),
        ] {
            assert_eq!(
                client.call("resources/read", json!({"uri": uri}))["error"]["code"],
                -32602
            );
        }
    }
}

#[test]
fn a_legacy_session_hears_of_lists_and_of_what_it_subscribed_to() {
    let server = fixture::server();
    let mut silent = raw::connect(&server);
    let mut client = raw::open(&server, LEGACY);
    client.call("resources/subscribe", json!({"uri": "test://text"}));
    server.resource_updated("test://bytes");
    server.resource_updated("test://text");
    assert_eq!(client.receive()["params"], json!({"uri": "test://text"}));
    client.call("resources/unsubscribe", json!({"uri": "test://text"}));
    server.resource_updated("test://text");
    assert!(
        server.remove_prompt("repeat") && server.remove_resource("test://repeat/{word}{?times}")
    );
    assert_eq!(
        client.receive()["method"],
        "notifications/prompts/list_changed"
    );
    assert_eq!(
        client.receive()["method"],
        "notifications/resources/list_changed"
    );
    client.assert_quiet();
    silent.assert_quiet();
}

#[test]
fn a_listener_hears_only_its_filter_until_it_is_cancelled() {
    let server = fixture::server();
    let mut client = raw::open(&server, MODERN);
    let id = client.request(
        "subscriptions/listen",
        json!({"notifications": {"promptsListChanged": true}}),
    );
    assert_eq!(
        client.receive()["params"]["notifications"],
        json!({"promptsListChanged": true})
    );
    server.resource(Resource::new("test://new", "new"), |_| "");
    server.prompt(Prompt::new("new", ""), |(), _| "");
    let heard = client.receive();
    assert_eq!(heard["method"], "notifications/prompts/list_changed");
    assert_eq!(
        heard["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"],
        id
    );
    client.cancel(id);
    server.remove_prompt("new");
    client.assert_quiet();
}

#[test]
fn a_subscription_id_is_echoed_byte_for_byte() {
    let mut client = raw::connect(&fixture::server());
    let params = json!({"_meta": raw::modern_meta(json!({})), "notifications": {}});
    client.send_line(&format!(r#"{{"jsonrpc":"2.0","id":18446744073709551617,"method":"subscriptions/listen","params":{params}}}"#));
    assert!(
        client
            .receive_line()
            .contains(r#"subscriptionId":18446744073709551617}"#)
    );
}

#[test]
fn subscriptions_are_limited_and_a_cancelled_one_frees_its_place() {
    let mut client = raw::open(&fixture::server(), MODERN);
    let listen = json!({"notifications": {}});
    let ids = Vec::from_iter((0..64).map(|_| {
        (
            client.request("subscriptions/listen", listen.clone()),
            client.receive(),
        )
            .0
    }));
    assert_eq!(
        client.call("subscriptions/listen", listen.clone())["error"]["code"],
        -32603
    );
    client.cancel(ids[0]);
    client.request("subscriptions/listen", listen);
    assert_eq!(
        client.receive()["method"],
        "notifications/subscriptions/acknowledged"
    );

    client.meta = None;
    let refused = (0..5000).find(|n| {
        client.call("resources/subscribe", json!({"uri": format!("a:{n}")}))["error"].is_object()
    });
    assert_eq!(refused, Some(4096));
}

#[test]
fn any_method_can_have_a_raw_handler() {
    let (seen, notified) = std::sync::mpsc::channel();
    let server = Server::new("s", "1")
        .capability("prompts", Value::Null)
        .method("resources/list", |_: Value, _| {
            Ok(json!({"resources": [], "ttlMs": 5}))
        })
        .method("x/sum", |(a, b): (i32, i32), _| Ok(json!({"sum": a + b})))
        .method("x/scalar", |_: Value, _| Ok(1))
        .notification("x/note", move |note| {
            seen.send(note.params().unwrap().text().to_owned()).unwrap()
        });
    let mut client = raw::open(&server, MODERN);
    assert!(
        client.call("server/discover", json!({}))["result"]["capabilities"]
            .get("prompts")
            .is_none()
    );
    let result = client.call("resources/list", json!({}))["result"].take();
    assert_eq!(
        json!([result["ttlMs"], result["cacheScope"], result["resultType"]]),
        json!([5, "private", "complete"])
    );
    client.meta = None;
    assert_eq!(
        client.call("x/sum", json!([1, 2]))["result"],
        json!({"sum": 3})
    );
    assert_eq!(client.call("x/sum", json!({}))["error"]["code"], -32602);
    assert_eq!(client.call("x/scalar", json!({}))["error"]["code"], -32603);
    client.send(json!({"method": "x/note", "params": [7]}));
    assert_eq!(notified.try_recv().unwrap(), "[7]");
}

#[test]
fn many_changes_can_be_announced_as_one() {
    let server = Server::new("s", "1");
    let mut client = raw::open(&server, raw::LEGACY);
    server.change_together(|server| {
        for number in 0..5000 {
            server.tool(raw::tool(&format!("tool{number}")), |(), _| ());
            client.assert_quiet();
        }
    });
    assert_eq!(
        client.receive()["method"],
        "notifications/tools/list_changed"
    );
    client.assert_quiet();
}

#[test]
fn a_subscription_from_before_initialize_still_holds() {
    let server = fixture::server();
    let mut client = raw::connect(&server);
    client.call("resources/subscribe", json!({"uri": "test://text"}));
    client.call("initialize", json!({"protocolVersion": "2025-11-25"}));
    server.resource_updated("test://text");
    assert_eq!(client.receive()["params"]["uri"], "test://text");
}

#[test]
fn changes_to_a_withdrawn_capability_are_not_announced() {
    let server = Server::new("s", "1").capability("tools", json!(null));
    let mut legacy = raw::open(&server, raw::LEGACY);
    let mut modern = raw::open(&server, raw::MODERN);
    let asked = json!({"notifications": {"toolsListChanged": true, "promptsListChanged": true}});
    modern.request("subscriptions/listen", asked);
    assert_eq!(
        modern.receive()["params"]["notifications"],
        json!({"promptsListChanged": true})
    );
    server.tool(raw::tool("late"), |(), _| ());
    legacy.assert_quiet();
    modern.assert_quiet();
}

#[test]
fn a_subscription_is_answered_and_cancelled_when_input_ends() {
    let mut client = raw::open(&fixture::server(), raw::MODERN);
    let id = client.request("subscriptions/listen", json!({"notifications": {}}));
    client.receive();
    client.end_input();
    let result = client.receive()["result"].take();
    assert_eq!(
        result["_meta"]["io.modelcontextprotocol/serverInfo"]["name"],
        "fixture"
    );
    assert_eq!(client.receive()["params"], json!({"requestId": id}));
}
