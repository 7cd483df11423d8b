//! A request's params, which take their final form only once the revision is known.

use linewire::{Decoder, EncodeError, Payload, Raw};
use serde::de::DeserializeOwned;
use serde::ser::{Error as _, SerializeMap};
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::Error;
use crate::revision::meta;
use crate::types::{Members, Object, split_meta};

#[derive(Clone, Default)]
pub(super) struct Params {
    verbatim: Members,
    members: Vec<(&'static str, Value)>,
    arguments: Option<Payload>,
    pub meta: Object,
}

impl Params {
    pub fn with(mut self, key: &'static str, value: impl Into<Value>) -> Self {
        self.set(key, value);
        self
    }

    pub fn set(&mut self, key: &'static str, value: impl Into<Value>) {
        self.verbatim.retain(|(known, _)| known != key);
        self.members.retain(|(known, _)| *known != key);
        self.members.push((key, value.into()));
    }

    pub fn with_arguments(self, arguments: &(impl Serialize + ?Sized)) -> Result<Self, Error> {
        let arguments = Payload::encode(arguments).map_err(linewire::Error::from)?;
        if arguments.as_raw().is_null() {
            // Some servers refuse a call that has no `arguments`.
            Ok(self.with("arguments", Object::new()))
        } else if arguments.as_raw().is_object() {
            Ok(Self {
                arguments: Some(arguments),
                ..self
            })
        } else {
            Err(
                linewire::Error::from(EncodeError::custom("arguments must be a JSON object"))
                    .into(),
            )
        }
    }

    pub fn from_any(params: &(impl Serialize + ?Sized)) -> Result<Self, Error> {
        let (verbatim, meta) = split_meta(params).map_err(linewire::Error::from)?;
        Ok(Self {
            verbatim,
            meta,
            ..Self::default()
        })
    }
}

/// What a modern request says in its `_meta`, whole and by member.
pub(super) struct Envelope {
    members: Object,
    encoded: Payload,
}

impl Envelope {
    pub fn new(members: Object) -> Self {
        Self {
            encoded: Payload::encode(&members).expect("a JSON object can be encoded"),
            members,
        }
    }
}

/// Params as they go on the wire.
pub(super) struct Outgoing<'a> {
    pub params: &'a Params,
    pub envelope: Option<&'a Envelope>,
    pub progress_token: Option<u64>,
}

impl Serialize for Outgoing<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Params {
            verbatim,
            members,
            arguments,
            meta,
        } = self.params;
        let mut map = to.serialize_map(None)?;
        for (key, value) in verbatim {
            map.serialize_entry(key, value)?;
        }
        for (key, value) in members {
            map.serialize_entry(key, value)?;
        }
        if let Some(arguments) = arguments {
            map.serialize_entry("arguments", arguments)?;
        }
        if !meta.is_empty() || self.progress_token.is_some() {
            let mut merged = self.envelope.map(|e| e.members.clone()).unwrap_or_default();
            merged.extend(meta.clone());
            merged.extend(
                self.progress_token
                    .map(|token| (meta::PROGRESS_TOKEN.into(), token.into())),
            );
            map.serialize_entry("_meta", &merged)?;
        } else if let Some(envelope) = self.envelope {
            map.serialize_entry("_meta", &envelope.encoded)?;
        }
        map.end()
    }
}

/// Decodes a result of either era, or turns it into the error that its `resultType` stands for.
pub(super) fn read_result<T: DeserializeOwned>(result: &Payload) -> Result<T, Error> {
    let kind = result.as_raw().get("resultType").map_err(unreadable)?;
    match kind
        .filter(|kind| !kind.is_null())
        .as_ref()
        .map(Raw::as_str)
    {
        None => decode(result),
        Some(Some(kind)) if kind == "complete" => decode(result),
        Some(Some(kind)) if kind == "input_required" => Err(Error::InputRequired(decode(result)?)),
        Some(_) => Err(unreadable("its resultType is unknown")),
    }
}

/// A lone surrogate, which JavaScript servers write when they cut a string, becomes U+FFFD.
fn decode<T: DeserializeOwned>(result: &Payload) -> Result<T, Error> {
    let lossy = |_| Decoder::new().lossy_strings(true).decode(result.as_raw());
    result.decode().or_else(lossy).map_err(unreadable)
}

pub(super) fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::Protocol(format!("the server's result is not valid: {cause}"))
}
