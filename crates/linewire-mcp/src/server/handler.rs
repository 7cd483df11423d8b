//! One connection's side of a server: it routes each request, on the loop.

use std::sync::Arc;

use linewire::{Event, Handler, Notification, Payload, Raw, Request, RpcError};
use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};
use serde_json::{Value, json};

use super::audience::Audience;
use super::catalog::{Catalog, ToolHandler};
use super::era::{self, Era, Uncached, quote, string};
use super::job::{Job, Kind, Run};
use super::registry::Registry;
use super::{InlineCall, Server};
use crate::Revision;
use crate::revision::{MAX_URI, meta};
use crate::types::{Shaped, object};

const LOG_LEVELS: [&str; 8] = [
    "debug",
    "info",
    "notice",
    "warning",
    "error",
    "critical",
    "alert",
    "emergency",
];

pub(super) struct ServerHandler {
    server: Server,
    catalog: Arc<Catalog>,
    generation: u64,
    audience: Arc<Audience>,
    era: Era,
    /// Where a short inline reply is put together.
    scratch: String,
    /// What the client declared in `initialize`.
    capabilities: Arc<Value>,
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
            // No log notifications are sent, so every level is already honoured.
            ("logging/setLevel", false) => match string(member(&request, "level")) {
                Some(level) if LOG_LEVELS.contains(&&*level) => request.reply(&Empty {}),
                _ => request.fail(RpcError::invalid_params("params.level is not a log level")),
            },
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

    #[cold]
    fn initialize(&mut self, mut request: Request<'_>) {
        let Some(wanted) = string(member(&request, "protocolVersion")) else {
            return request.fail(RpcError::invalid_params(
                "params.protocolVersion must be a string",
            ));
        };
        let capabilities = member(&request, "capabilities").map(|raw| request.decode_part(raw));
        self.capabilities = match capabilities.transpose() {
            Ok(capabilities) => Arc::new(capabilities.unwrap_or_default()),
            Err(error) => return request.fail(error),
        };
        let revision = Revision::from_name(&wanted).filter(|revision| !revision.is_modern());
        let revision = revision.unwrap_or(Revision::NEWEST_LEGACY);
        self.era.session = Some(revision);

        let mut result = self.introduction();
        result.insert("protocolVersion".into(), revision.name().into());
        result.insert(
            "serverInfo".into(),
            self.server.0.info.clone().shape(revision).into(),
        );
        let peer = request.peer().clone();
        request.set_dialect(revision.dialect());
        request.reply(&result);
        self.audience.open_session(peer);
    }

    fn discover(&self, request: Request<'_>, revision: Revision) {
        let mut result = self.introduction();
        result.insert("supportedVersions".into(), json!(era::STATELESS));
        result.insert("resultType".into(), "complete".into());
        let info = self.server.0.info.clone().shape(revision);
        result.insert("_meta".into(), json!({meta::SERVER_INFO: info}));
        request.reply(&Uncached::new(result));
    }

    fn introduction(&self) -> crate::types::Object {
        let mut result = object([("capabilities", self.catalog.capabilities.clone().into())]);
        result.extend(
            self.catalog
                .instructions
                .clone()
                .map(|text| ("instructions".into(), text.into())),
        );
        result
    }

    fn list<L: Shaped + Clone, H>(
        &self,
        request: Request<'_>,
        revision: Revision,
        key: &'static str,
        registry: &Registry<L, H>,
    ) {
        if request.params().is_some_and(|params| !params.is_object()) {
            return request.fail(RpcError::invalid_params("params must be an object"));
        }
        let start = match member(&request, "cursor") {
            None => Some(0),
            cursor => string(cursor).and_then(|cursor| cursor.parse().ok()),
        };
        let page = start.and_then(|start| registry.page(start, self.catalog.page_size, revision));
        let Some((entries, next)) = page else {
            return request.fail(RpcError::invalid_params("Invalid cursor"));
        };
        let meta = revision.is_modern().then_some(&self.server.0.result_meta);
        let listing = Listing {
            key,
            entries,
            next,
            meta,
        };
        if revision.is_modern() {
            request.reply(&Uncached::new(listing));
        } else {
            request.reply(&listing);
        }
    }

    fn subscribe(&self, request: Request<'_>, wanted: bool) {
        let uri = string(member(&request, "uri")).filter(|uri| uri.len() <= MAX_URI);
        let done = uri.ok_or_else(era::bad_uri);
        match done.and_then(|uri| self.audience.subscribe(request.peer(), &uri, wanted)) {
            Ok(()) => request.reply(&Empty {}),
            Err(error) => request.fail(error),
        }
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

/// A member of the request's params, unless it is absent, `null` or ambiguous.
fn member<'a>(request: &Request<'a>, key: &str) -> Option<Raw<'a>> {
    request
        .params()?
        .get(key)
        .ok()?
        .filter(|raw| !raw.is_null())
}

#[derive(Serialize)]
struct Empty {}

struct Listing<'a, P> {
    key: &'static str,
    entries: P,
    next: Option<u64>,
    /// Only a modern result has it.
    meta: Option<&'a Payload>,
}

impl<P: Serialize> Serialize for Listing<'_, P> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut map = to.serialize_map(None)?;
        map.serialize_entry(self.key, &self.entries)?;
        if let Some(next) = self.next {
            map.serialize_entry("nextCursor", &format_args!("{next}"))?;
        }
        if let Some(meta) = self.meta {
            map.serialize_entry("resultType", "complete")?;
            map.serialize_entry("_meta", meta)?;
        }
        map.end()
    }
}
