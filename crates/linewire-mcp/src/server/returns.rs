//! What a handler may return.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::exchange::Exchange;
use super::failure::Failure;
use crate::schema::{OutputRules, output_schema};
use crate::types::{Content, PromptMessage, PromptResult, ResourceContents, Role, ToolResult};

/// A tool's result as a typed value. The tool's output schema is derived from `T`, and the value
/// is sent both as structured content and as JSON text.
#[derive(Clone, Debug)]
pub struct Structured<T>(pub T);

/// A value that a handler may return, where `T` names the kind of handler.
///
/// | Handler | `T` | Returns |
/// |---|---|---|
/// | tool | [`ToolResult`] | that, `String`, `&str`, `()`, [`Content`], `Vec<Content>` or [`Structured`] |
/// | resource | `Vec<`[`ResourceContents`]`>` | that, `String`, `&str`, `Vec<u8>` or `ResourceContents`; or an `Option` of these, with `None` for "not found" |
/// | prompt | [`PromptResult`] | that, `Vec<`[`PromptMessage`]`>`, or a `String` or `&str` that the user speaks |
/// | completion | [`Completion`](crate::Completion) | a `Vec` of `String` or of `&str` |
///
/// Each may come in a `Result` whose error converts to a [`Failure`].
#[diagnostic::on_unimplemented(
    message = "a handler cannot return `{Self}` here",
    label = "this handler returns `{Self}`",
    note = "if the handler is async, add it with `async_tool`, `async_resource`, `async_prompt` or the like",
    note = "otherwise return a `String`, or wrap a tool's typed result in `Structured`; a `Result` of either will do too"
)]
pub trait IntoReply<T> {
    #[doc(hidden)]
    fn send(self, exchange: &mut Exchange<'_>) -> Result<(), Failure>;

    /// The JSON Schema of a tool's structured result and its rules, if the type decides them.
    #[doc(hidden)]
    fn output() -> Option<DerivedOutput> {
        None
    }
}

/// An output schema that was derived from a type.
#[derive(Debug)]
pub struct DerivedOutput {
    pub(super) schema: Value,
    pub(super) rules: fn() -> Result<OutputRules, String>,
}

impl<T, R: IntoReply<T>, E: Into<Failure>> IntoReply<T> for Result<R, E> {
    #[inline]
    fn send(self, exchange: &mut Exchange<'_>) -> Result<(), Failure> {
        self.map_err(Into::into)?.send(exchange)
    }

    fn output() -> Option<DerivedOutput> {
        R::output()
    }
}

impl<T: Serialize + JsonSchema> IntoReply<ToolResult> for Structured<T> {
    #[inline]
    fn send(self, exchange: &mut Exchange<'_>) -> Result<(), Failure> {
        exchange.send_structured(&self.0)
    }

    fn output() -> Option<DerivedOutput> {
        Some(DerivedOutput {
            schema: output_schema::<T>(),
            rules: OutputRules::derived::<T>,
        })
    }
}

impl<R: IntoReply<Vec<ResourceContents>>> IntoReply<Vec<ResourceContents>> for Option<R> {
    fn send(self, exchange: &mut Exchange<'_>) -> Result<(), Failure> {
        self.ok_or_else(Failure::resource_not_found)?.send(exchange)
    }
}

macro_rules! replies {
    ($kind:ty, $exchange:ident: $($value:pat in $type:ty => $send:expr),+ $(,)?) => {$(
        impl IntoReply<$kind> for $type {
            #[inline]
            fn send(self, $exchange: &mut Exchange<'_>) -> Result<(), Failure> {
                let $value = self;
                $send
            }
        }
    )+};
}

replies! { ToolResult, exchange:
    result in ToolResult => exchange.send_tool_result(&result),
    blocks in Vec<Content> => exchange.send_tool_result(&ToolResult::new(blocks)),
    block in Content => exchange.send_tool_result(&ToolResult::new([block])),
    () in () => exchange.send_tool_result(&ToolResult::default()),
    text in String => exchange.send_text(text.as_str()),
    text in &str => exchange.send_text(text),
}

replies! { Vec<ResourceContents>, exchange:
    all in Vec<ResourceContents> => send_contents(all, exchange),
    contents in ResourceContents => send_contents([contents], exchange),
    text in String => send_contents([ResourceContents::text(exchange.resource.0, text)], exchange),
    text in &str => send_contents([ResourceContents::text(exchange.resource.0, text)], exchange),
    bytes in Vec<u8> => send_contents([ResourceContents::bytes(exchange.resource.0, bytes)], exchange),
}

replies! { PromptResult, exchange:
    result in PromptResult => send_prompt(&result, exchange),
    messages in Vec<PromptMessage> => send_prompt(&PromptResult::new(messages), exchange),
    text in String => send_prompt(&spoken_by_user(text), exchange),
    text in &str => send_prompt(&spoken_by_user(text), exchange),
}

/// Contents with no URI get the one that was asked for, and those with no media type the listed one.
fn send_contents(
    all: impl IntoIterator<Item = ResourceContents>,
    exchange: &mut Exchange<'_>,
) -> Result<(), Failure> {
    let (uri, mime_type) = exchange.resource;
    let complete = |mut contents: ResourceContents| {
        if contents.uri().is_empty() {
            contents = contents.with("uri", uri);
        }
        match (contents.mime_type(), mime_type) {
            (None, Some(mime_type)) => contents.with_mime_type(mime_type),
            _ => contents,
        }
    };
    exchange.send_shaped(&Vec::from_iter(all.into_iter().map(complete))[..]);
    Ok(())
}

fn send_prompt(result: &PromptResult, exchange: &mut Exchange<'_>) -> Result<(), Failure> {
    exchange.send_shaped(result);
    Ok(())
}

fn spoken_by_user(text: impl Into<String>) -> PromptResult {
    PromptResult::new([PromptMessage::new(Role::User, Content::text(text))])
}
