//! Suggesting values for the arguments of prompts and resource templates.
//!
//! The rules are those of <https://modelcontextprotocol.io/specification/2026-07-28/server/utilities/completion>.

use linewire::RpcError;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::exchange::Exchange;
use super::failure::Failure;
use super::params::quote;
use super::returns::IntoReply;
use super::state::{Context, Run, Server};
use super::typed;
use crate::types::JsonText;

/// The most values that one result may hold.
const MAX_VALUES: usize = 100;

/// A user is typing an argument, and the client asks for suggestions. See [`Server::completion`].
#[derive(Clone, Debug, Deserialize)]
pub struct Completion {
    #[serde(rename = "ref")]
    owner: Owner,
    argument: Argument,
    context: Option<JsonText>,
}

#[derive(Clone, Debug, Deserialize)]
struct Owner {
    #[serde(rename = "type")]
    kind: OwnerKind,
    name: Option<String>,
    uri: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
enum OwnerKind {
    #[serde(rename = "ref/prompt")]
    Prompt,
    #[serde(rename = "ref/resource")]
    Resource,
}

#[derive(Clone, Debug, Deserialize)]
struct Argument {
    name: String,
    value: String,
}

impl Completion {
    /// The name of the prompt, if the argument is a prompt's.
    pub fn prompt(&self) -> Option<&str> {
        self.owner
            .name
            .as_deref()
            .filter(|_| self.owner.kind == OwnerKind::Prompt)
    }

    /// The text of the resource template, if the argument is one of its variables.
    pub fn template(&self) -> Option<&str> {
        self.owner
            .uri
            .as_deref()
            .filter(|_| self.owner.kind == OwnerKind::Resource)
    }

    /// The name of the argument.
    pub fn argument(&self) -> &str {
        &self.argument.name
    }

    /// What has been typed so far.
    pub fn value(&self) -> &str {
        &self.argument.value
    }

    /// The value of another argument that is already filled in. Clients send these from 2025-06-18 on.
    pub fn other(&self, argument: &str) -> Option<&str> {
        self.context.as_ref()?.string(&["arguments", argument])
    }
}

impl<T: AsRef<str>> IntoReply<Completion> for Vec<T> {
    fn send(self, exchange: &mut Exchange<'_>) -> Result<(), Failure> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Suggestions<'a> {
            values: Vec<&'a str>,
            total: usize,
            has_more: bool,
        }
        let suggestions = Suggestions {
            values: self.iter().take(MAX_VALUES).map(AsRef::as_ref).collect(),
            total: self.len(),
            has_more: self.len() > MAX_VALUES,
        };
        exchange.send(Default::default(), |out| {
            out.member("completion", &suggestions)
        });
        Ok(())
    }
}

impl Server {
    /// Suggests values for the arguments of all prompts and templates, on the pool, and declares the
    /// `completions` capability. The client gets the first 100 suggestions, and their total.
    ///
    /// ```
    /// linewire_mcp::Server::new("colours", "1.0.0").completion(|typed, _| {
    ///     let colours = ["red", "green", "grey"].into_iter();
    ///     Vec::from_iter(colours.filter(|colour| colour.starts_with(typed.value())))
    /// });
    /// ```
    pub fn completion<R: IntoReply<Completion>>(
        &self,
        handler: impl Fn(Completion, Context) -> R + Send + Sync + 'static,
    ) -> Self {
        self.add_completion(typed::pooled(decode, handler))
    }

    /// As [`completion`](Self::completion), for a handler that runs as an
    /// [async tool](Self::async_tool) does.
    pub fn async_completion<F>(
        &self,
        handler: impl Fn(Completion, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output: IntoReply<Completion>> + Send + 'static,
    {
        self.add_completion(typed::asynchronous(decode, handler))
    }

    fn add_completion(&self, run: Run) -> Self {
        self.edit(|catalog| catalog.capabilities.insert("completions".into(), json!({})));
        self.add_method("completion/complete", run)
    }
}

fn decode(exchange: &Exchange<'_>, cx: &Context) -> Result<Completion, Failure> {
    let asked: Completion = exchange
        .decode(exchange.arguments())
        .map_err(RpcError::from)?;
    let catalog = cx.server().catalog();
    let is_listed =
        |name| catalog.prompts.get(name).is_some() || catalog.methods.get("prompts/get").is_some();
    match (asked.prompt(), asked.template()) {
        (Some(name), _) if !is_listed(name) => {
            Err(RpcError::invalid_params(format!("Unknown prompt: {}", quote(name))).into())
        }
        (None, None) => {
            Err(RpcError::invalid_params("params.ref names no prompt and no template").into())
        }
        _ => Ok(asked),
    }
}
