//! JSON-RPC's rules, applied to what serde_json has read.

use linewire_core::{Intent, Kind, MAX_DEPTH, Message};

use crate::reference::{self, is_id};

const NAMES: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];

/// A message, with each part as the text that stood in the line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Summary<'a> {
    pub(super) kind: Kind,
    pub(super) id: Option<&'a str>,
    pub(super) method: Option<&'a str>,
    pub(super) payload: Option<&'a str>,
}

impl<'a> Summary<'a> {
    pub(super) fn of(message: &Message<'a>) -> Self {
        Self {
            kind: message.kind(),
            id: message.id().map(|id| id.text()),
            method: message.method().map(|method| method.as_json().text()),
            payload: message.payload().map(|payload| payload.text()),
        }
    }
}

/// What a valid JSON value is as JSON-RPC, and what can be told of it if it is no message.
pub(super) struct Reading<'a> {
    pub(super) message: Option<Summary<'a>>,
    pub(super) intent: Intent,
    pub(super) id: Option<&'a str>,
}

pub(super) fn read(json: &str) -> Reading<'_> {
    let members = reference::members(json).unwrap_or_default();
    let found = NAMES.map(|name| reference::named(&members, name));
    let [version, id, method, params, result, error] =
        found.each_ref().map(|all| all.first().copied());
    let intent = match (method, id) {
        (Some(_), Some(_)) => Intent::Request,
        (Some(_), None) => Intent::Notification,
        _ if result.or(error).is_some() => Intent::Response,
        _ => Intent::Unknown,
    };
    let present = |json: &&str| *json != "null";
    let shape = match (method, result, error) {
        (Some(method), None, None) => {
            let kind = if id.is_some() {
                Kind::Request
            } else {
                Kind::Notification
            };
            let params = params.filter(present);
            let is_sound =
                method.starts_with('"') && params.is_none_or(|p| p.starts_with(['{', '[']));
            is_sound.then_some((kind, id, params))
        }
        (None, Some(_), None) if id.is_some() => Some((Kind::Result, id, result)),
        (None, None, Some(_)) => Some((Kind::Error, id.filter(present), error)),
        _ => None,
    };
    let is_sound = found.iter().all(|all| all.len() <= 1)
        && version.is_some_and(|version| reference::spells(version, "2.0"));
    let message = shape
        .filter(|(_, id, _)| is_sound && id.is_none_or(is_id))
        .map(|(kind, id, payload)| Summary {
            kind,
            id,
            method,
            payload,
        });
    Reading {
        message,
        intent,
        id: id.filter(|id| found[1].len() == 1 && is_id(id)),
    }
}

/// `text` with an index such as `[0]` for each value that is nested in its top-level object, and
/// those values, as counting brackets finds them. `None` for a batch, or if a stray backslash
/// leaves it unclear where strings are.
pub(super) fn hollow_out(text: &str) -> Option<(String, Vec<&str>)> {
    if text.trim_ascii_start().starts_with('[') {
        return None;
    }
    let (mut hollow, mut nested, mut depth, mut start) = (Vec::new(), Vec::new(), 0, 0);
    for (at, (byte, in_string)) in reference::mark_strings(text).enumerate() {
        let before = depth;
        match byte {
            _ if in_string => {}
            b'\\' => return None,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        match (before, depth) {
            (1, 2) => start = at,
            (2, 1) => {
                hollow.extend(format!("[{}]", nested.len()).bytes());
                nested.push(&text[start..=at]);
            }
            (..2, ..2) => hollow.push(byte),
            _ => {}
        }
    }
    Some((String::from_utf8(hollow).unwrap(), nested))
}

/// Whether a member that JSON-RPC does not define is malformed or too deep, in what
/// [`hollow_out`] gave. `hollow` must be valid.
pub(super) fn has_bad_unknown_member(hollow: &str, nested: &[&str]) -> bool {
    let members = reference::members(hollow).unwrap_or_default();
    members.into_iter().any(|(key, value)| {
        let index = serde_json::from_str::<[usize; 1]>(value).ok();
        index.is_some_and(|[index]| {
            !NAMES.iter().any(|name| reference::spells(key, name))
                && (reference::valid(nested[index]).is_none()
                    || reference::depth(nested[index]) > MAX_DEPTH)
        })
    })
}
