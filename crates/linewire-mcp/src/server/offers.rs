//! Adding and removing resources, prompts and the handlers of whole methods.

use std::sync::Arc;

use linewire::{Notification, RpcError};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::exchange::Exchange;
use super::failure::Failure;
use super::registry::Unlisted;
use super::returns::IntoReply;
use super::state::{Context, Handler, Role, Run, Server};
use super::template::{Template, from_strings, normalize_uri};
use super::typed::{self, Decode};
use crate::schema::InputRules;
use crate::types::{Change, Prompt, PromptResult, Resource, ResourceContents, ResourceTemplate};

/// A [`ResourceTemplate`] with the variables that may hold any path. See
/// [`ResourceTemplate::allow_any_path`].
#[derive(Clone, Debug)]
pub struct TemplateOffer(ResourceTemplate, Vec<String>);

impl From<ResourceTemplate> for TemplateOffer {
    fn from(template: ResourceTemplate) -> Self {
        Self(template, Vec::new())
    }
}

impl ResourceTemplate {
    /// Lets this variable hold a value that would leave a folder if it were joined to it, such as
    /// `../a` or `/etc`. By default a URI with such a value is refused.
    pub fn allow_any_path(self, variable: &str) -> TemplateOffer {
        TemplateOffer::from(self).allow_any_path(variable)
    }
}

impl TemplateOffer {
    /// As [`ResourceTemplate::allow_any_path`], for one more variable.
    #[must_use]
    pub fn allow_any_path(mut self, variable: &str) -> Self {
        self.1.push(variable.to_owned());
        self
    }
}

impl Server {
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
        self.add_resource(resource, typed::pooled(nothing, move |(), cx| handler(cx)))
    }

    /// As [`resource`](Self::resource), for a handler that runs as an [async tool](Self::async_tool) does.
    pub fn async_resource<F>(
        &self,
        resource: Resource,
        handler: impl Fn(Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output: IntoReply<Vec<ResourceContents>>> + Send + 'static,
    {
        self.add_resource(
            resource,
            typed::asynchronous(nothing, move |(), cx| handler(cx)),
        )
    }

    fn add_resource(&self, resource: Resource, run: Run) -> Self {
        let uri = normalize_uri(resource.uri()).into_owned();
        let role = Role::Resource {
            mime_type: resource.mime_type().map(Into::into),
            template: None,
        };
        self.edit(|catalog| {
            catalog
                .resources
                .insert(&uri, resource, Handler { run, role })
        });
        self.announce(Change::Resources)
    }

    /// Adds the resources whose URIs match a template. Templates are tried in the order added.
    ///
    /// The fields of `A` take the template's variables, percent-decoded; numbers and booleans are
    /// parsed. A value that would leave a folder that it is joined to is refused, unless the
    /// template [allows it](ResourceTemplate::allow_any_path).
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
    /// If the template cannot be matched, or lacks a variable that it allows any path.
    pub fn resource_template<A: DeserializeOwned, R: IntoReply<Vec<ResourceContents>>>(
        &self,
        template: impl Into<TemplateOffer>,
        handler: impl Fn(A, Context) -> R + Send + Sync + 'static,
    ) -> Self {
        self.add_template::<A>(template.into(), typed::pooled(variables(), handler))
    }

    /// As [`resource_template`](Self::resource_template), for a handler that runs as an
    /// [async tool](Self::async_tool) does.
    pub fn async_resource_template<A: DeserializeOwned, F>(
        &self,
        template: impl Into<TemplateOffer>,
        handler: impl Fn(A, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output: IntoReply<Vec<ResourceContents>>> + Send + 'static,
    {
        self.add_template::<A>(template.into(), typed::asynchronous(variables(), handler))
    }

    fn add_template<A: DeserializeOwned>(
        &self,
        TemplateOffer(listing, any_path): TemplateOffer,
        run: Run,
    ) -> Self {
        let text = listing.uri_template().to_owned();
        let template =
            Template::parse(&text).unwrap_or_else(|why| panic!("template {text:?}: {why}"));
        if let Some(unknown) = any_path.iter().find(|name| !template.has_variable(name)) {
            panic!("template {text:?} has no variable {unknown:?}");
        }
        let role = Role::Resource {
            mime_type: listing.mime_type().map(Into::into),
            template: Some((template.for_type::<A>(), any_path)),
        };
        self.edit(|catalog| {
            catalog
                .templates
                .insert(&text, listing, Handler { run, role })
        });
        self.announce(Change::Resources)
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
    /// If `A` is not read from a JSON object and is not `()`, or its schema cannot be enforced.
    pub fn prompt<A, R>(
        &self,
        prompt: Prompt,
        handler: impl Fn(A, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: IntoReply<PromptResult>,
    {
        self.add_prompt(
            prompt.or_arguments_of::<A>(),
            typed::pooled(prompt_arguments(), handler),
        )
    }

    /// As [`prompt`](Self::prompt), for a handler that runs as an [async tool](Self::async_tool) does.
    pub fn async_prompt<A, F>(
        &self,
        prompt: Prompt,
        handler: impl Fn(A, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        F: Future<Output: IntoReply<PromptResult>> + Send + 'static,
    {
        self.add_prompt(
            prompt.or_arguments_of::<A>(),
            typed::asynchronous(prompt_arguments(), handler),
        )
    }

    fn add_prompt(&self, prompt: Prompt, run: Run) -> Self {
        let (name, role) = (prompt.name().to_owned(), Role::Prompt);
        self.edit(|catalog| catalog.prompts.insert(&name, prompt, Handler { run, role }));
        self.announce(Change::Prompts)
    }

    /// Serves any method but `initialize` on the pool, in place of the built-in handler if there is
    /// one. Absent params read as `{}`. The result must be an object or `()`; for a modern client
    /// it gains `resultType` and the like where it lacks them.
    ///
    /// ```
    /// use serde_json::{Value, json};
    ///
    /// linewire_mcp::Server::new("notes", "1.0.0").method("resources/list", |_: Value, _| {
    ///     Ok(json!({"resources": [{"uri": "note:today", "name": "today"}]}))
    /// });
    /// ```
    pub fn method<P: DeserializeOwned, R: Serialize>(
        &self,
        method: &str,
        handler: impl Fn(P, Context) -> Result<R, Failure> + Send + Sync + 'static,
    ) -> Self {
        self.add_method(
            method,
            typed::pooled(whole_params(), move |params, cx| {
                handler(params, cx).map(AnyResult)
            }),
        )
    }

    /// As [`method`](Self::method), for a handler that runs as an [async tool](Self::async_tool) does.
    pub fn async_method<P: DeserializeOwned, R: Serialize + 'static, F>(
        &self,
        method: &str,
        handler: impl Fn(P, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<R, Failure>> + Send + 'static,
    {
        let start = move |params, cx| {
            let future = handler(params, cx);
            async { future.await.map(AnyResult) }
        };
        self.add_method(method, typed::asynchronous(whole_params(), start))
    }

    pub(super) fn add_method(&self, method: &str, run: Run) -> Self {
        let role = Role::Method;
        self.edit(|catalog| {
            catalog
                .methods
                .insert(method, Unlisted, Handler { run, role })
        });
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

    /// Removes a resource by its URI or a template by its text, and says whether there was one.
    pub fn remove_resource(&self, uri: &str) -> bool {
        let removed = self.edit(|all| {
            (
                all.resources.remove(&normalize_uri(uri)),
                all.templates.remove(uri),
            )
        });
        let found = !matches!(removed, (None, None));
        found.then(|| self.announce(Change::Resources)).is_some()
    }

    /// Removes a prompt, and says whether there was one.
    pub fn remove_prompt(&self, name: &str) -> bool {
        let removed = self.edit(|catalog| catalog.prompts.remove(name));
        removed.map(|_| self.announce(Change::Prompts)).is_some()
    }
}

/// The result of a method whose handler is the user's.
struct AnyResult<R>(R);

impl<R: Serialize> IntoReply<()> for AnyResult<R> {
    fn send(self, exchange: &mut Exchange<'_>) -> Result<(), Failure> {
        exchange.send_object(&self.0)
    }
}

fn nothing(_: &Exchange<'_>, _: &Context) -> Result<(), Failure> {
    Ok(())
}

fn whole_params<P: DeserializeOwned>() -> impl Decode<P> {
    |exchange: &Exchange<'_>, _: &Context| {
        Ok(exchange
            .decode(exchange.arguments())
            .map_err(RpcError::from)?)
    }
}

fn variables<A: DeserializeOwned>() -> impl Decode<A> {
    |_: &Exchange<'_>, cx: &Context| {
        let variables =
            cx.0.details
                .as_ref()
                .and_then(|details| details.variables.as_ref());
        let invalid = |cause| RpcError::invalid_params(format!("invalid URI: {cause}"));
        Ok(from_strings(variables.ok_or("no template was matched")?).map_err(invalid)?)
    }
}

fn prompt_arguments<A: DeserializeOwned + JsonSchema>() -> impl Decode<A> {
    let rules = InputRules::derived::<A>();
    let rules =
        rules.unwrap_or_else(|cause| panic!("a prompt's arguments cannot be enforced: {cause}"));
    move |exchange: &Exchange<'_>, _: &Context| {
        let decoded = rules.decode_prompt(exchange.arguments(), |raw| exchange.decode(raw));
        decoded.map_err(Failure::of_prompt_arguments)
    }
}
