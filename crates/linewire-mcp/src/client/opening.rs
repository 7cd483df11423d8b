//! The messages of the handshake, and what their answers mean. Nothing here does I/O, so the
//! commands that drive a server's pipes themselves use it too.
//!
//! See <https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/stdio#backward-compatibility>.

use linewire::internal::Output;
use linewire::{Payload, Raw, RpcError};
use serde_json::{Map, Value, json};

use super::error::Error;
use crate::revision::Revision;
use crate::types::{Departures, FromJson, Implementation, JsonText, Shaped, decode_lossy};

/// The members of `_meta` that the protocol defines.
pub mod meta {
    pub use crate::revision::meta::*;
}

/// The error codes that MCP adds to JSON-RPC's.
pub mod code {
    pub use crate::revision::code::*;
}

/// The probe, which only a modern server answers with its revisions.
pub const DISCOVER: &str = "server/discover";
/// The request that opens a legacy session.
pub const INITIALIZE: &str = "initialize";
/// The notification that follows the answer to `initialize`.
pub const INITIALIZED: &str = "notifications/initialized";

/// What a client says about itself.
#[derive(Clone, Debug)]
pub struct Introduction {
    /// Its name and version.
    pub info: Implementation,
    /// The capabilities that it declares.
    pub capabilities: Map<String, Value>,
}

impl Introduction {
    /// A client that declares no capabilities.
    pub fn new(name: &str, version: &str) -> Self {
        Self {
            info: Implementation::new(name, version),
            capabilities: Map::new(),
        }
    }

    /// The members of `info` that `revision` has.
    fn info_in(&self, revision: Revision) -> Value {
        let mut out = Output::default();
        let written = self.info.write_object(revision, &mut out);
        let info = written
            .ok()
            .and_then(|()| serde_json::from_slice(out.written_since(0)).ok());
        info.unwrap_or_else(|| json!({"name": self.info.name(), "version": self.info.version()}))
    }

    /// The `_meta` of every modern request.
    pub fn request_meta(&self, revision: Revision) -> Value {
        json!({
            meta::VERSION: revision.name(),
            meta::CAPABILITIES: self.capabilities,
            meta::CLIENT_INFO: self.info_in(revision),
        })
    }

    /// The params of the probe.
    pub fn probe_params(&self, revision: Revision) -> Value {
        json!({"_meta": self.request_meta(revision)})
    }

    /// The params of `initialize`.
    pub fn initialize_params(&self, revision: Revision) -> Value {
        json!({
            "protocolVersion": revision.name(),
            "capabilities": self.capabilities,
            "clientInfo": self.info_in(revision),
        })
    }
}

/// What a server said about itself, and the revision that both sides will use.
#[derive(Debug)]
pub struct Agreement {
    /// The newest revision that both have.
    pub revision: Revision,
    pub(super) server: Option<Implementation>,
    pub(super) capabilities: Option<JsonText>,
    pub(super) instructions: Option<String>,
    pub(super) departures: Departures,
}

/// What the answer to the probe says of a server.
#[derive(Debug)]
pub enum Probed {
    /// It is modern, and the handshake is done.
    Modern(Box<Agreement>),
    /// It lists this legacy revision as one that it supports.
    Offers(Revision),
    /// It does not know the probe, so it is taken to be legacy.
    Refused(Error),
}

/// Reads the answer to a probe in the revision `probed`. An error rules out `initialize`.
pub fn read_probe(
    answer: Result<Payload, Error>,
    probed: Revision,
    allowed: &[Revision],
) -> Result<Probed, Error> {
    let result = match answer {
        Ok(result) => result,
        Err(Error::Rpc(error)) => return read_refusal(error, probed, allowed),
        Err(error) if error.is_gone() => return Err(error),
        Err(error) => return Ok(Probed::Refused(error)),
    };
    // Some legacy servers answer `{}` to any method that they do not know.
    let Some(supported) = list_of(result.as_raw(), "supportedVersions") else {
        let error = Error::Protocol("the server lists no revisions".into());
        return Ok(Probed::Refused(error));
    };
    match choose(supported, allowed, |_| true)? {
        chosen if chosen.is_modern() => Ok(Probed::Modern(Box::new(agree(chosen, result)?))),
        chosen => Ok(Probed::Offers(chosen)),
    }
}

/// Only an error that a modern server alone would send rules out the fallback.
fn read_refusal(error: RpcError, probed: Revision, allowed: &[Revision]) -> Result<Probed, Error> {
    let supported = error
        .data()
        .and_then(|data| list_of(data.as_raw(), "supported"));
    match (error.code(), supported) {
        (code::UNSUPPORTED_VERSION, Some(supported)) => {
            choose(supported, allowed, |revision| revision != probed).map(Probed::Offers)
        }
        (code::UNSUPPORTED_VERSION | code::MISSING_CAPABILITY | code::HEADER_MISMATCH, _) => {
            Err(Error::Rpc(error.clone()))
        }
        _ => Ok(Probed::Refused(Error::Rpc(error.clone()))),
    }
}

/// Reads the result of `initialize`, which must name a legacy revision that is `allowed`.
pub fn read_initialize(result: Payload, allowed: &[Revision]) -> Result<Agreement, Error> {
    let named = result
        .as_raw()
        .get("protocolVersion")
        .map_err(Error::unreadable)?;
    let revision = choose(named.into_iter(), allowed, |revision| !revision.is_modern())?;
    agree(revision, result)
}

fn list_of<'a>(
    object: Raw<'a>,
    key: &str,
) -> Option<impl Iterator<Item = Raw<'a>> + Clone + use<'a>> {
    let list = object.get(key).ok()??;
    list.text()
        .starts_with('[')
        .then(|| list.elements().flatten())
}

fn choose<'a>(
    theirs: impl Iterator<Item = Raw<'a>> + Clone,
    ours: &[Revision],
    is_eligible: impl Fn(Revision) -> bool,
) -> Result<Revision, Error> {
    let names = theirs.filter_map(|name| name.as_str());
    let is_common = |r: &Revision| is_eligible(*r) && names.clone().any(|name| name == r.name());
    ours.iter().copied().filter(is_common).max().ok_or_else(|| {
        let ours = Vec::from_iter(ours.iter().map(|revision| revision.name()));
        let theirs = names
            .take(16)
            .map(|name| String::from_iter(name.chars().take(32)));
        let theirs = Vec::from_iter(theirs);
        Error::Protocol(format!(
            "no revision in common: the server has {theirs:?}, the client {ours:?}"
        ))
    })
}

fn agree(revision: Revision, result: Payload) -> Result<Agreement, Error> {
    let json = JsonText::checked(result).map_err(Error::unreadable)?;
    let members = json
        .raw()
        .get_many(["serverInfo", "capabilities", "instructions"]);
    let [server, capabilities, instructions] =
        (members.map_err(Error::unreadable)?).map(|member| member.filter(|raw| !raw.is_null()));
    let server = server.or_else(|| json.find(&["_meta", meta::SERVER_INFO]));
    let mut departures = Departures::default();
    let server = server.map(|info| Implementation::from_json(json.part(info), &mut departures));
    let capabilities = capabilities.filter(Raw::is_object);
    let capabilities = capabilities
        .ok_or("it is no object")
        .map(|raw| json.part(raw));
    Ok(Agreement {
        revision,
        server: departures.absent_if_unreadable("serverInfo", server),
        capabilities: departures.absent_if_unreadable("capabilities", Some(capabilities)),
        instructions: departures
            .absent_if_unreadable("instructions", instructions.map(decode_lossy)),
        departures,
    })
}
