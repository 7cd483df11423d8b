//! JSON-RPC as any conforming client may write it.

use serde_json::{Value, json};

use super::{Check, Checked, Needs, Test, answer_to, is_error, is_ignored, is_served, mildly};
use crate::check::Verdict;
use crate::check::session::Session;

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
        name: "large-id",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "an id past 2^53 comes back exactly",
        fix: "Keep the id's text; do not read it as a floating-point number.",
        test: Test::Running(large_id),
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
        test: Test::Running(unknown_notice),
    },
    Check {
        name: "stray-cancel",
        worst: Verdict::Breach,
        needs: Needs::Nothing,
        expects: "an unknown or malformed cancellation is ignored",
        fix: "Ignore a cancellation that names no running request, and do not remember it.",
        test: Test::Running(stray_cancel),
    },
    Check {
        name: "stray-response",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "a response to nothing gets no reply",
        fix: "Drop a response that you did not ask for: answering it can start an endless exchange.",
        test: Test::Running(stray_response),
    },
];

fn ids(session: &mut Session<'_>) -> Checked {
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
        session.send(session.probe_with(id));
        is_served(session, id)?;
    }
    Ok(())
}

fn large_id(session: &mut Session<'_>) -> Checked {
    let id = "9007199254740993";
    session.send(session.probe_with(id));
    is_served(session, id)
}

fn member_order(session: &mut Session<'_>) -> Checked {
    let (id, method) = (session.id(), session.probe.method);
    let params = session.params(json!({"_meta": {"id": 1, "method": "}"}}));
    session.send(format!(
        "{{ \"params\" : {params},\t\"method\" : \"{method}\", \"id\" : {id} , \"jsonrpc\" : \"2.0\" }}"
    ));
    is_served(session, &id)
}

fn escapes(session: &mut Session<'_>) -> Checked {
    let (id, probe) = session.probe();
    let probe = probe.replacen(r#""id""#, r#""\u0069d""#, 1);
    session.send(
        probe
            .replacen("ping", r"p\u0069ng", 1)
            .replacen('/', r"\/", 1),
    );
    is_served(session, &id)
}

fn extra_member(session: &mut Session<'_>) -> Checked {
    let (id, probe) = session.probe();
    session.send(probe.replacen('{', r#"{"traceparent":"00-1","#, 1));
    is_served(session, &id)
}

fn null_params(session: &mut Session<'_>) -> Checked {
    let (id, probe) = session.probe();
    session.send(probe.replacen('{', r#"{"params":null,"#, 1));
    is_served(session, &id)
}

fn unknown_method(session: &mut Session<'_>) -> Checked {
    let id = session.id();
    session.send(session.request(&id, "linewire/no-such-method", Value::Null));
    is_error(&answer_to(session, &id)?, -32601)
}

fn unknown_notice(session: &mut Session<'_>) -> Checked {
    session.send(r#"{"jsonrpc":"2.0","method":"notifications/linewire/no-such-thing"}"#);
    is_ignored(session)
}

fn stray_cancel(session: &mut Session<'_>) -> Checked {
    let (id, probe) = session.probe();
    session.cancel(&id);
    is_ignored(session)?;

    // The rest is more than a conforming client would do.
    session.cancel("{}");
    let malformed = is_ignored(session);
    session.send(probe);
    malformed
        .and_then(|()| is_served(session, &id))
        .map_err(mildly)
}

fn stray_response(session: &mut Session<'_>) -> Checked {
    session.send(r#"{"jsonrpc":"2.0","id":"never-asked","result":{}}"#);
    session.send(r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}"#);
    is_ignored(session)
}
