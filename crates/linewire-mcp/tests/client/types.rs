//! The protocol's types, as values and as older clients get them.

use linewire_mcp::{Client, Content, Hint, Resource, Revision, Server, Tool, ToolResult};
use serde::Deserialize;
use serde_json::{Value, json};

fn received(revision: Revision, result: ToolResult) -> Value {
    let server = Server::new("s", "1").tool(Tool::new("t", ""), move |(), _| result.clone());
    let client = Client::builder("test", "1")
        .revisions(&[revision])
        .connect_in_process(&server);
    client
        .unwrap()
        .request("tools/call", &json!({"name": "t"}))
        .wait()
        .unwrap()
}

#[test]
fn a_block_that_an_older_client_lacks_keeps_its_annotations() {
    let annotations = json!({"audience": ["user"], "lastModified": "2025-01-01T00:00:00Z"});
    let blocks = [
        Content::link(Resource::new("a:b", "b")),
        Content::audio(b"x", "audio/wav"),
    ];
    let result =
        ToolResult::new(blocks.map(|block| block.with("annotations", annotations.clone())));
    let resource = json!({"uri": "attachment:audio", "blob": "eA==", "mimeType": "audio/wav"});
    let annotations = json!({"audience": ["user"]});
    assert_eq!(
        received(Revision::V2024_11_05, result)["content"],
        json!([
            {"type": "text", "text": "a:b", "annotations": annotations},
            {"type": "resource", "resource": resource, "annotations": annotations},
        ])
    );
}

#[test]
fn structured_content_that_a_client_cannot_take_goes_as_text() {
    let result = ToolResult::default().with_structured(json!([1]));
    let text = json!({"content": [{"type": "text", "text": "[1]"}]});
    assert_eq!(received(Revision::V2025_11_25, result.clone()), text);
    assert_eq!(
        received(Revision::V2026_07_28, result)["structuredContent"],
        json!([1])
    );
}

#[test]
fn a_result_that_is_passed_on_keeps_members_that_we_do_not_know() {
    let sent = json!({"content": [], "x": [1], "_meta": {"y": 2}});
    let result = ToolResult::deserialize(&sent).unwrap().with_meta("z", 3);
    let expected = json!({"content": [], "x": [1], "_meta": {"y": 2, "z": 3}});
    assert_eq!(received(Revision::V2025_11_25, result), expected);
}

#[test]
fn values_are_equal_whatever_their_spelling() {
    let tool: Tool = serde_json::from_str(
        r#"{ "annotations": {"readOnlyHint": true}, "description": "\u0064", "name": "n" }"#,
    )
    .unwrap();
    assert_eq!(tool, Tool::new("n", "d").with_hint(Hint::ReadOnly, true));
    assert_ne!(tool, Tool::new("n", "d"));
    assert_eq!(
        (tool.description(), tool.hint(Hint::ReadOnly)),
        (Some("d"), Some(true))
    );
    assert_eq!(
        Content::deserialize(json!({"text": "a", "type": "text"})).unwrap(),
        Content::text("a")
    );
}

#[test]
fn types_work_with_serializers_that_know_no_raw_json() {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Buffered {
        Tool(Tool),
    }
    let Buffered::Tool(tool) = serde_json::from_str(r#"{"name":"n"}"#).unwrap();
    assert_eq!(
        serde_json::to_string_pretty(&tool).unwrap(),
        "{\n  \"name\": \"n\"\n}"
    );

    let cut: Tool =
        serde_json::from_str(r#"{"name":"n","x":["\ud83d",-1,1.50,null,true]}"#).unwrap();
    assert_eq!(json!(cut)["x"], json!(["\u{fffd}", -1, 1.5, null, true]));
    assert!(
        ToolResult::deserialize(json!({"content": [{}]})).is_err(),
        "a block would be lost"
    );
}
