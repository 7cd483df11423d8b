//! Which revision a request is in, and what follows from that.

use std::borrow::Cow;

use linewire::{Raw, RpcError};
use serde::Serialize;
use serde_json::json;

use crate::Revision;
use crate::revision::{MAX_URI, code, meta};

/// The most characters of a client's text that an error quotes.
const MAX_QUOTE: usize = 200;

/// The revisions that a request may name in its `_meta`.
pub(super) const STATELESS: [&str; 1] = [Revision::V2026_07_28.name()];

/// The longest `_meta` that is remembered.
const MAX_REMEMBERED: usize = 1024;

/// What one connection knows of its client's revision.
pub(super) struct Era {
    /// What `initialize` agreed.
    pub session: Option<Revision>,
    /// The last modern `_meta`. A client sends the same one again and again.
    remembered: String,
    remembered_revision: Revision,
}

impl Era {
    pub fn new() -> Self {
        let remembered = String::with_capacity(MAX_REMEMBERED);
        Self {
            session: None,
            remembered,
            remembered_revision: Revision::V2026_07_28,
        }
    }

    /// A request with modern `_meta` is in the revision that it names, whatever came before. Any
    /// other is in the session's, and without a handshake in the newest legacy one.
    #[inline]
    pub fn revision_of(&mut self, meta: Option<Raw<'_>>) -> Result<Revision, RpcError> {
        let Some(meta) = meta.filter(|meta| !meta.is_null()) else {
            return Ok(self.session.unwrap_or(Revision::NEWEST_LEGACY));
        };
        if !self.remembered.is_empty() && meta.text() == self.remembered {
            return Ok(self.remembered_revision);
        }
        let revision = revision_in(meta, self.session)?;
        if revision.is_modern() && meta.text().len() <= MAX_REMEMBERED {
            self.remembered.clear();
            self.remembered.push_str(meta.text());
            self.remembered_revision = revision;
        }
        Ok(revision)
    }
}

fn revision_in(meta: Raw<'_>, session: Option<Revision>) -> Result<Revision, RpcError> {
    let [version, capabilities] = meta.get_many([meta::VERSION, meta::CAPABILITIES])?;
    if version.is_none() && (capabilities.is_none() || session.is_some()) {
        return Ok(session.unwrap_or(Revision::NEWEST_LEGACY));
    }
    let version = string(version).ok_or_else(|| missing_meta(meta::VERSION))?;
    match Revision::from_name(&version) {
        Some(revision) if revision.is_modern() => match capabilities {
            Some(capabilities) if capabilities.is_object() => Ok(revision),
            _ => Err(missing_meta(meta::CAPABILITIES)),
        },
        Some(revision) if session == Some(revision) => Ok(revision),
        _ => Err(
            RpcError::new(code::UNSUPPORTED_VERSION, "Unsupported protocol version")
                .with_data(&json!({"supported": STATELESS, "requested": quote(&version)})),
        ),
    }
}

pub(super) fn missing_meta(key: &str) -> RpcError {
    RpcError::invalid_params(format!("params._meta lacks a valid {key}"))
}

pub(super) fn bad_uri() -> RpcError {
    RpcError::invalid_params(format!(
        "params.uri must be a string of at most {MAX_URI} bytes"
    ))
}

/// The text of a member that is a string. It allocates only if there are escapes.
#[inline]
pub(super) fn string(member: Option<Raw<'_>>) -> Option<Cow<'_, str>> {
    let text = member?.as_str()?;
    Some(
        text.as_plain()
            .map_or_else(|| text.chars().collect(), Cow::Borrowed),
    )
}

pub(super) fn quote(text: &str) -> &str {
    text.char_indices()
        .nth(MAX_QUOTE)
        .map_or(text, |(end, _)| &text[..end])
}

/// A modern result that says how it may be cached: not at all, since anything can change.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Uncached<T> {
    #[serde(flatten)]
    pub result: T,
    pub ttl_ms: u8,
    pub cache_scope: &'static str,
}

impl<T> Uncached<T> {
    pub fn new(result: T) -> Self {
        Self {
            result,
            ttl_ms: 0,
            cache_scope: "private",
        }
    }
}
