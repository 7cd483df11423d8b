//! The protocol's own methods, which are answered on the loop.

use std::sync::Arc;

use linewire::{Payload, Raw, Request, RpcError};
use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};
use serde_json::json;

use super::era::{self, Uncached, string};
use super::handler::ServerHandler;
use super::registry::Registry;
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

impl ServerHandler {
    #[cold]
    pub(super) fn initialize(&mut self, mut request: Request<'_>) {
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

    pub(super) fn discover(&self, request: Request<'_>, revision: Revision) {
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

    pub(super) fn list<L: Shaped + Clone, H>(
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

    pub(super) fn subscribe(&self, request: Request<'_>, wanted: bool) {
        let uri = string(member(&request, "uri")).filter(|uri| uri.len() <= MAX_URI);
        let done = uri.ok_or_else(era::bad_uri);
        match done.and_then(|uri| self.audience.subscribe(request.peer(), &uri, wanted)) {
            Ok(()) => request.reply(&Empty {}),
            Err(error) => request.fail(error),
        }
    }
}

/// No log notifications are sent, so every level is already honoured.
pub(super) fn set_log_level(request: Request<'_>) {
    match string(member(&request, "level")) {
        Some(level) if LOG_LEVELS.contains(&&*level) => request.reply(&Empty {}),
        _ => request.fail(RpcError::invalid_params("params.level is not a log level")),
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
pub(super) struct Empty {}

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
