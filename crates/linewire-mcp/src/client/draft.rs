//! A request before it is sent. Its `_meta` is added only once the server's era is known.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use linewire::internal::lock;
use linewire::internal::{Encoder, Output, Sink};
use linewire::{EncodeError, Kernel, Payload, Peer, Raw};
use serde::ser::Error as _;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::revision::meta;
use crate::types::{JsonText, ObjectWriter, decode_lossy};

/// One report of a request's progress.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Progress {
    progress: f64,
    total: Option<f64>,
    message: Option<String>,
}

impl Progress {
    /// How much is done.
    pub fn progress(&self) -> f64 {
        self.progress
    }

    /// How much there is to do, if that is known.
    pub fn total(&self) -> Option<f64> {
        self.total
    }

    /// What is being done.
    pub fn message(&self) -> Option<&str> {
        self.message.as_deref()
    }
}

/// A clone shares the params and the callback, so that a request can be sent again.
#[derive(Clone)]
pub(super) struct Draft {
    pub method: Cow<'static, str>,
    /// A JSON object from our own encoder, without `_meta`.
    params: Arc<[u8]>,
    /// `None` for a request with none of them, which most are.
    options: Option<Box<Options>>,
}

type OnProgress = dyn FnMut(Progress) + Send;

#[derive(Clone, Default)]
pub(super) struct Options {
    pub timeout: Option<Duration>,
    pub max_timeout: Option<Duration>,
    /// When the request was made, which `max_timeout` counts from.
    made_at: Option<Instant>,
    pub on_progress: Option<Arc<Mutex<OnProgress>>>,
    /// The caller's own members of `_meta`.
    meta: Option<JsonText>,
}

impl Draft {
    /// A request whose params `write` supplies.
    #[inline]
    pub fn new(
        method: impl Into<Cow<'static, str>>,
        write: impl FnOnce(&mut ObjectWriter<'_>) -> Result<(), EncodeError>,
    ) -> Result<Self, EncodeError> {
        Ok(Self {
            method: method.into(),
            params: encode_object(write)?,
            options: None,
        })
    }

    /// A request for the tool or the prompt `name`.
    pub fn with_arguments(
        method: &'static str,
        name: &str,
        arguments: &(impl Serialize + ?Sized),
    ) -> Result<Self, EncodeError> {
        Self::new(method, |params| {
            params.member("name", name)?;
            let out = params.key("arguments");
            let start = out.position();
            Encoder::default().value(out, arguments)?;
            match out.written_since(start).trim_ascii() {
                [b'{', ..] => {}
                // Some servers refuse a call that has no `arguments`.
                b"null" => {
                    out.truncate(start);
                    out.copy(b"{}");
                }
                _ => return Err(EncodeError::custom("arguments must be a JSON object")),
            }
            Ok(())
        })
    }

    /// A request with any params that encode to an object or to null.
    pub fn with_params(
        method: String,
        params: &(impl Serialize + ?Sized),
    ) -> Result<Self, EncodeError> {
        let encoded = Payload::encode(params)?;
        let params = Some(encoded.as_raw()).filter(|params| !params.is_null());
        if params.is_some_and(|params| !params.is_object()) {
            return Err(EncodeError::custom("params must be a JSON object"));
        }
        let mut draft = Self::new(method, |out| copy_except(params, |key| key == "_meta", out))?;
        let meta = params.map_or(Ok(None), |params| params.get("_meta"));
        match meta
            .map_err(EncodeError::custom)?
            .filter(|meta| !meta.is_null())
        {
            Some(meta) if meta.is_object() => {
                draft.options().meta =
                    Some(JsonText::checked(meta.into()).map_err(EncodeError::custom)?);
            }
            Some(_) => return Err(EncodeError::custom("_meta must be a JSON object")),
            None => {}
        }
        Ok(draft)
    }

    pub fn options(&mut self) -> &mut Options {
        self.options.get_or_insert_default()
    }

    /// Sets a member of the params, or removes it.
    pub fn set(
        &mut self,
        key: &'static str,
        value: Option<&impl Serialize>,
    ) -> Result<(), EncodeError> {
        let before = str::from_utf8(&self.params).map_err(EncodeError::custom)?;
        self.params = encode_object(|out| {
            copy_except(
                Some(Raw::new(before, Kernel::detect())),
                |name| name == key,
                out,
            )?;
            value.map_or(Ok(()), |value| out.member(key, value))
        })?;
        Ok(())
    }

    pub fn set_meta(&mut self, key: &str, value: &Value) {
        let meta = self
            .options()
            .meta
            .get_or_insert_with(|| JsonText::of_strings(&[]));
        *meta = meta.with(key, value);
    }

    /// The bytes that it holds.
    pub fn size(&self) -> usize {
        let meta = self
            .options
            .as_ref()
            .and_then(|options| options.meta.as_ref());
        self.method.len() + self.params.len() + meta.map_or(0, |meta| meta.raw().text().len())
    }

    /// Counts `max_timeout` from now.
    #[inline]
    pub fn start_clock(&mut self) {
        if let Some(options) = &mut self.options {
            options.made_at = options.max_timeout.map(|_| Instant::now());
        }
    }

    /// Blocks while the connection's backlog is full, for as long as this request's timeouts allow,
    /// and says whether there is room.
    #[inline]
    pub fn wait_for_room(&self, peer: &Peer) -> bool {
        let timeout = self.options.as_ref().and_then(|options| options.timeout);
        peer.wait_until_calls_fit(timeout, self.time_left())
    }

    /// What is left of the request's own `max_timeout`, if it has one.
    pub fn time_left(&self) -> Option<Duration> {
        let options = self.options.as_ref()?;
        Some(
            options
                .max_timeout?
                .saturating_sub(options.made_at?.elapsed()),
        )
    }

    /// Makes the engine's call. `modern_meta` is what every modern request has in its `_meta`.
    #[inline]
    pub fn request<'p>(
        &self,
        peer: &'p Peer,
        modern_meta: Option<&JsonText>,
    ) -> linewire::CallBuilder<'p> {
        let modern_meta = modern_meta.map(JsonText::raw);
        match &self.options {
            Some(options) => self.request_with_options(peer, modern_meta, options),
            None => peer.request_with(&self.method, |out, _| {
                match modern_meta {
                    None => out.copy(&self.params),
                    Some(meta) => {
                        self.write_up_to_meta(out);
                        out.copy(meta.text().as_bytes());
                        out.copy(b"}");
                    }
                }
                Ok(())
            }),
        }
    }

    fn write_up_to_meta(&self, out: &mut Output) {
        out.copy(&self.params[..self.params.len() - 1]);
        out.copy(if *self.params == *b"{}" {
            br#""_meta":"#
        } else {
            br#","_meta":"#
        });
    }

    fn request_with_options<'p>(
        &self,
        peer: &'p Peer,
        modern_meta: Option<Raw<'_>>,
        options: &Options,
    ) -> linewire::CallBuilder<'p> {
        let own_meta = options.meta.as_ref();
        let write = |out: &mut Output, token: Option<u64>| {
            if modern_meta.is_none() && own_meta.is_none() && token.is_none() {
                out.copy(&self.params);
                return Ok(());
            }
            self.write_up_to_meta(out);
            let mut members = ObjectWriter::open(out);
            let is_overridden =
                |key| own_meta.is_some_and(|own| own.members().any(|(k, _)| k == key));
            copy_except(modern_meta, is_overridden, &mut members)?;
            let is_replaced = |key| token.is_some() && key == meta::PROGRESS_TOKEN;
            copy_except(own_meta.map(JsonText::raw), is_replaced, &mut members)?;
            token.map_or(Ok(()), |token| members.member(meta::PROGRESS_TOKEN, &token))?;
            members.close();
            out.copy(b"}");
            Ok(())
        };
        let has_own_token = own_meta.is_some_and(|own| own.find(&[meta::PROGRESS_TOKEN]).is_some());
        let mut request = if let Some(callback) = options.on_progress.clone() {
            let request = peer.request_with(&self.method, |out, id| write(out, Some(id)));
            request.id_is_progress_token().on_progress(move |params| {
                if let Ok(progress) = decode_lossy(params) {
                    lock(&callback)(progress);
                }
            })
        } else if has_own_token {
            // Only `request` looks for a token in the params, so that its progress is followed.
            let mut out = Output::default();
            match write(&mut out, None) {
                Ok(()) => {
                    let params = String::from_utf8_lossy(out.written_since(0));
                    peer.request(&self.method, &Raw::new(&params, Kernel::detect()))
                }
                Err(error) => peer.request_with(&self.method, |_, _| Err(error)),
            }
        } else {
            peer.request_with(&self.method, |out, _| write(out, None))
        };
        if let Some(timeout) = options.timeout {
            request = request.timeout(timeout);
        }
        match self.time_left().or(options.max_timeout) {
            Some(max_timeout) => request.max_timeout(max_timeout),
            None => request,
        }
    }
}

/// Copies the members of a valid object, but for those whose key `is_left_out`.
fn copy_except<'a>(
    object: Option<Raw<'a>>,
    is_left_out: impl Fn(linewire::JsonStr<'a>) -> bool,
    out: &mut ObjectWriter<'_>,
) -> Result<(), EncodeError> {
    for member in object.iter().flat_map(Raw::members) {
        let (key, value) = member.map_err(EncodeError::custom)?;
        if !is_left_out(key) {
            out.copy_member(key, value)?;
        }
    }
    Ok(())
}

#[inline]
fn encode_object(
    write: impl FnOnce(&mut ObjectWriter<'_>) -> Result<(), EncodeError>,
) -> Result<Arc<[u8]>, EncodeError> {
    let mut out = Output::default();
    let mut object = ObjectWriter::open(&mut out);
    write(&mut object)?;
    object.close();
    Ok(out.written_since(0).into())
}
