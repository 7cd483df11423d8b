//! Tools, resources and prompts with every kind of content, and progress, logs and changes.

use std::time::Duration;

use linewire_mcp::{
    Content, Context, Failure, Prompt, PromptMessage, Resource, ResourceContents, ResourceTemplate,
    Role, Server, Tool,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::sleep;

const PIXEL: &[u8] = include_bytes!("pixel.png");
const SILENCE: &[u8] = include_bytes!("silence.wav");
const WATCHED: &str = "test://watched-resource";
/// Stands for the time that real work would take.
const MOMENT: Duration = Duration::from_millis(50);

pub fn add_to(server: &Server) {
    add_tools(server);
    add_changes(server);
    add_resources(server);
    add_prompts(server);
    server.async_method("everything/echo", |params: Value, _| async move {
        sleep(MOMENT).await;
        Ok(json!({"text": params["text"]}))
    });
}

fn image() -> Content {
    Content::image(PIXEL, "image/png")
}

fn embedded(uri: &str, mime_type: &str, text: &str) -> Content {
    Content::resource(ResourceContents::text(uri, text).with_mime_type(mime_type))
}

async fn report_progress((): (), cx: Context) -> &'static str {
    for done in [0.0, 50.0, 100.0] {
        cx.progress(done, Some(100.0), None);
        sleep(MOMENT).await;
    }
    "Progress was reported."
}

/// Logging is deprecated, so it has no typed call. The server drops what the client has not asked for.
async fn log((): (), cx: Context) -> Result<&'static str, Failure> {
    for text in [
        "Tool execution started",
        "Tool processing data",
        "Tool execution completed",
    ] {
        cx.notify(
            "notifications/message",
            &json!({"level": "info", "data": text}),
        )?;
        sleep(MOMENT).await;
    }
    Ok("Three messages were logged.")
}

#[derive(Deserialize, JsonSchema)]
struct Placement {
    /// Over HTTP, a client repeats this in the header `Mcp-Param-Region`, for a load balancer.
    #[schemars(extend("x-mcp-header" = "Region"))]
    region: String,
}

/// A schema that says more than a Rust type can. The server lists it unchanged, and enforces it.
fn contact_schema() -> Value {
    let text = json!({"type": "string"});
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {
            "address": {"$anchor": "addressDef", "type": "object", "properties": {"street": text, "city": text}},
        },
        "type": "object",
        "properties": {
            "name": text,
            "address": {"$ref": "#/$defs/address"},
            "contactMethod": {"type": "string", "enum": ["phone", "email"]},
            "phone": text,
            "email": text,
        },
        "additionalProperties": false,
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
    })
}

fn add_tools(server: &Server) {
    let contact = Tool::new("json_schema_2020_12_tool", "Takes a contact")
        .with("inputSchema", contact_schema());
    server
        .capability("logging", json!({}))
        .inline_tool(Tool::new("test_simple_text", "Returns text"), |call| {
            call.reply_text("This is a simple text response for testing.");
            Ok(())
        })
        .tool(
            Tool::new("test_image_content", "Returns an image"),
            |(), _| image(),
        )
        .tool(
            Tool::new("test_audio_content", "Returns a sound"),
            |(), _| Content::audio(SILENCE, "audio/wav"),
        )
        .tool(
            Tool::new("test_embedded_resource", "Returns a resource"),
            |(), _| {
                embedded(
                    "test://embedded-resource",
                    "text/plain",
                    "This is an embedded resource content.",
                )
            },
        )
        .tool(
            Tool::new("test_multiple_content_types", "Returns three blocks"),
            |(), _| {
                let data = r#"{"test":"data","value":123}"#;
                let resource = embedded("test://mixed-content-resource", "application/json", data);
                vec![
                    Content::text("Multiple content types test:"),
                    image(),
                    resource,
                ]
            },
        )
        .tool(Tool::new("test_error_handling", "Fails"), |(), _| {
            Err::<String, _>("This tool intentionally returns an error for testing")
        })
        .tool(contact, |_: Value, _| "The contact fits its schema.")
        .tool_on_loop(
            Tool::new("place", "Names a region"),
            |place: Placement, _| place.region,
        )
        .async_tool(
            Tool::new("test_tool_with_progress", "Reports progress"),
            report_progress,
        )
        .async_tool(
            Tool::new("test_tool_with_logging", "Logs three messages"),
            log,
        )
        .async_tool(Tool::new("test_logging_tool", "Logs three messages"), log);
}

fn add_changes(server: &Server) {
    server
        .tool(
            Tool::new("test_trigger_tool_change", "Adds or removes a tool"),
            |(), cx: Context| {
                if !cx.server().remove_tool("extra") {
                    cx.server()
                        .tool(Tool::new("extra", "Comes and goes"), |(), _| "Here I am.");
                }
                "The tools have changed."
            },
        )
        .tool(
            Tool::new("test_trigger_prompt_change", "Adds or removes a prompt"),
            |(), cx: Context| {
                if !cx.server().remove_prompt("extra") {
                    cx.server()
                        .prompt(Prompt::new("extra", "Comes and goes"), |(), _| "Here I am.");
                }
                "The prompts have changed."
            },
        )
        .tool(
            Tool::new("touch", "Announces an update of the watched resource"),
            |(), cx: Context| {
                cx.server().resource_updated(WATCHED);
                "The update was announced."
            },
        );
}

#[derive(Deserialize)]
struct Record {
    id: String,
}

fn add_resources(server: &Server) {
    let resource = |uri: &str, description: &str, mime_type: &str| {
        let name = uri.trim_start_matches("test://");
        Resource::new(uri, name)
            .with_description(description)
            .with_mime_type(mime_type)
    };
    let records = ResourceTemplate::new("test://template/{id}/data", "record")
        .with_mime_type("application/json");
    server
        .resource(
            resource("test://static-text", "Some text", "text/plain"),
            |_| "This is the content of the static text resource.",
        )
        .resource(
            resource("test://static-binary", "One pixel", "image/png"),
            |_| PIXEL.to_vec(),
        )
        .async_resource(
            resource(WATCHED, "Is updated by the tool `touch`", "text/plain"),
            |_| async {
                sleep(MOMENT).await;
                "Watch this."
            },
        )
        .async_resource_template(records, |Record { id }, _| async move {
            sleep(MOMENT).await;
            json!({"id": id, "templateTest": true, "data": format!("Data for ID: {id}")})
                .to_string()
        });
}

#[derive(Deserialize, JsonSchema)]
struct TwoWords {
    /// The first word.
    arg1: String,
    /// The second word.
    arg2: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Embedding {
    /// The URI that the embedded resource gets.
    resource_uri: String,
}

fn add_prompts(server: &Server) {
    let from_user =
        |blocks: [Content; 2]| Vec::from(blocks.map(|block| PromptMessage::new(Role::User, block)));
    server
        .prompt(
            Prompt::new("test_simple_prompt", "Has no arguments"),
            |(), _| "This is a simple prompt for testing.",
        )
        .async_prompt(
            Prompt::new("test_prompt_with_arguments", "Has two arguments"),
            |TwoWords { arg1, arg2 }, _| async move {
                sleep(MOMENT).await;
                format!("Prompt with arguments: arg1='{arg1}', arg2='{arg2}'")
            },
        )
        .prompt(
            Prompt::new("test_prompt_with_embedded_resource", "Holds a resource"),
            move |args: Embedding, _| {
                let resource = embedded(
                    &args.resource_uri,
                    "text/plain",
                    "Embedded resource content for testing.",
                );
                from_user([
                    resource,
                    Content::text("Please process the embedded resource above."),
                ])
            },
        )
        .prompt(
            Prompt::new("test_prompt_with_image", "Holds an image"),
            move |(), _| from_user([image(), Content::text("Please analyze the image above.")]),
        )
        .async_completion(|typed, _| async move {
            sleep(MOMENT).await;
            let words = ["paris", "park", "party", "pear"].into_iter();
            Vec::from_iter(words.filter(|word| word.starts_with(typed.value())))
        });
}
