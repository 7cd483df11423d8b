//! The protocol's own methods, which are answered on the loop.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use linewire::internal::lock;
use linewire::{Payload, RpcError};
use serde::Deserialize;

use super::audience::{Audience, Interests, Listener};
use super::exchange::{Exchange, Given, Way};
use super::params::{self, Params, ParamsReader, severity, string};
use super::registry::Registry;
use super::state::{Handler, Offers, Session};
use crate::revision::{Revision, meta};
use crate::types::{Filter, JsonText, ObjectWriter, Shaped};

/// The largest `subscriptions/listen`, in bytes of params.
const MAX_LISTEN_BYTES: usize = 256 * 1024;

/// One request for a method that has no handler of the user's.
pub(super) struct Builtin<'a, 'b> {
    pub session: &'b Session,
    pub audience: &'b Arc<Audience>,
    pub reader: &'b mut ParamsReader,
    pub params: &'b Params<'a>,
    pub exchange: Exchange<'a>,
}

impl Builtin<'_, '_> {
    pub fn serve(mut self, method: &str) {
        let outcome = match (method, self.params.revision.is_modern()) {
            ("initialize", _) => self.initialize(),
            ("ping", false) => self.acknowledge(),
            ("tools/list", _) => self.list("tools", |all| &all.tools),
            ("resources/list", _) => self.list("resources", |all| &all.resources),
            ("resources/templates/list", _) => self.list("resourceTemplates", |all| &all.templates),
            ("prompts/list", _) => self.list("prompts", |all| &all.prompts),
            ("server/discover", true) => {
                self.introduce(|out| out.member("supportedVersions", &params::STATELESS))
            }
            ("server/discover", false) => Err(params::missing_meta(meta::VERSION)),
            ("subscriptions/listen", true) => return self.listen(),
            ("resources/subscribe", false) => self.subscribe(true),
            ("resources/unsubscribe", false) => self.subscribe(false),
            ("logging/setLevel", false) => self.set_log_level(),
            _ => Err(RpcError::method_not_found()),
        };
        if let Err(error) = outcome {
            self.exchange.fail(error);
        }
    }

    fn acknowledge(&mut self) -> Result<(), RpcError> {
        self.exchange.send(Given::default(), |_| Ok(()));
        Ok(())
    }

    /// The client's revision is agreed if the server has it, and else the newest legacy one:
    /// <https://modelcontextprotocol.io/specification/2025-11-25/basic/lifecycle#version-negotiation>.
    fn initialize(&mut self) -> Result<(), RpcError> {
        let wanted = string(self.params.get("protocolVersion")?)
            .ok_or_else(|| RpcError::invalid_params("params.protocolVersion must be a string"))?;
        self.params.get("clientInfo")?;
        if self
            .params
            .get("capabilities")?
            .is_some_and(|declared| !declared.is_object())
        {
            return Err(RpcError::invalid_params(
                "params.capabilities must be an object",
            ));
        }
        let revision = Revision::from_name(&wanted).filter(|revision| !revision.is_modern());
        let revision = revision.unwrap_or(Revision::NEWEST_LEGACY);
        self.reader.agreed = Some(revision);
        let introduction = self.params.all.map(Payload::from).map(JsonText::checked);
        *lock(&self.session.introduction) = introduction.and_then(Result::ok);
        if let Some(Way::Now(request)) = &mut self.exchange.way {
            request.set_dialect(revision.dialect());
        }
        let session = self.session;
        self.introduce(|out| {
            out.member("protocolVersion", revision.name())?;
            session
                .server
                .0
                .info
                .write_object(revision, out.key("serverInfo"))
        })?;
        session
            .peer
            .get()
            .into_iter()
            .for_each(|peer| self.audience.open_session(peer));
        Ok(())
    }

    fn introduce(
        &mut self,
        write: impl FnOnce(&mut ObjectWriter<'_>) -> Result<(), linewire::EncodeError>,
    ) -> Result<(), RpcError> {
        let catalog = self.session.server.catalog();
        let (capabilities, instructions) =
            (catalog.capabilities.clone(), catalog.instructions.clone());
        drop(catalog);
        self.exchange.send(Given::default(), |out| {
            out.member("capabilities", &capabilities)?;
            instructions.map_or(Ok(()), |text| out.member("instructions", &text))?;
            write(out)
        });
        Ok(())
    }

    fn list(
        &mut self,
        key: &'static str,
        pick: fn(&Offers) -> &Registry<Handler>,
    ) -> Result<(), RpcError> {
        if self.params.all.is_some_and(|params| !params.is_object()) {
            return Err(RpcError::invalid_params("params must be an object"));
        }
        let start = match self.params.get("cursor")? {
            None => Some(0),
            cursor => string(cursor).and_then(|cursor| cursor.parse().ok()),
        };
        let catalog = self.session.server.catalog();
        let page = start.and_then(|start| pick(&catalog).page(start, catalog.page_size));
        drop(catalog);
        let (entries, next) = page.ok_or_else(|| RpcError::invalid_params("Invalid cursor"))?;
        let revision = self.params.revision;
        self.exchange.send(Given::default(), |result| {
            let out = result.key(key);
            out.copy(b"[");
            for (index, entry) in entries.iter().enumerate() {
                out.copy(if index == 0 { b"" } else { b"," });
                entry.write_listing(revision, out)?;
            }
            out.copy(b"]");
            next.map_or(Ok(()), |next| {
                result.member("nextCursor", &next.to_string())
            })
        });
        Ok(())
    }

    fn subscribe(&mut self, is_wanted: bool) -> Result<(), RpcError> {
        let uri = self.params.uri()?;
        match self.session.peer.get() {
            Some(peer) if is_wanted => self.audience.subscribe(peer, &uri)?,
            Some(peer) => self.audience.unsubscribe(peer, &uri),
            None => {}
        }
        self.acknowledge()
    }

    fn set_log_level(&mut self) -> Result<(), RpcError> {
        let level = severity(self.params.get("level")?)
            .ok_or_else(|| RpcError::invalid_params("params.level is not a log level"))?;
        self.session.log_level.store(level, Ordering::Relaxed);
        self.acknowledge()
    }

    fn listen(mut self) {
        let interests = match self.interests() {
            Ok(interests) => interests,
            Err(error) => return self.exchange.fail(error),
        };
        let audience = Arc::clone(self.audience);
        let server_info = self.session.server.0.brief_info.clone();
        self.exchange.defer(move |responder, hooks| {
            audience.admit(Listener {
                responder: responder.nonblocking(),
                hooks,
                server_info,
                interests,
            });
        });
    }

    fn interests(&self) -> Result<Interests, RpcError> {
        #[derive(Deserialize)]
        struct Listen {
            notifications: Filter,
        }
        let params = self
            .params
            .all
            .filter(|all| all.text().len() <= MAX_LISTEN_BYTES);
        let too_large =
            || RpcError::invalid_params(format!("params exceed {MAX_LISTEN_BYTES} bytes"));
        let listen: Listen = self.exchange.decode(params.ok_or_else(too_large)?)?;
        let catalog = self.session.server.catalog();
        Interests::new(&listen.notifications, |change| catalog.announces(change))
    }
}
