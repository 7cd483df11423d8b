//! Reads what routing needs from a request's params, and checks the parts that no handler decodes.

use std::borrow::Cow;
use std::ops::Range;

use linewire::{JsonError, Payload, Raw, RpcError};
use serde_json::json;

use super::failure::malformed;
use crate::revision::{LOG_LEVELS, MAX_URI, Revision, code, meta};

/// The most characters of a client's text that an error quotes.
const MAX_QUOTE: usize = 200;
/// The longest `_meta` that is remembered.
const MAX_REMEMBERED: usize = 1024;

/// The revisions that a request may name in its `_meta`.
pub(super) const STATELESS: [&str; 1] = [Revision::V2026_07_28.name()];

/// The methods, as far as their replies differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Method {
    CallTool,
    GetPrompt,
    ReadResource,
    List,
    Other,
}

impl Method {
    #[inline]
    pub fn of(name: &str) -> Self {
        match name {
            "tools/call" => Self::CallTool,
            "prompts/get" => Self::GetPrompt,
            "resources/read" => Self::ReadResource,
            _ if name.ends_with("/list") || name == "server/discover" => Self::List,
            _ => Self::Other,
        }
    }

    /// The method's name, if it may answer a modern client with `input_required`.
    pub fn name_if_it_may_ask(self) -> Option<&'static str> {
        match self {
            Self::CallTool => Some("tools/call"),
            Self::GetPrompt => Some("prompts/get"),
            Self::ReadResource => Some("resources/read"),
            Self::List | Self::Other => None,
        }
    }
}

/// A request's params, valid but for a tool's `arguments`, which are checked as they are decoded.
pub(super) struct Params<'a> {
    pub method: Method,
    pub revision: Revision,
    pub all: Option<Raw<'a>>,
    pub name: Option<Raw<'a>>,
    pub arguments: Option<Raw<'a>>,
    pub meta: Option<Raw<'a>>,
    /// Whether there may be members besides these three.
    pub has_others: bool,
}

impl<'a> Params<'a> {
    /// The member `key`, unless it is absent or `null`. One that is given twice is refused.
    pub fn get(&self, key: &str) -> Result<Option<Raw<'a>>, RpcError> {
        match self.all.filter(Raw::is_object) {
            Some(all) => Ok(all.get(key)?.filter(|value| !value.is_null())),
            None => Ok(None),
        }
    }

    pub fn uri(&self) -> Result<Cow<'a, str>, RpcError> {
        let uri = self
            .get("uri")?
            .filter(|uri| uri.text().len() <= 6 * MAX_URI);
        string(uri)
            .filter(|uri| uri.len() <= MAX_URI)
            .ok_or_else(|| {
                RpcError::invalid_params(format!(
                    "params.uri must be text of at most {MAX_URI} bytes"
                ))
            })
    }

    /// Where `part` lies in the params, so that it can be found again in a copy of them.
    #[inline]
    pub fn range_of(&self, part: Option<Raw<'_>>) -> Range<usize> {
        let Some((all, part)) = self.all.zip(part) else {
            return 0..0;
        };
        let start = part.text().as_ptr().addr() - all.text().as_ptr().addr();
        start..start + part.text().len()
    }
}

/// Reads the params of one connection's requests.
pub(super) struct ParamsReader {
    /// What `initialize` agreed.
    pub agreed: Option<Revision>,
    /// The last modern `_meta`. A client sends the same one with nearly every request.
    last_meta: String,
}

impl ParamsReader {
    pub fn new() -> Self {
        Self {
            agreed: None,
            last_meta: String::with_capacity(MAX_REMEMBERED),
        }
    }

    #[inline(always)]
    pub fn read<'a>(&mut self, method: &str, all: Option<Raw<'a>>) -> Result<Params<'a>, RpcError> {
        const KEYS: [&str; 3] = ["name", "arguments", "_meta"];
        let is_initialize = method == "initialize";
        let method = Method::of(method);
        let (mut found, mut has_others) = ([None; 3], false);
        if let Some(all) = all {
            if all.is_object() {
                found = all.get_many(KEYS).map_err(|error| unreadable(all, error))?;
            }
            // Compact params with no other member are exactly as long as these and their punctuation.
            let length = |(key, value): (&str, &Option<Raw<'_>>)| {
                value.map_or(0, |value| key.len() + value.text().len() + r#""":,"#.len())
            };
            has_others =
                all.text().len() != 1 + KEYS.into_iter().zip(&found).map(length).sum::<usize>();
            let is_usual = !has_others && found[0].is_some_and(|name| name.as_str().is_some());
            if !(is_usual && method == Method::CallTool) {
                validate_except(all, found[1].filter(|_| method == Method::CallTool))?;
            }
        }
        let [name, arguments, meta] = found.map(|member| member.filter(|value| !value.is_null()));
        let revision = match meta {
            Some(meta) if !is_initialize => self.revision_in(meta)?,
            _ => self.agreed.unwrap_or(Revision::NEWEST_LEGACY),
        };
        Ok(Params {
            method,
            revision,
            all,
            name,
            arguments,
            meta,
            has_others,
        })
    }

    /// A request with modern `_meta` is in the revision that it names, whatever came before. Any
    /// other is in the agreed one, and without a handshake in the newest legacy one.
    #[inline]
    fn revision_in(&mut self, meta: Raw<'_>) -> Result<Revision, RpcError> {
        if !self.last_meta.is_empty() && meta.text() == self.last_meta {
            return Ok(Revision::V2026_07_28);
        }
        let revision = read_meta(meta, self.agreed)?;
        if revision == Revision::V2026_07_28 && meta.text().len() <= MAX_REMEMBERED {
            self.last_meta.clear();
            self.last_meta.push_str(meta.text());
        }
        Ok(revision)
    }
}

fn validate_except(all: Raw<'_>, skipped: Option<Raw<'_>>) -> Result<(), RpcError> {
    let Some(skipped) = skipped else {
        return all.validate().map(drop).map_err(malformed);
    };
    all.members()
        .try_for_each(|member| match member? {
            (_, value) if std::ptr::eq(value.text(), skipped.text()) => Ok(()),
            (_, value) => value.validate().map(drop),
        })
        .map_err(malformed)
}

/// A member that cannot be looked up is either malformed or given twice.
#[cold]
pub(super) fn unreadable(object: Raw<'_>, error: JsonError) -> RpcError {
    object.validate().map_or_else(malformed, |_| error.into())
}

fn read_meta(meta: Raw<'_>, agreed: Option<Revision>) -> Result<Revision, RpcError> {
    meta.validate().map_err(malformed)?;
    // The last two are looked up so that a repeated one is refused here.
    let [version, capabilities, level, _, _] = meta.get_many([
        meta::VERSION,
        meta::CAPABILITIES,
        meta::LOG_LEVEL,
        meta::CLIENT_INFO,
        meta::PROGRESS_TOKEN,
    ])?;
    if version.is_none() && (capabilities.is_none() || agreed.is_some()) {
        return Ok(agreed.unwrap_or(Revision::NEWEST_LEGACY));
    }
    let version = string(version).ok_or_else(|| missing_meta(meta::VERSION))?;
    match Revision::from_name(&version) {
        Some(revision) if revision.is_modern() => {
            if !capabilities.is_some_and(|capabilities| capabilities.is_object()) {
                Err(missing_meta(meta::CAPABILITIES))
            } else if level.is_some_and(|level| !level.is_null()) && severity(level).is_none() {
                Err(missing_meta(meta::LOG_LEVEL))
            } else {
                Ok(revision)
            }
        }
        Some(revision) if agreed == Some(revision) => Ok(revision),
        _ => Err(
            RpcError::new(code::UNSUPPORTED_VERSION, "Unsupported protocol version")
                .with_data(&json!({"supported": STATELESS, "requested": quote(&version)})),
        ),
    }
}

pub(super) fn missing_meta(key: &str) -> RpcError {
    RpcError::invalid_params(format!("params._meta lacks a valid {key}"))
}

/// The rank of a log level, from 0 for the least severe.
pub(super) fn severity(level: Option<Raw<'_>>) -> Option<usize> {
    let level = level?.as_str()?;
    LOG_LEVELS.iter().position(|known| level == *known)
}

/// The text of a member that is a string. One with a lone surrogate has none: mended, it would
/// name something else.
#[inline(always)]
pub(super) fn string(member: Option<Raw<'_>>) -> Option<Cow<'_, str>> {
    #[cold]
    fn unescape(string: Raw<'_>) -> Option<String> {
        Payload::from(string).decode().ok()
    }
    match member?.as_str()?.as_plain() {
        Some(plain) => Some(Cow::Borrowed(plain)),
        None => unescape(member?).map(Cow::Owned),
    }
}

pub(super) fn quote(text: &str) -> &str {
    text.char_indices()
        .nth(MAX_QUOTE)
        .map_or(text, |(end, _)| &text[..end])
}
