//! What a handler may return.

use std::any::Any;
use std::fmt::Display;

use linewire::RpcError;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::schema::output_schema;
use crate::{
    Content, InputRequired, PromptMessage, PromptResult, ResourceContents, Role, ToolResult,
};

/// Why a handler did not finish. `?` and `.into()` make one from any `'static` error or text.
///
/// | Made from | A tool's caller gets | Any other caller gets |
/// |---|---|---|
/// | [`RpcError`] | that error | that error |
/// | [`InputRequired`] | the questions | the questions |
/// | anything else | a result with `isError` and the text | error -32603 with the text |
///
/// An `RpcError` that is wrapped in another error, such as a client's [`Error`](crate::Error),
/// counts as anything else. To pass it on as it is, unwrap it first.
#[derive(Debug)]
pub struct Failure(pub(super) Box<Reason>);

#[derive(Debug)]
pub(super) enum Reason {
    Text(String),
    Rpc(RpcError),
    Input(InputRequired),
    ResourceNotFound,
}

impl<E: Display + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(Box::new(
            match (&error as &dyn Any).downcast_ref::<RpcError>() {
                Some(error) => Reason::Rpc(error.clone()),
                // The alternate form is how `anyhow` and its like show the chain of causes.
                None => Reason::Text(format!("{error:#}")),
            },
        ))
    }
}

impl From<InputRequired> for Failure {
    fn from(input: InputRequired) -> Self {
        Self(Box::new(Reason::Input(input)))
    }
}

impl Failure {
    pub(super) fn resource_not_found() -> Self {
        Self(Box::new(Reason::ResourceNotFound))
    }
}

/// A tool's result as a typed value. The tool's output schema is derived from `T`, and the value
/// is sent both as structured content and as JSON text.
#[derive(Clone, Debug)]
pub struct Structured<T>(pub T);

/// A value that a handler may return, where `T` is the full form of its reply.
///
/// | Handler | `T` | Also |
/// |---|---|---|
/// | tool | [`ToolResult`] | `String`, `&str`, `()`, [`Content`], `Vec<Content>`, [`Structured`] |
/// | resource | `Vec<`[`ResourceContents`]`>` | `String`, `&str`, `Vec<u8>`, `ResourceContents`; an `Option` of these, with `None` for "not found" |
/// | prompt | [`PromptResult`] | `String` or `&str`, spoken by the user; `Vec<`[`PromptMessage`]`>` |
///
/// Each may come in a `Result` whose error converts to a [`Failure`].
#[diagnostic::on_unimplemented(
    message = "a handler cannot return `{Self}` here",
    note = "return a `String`, or wrap a tool's typed result in `Structured`"
)]
pub trait IntoReply<T> {
    /// Makes the full form.
    fn into_reply(self) -> Result<T, Failure>;

    /// The JSON Schema of a tool's structured result, if the type decides it.
    fn output_schema() -> Option<Value> {
        None
    }
}

impl<T, R: IntoReply<T>, E: Into<Failure>> IntoReply<T> for Result<R, E> {
    fn into_reply(self) -> Result<T, Failure> {
        self.map_err(Into::into)?.into_reply()
    }

    fn output_schema() -> Option<Value> {
        R::output_schema()
    }
}

impl<T: Serialize + JsonSchema> IntoReply<ToolResult> for Structured<T> {
    fn into_reply(self) -> Result<ToolResult, Failure> {
        // Read back from the text, the value agrees with it: `to_value` would widen an `f32`.
        let text = serde_json::to_string(&self.0)?;
        let value = serde_json::from_str(&text)?;
        Ok(ToolResult::new([Content::text(text)]).with_structured(value))
    }

    fn output_schema() -> Option<Value> {
        Some(output_schema::<T>())
    }
}

impl<R: IntoReply<Vec<ResourceContents>>> IntoReply<Vec<ResourceContents>> for Option<R> {
    fn into_reply(self) -> Result<Vec<ResourceContents>, Failure> {
        self.ok_or_else(Failure::resource_not_found)?.into_reply()
    }
}

macro_rules! replies {
    ($full:ty: $($short:ty => $convert:expr),+ $(,)?) => {$(
        impl IntoReply<$full> for $short {
            fn into_reply(self) -> Result<$full, Failure> {
                let convert: fn($short) -> $full = $convert;
                Ok(convert(self))
            }
        }
    )+};
}

replies! { ToolResult:
    ToolResult => |result| result,
    Vec<Content> => ToolResult::new,
    Content => |content| ToolResult::new([content]),
    String => |text| ToolResult::new([Content::text(text)]),
    &str => |text| ToolResult::new([Content::text(text)]),
    () => |()| ToolResult::default(),
}

// An empty URI stands for the one that was asked for.
replies! { Vec<ResourceContents>:
    Vec<ResourceContents> => |all| all,
    ResourceContents => |contents| vec![contents],
    String => |text| vec![ResourceContents::text("", text)],
    &str => |text| vec![ResourceContents::text("", text)],
    Vec<u8> => |bytes| vec![ResourceContents::bytes("", bytes)],
}

replies! { PromptResult:
    PromptResult => |result| result,
    Vec<PromptMessage> => PromptResult::new,
    String => |text| PromptResult::new([PromptMessage::new(Role::User, Content::text(text))]),
    &str => |text| PromptResult::new([PromptMessage::new(Role::User, Content::text(text))]),
}
