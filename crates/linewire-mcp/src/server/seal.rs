//! Seals the `requestState` that a modern client carries from one round of a call to the next.
//!
//! The specification has servers treat that state as an attacker's input, and bind it to the caller,
//! a time and the request: <https://modelcontextprotocol.io/specification/2026-07-28/basic/patterns/mrtr>.

use std::time::{Duration, SystemTime};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use linewire::Raw;

/// How long a sealed state stays valid. A person may be answering the question.
const LIFE: Duration = Duration::from_secs(3600);
const NONCE_BYTES: usize = 24;
/// Members are put in order only in values up to this size and depth, which bounds the cost.
const MAX_SORTED_BYTES: usize = 256 * 1024;
const MAX_SORTED_DEPTH: usize = 32;

pub(super) type Key = [u8; 32];

pub(super) fn random<const N: usize>() -> Result<[u8; N], String> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes)
        .map_err(|error| format!("the system gives no randomness: {error}"))?;
    Ok(bytes)
}

/// What identifies a call across its rounds. A state opens only for an equal binding.
pub(super) struct Binding(Vec<u8>);

impl Binding {
    pub fn new(method: &str, principal: &str, params: Option<Raw<'_>>) -> Self {
        let mut text = format!("{method:?}{principal:?}").into_bytes();
        let members = params.and_then(|params| params.get_many(["name", "uri", "arguments"]).ok());
        for member in members.unwrap_or_default() {
            match member.filter(|value| !value.is_null()) {
                Some(value) => write_sorted(value, MAX_SORTED_DEPTH, &mut text),
                None => text.extend(b"{}"),
            }
        }
        Self(text)
    }
}

/// Writes valid JSON with each object's members in order, since a client that encodes the same
/// arguments twice may not keep theirs.
fn write_sorted(value: Raw<'_>, depth: usize, out: &mut Vec<u8>) {
    let is_container = value.text().starts_with(['{', '[']);
    if !is_container || depth == 0 || value.text().len() > MAX_SORTED_BYTES {
        return out.extend(value.text().as_bytes());
    }
    let mut entries: Vec<_> = if value.is_object() {
        let members = value.members().flatten();
        members
            .map(|(key, value)| (key.as_json().text(), value))
            .collect()
    } else {
        value
            .elements()
            .flatten()
            .map(|value| ("", value))
            .collect()
    };
    entries.sort_by_key(|(key, _)| *key);
    out.push(value.text().as_bytes()[0]);
    for (key, value) in entries {
        out.extend(key.as_bytes());
        write_sorted(value, depth - 1, out);
        out.push(b',');
    }
    out.push(b'}');
}

pub(super) fn seal(
    key: &Key,
    call: &Binding,
    text: &str,
    now: SystemTime,
) -> Result<String, String> {
    let nonce = random::<NONCE_BYTES>()?;
    let message = Payload {
        msg: &[&seconds(now + LIFE).to_be_bytes(), text.as_bytes()].concat(),
        aad: &call.0,
    };
    let sealed = XChaCha20Poly1305::new(key.into()).encrypt(&nonce.into(), message);
    let sealed = sealed.map_err(|_| "the state is too large to seal")?;
    Ok(BASE64.encode([&nonce[..], &sealed].concat()))
}

/// The text that was sealed for this call, or why there is none.
pub(super) fn open(
    key: &Key,
    call: &Binding,
    state: &str,
    now: SystemTime,
) -> Result<String, &'static str> {
    const FOREIGN: &str = "was not issued by this server for this call";
    let bytes = BASE64.decode(state).map_err(|_| FOREIGN)?;
    let (nonce, msg) = bytes.split_first_chunk::<NONCE_BYTES>().ok_or(FOREIGN)?;
    let message = Payload { msg, aad: &call.0 };
    let opened = XChaCha20Poly1305::new(key.into()).decrypt(nonce.into(), message);
    let opened = opened.map_err(|_| FOREIGN)?;
    let (expiry, text) = opened.split_first_chunk().ok_or(FOREIGN)?;
    if u64::from_be_bytes(*expiry) < seconds(now) {
        return Err("has expired");
    }
    String::from_utf8(text.into()).map_err(|_| FOREIGN)
}

fn seconds(time: SystemTime) -> u64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH);
    since.unwrap_or_default().as_secs()
}

#[cfg(test)]
mod tests {
    use linewire::Kernel;

    use super::*;

    fn call(principal: &str, params: &str) -> Binding {
        Binding::new(
            "tools/call",
            principal,
            Some(Raw::new(params, Kernel::detect())),
        )
    }

    #[test]
    fn a_state_opens_only_with_its_key_for_its_call_and_in_time() {
        let params = r#"{"name":"a","arguments":{"x":[1,{"p":1,"q":2}],"y":2}}"#;
        let reordered = r#"{"arguments":{"y":2, "x":[1,{"q":2,"p":1}]},"_meta":{},"name":"a"}"#;
        let now = SystemTime::now();
        let state = seal(&[1; 32], &call("ada", params), "text", now).unwrap();
        let reopened = open(&[1; 32], &call("ada", reordered), &state, now + LIFE);
        assert_eq!(reopened.unwrap(), "text");

        assert!(open(&[2; 32], &call("ada", params), &state, now).is_err());
        assert!(open(&[1; 32], &call("bob", params), &state, now).is_err());
        for (from, to) in [("\"a\"", "\"b\""), ("\"y\":2", "\"y\":3"), ("[1,{", "[{")] {
            let other = call("ada", &params.replace(from, to));
            assert!(open(&[1; 32], &other, &state, now).is_err(), "{to}");
        }
        let late = open(&[1; 32], &call("ada", params), &state, now + 2 * LIFE);
        assert_eq!(late, Err("has expired"));
    }
}
