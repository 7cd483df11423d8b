//! Without the `validation` feature, a schema is either enforced or refused at registration.

#![cfg(not(feature = "validation"))]

use std::panic::{AssertUnwindSafe, catch_unwind};

use linewire_mcp::{Client, Prompt, Server, Structured, Tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Serialize, Deserialize, JsonSchema)]
struct Short {
    #[schemars(length(max = 3))]
    text: String,
}

#[test]
fn a_schema_that_needs_the_validator_is_refused_at_registration() {
    let (server, tool) = (Server::new("plain", "1"), || Tool::new("t", ""));
    let written = json!({"type": "object", "properties": {"a": {"items": {"maxLength": 3}}}});
    let registrations: [&dyn Fn() -> Server; 6] = [
        &|| server.tool(tool(), |_: Short, _| ()),
        &|| server.tool(tool(), |(), _| Structured(Short { text: "a".into() })),
        &|| {
            server.tool(
                tool().with("inputSchema", written.clone()),
                |_: Value, _| (),
            )
        },
        &|| server.tool(tool().with("outputSchema", written.clone()), |(), _| ()),
        &|| server.inline_tool(tool().with_input::<Short>(), |_| Ok(())),
        &|| server.prompt(Prompt::new("p", ""), |short: Short, _| short.text),
    ];
    for register in registrations {
        let payload = catch_unwind(AssertUnwindSafe(register)).unwrap_err();
        let message = payload.downcast_ref::<String>().unwrap();
        assert!(
            message.contains("`maxLength`") && message.contains("`validation`"),
            "{message}"
        );
    }
}

#[test]
fn a_plain_schema_is_still_enforced() {
    #[derive(Deserialize, JsonSchema)]
    struct Page {
        #[schemars(required)]
        rows: Option<u8>,
    }
    let show = |page: Page, _| format!("{:?}", page.rows);
    let server = Server::new("plain", "1").tool(Tool::new("t", ""), show);
    let client = Client::builder("test", "1")
        .connect_in_process(&server)
        .unwrap();
    let text = |arguments: Value| client.call_tool("t", &arguments).wait().unwrap().text();
    assert_eq!(text(json!({"rows": "3"})), "Some(3)");
    assert_eq!(
        text(json!({})),
        "invalid arguments: missing field `rows` (required)"
    );
}
