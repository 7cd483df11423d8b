//! What a server may write around and instead of a reply.

use linewire::{Cause, Config, Error, Problem};
use linewire_tests::message::{cancel, notification, ping, progress, request, result};
use serde_json::json;

use crate::support::host::{Log, Seen, close_cleanly, expect, launch, replied, say};

const TEXT_BEFORE: Seen = Seen::Problem(Problem::Invalid(Cause::TextBefore));

#[test]
fn a_banner_and_a_notification_before_the_handshake_do_no_harm() {
    let early = [say("Server v1 ready"), say(notification("hello", "{}"))];
    let steps = [
        &early[..],
        &["read".into(), say(result(1, "{}")), "expect-eof".into()],
    ]
    .concat();
    let (child, log) = Log::start(&launch(&steps));
    log.follow(child.peer().request("initialize", &()));
    let banner = Seen::Problem(Problem::Invalid(Cause::NotJson));
    log.expect([banner, Seen::Notification("hello".into()), replied("{}")]);
    close_cleanly(child);
}

#[test]
fn text_glued_before_a_reply_is_named_and_the_reply_is_not_taken() {
    let steps = [
        "write=Loading...",
        "read",
        &say(result(1, 5)),
        &say(result(1, 6)),
        "expect-eof",
    ];
    let (child, log) = Log::start(&launch(&steps));
    log.follow(child.peer().request("work", &()));
    log.expect([TEXT_BEFORE, replied("6")]);
    close_cleanly(child);
}

#[test]
fn as_an_option_a_glued_response_to_a_pending_id_is_recovered() {
    let glued =
        [result(7, 4), ping(1), result(1, 5)].map(|line| say(format!("Loading {{1}}...{line}")));
    let steps = ["read", &glued[0], &glued[1], &glued[2], "expect-eof"];
    let (child, log) =
        Log::start(&launch(&steps).config(Config::new().recover_glued_replies(true)));
    log.follow(child.peer().request("work", &()));
    log.expect([TEXT_BEFORE, TEXT_BEFORE]);
    let last = [log.next(), log.next()];
    assert!(
        last.contains(&TEXT_BEFORE) && last.contains(&replied("5")),
        "{last:?}"
    );
    close_cleanly(child);
}

#[test]
fn what_answers_no_call_is_a_diagnostic_at_most() {
    let error = r#""error":{"code":-32700,"message":"no"}"#;
    let strays = [
        progress(r#""t""#, 1),
        result(1, r#""late""#),
        result(77, 0),
        format!(r#"{{"jsonrpc":"2.0","id":null,{error}}}"#),
        format!(r#"{{"jsonrpc":"2.0",{error}}}"#),
    ];
    let (strays, replies) = (
        say(strays.join("\n")),
        say([5, 6].map(|n| result(2, n)).join("\n")),
    );
    let steps = [
        "read",
        "read",
        &expect(cancel(1)),
        &strays,
        &replies,
        "expect-eof",
    ];
    let (child, log) = Log::start(&launch(&steps));
    let first = log.follow(
        child
            .peer()
            .request("work", &json!({"_meta": {"progressToken": "t"}})),
    );
    log.follow(child.peer().request("work", &()));
    first.cancel();
    log.expect([
        Seen::Reply(Err(Error::Cancelled.to_string())),
        Seen::Problem(Problem::UnexpectedProgress),
    ]);
    log.expect(vec![Seen::Problem(Problem::UnexpectedResponse); 4]);
    log.expect([replied("5"), Seen::Problem(Problem::UnexpectedResponse)]);
    close_cleanly(child);
}

#[test]
fn a_numeric_string_answers_the_number_and_nothing_like_it_does() {
    let ids = [r#""01""#, r#""+1""#, r#"" 1""#, r#""1.0""#, r#""1""#];
    let replies: Vec<_> = ids.iter().map(|id| result(id, id)).collect();
    let (child, log) = Log::start(&launch(&["read", &say(replies.join("\n")), "expect-eof"]));
    log.follow(child.peer().request("work", &()));
    log.expect(vec![Seen::Problem(Problem::UnexpectedResponse); 4]);
    log.expect([replied(r#""1""#)]);
    close_cleanly(child);
}

#[test]
fn a_request_from_the_server_is_never_taken_for_a_reply() {
    let refusal =
        r#"{"jsonrpc":"2.0","id":1,"error":{"code":-32601,"message":"Method not found"}}"#;
    let steps = [
        "read".into(),
        say(ping(1)),
        expect(result(1, r#""pong""#)),
        say(request(1, "roots/list", "{}")),
        expect(refusal),
        // This names a request of the server's own, not ours.
        say(cancel(1)),
        say(result(1, 5)),
    ];
    let (child, log) = Log::start(&launch(&steps));
    log.follow(child.peer().request("work", &()));
    log.expect(["ping", "roots/list"].map(|method| Seen::Request(method.into())));
    log.expect([
        Seen::Notification("notifications/cancelled".into()),
        replied("5"),
    ]);
    close_cleanly(child);
}

#[test]
fn all_that_comes_in_one_write_is_delivered_in_order() {
    let lines = [
        progress(4, 1),
        notification("a", "[]"),
        ping(9),
        progress(4, 2),
        result(1, 5),
        notification("b", "[]"),
    ];
    let (child, log) = Log::start(&launch(&["read", &say(lines.join("\n")), "drain"]));
    log.follow(
        child
            .peer()
            .request("work", &json!({"_meta": {"progressToken": 4}})),
    );
    let step = |n| Seen::Progress(format!(r#"{{"progressToken":4,"progress":{n}}}"#));
    log.expect([
        step(1),
        Seen::Notification("a".into()),
        Seen::Request("ping".into()),
    ]);
    log.expect([step(2), replied("5"), Seen::Notification("b".into())]);
    close_cleanly(child);
}
