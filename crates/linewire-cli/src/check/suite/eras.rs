//! How a connection starts, with a handshake or without.

use serde_json::{Value, json};

use super::{Check, Checked, Needs, Test, is_error, mildly, require, result};
use crate::check::session::{self, CAPABILITIES_KEY, MODERN, Received, Session, VERSION_KEY};
use crate::check::{Era, Finding, Verdict};

const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

const NO_SUCH_VERSION: &str = "1999-01-01";

pub const CHECKS: &[Check] = &[
    Check {
        name: "handshake",
        worst: Verdict::Breach,
        needs: Needs::Nothing,
        expects: "initialize or server/discover gets a usable result",
        fix: "Read one JSON message a line from stdin. Write each reply as one line, and flush.",
        test: Test::Handshake,
    },
    Check {
        name: "initialize-result",
        worst: Verdict::Breach,
        needs: Needs::Legacy,
        expects: "the result has capabilities and serverInfo",
        fix: "Return `capabilities`, and `serverInfo` with a `name` and a `version`.",
        test: Test::Fresh(initialize_result),
    },
    Check {
        name: "version-fallback",
        worst: Verdict::Breach,
        needs: Needs::Legacy,
        expects: "an unknown revision is answered with a known one",
        fix: "Answer `initialize` with your newest revision if you lack the client's.",
        test: Test::Fresh(version_fallback),
    },
    Check {
        name: "ping",
        worst: Verdict::Breach,
        needs: Needs::Legacy,
        expects: "ping gets an empty result",
        fix: "Answer `ping` with `{}`.",
        test: Test::Running(ping),
    },
    Check {
        name: "early-ping",
        worst: Verdict::Breach,
        needs: Needs::Legacy,
        expects: "ping is answered before initialize",
        fix: "Let `ping` past the check for initialization.",
        test: Test::Fresh(early_ping),
    },
    Check {
        name: "early-probe",
        worst: Verdict::Fragile,
        needs: Needs::Legacy,
        expects: "an era probe is answered, and does no harm",
        fix: "Answer a request that comes too early with an error, and keep waiting for `initialize`.",
        test: Test::Fresh(early_probe),
    },
    Check {
        name: "discover-result",
        worst: Verdict::Breach,
        needs: Needs::Modern,
        expects: "the result has every required member",
        fix: "Return `resultType`, `capabilities`, `ttlMs` and `cacheScope`.",
        test: Test::Running(discover_result),
    },
    Check {
        name: "no-discover",
        worst: Verdict::Breach,
        needs: Needs::Modern,
        expects: "a request is served with no discovery first",
        fix: "Keep no state from `server/discover`: it is optional for clients.",
        test: Test::Fresh(no_discover),
    },
    Check {
        name: "unknown-version",
        worst: Verdict::Breach,
        needs: Needs::Modern,
        expects: "an unknown revision gets -32022 and the list",
        fix: "Send -32022 with `data.supported` and `data.requested`.",
        test: Test::Running(unknown_version),
    },
    Check {
        name: "missing-meta",
        worst: Verdict::Breach,
        needs: Needs::Modern,
        expects: "a request without capabilities gets -32602",
        fix: "Check that `_meta` has the client's capabilities and revision.",
        test: Test::Running(missing_meta),
    },
];

fn initialize(session: &mut Session<'_>, version: &str) -> Result<Received, Finding> {
    let info = json!({"name": "linewire-check", "version": env!("CARGO_PKG_VERSION")});
    let params = json!({"protocolVersion": version, "capabilities": {}, "clientInfo": info});
    session.call("initialize", params)
}

/// Starts the session's era. Returns the revision, and the server's name and version.
pub fn shake_hands(session: &mut Session<'_>) -> Result<(String, Value), Finding> {
    let (revision, info, mut result) = match session.era {
        Era::Legacy => {
            let result = result(initialize(session, LEGACY[0])?)?;
            let revision = known_revision(&result)?;
            session.send(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
            (revision, result["serverInfo"].clone(), result)
        }
        Era::Modern => {
            let result = result(session.call("server/discover", Value::Null)?)?;
            let supported = result["supportedVersions"].as_array();
            let is_listed = supported.is_some_and(|versions| versions.contains(&json!(MODERN)));
            require(is_listed, format!("`supportedVersions` lacks {MODERN}"))?;
            let info = result["_meta"]["io.modelcontextprotocol/serverInfo"].clone();
            // Some servers leave their start-up phase only with a request of another kind.
            session.call("tools/list", Value::Null)?;
            (MODERN, info, result)
        }
    };
    session.capabilities = result["capabilities"].take();
    Ok((revision.to_owned(), info))
}

fn known_revision(result: &Value) -> Result<&'static str, Finding> {
    let version = &result["protocolVersion"];
    let known = LEGACY.into_iter().find(|known| version == known);
    known.ok_or_else(|| {
        Finding::new(format!(
            "`protocolVersion` is {version}, no legacy revision"
        ))
    })
}

/// A member's JSON pointer, and what its value must be like.
type Member = (&'static str, fn(&Value) -> bool);

fn has_members(result: &Value, members: &[Member]) -> Checked {
    members.iter().try_for_each(|(pointer, is_right)| {
        let name = pointer[1..].replace('/', ".");
        let is_right = result.pointer(pointer).is_some_and(is_right);
        require(is_right, format!("`{name}` is missing or wrong"))
    })
}

fn initialize_result(session: &mut Session<'_>) -> Checked {
    has_members(
        &result(initialize(session, LEGACY[0])?)?,
        &[
            ("/capabilities", Value::is_object),
            ("/serverInfo/name", Value::is_string),
            ("/serverInfo/version", Value::is_string),
        ],
    )
}

fn version_fallback(session: &mut Session<'_>) -> Checked {
    let result = result(initialize(session, NO_SUCH_VERSION)?).map_err(mildly)?;
    known_revision(&result).map(drop)
}

fn ping(session: &mut Session<'_>) -> Checked {
    let result = result(session.call("ping", Value::Null)?)?;
    let mut members = result.as_object().into_iter().flatten();
    match members.find(|(name, _)| *name != "_meta") {
        Some((name, _)) => Err(Finding::new(format!("the result has a member `{name}`"))),
        None => Ok(()),
    }
}

fn early_ping(session: &mut Session<'_>) -> Checked {
    result(session.call("ping", Value::Null)?).map_err(mildly)?;
    shake_hands(session).map(drop)
}

fn early_probe(session: &mut Session<'_>) -> Checked {
    let meta = json!({VERSION_KEY: MODERN, CAPABILITIES_KEY: {}});
    match send_with(session, "server/discover", meta)?.code() {
        // A client never falls back after these.
        None | Some(-32022) => Ok(()),
        _ => shake_hands(session).map(drop),
    }
}

/// Calls a method with exactly this `_meta`.
fn send_with(session: &mut Session<'_>, method: &str, meta: Value) -> Result<Received, Finding> {
    let id = session.id();
    session.send(session::line(&id, method, &json!({"_meta": meta})));
    session.reply(&id)
}

/// A method without side effects that the server offers, other than discovery if possible.
fn listing(session: &Session<'_>) -> &'static str {
    let lists = [
        ("tools", "tools/list"),
        ("resources", "resources/list"),
        ("prompts", "prompts/list"),
    ];
    let offered = lists
        .iter()
        .find(|(kind, _)| session.capabilities[kind].is_object());
    offered.map_or("server/discover", |(_, method)| method)
}

fn discover_result(session: &mut Session<'_>) -> Checked {
    has_members(
        &result(session.call("server/discover", Value::Null)?)?,
        &[
            ("/resultType", |kind| kind == "complete"),
            ("/capabilities", Value::is_object),
            ("/ttlMs", Value::is_u64),
            ("/cacheScope", |scope| {
                scope == "public" || scope == "private"
            }),
        ],
    )
}

fn no_discover(session: &mut Session<'_>) -> Checked {
    let reply = session.call("tools/list", Value::Null)?;
    // A server without tools is right not to know the method.
    let is_served = matches!(reply.code(), None | Some(-32601));
    require(is_served, format!("the request got {}", reply.describe()))
}

fn unknown_version(session: &mut Session<'_>) -> Checked {
    let meta = json!({VERSION_KEY: NO_SUCH_VERSION, CAPABILITIES_KEY: {}});
    let reply = send_with(session, listing(session), meta)?;
    is_error(&reply, -32022)?;
    has_members(
        &reply.body,
        &[
            ("/data/supported", Value::is_array),
            ("/data/requested", |version| version == NO_SUCH_VERSION),
        ],
    )
}

fn missing_meta(session: &mut Session<'_>) -> Checked {
    let reply = send_with(session, listing(session), json!({VERSION_KEY: MODERN}))?;
    is_error(&reply, -32602)
}
