//! One connection's side of a server: it routes each request, on the loop.

use std::sync::Arc;

use linewire::{Event, Handler, Notification, Raw, Request, RpcError};
use serde_json::Value;

use super::audience::Audience;
use super::builtin::{Empty, set_log_level};
use super::catalog::{Catalog, ToolHandler};
use super::era::{self, Era, quote, string};
use super::job::{Job, Kind, Run};
use super::registry::Registry;
use super::{InlineCall, Server};
use crate::Revision;
use crate::revision::meta;

pub(super) struct ServerHandler {
    pub server: Server,
    pub catalog: Arc<Catalog>,
    generation: u64,
    pub audience: Arc<Audience>,
    pub era: Era,
    /// Where a short inline reply is put together.
    scratch: String,
    /// What the client declared in `initialize`.
    pub capabilities: Arc<Value>,
}

/// The members of a request's params that routing needs, found in one walk.
struct Routed<'a> {
    revision: Revision,
    name: Option<Raw<'a>>,
    arguments: Option<Raw<'a>>,
}

impl Handler for ServerHandler {
    #[inline]
    fn request(&mut self, request: Request<'_>) {
        self.refresh();
        let method = request.method();
        if method == "initialize" {
            return self.initialize(request);
        }
        let routed = match self.route(request.params()) {
            Ok(routed) => routed,
            Err(error) => return request.fail(error),
        };
        if let Some(run) = self.catalog.methods.get(method) {
            let cacheable = method.ends_with("/list")
                || ["resources/read", "server/discover"].contains(&method);
            self.defer(
                request,
                routed.revision,
                Kind::Method { cacheable },
                run.clone(),
            );
        } else if method == "tools/call" {
            self.call_tool(request, &routed);
        } else {
            self.serve_other(request, &routed);
        }
    }

    fn notification(&mut self, notification: Notification<'_>) {
        self.refresh();
        if let Some(handler) = self.catalog.notifications.get(notification.method()) {
            handler(notification);
        }
    }

    fn event(&mut self, event: Event<'_>) {
        match event {
            Event::Started { peer, .. } => peer.set_dialect(Revision::V2026_07_28.dialect()),
            Event::InputEnded | Event::Closed { .. } => self.audience.dismiss(),
            _ => {}
        }
    }
}

impl ServerHandler {
    pub fn new(server: Server) -> Self {
        let audience = Arc::default();
        server.join(&audience);
        let (generation, catalog) = (server.generation(), server.catalog());
        Self {
            server,
            catalog,
            generation,
            audience,
            era: Era::new(),
            scratch: InlineCall::scratch(),
            capabilities: Arc::default(),
        }
    }

    #[inline]
    fn refresh(&mut self) {
        let generation = self.server.generation();
        if generation != self.generation {
            (self.generation, self.catalog) = (generation, self.server.catalog());
        }
    }

    #[inline]
    fn route<'a>(&mut self, params: Option<Raw<'a>>) -> Result<Routed<'a>, RpcError> {
        let [name, arguments, meta] = match params {
            Some(params) if params.is_object() => {
                params.get_many(["name", "arguments", "_meta"])?
            }
            _ => [None; 3],
        };
        Ok(Routed {
            revision: self.era.revision_of(meta)?,
            name,
            arguments,
        })
    }

    #[inline]
    fn call_tool<'a>(&mut self, request: Request<'a>, routed: &Routed<'a>) {
        match routed.find(&self.catalog.tools, "tool") {
            Ok(ToolHandler::Inline(handler)) => {
                let arguments = routed.arguments;
                InlineCall::serve(
                    request,
                    arguments,
                    routed.revision,
                    &self.server,
                    &mut self.scratch,
                    handler,
                );
            }
            Ok(ToolHandler::Job(run)) => {
                self.defer(request, routed.revision, Kind::Tool, run.clone())
            }
            Err(error) => request.fail(error),
        }
    }

    #[inline(never)]
    fn serve_other(&self, request: Request<'_>, routed: &Routed<'_>) {
        let (catalog, revision) = (&self.catalog, routed.revision);
        match (request.method(), revision.is_modern()) {
            ("ping", false) => request.reply(&Empty {}),
            ("tools/list", _) => self.list(request, revision, "tools", &catalog.tools),
            ("resources/list", _) => self.list(request, revision, "resources", &catalog.resources),
            ("resources/templates/list", _) => {
                self.list(request, revision, "resourceTemplates", &catalog.templates);
            }
            ("prompts/list", _) => self.list(request, revision, "prompts", &catalog.prompts),
            ("prompts/get", _) => match routed.find(&catalog.prompts, "prompt") {
                Ok(run) => self.defer(request, revision, Kind::Prompt, run.clone()),
                Err(error) => request.fail(error),
            },
            ("resources/read", _) => {
                let catalog = Arc::clone(catalog);
                let run = Run::Blocking(Arc::new(move |_, cx| Ok(catalog.read(&cx)?.into())));
                self.defer(request, revision, Kind::Read, run);
            }
            ("server/discover", true) => self.discover(request, revision),
            ("server/discover", false) => request.fail(era::missing_meta(meta::VERSION)),
            ("subscriptions/listen", true) => self.audience.listen(request),
            ("resources/subscribe", false) => self.subscribe(request, true),
            ("resources/unsubscribe", false) => self.subscribe(request, false),
            ("logging/setLevel", false) => set_log_level(request),
            _ => request.fail(RpcError::method_not_found()),
        }
    }

    fn defer(&self, request: Request<'_>, revision: Revision, kind: Kind, run: Run) {
        let job = Job::new(
            self.server.clone(),
            revision,
            Arc::clone(&self.capabilities),
            kind,
            run,
        );
        request.defer(move |responder| job.start(responder));
    }
}

impl Routed<'_> {
    /// The handler that `name` names, provided that `arguments` is an object or nothing.
    #[inline]
    fn find<'r, L, H>(&self, registry: &'r Registry<L, H>, noun: &str) -> Result<&'r H, RpcError> {
        let Some(name) = string(self.name) else {
            return Err(RpcError::invalid_params("params.name must be a string"));
        };
        let Some(entry) = registry.get(&name) else {
            return Err(RpcError::invalid_params(format!(
                "Unknown {noun}: {}",
                quote(&name)
            )));
        };
        if self
            .arguments
            .is_some_and(|raw| !raw.is_object() && !raw.is_null())
        {
            return Err(RpcError::invalid_params(
                "params.arguments must be an object",
            ));
        }
        Ok(&entry.handler)
    }
}
