//! How a connection starts, with a handshake or without.

use linewire_mcp::Revision;
use linewire_mcp::internal::meta;
use serde_json::{Value, json};

use super::check::{Check, Needs, Test};
use super::expect::{is_error, require, result};
use crate::check::args::Era;
use crate::check::finding::{Checked, Stop, Verdict};
use crate::check::tested::{Received, TestedServer};
use crate::check::transcript::CLIENT;
use crate::json::{entries, member, nested, string, string_member};
use crate::{handshake, term};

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
        expects: "the result keeps its revision's rules",
        fix: "Return `capabilities`, and `serverInfo` with a `name` and a `version`.",
        test: Test::Running(introduction),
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
        name: "no-discover",
        worst: Verdict::Breach,
        needs: Needs::Modern,
        expects: "a request is served with no discovery first",
        fix: "Keep no state from `server/discover`: it is optional for clients.",
        test: Test::Fresh(no_discover),
    },
    Check {
        name: "discover-result",
        worst: Verdict::Breach,
        needs: Needs::Modern,
        expects: "the result keeps its revision's rules",
        fix: "Return `resultType`, `capabilities`, `ttlMs` and `cacheScope`.",
        test: Test::Running(introduction),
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

/// Starts the era of this process. Returns the server's name and version.
pub fn shake_hands(server: &mut TestedServer<'_>) -> Checked<[Option<String>; 2]> {
    let (method, params) = handshake::opening(server.revision.name(), CLIENT);
    let reply = result(server.call_judged(method, params, server.args.timeout)?)?;
    server.introduction = std::mem::take(&mut server.findings);
    let capabilities = member(reply.body(), "capabilities");
    server.watch.capabilities = Some(capabilities.map_or("{}", |it| it.text()).to_owned());
    let info = match server.era {
        Era::Legacy => {
            server.revision = legacy_revision(&reply)?;
            server.send(handshake::INITIALIZED);
            member(reply.body(), "serverInfo")
        }
        Era::Modern => {
            let offered = server.revision.name();
            let mut supported = entries(reply.body(), "supportedVersions").filter_map(string);
            require(
                supported.any(|it| it == offered),
                format!("`supportedVersions` lacks {offered}"),
            )?;
            // Some servers leave their start-up phase only with a request of another kind.
            server.call("tools/list", Value::Null)?;
            nested(reply.body(), &["_meta", meta::SERVER_INFO])
        }
    };
    Ok(["name", "version"].map(|key| Some(term::excerpt(string_member(info?, key)?, 200))))
}

fn legacy_revision(reply: &Received) -> Checked<Revision> {
    let version = member(reply.body(), "protocolVersion");
    let known = version.and_then(|it| Revision::from_name(&string(it)?));
    known
        .filter(|revision| !revision.is_modern())
        .ok_or_else(|| {
            let version = term::excerpt(version.map_or("missing", |it| it.text()), 40);
            Stop::breach(format!(
                "`protocolVersion` is {version}, which is not a legacy revision"
            ))
            .with_fix("Answer `initialize` with a revision from 2024-11-05 to 2025-11-25.")
        })
}

fn introduction(server: &mut TestedServer<'_>) -> Checked {
    server.findings = server.introduction.clone();
    Ok(())
}

/// Sends the request that opens this revision, whichever era the process is meant to be in.
fn open_with(server: &mut TestedServer<'_>, revision: &str) -> Checked<Received> {
    let (method, params) = handshake::opening(revision, CLIENT);
    server.call_exactly(method, &params, server.args.timeout)
}

fn version_fallback(server: &mut TestedServer<'_>) -> Checked {
    // The specification's own example of an error is the refusal of a revision.
    let reply = result(open_with(server, NO_SUCH_VERSION)?).map_err(Stop::at_most_fragile)?;
    legacy_revision(&reply).map(drop)
}

fn ping(server: &mut TestedServer<'_>) -> Checked {
    let reply = result(server.call_judged("ping", Value::Null, server.args.timeout)?)?;
    let mut names = reply
        .body()
        .members()
        .map_while(Result::ok)
        .map(|(name, _)| name);
    match names.find(|name| *name != "_meta") {
        Some(name) => Err(Stop::breach(format!(
            "the result has a member `{}`",
            term::excerpt(name.to_string(), 40)
        ))),
        None => Ok(()),
    }
}

fn early_ping(server: &mut TestedServer<'_>) -> Checked {
    result(server.call("ping", Value::Null)?).map_err(Stop::at_most_fragile)?;
    still_shakes_hands(server)
}

fn early_probe(server: &mut TestedServer<'_>) -> Checked {
    match open_with(server, Revision::V2026_07_28.name())?.code() {
        // A client never falls back after these.
        None | Some(-32022) => Ok(()),
        _ => still_shakes_hands(server),
    }
}

fn still_shakes_hands(server: &mut TestedServer<'_>) -> Checked {
    match server.is_disturbed {
        // The start was slow, so `initialize` has already been sent as the second try.
        true => Ok(()),
        false => shake_hands(server).map(drop),
    }
}

/// Sends this `_meta` with a method that has no side effects, other than discovery if possible.
fn list_with(server: &mut TestedServer<'_>, meta: Value) -> Checked<Received> {
    let mut kinds = ["tools", "resources", "prompts"].into_iter();
    let offered = kinds.find(|kind| server.capability(kind).is_some());
    let method = offered.map_or("server/discover".to_owned(), |kind| format!("{kind}/list"));
    server.call_exactly(&method, &json!({"_meta": meta}), server.args.timeout)
}

fn no_discover(server: &mut TestedServer<'_>) -> Checked {
    let reply = server.call("tools/list", Value::Null)?;
    // A server without tools is right not to know the method.
    let is_served = matches!(reply.code(), None | Some(-32601));
    require(is_served, format!("the request got {}", reply.describe()))
}

fn unknown_version(server: &mut TestedServer<'_>) -> Checked {
    let reply = list_with(
        server,
        json!({meta::VERSION: NO_SUCH_VERSION, meta::CAPABILITIES: {}}),
    )?;
    is_error(&reply, -32022)?;
    let [supported, requested] =
        ["supported", "requested"].map(|key| nested(reply.body(), &["data", key]));
    require(
        supported.is_some_and(|it| it.is_array()),
        "`data.supported` is not a list",
    )?;
    let is_echoed = requested.and_then(string).as_deref() == Some(NO_SUCH_VERSION);
    require(
        is_echoed,
        "`data.requested` is not the revision that was sent",
    )
}

fn missing_meta(server: &mut TestedServer<'_>) -> Checked {
    is_error(
        &list_with(server, json!({meta::VERSION: server.revision.name()}))?,
        -32602,
    )
}
