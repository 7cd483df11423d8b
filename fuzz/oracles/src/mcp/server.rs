//! A server with a handler of every kind.

use std::cell::RefCell;
use std::sync::LazyLock;
use std::task::{Context as PollContext, Waker};

use linewire_mcp::{
    Content, Context, Failure, InputRequired, Prompt, Resource, ResourceTemplate, Server,
    Structured, Task, Tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

thread_local! {
    /// Async tools run on the fuzzer's own thread, which makes their order repeatable.
    static TASKS: RefCell<Vec<Task>> = const { RefCell::new(Vec::new()) };
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Words {
    text: String,
    a: Option<u8>,
}

/// One for the process, so that its threads are started once.
pub(super) fn shared() -> &'static Server {
    static SERVER: LazyLock<Server> = LazyLock::new(build);
    &SERVER
}

pub(super) fn poll_tasks() {
    let mut tasks = TASKS.take();
    let cx = &mut PollContext::from_waker(Waker::noop());
    tasks.retain_mut(|task| task.as_mut().poll(cx).is_pending());
    TASKS.with_borrow_mut(|new| new.append(&mut tasks));
}

pub(super) fn drop_tasks() {
    TASKS.take();
}

fn build() -> Server {
    let tool = |name| Tool::new(name, "A tool");
    Server::new("fuzzed", "1.0.0")
        .workers(1)
        .page_size(2)
        .spawn_with(|task| TASKS.with_borrow_mut(|tasks| tasks.push(task)))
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
            |words: Words, _| (words.a != Some(0)).then_some(words.text),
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
    Ok(cx.input("a").ok_or_else(question)?.to_string())
}
