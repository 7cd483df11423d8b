//! A server that uses every feature.

use linewire_mcp::{
    Content, Context, Failure, Hint, Implementation, InputRequired, Prompt, PromptMessage,
    Resource, ResourceContents, ResourceTemplate, Role, Server, Structured, Tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Point {
    /// Across.
    pub x: i32,
    pub y: i32,
}

#[derive(Deserialize, JsonSchema)]
pub struct Polygon {
    pub corners: Vec<Point>,
    #[serde(default)]
    #[allow(dead_code)]
    pub anything: Value,
}

#[derive(Deserialize, JsonSchema)]
pub struct Borrowed<'a> {
    pub text: &'a str,
}

#[derive(Deserialize, JsonSchema)]
struct Repeat {
    /// What to say.
    word: String,
    times: Option<usize>,
}

fn every_kind() -> Vec<Content> {
    vec![
        Content::text("words").with(
            "annotations",
            json!({"priority": 1, "lastModified": "2025-01-01T00:00:00Z"}),
        ),
        Content::image([1, 2, 3], "image/png"),
        Content::audio([4, 5, 6], "audio/wav"),
        Content::resource(ResourceContents::text("test://text", "inside")),
        Content::link(Resource::new("test://bytes", "bytes")),
    ]
}

/// Asks for the roots, and then for a sample, which takes two rounds.
fn ask(_: (), cx: Context) -> Result<String, Failure> {
    match (cx.input("roots"), cx.input_state(), cx.input("sample")) {
        (_, Some(state), Some(sample)) => Ok(format!(
            "{state} {}",
            sample["content"]["text"].as_str().unwrap()
        )),
        (Some(roots), ..) => {
            let params = json!({"messages": [], "maxTokens": 1});
            let input =
                InputRequired::new().with_request("sample", "sampling/createMessage", params);
            Err(input
                .with_state(roots["roots"][0]["uri"].as_str().unwrap())
                .into())
        }
        _ => Err(InputRequired::new()
            .with_request("roots", "roots/list", json!({}))
            .into()),
    }
}

pub fn answer(method: &str) -> Value {
    match method {
        "roots/list" => json!({"roots": [{"uri": "file:///root"}]}),
        _ => {
            json!({"role": "assistant", "model": "m", "content": {"type": "text", "text": "sampled"}})
        }
    }
}

pub fn server() -> Server {
    let icons = json!([{"src": "test://icon"}]);
    let tool = |name| Tool::new(name, "For tests");
    let info = Implementation::new("fixture", "1.2.3")
        .with("title", "Fixture")
        .with("icons", icons.clone());
    let decorated = tool("first")
        .with("title", "First")
        .with("icons", icons)
        .with_hint(Hint::ReadOnly, true);
    Server::from(info)
        .instructions("Try everything.")
        .tool(decorated, |polygon: Polygon, _| {
            polygon
                .corners
                .into_iter()
                .next()
                .map(Structured)
                .ok_or("there are no corners")
        })
        .tool(tool("numbers"), |(), _| Structured(vec![0.1_f32, 2.0]))
        .tool(tool("kinds"), |(), _| every_kind())
        .tool(tool("ask"), ask)
        .tool(tool("steps"), |(), cx| {
            for step in [1.0, 1.0, 0.5, f64::NAN, 2.0] {
                cx.progress(step, Some(2.0), Some("stepping"));
            }
        })
        .async_tool(tool("hang"), |(), cx| async move {
            cx.progress(0.0, None, None);
            std::future::pending::<()>().await;
        })
        .inline_tool(tool("echo").with_input::<Borrowed>(), |call| {
            let text = call.string("text")?;
            call.reply_text(text);
            Ok(())
        })
        .inline_tool(
            tool("measure")
                .with_input::<Borrowed>()
                .with_output::<Point>(),
            |call| {
                let Borrowed { text } = call.arguments()?;
                call.reply_structured(&Point {
                    x: text.len().try_into()?,
                    y: text.lines().count().try_into()?,
                });
                Ok(())
            },
        )
        .inline_tool(tool("nothing"), |_| Ok(()))
        .resource(
            Resource::new("test://text", "text").with_mime_type("text/plain"),
            |_| "plain",
        )
        .resource(Resource::new("test://bytes", "bytes"), |_| vec![0_u8, 255])
        .resource_template(
            ResourceTemplate::new("test://repeat/{word}{?times}", "repeat"),
            |args: Repeat, _| {
                (args.word != "nothing").then(|| args.word.repeat(args.times.unwrap_or(1)))
            },
        )
        .prompt(
            Prompt::new("repeat", "Repeats a word"),
            |args: Repeat, _| args.word.repeat(args.times.unwrap_or(1)),
        )
        .prompt(
            Prompt::new("kinds", "Has every kind of content"),
            |(), _| {
                every_kind()
                    .into_iter()
                    .map(|content| PromptMessage::new(Role::Assistant, content))
                    .collect::<Vec<_>>()
            },
        )
        .method("completion/complete", |_: Value, _| {
            Ok(json!({"completion": {"values": ["one"]}}))
        })
}
