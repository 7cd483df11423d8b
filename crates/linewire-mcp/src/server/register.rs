//! Adding and removing what a server offers: where typed handlers become untyped ones.

use std::sync::Arc;

use linewire::{DecodeError, Kernel, Notification, Raw, RpcError};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::catalog::ToolHandler;
use super::job::{Arguments, Output, Run};
use super::template::{Template, Variables, from_strings};
use super::{Context, Failure, InlineCall, IntoReply, Server};
use crate::schema::takes_nothing;
use crate::types::{Shaped, object, split_meta};
use crate::{
    Change, Prompt, PromptResult, Resource, ResourceContents, ResourceTemplate, Tool, ToolResult,
};

impl Server {
    /// Adds a tool that runs on the [pool](Self::workers), where it may block. It replaces any tool
    /// of that name.
    ///
    /// `A` is a struct of the arguments, `()` for none, or a [`Value`](serde_json::Value) for any. The input schema
    /// is derived from it, with its doc comments as descriptions. [`IntoReply`] lists what `handler`
    /// may return.
    ///
    /// # Panics
    /// If `A` is not read from a JSON object and is not `()`.
    pub fn tool<A, R>(
        &self,
        tool: Tool,
        handler: impl Fn(A, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: IntoReply<ToolResult>,
    {
        let nothing = takes_nothing::<A>();
        let run = Run::Blocking(Arc::new(move |arguments, cx| {
            let revision = cx.revision();
            Ok(handler(tool_arguments(arguments, nothing)?, cx)
                .into_reply()?
                .shape(revision)
                .into())
        }));
        self.add_tool(with_schemas::<A, R>(tool), ToolHandler::Job(run))
    }

    /// Adds a tool that is a future. A cancellation drops it.
    ///
    /// It runs on the runtime given to [`spawn_with`](Self::spawn_with). Without one the pool polls
    /// it, which suits futures that need no particular runtime. The rest is as for
    /// [`tool`](Self::tool).
    pub fn async_tool<A, F>(
        &self,
        tool: Tool,
        handler: impl Fn(A, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        F: Future<Output: IntoReply<ToolResult>> + Send + 'static,
    {
        let nothing = takes_nothing::<A>();
        let run = Run::Async(Arc::new(move |arguments, cx| {
            let revision = cx.revision();
            let future = handler(tool_arguments(arguments, nothing)?, cx);
            Ok(Box::pin(async move {
                Ok(future.await.into_reply()?.shape(revision).into())
            }))
        }));
        self.add_tool(with_schemas::<A, F::Output>(tool), ToolHandler::Job(run))
    }

    /// Adds a tool that runs on the loop, borrows its arguments and allocates nothing. **Nothing
    /// else is served while it runs**, so it must not block.
    ///
    /// ```
    /// use linewire_mcp::{Server, Tool};
    ///
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Count<'a> {
    ///     text: &'a str,
    /// }
    ///
    /// let tool = Tool::new("count", "Counts words").with_input::<Count>();
    /// Server::new("words", "1.0.0").inline_tool(tool, |call| {
    ///     let Count { text } = call.arguments()?;
    ///     call.reply_text(format_args!("{}", text.split_whitespace().count()));
    ///     Ok(())
    /// });
    /// ```
    pub fn inline_tool(
        &self,
        tool: Tool,
        handler: impl Fn(&mut InlineCall<'_>) -> Result<(), Failure> + Send + Sync + 'static,
    ) -> Self {
        self.add_tool(
            with_schemas::<(), ()>(tool),
            ToolHandler::Inline(Box::new(handler)),
        )
    }

    fn add_tool(&self, tool: Tool, handler: ToolHandler) -> Self {
        let name = tool.name().to_owned();
        self.edit(|catalog| catalog.tools.insert(&name, tool, handler));
        self.changed(&Change::Tools)
    }

    /// Adds a resource, which `handler` reads on the pool. It replaces any with that URI.
    ///
    /// ```
    /// use linewire_mcp::{Resource, Server};
    ///
    /// let hosts = Resource::new("file:///etc/hosts", "hosts").with_mime_type("text/plain");
    /// Server::new("files", "1.0.0").resource(hosts, |_| std::fs::read_to_string("/etc/hosts"));
    /// ```
    pub fn resource<R: IntoReply<Vec<ResourceContents>>>(
        &self,
        resource: Resource,
        handler: impl Fn(Context) -> R + Send + Sync + 'static,
    ) -> Self {
        let uri = resource.uri().to_owned();
        let read = Box::new(move |cx| handler(cx).into_reply());
        self.edit(|catalog| catalog.resources.insert(&uri, resource, read));
        self.changed(&Change::Resources)
    }

    /// Adds the resources whose URIs match a template. Templates are tried in the order added.
    ///
    /// The fields of `A` take the template's variables; numbers and booleans are parsed. Values are
    /// percent-decoded, so even `{x}` can hold `/` or `..`: never join one to a path unchecked.
    ///
    /// ```
    /// use linewire_mcp::{ResourceTemplate, Server};
    ///
    /// #[derive(serde::Deserialize)]
    /// struct Day {
    ///     number: usize,
    /// }
    ///
    /// let days = ResourceTemplate::new("week://days/{number}", "day");
    /// Server::new("week", "1.0.0")
    ///     .resource_template(days, |day: Day, _| ["Mon", "Tue"].get(day.number).copied());
    /// ```
    ///
    /// # Panics
    /// If the template has an expression other than `{x}`, `{+x}`, `{#x}`, `{/x}`, `{/x*}`, `{.x}`,
    /// or `{?x,y}` at its end.
    pub fn resource_template<A: DeserializeOwned, R: IntoReply<Vec<ResourceContents>>>(
        &self,
        template: ResourceTemplate,
        handler: impl Fn(A, Context) -> R + Send + Sync + 'static,
    ) -> Self {
        let text = template.uri_template().to_owned();
        let parsed =
            Template::parse(&text).unwrap_or_else(|why| panic!("template {text:?}: {why}"));
        let read = Box::new(move |variables: &Variables, cx| {
            let invalid = |cause| RpcError::invalid_params(format!("invalid URI: {cause}"));
            handler(from_strings(variables).map_err(invalid)?, cx).into_reply()
        });
        self.edit(|catalog| {
            catalog
                .templates
                .insert(&text, template, (parsed.for_type::<A>(), read))
        });
        self.changed(&Change::Resources)
    }

    /// Adds a prompt, which `handler` fills in on the pool. It replaces any of that name.
    ///
    /// The fields of `A` are its arguments. They arrive as text; numbers and booleans are parsed.
    ///
    /// ```
    /// use linewire_mcp::{Prompt, Server};
    ///
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Review {
    ///     code: String,
    /// }
    ///
    /// Server::new("review", "1.0.0").prompt(
    ///     Prompt::new("review", "Asks for a code review"),
    ///     |args: Review, _| format!("Review this:\n{}", args.code),
    /// );
    /// ```
    ///
    /// # Panics
    /// If `A` is not read from a JSON object and is not `()`.
    pub fn prompt<A, R>(
        &self,
        prompt: Prompt,
        handler: impl Fn(A, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: IntoReply<PromptResult>,
    {
        let rules = crate::schema::InputRules::derived::<A>().unwrap_or_else(|why| panic!("{why}"));
        let run = Run::Blocking(Arc::new(move |arguments, cx| {
            use crate::schema::Refusal::{Invalid, Malformed};
            let revision = cx.revision();
            let arguments = rules
                .decode_prompt(arguments.raw, |raw| linewire::Payload::from(raw).decode())
                .map_err(|(Invalid(why) | Malformed(why))| RpcError::invalid_params(why))?;
            Ok(handler(arguments, cx).into_reply()?.shape(revision).into())
        }));
        let (name, prompt) = (prompt.name().to_owned(), prompt.or_arguments_of::<A>());
        self.edit(|catalog| catalog.prompts.insert(&name, prompt, run));
        self.changed(&Change::Prompts)
    }

    /// Serves any method but `initialize` on the pool, in place of the built-in handler if there is
    /// one. Absent params read as `{}`. The result must be an object or `()`; for a modern client
    /// it gains `resultType` and the like where it lacks them.
    ///
    /// ```
    /// use serde_json::{Value, json};
    ///
    /// linewire_mcp::Server::new("colours", "1.0.0")
    ///     .capability("completions", json!({}))
    ///     .method("completion/complete", |_: Value, _| {
    ///         Ok(json!({"completion": {"values": ["red", "green"]}}))
    ///     });
    /// ```
    pub fn method<P: DeserializeOwned, R: Serialize>(
        &self,
        method: &str,
        handler: impl Fn(P, Context) -> Result<R, Failure> + Send + Sync + 'static,
    ) -> Self {
        let run = Run::Blocking(Arc::new(move |params, cx| {
            let params = params.decode().map_err(RpcError::from)?;
            let (verbatim, meta) = split_meta(&handler(params, cx)?)
                .map_err(|error| format!("the result could not be encoded: {error}"))?;
            let members = (!meta.is_empty()).then(|| object([("_meta", meta.into())]));
            Ok(Output {
                verbatim,
                members: members.unwrap_or_default(),
            })
        }));
        self.edit(|catalog| catalog.methods.insert(method.to_owned(), run));
        self.clone()
    }

    /// Takes a client's notifications with this method. `handler` runs on the loop, and must not
    /// block.
    pub fn notification(
        &self,
        method: &str,
        handler: impl Fn(Notification<'_>) + Send + Sync + 'static,
    ) -> Self {
        self.edit(|catalog| {
            catalog
                .notifications
                .insert(method.to_owned(), Arc::new(handler))
        });
        self.clone()
    }

    /// Removes a tool, and says whether there was one. Calls that have begun still finish.
    pub fn remove_tool(&self, name: &str) -> bool {
        let removed = self.edit(|catalog| catalog.tools.remove(name));
        removed.map(|_| self.changed(&Change::Tools)).is_some()
    }

    /// Removes a resource by its URI or a template by its text, and says whether there was one.
    pub fn remove_resource(&self, uri: &str) -> bool {
        let removed = self.edit(|c| (c.resources.remove(uri), c.templates.remove(uri)));
        let found = !matches!(removed, (None, None));
        found.then(|| self.changed(&Change::Resources)).is_some()
    }

    /// Removes a prompt, and says whether there was one.
    pub fn remove_prompt(&self, name: &str) -> bool {
        let removed = self.edit(|catalog| catalog.prompts.remove(name));
        removed.map(|_| self.changed(&Change::Prompts)).is_some()
    }

    fn changed(&self, list: &Change) -> Self {
        self.announce(list);
        self.clone()
    }
}

fn with_schemas<A: JsonSchema, R: IntoReply<ToolResult>>(mut tool: Tool) -> Tool {
    if tool.input_schema().is_none() {
        tool = tool.with_input::<A>();
    }
    match R::output_schema() {
        Some(schema) if tool.output_schema().is_none() => tool.with("outputSchema", schema),
        _ => tool,
    }
}

fn tool_arguments<A: DeserializeOwned>(
    arguments: Arguments<'_>,
    nothing: bool,
) -> Result<A, Failure> {
    let arguments = if nothing {
        arguments.replace(null())
    } else {
        arguments
    };
    arguments.decode().map_err(wrong_arguments)
}

/// Malformed JSON is the client's fault, and a wrong shape is the model's, which can mend it.
pub(super) fn wrong_arguments(error: DecodeError) -> Failure {
    if error.is_syntax() {
        RpcError::from(error).into()
    } else {
        format!("invalid arguments: {error}").into()
    }
}

fn null() -> Raw<'static> {
    Raw::new("null", Kernel::portable())
}
