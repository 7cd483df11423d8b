//! JSON-RPC as any conforming client may write it.

use serde_json::{Value, json};

use super::check::{Check, Needs, Test};
use super::expect::{is_error, is_ignored, is_served, is_tolerated, is_usual};
use crate::check::finding::{Checked, Stop, Verdict};
use crate::check::tested::TestedServer;

pub const CHECKS: &[Check] = &[
    Check {
        name: "ids",
        worst: Verdict::Breach,
        needs: Needs::Nothing,
        expects: "ids such as 0, -1 and \"\" come back as they are",
        fix: "Test whether `id` is present, not whether it is truthy, and keep its type.",
        test: Test::Running(ids),
    },
    Check {
        name: "member-order",
        worst: Verdict::Breach,
        needs: Needs::Nothing,
        expects: "members may come in any order, with spaces",
        fix: "Parse the line as JSON; do not search it for `\"id\"`.",
        test: Test::Running(member_order),
    },
    Check {
        name: "escapes",
        worst: Verdict::Breach,
        needs: Needs::Nothing,
        expects: "escapes in keys and methods are read",
        fix: "Compare keys and methods after unescaping them.",
        test: Test::Running(escapes),
    },
    Check {
        name: "unknown-method",
        worst: Verdict::Breach,
        needs: Needs::Nothing,
        expects: "an unknown method gets -32601",
        fix: "Answer a method that you do not know with -32601 and the request's id.",
        test: Test::Running(unknown_method),
    },
    Check {
        name: "unknown-notice",
        worst: Verdict::Breach,
        needs: Needs::Nothing,
        expects: "an unknown notification gets no reply",
        fix: "Never answer a message that has no id.",
        test: Test::Undisturbed(unknown_notice),
    },
    Check {
        name: "stray-cancel",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "an unknown or malformed cancellation is ignored",
        fix: "Ignore a cancellation that names no running request, and do not remember it.",
        test: Test::Undisturbed(stray_cancel),
    },
    Check {
        name: "large-id",
        worst: Verdict::Breach,
        needs: Needs::Nothing,
        expects: "an id past 2^53 comes back exactly",
        fix: "Keep the id's text; do not read it as a floating-point number.",
        test: Test::Undisturbed(large_id),
    },
    Check {
        name: "extra-member",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "an unknown top-level member is ignored",
        fix: "Ignore members that you do not know.",
        test: Test::Running(extra_member),
    },
    Check {
        name: "null-params",
        worst: Verdict::Fragile,
        needs: Needs::Legacy,
        expects: "null params count as absent",
        fix: "Read `\"params\": null` as no params: some encoders write it.",
        test: Test::Running(null_params),
    },
    Check {
        name: "stray-response",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "a response to nothing gets no reply",
        fix: "Drop a response that you did not ask for: answering it can start an endless exchange.",
        test: Test::Undisturbed(stray_response),
    },
];

fn ids(server: &mut TestedServer<'_>) -> Checked {
    // Were a string read as a number, or the reverse, the last two would collide.
    for id in [
        "0",
        "-1",
        "4294967296",
        r#""""#,
        r#""é \"x\"""#,
        "7",
        r#""7""#,
    ] {
        server.send_probe(id);
        is_served(server, id)?;
    }
    Ok(())
}

fn large_id(server: &mut TestedServer<'_>) -> Checked {
    let id = "9007199254740993";
    server.send_probe(id);
    server.settle()?;
    // RFC 8259, section 6, lets a parser refuse such a number. But a response must have its
    // request's id: see basic/index in the specification.
    match server.take(server.args.late_timeout(), |it| {
        it.answers(id) || it.is_stray
    }) {
        Some(reply) if reply.answers(id) => is_usual(server, &reply).map_err(Stop::at_most_fragile),
        Some(reply) => Err(match &reply.id {
            Some(other) => Stop::breach(format!("the reply has the id {other}, not {id}")),
            None => Stop::fragile(format!("the request got {} with no id", reply.describe())),
        }),
        None => Err(Stop::fragile("no reply, though a later request got one")),
    }
}

fn member_order(server: &mut TestedServer<'_>) -> Checked {
    let (id, method) = (server.id(), server.probe.method);
    let params = server.params(json!({"_meta": {"id": 1, "method": "}"}}));
    server.send(format!(
        "{{ \"params\" : {params},\t\"method\" : \"{method}\", \"id\" : {id} , \"jsonrpc\" : \"2.0\" }}"
    ));
    is_served(server, &id)
}

fn escapes(server: &mut TestedServer<'_>) -> Checked {
    let (id, probe) = server.probe();
    let probe = probe.replacen(r#""id""#, r#""\u0069d""#, 1);
    server.send(
        probe
            .replacen("ping", r"p\u0069ng", 1)
            .replacen('/', r"\/", 1),
    );
    is_served(server, &id)
}

fn extra_member(server: &mut TestedServer<'_>) -> Checked {
    let (id, probe) = server.probe();
    server.send(probe.replacen('{', r#"{"traceparent":"00-1","#, 1));
    is_tolerated(server, &id)
}

fn null_params(server: &mut TestedServer<'_>) -> Checked {
    let (id, probe) = server.probe();
    server.send(probe.replacen('{', r#"{"params":null,"#, 1));
    is_tolerated(server, &id)
}

fn unknown_method(server: &mut TestedServer<'_>) -> Checked {
    let id = server.id();
    server.send(server.request(&id, "linewire/no-such-method", Value::Null));
    is_error(&server.reply(&id)?, -32601)
}

fn unknown_notice(server: &mut TestedServer<'_>) -> Checked {
    server.send(r#"{"jsonrpc":"2.0","method":"notifications/linewire/no-such-thing"}"#);
    is_ignored(server)
}

fn stray_cancel(server: &mut TestedServer<'_>) -> Checked {
    // A conforming client cancels only what it has sent, and the specification says that other
    // cancellations SHOULD be ignored: see basic/patterns/cancellation.
    let id = r#""not-sent-yet""#;
    server.cancel(id);
    server.cancel("{}");
    server.settle()?;
    server.send_probe(id);
    is_tolerated(server, id)?;
    is_ignored(server)
}

fn stray_response(server: &mut TestedServer<'_>) -> Checked {
    server.send(r#"{"jsonrpc":"2.0","id":"never-asked","result":{}}"#);
    server.send(r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}"#);
    is_ignored(server)
}
