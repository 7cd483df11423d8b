//! A server with a handler of every kind. A handler panics if it gets what it should not.

use std::collections::BTreeSet;
use std::path::{Component, Path};
use std::sync::LazyLock;

use linewire_mcp::{
    Content, Context, Failure, InputRequired, Prompt, Resource, ResourceTemplate, Server,
    Structured, Tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

/// One for the process, so that its schemas are derived once.
pub(super) static SHARED: LazyLock<Server> = LazyLock::new(build);

#[derive(Deserialize, Serialize, JsonSchema)]
struct Words {
    text: String,
    a: Option<u8>,
}

/// Its schema says more than its type, so its arguments go through the validator.
#[derive(Deserialize, JsonSchema)]
struct Ruled {
    #[schemars(length(max = 3))]
    text: Option<String>,
    #[serde(flatten)]
    number: Number,
    #[serde(default)]
    #[schemars(length(max = 2))]
    list: BTreeSet<u8>,
}

#[derive(Deserialize, JsonSchema)]
struct Number {
    a: f32,
}

fn build() -> Server {
    let tool = |name| Tool::new(name, "A tool");
    Server::new("fuzzed", "1.0.0")
        .page_size(2)
        .inline_tool(tool("echo"), |call| {
            let text = call.string("text")?;
            call.reply_text(text);
            Ok(())
        })
        .inline_tool(tool("mirror"), |call| {
            call.reply_structured(&call.raw_arguments());
            Ok(())
        })
        .tool(tool("pooled"), |words: Words, _| Structured(words))
        .tool_on_loop(tool("ruled"), |ruled: Ruled, _| {
            assert!(ruled.text.is_none_or(|text| text.chars().count() <= 3));
            assert!(ruled.number.a.is_finite() && ruled.list.len() <= 2);
        })
        .async_tool(tool("count"), |words: Words, cx| async move {
            for progress in [1.0, 1.0, f64::NAN, f64::from(words.a.unwrap_or(2))] {
                cx.progress(progress, Some(3.0), Some(&words.text));
            }
            cx.server().resource_updated("note://a");
            vec![
                Content::audio(words.text, "audio/wav"),
                Content::link(Resource::new("note://a", "a")),
            ]
        })
        .async_tool(tool("ask"), |(): (), cx| async move { ask(&cx) })
        .resource(Resource::new("note://a", "a"), |_| vec![0u8, 255])
        .resource_template(
            ResourceTemplate::new("note://{text}/b{?a}", "b"),
            |words: Words, _| {
                let first = Path::new(&words.text).components().next();
                assert!(!matches!(
                    first,
                    Some(Component::RootDir | Component::ParentDir)
                ));
                (words.a != Some(0)).then_some(words.text)
            },
        )
        .prompt(Prompt::new("echo", "A prompt"), |words: Words, _| {
            words.text
        })
}

fn ask(cx: &Context) -> Result<String, Failure> {
    let question = || {
        InputRequired::new()
            .with_request("a", "roots/list", json!({}))
            .with_state("a")
    };
    let answer = cx.input("a").ok_or_else(question)?;
    assert_eq!(
        cx.input_state(),
        Some("a"),
        "an answer came with no question"
    );
    Ok(answer.to_string())
}
