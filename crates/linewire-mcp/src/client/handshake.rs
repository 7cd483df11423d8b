//! Finding out which era a server is of, and agreeing a revision. It blocks, on a thread of its own.

use std::time::Duration;

use linewire::{Payload, RpcError};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Error;
use super::params::{Envelope, read_result};
use super::shared::Shared;
use crate::revision::{code, meta};
use crate::types::{Object, Shaped, object};
use crate::{Implementation, Revision};

/// What the client and one run of the server have agreed.
pub(super) struct Session {
    /// Which run of the server this is.
    pub run: u32,
    pub revision: Revision,
    /// In the modern era, what every request carries.
    pub envelope: Option<Envelope>,
    pub server: Option<Implementation>,
    pub capabilities: Value,
    pub instructions: Option<String>,
}

/// The result of `server/discover` or of `initialize`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Introduction {
    supported_versions: Option<Vec<String>>,
    protocol_version: Option<String>,
    server_info: Option<Implementation>,
    #[serde(default)]
    capabilities: Value,
    instructions: Option<String>,
    #[serde(default, rename = "_meta")]
    meta: Value,
}

enum Probed {
    Modern(Box<Session>),
    /// The server lists this legacy revision as one that it supports.
    Offers(Revision),
    Refused(Error),
    Silent,
}

pub(super) struct Handshake<'a> {
    pub shared: &'a Shared,
    pub run: u32,
}

impl Handshake<'_> {
    pub fn perform(&self, may_probe: bool) -> Result<Session, Error> {
        let settings = &self.shared.settings;
        let newest = |modern| {
            settings
                .revisions
                .iter()
                .copied()
                .filter(|r| r.is_modern() == modern)
                .max()
        };
        let (modern, legacy) = match (newest(true).filter(|_| may_probe), newest(false)) {
            (Some(modern), legacy) => (modern, legacy),
            (None, Some(legacy)) => return self.initialize(legacy),
            (None, None) => return Err(Error::Protocol("the client allows no revision".into())),
        };
        let patience = legacy.map(|_| settings.probe_timeout);
        match (self.probe(modern, patience)?, legacy) {
            (Probed::Modern(session), _) => Ok(*session),
            (Probed::Offers(revision), _) | (Probed::Refused(_), Some(revision)) => {
                self.initialize(revision)
            }
            (Probed::Refused(error), None) => Err(error),
            (Probed::Silent, None) => Err(Error::Timeout),
            (Probed::Silent, Some(revision)) => match self.initialize(revision) {
                // It may be a modern server that was only slow to start.
                Err(refusal @ Error::Rpc(_)) => match self.probe(modern, None)? {
                    Probed::Modern(session) => Ok(*session),
                    _ => Err(refusal),
                },
                outcome => outcome,
            },
        }
    }

    fn probe(&self, revision: Revision, patience: Option<Duration>) -> Result<Probed, Error> {
        let settings = &self.shared.settings;
        let envelope = object([
            (meta::VERSION, revision.name().into()),
            (meta::CAPABILITIES, settings.capabilities.clone().into()),
            (
                meta::CLIENT_INFO,
                settings.info.clone().shape(revision).into(),
            ),
        ]);
        let outcome = self.call("server/discover", &json!({"_meta": envelope}), patience);
        let introduction = match outcome.and_then(|result| read_result::<Introduction>(&result)) {
            Ok(introduction) => introduction,
            Err(Error::Timeout) => return Ok(Probed::Silent),
            Err(Error::Rpc(error)) => return self.read_refusal(error, revision),
            Err(error @ (Error::Exited(_) | Error::Connection(linewire::Error::Closed))) => {
                return Err(error);
            }
            Err(error) => return Ok(Probed::Refused(error)),
        };
        // Some legacy servers answer `{}` to any method that they do not know.
        let Some(supported) = &introduction.supported_versions else {
            return Ok(Probed::Refused(Error::Protocol(
                "the server lists no revisions".into(),
            )));
        };
        Ok(match self.choose(supported, None)? {
            chosen if chosen.is_modern() => {
                Probed::Modern(Box::new(self.session(chosen, Some(envelope), introduction)))
            }
            chosen => Probed::Offers(chosen),
        })
    }

    /// Only an error that a modern server alone would send rules out the fallback.
    fn read_refusal(&self, error: RpcError, refused: Revision) -> Result<Probed, Error> {
        let data: Value = error
            .data()
            .and_then(|data| data.decode().ok())
            .unwrap_or_default();
        match (error.code(), Vec::<String>::deserialize(&data["supported"])) {
            (code::UNSUPPORTED_VERSION, Ok(supported)) => {
                self.choose(&supported, Some(refused)).map(Probed::Offers)
            }
            (code::UNSUPPORTED_VERSION | code::MISSING_CAPABILITY | code::HEADER_MISMATCH, _) => {
                Err(Error::Rpc(error))
            }
            _ => Ok(Probed::Refused(Error::Rpc(error))),
        }
    }

    fn choose(&self, supported: &[String], except: Option<Revision>) -> Result<Revision, Error> {
        let ours = &self.shared.settings.revisions;
        let common = ours
            .iter()
            .filter(|r| Some(**r) != except && supported.iter().any(|name| name == r.name()));
        common.max().copied().ok_or_else(|| {
            let ours: Vec<_> = ours.iter().map(|revision| revision.name()).collect();
            let theirs =
                Vec::from_iter(supported.iter().take(16).map(|name| format!("{name:.32}")));
            Error::Protocol(format!(
                "no revision in common: the server has {theirs:?}, the client {ours:?}"
            ))
        })
    }

    fn initialize(&self, offered: Revision) -> Result<Session, Error> {
        let settings = &self.shared.settings;
        let params = json!({
            "protocolVersion": offered.name(),
            "capabilities": settings.capabilities,
            "clientInfo": settings.info.clone().shape(offered),
        });
        let introduction: Introduction = read_result(&self.call("initialize", &params, None)?)?;
        let revision = self.choose(
            introduction.protocol_version.as_slice(),
            Some(Revision::V2026_07_28),
        )?;
        self.shared.during(self.run, |peer| {
            peer.set_dialect(revision.dialect());
            peer.notify("notifications/initialized", &())
        })??;
        Ok(self.session(revision, None, introduction))
    }

    /// Neither request is ever cancelled: a legacy server expects nothing else before `initialize`.
    fn call(
        &self,
        method: &str,
        params: &Value,
        timeout: Option<Duration>,
    ) -> Result<Payload, Error> {
        let call = self.shared.during(self.run, |peer| {
            let request = peer.request(method, params).cancel_silently();
            match timeout {
                Some(timeout) => request.timeout(timeout).send(),
                None => request.send(),
            }
        })?;
        Ok(call.wait()?)
    }

    fn session(&self, revision: Revision, envelope: Option<Object>, said: Introduction) -> Session {
        let modern_info = || Implementation::deserialize(&said.meta[meta::SERVER_INFO]).ok();
        Session {
            run: self.run,
            revision,
            envelope: envelope.map(Envelope::new),
            server: said.server_info.or_else(modern_info),
            capabilities: said.capabilities,
            instructions: said.instructions,
        }
    }
}
