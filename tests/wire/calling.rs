//! Our own calls: how many are in flight, and when their clocks run.

use linewire::{Call, Cause, Config, Error, Problem};
use linewire_tests::message::{ping, request, result};

use crate::manual::{Manual, SECOND};

fn call(end: &Manual) -> Call {
    end.connection.peer().request("work", &()).send()
}

#[test]
fn calls_past_the_limit_are_held_back_and_their_timeout_with_them() {
    let mut client = Manual::client(Config::new());
    let calls = Vec::from_iter((0..20 * 1024).map(|_| call(&client)));
    for round in 0..20 {
        let ids = round * 1024 + 1..=(round + 1) * 1024;
        let sent = Vec::from_iter(ids.clone().map(|id| format!("{id} work -")));
        assert_eq!(client.receive(), sent);
        client.pass(59 * SECOND);
        client.send(ids.map(|id| result(id, id)));
    }
    for (id, call) in (1..).zip(calls) {
        assert_eq!(call.wait().unwrap().decode::<u32>().unwrap(), id);
    }
}

#[test]
fn a_held_call_that_is_given_up_never_reaches_the_wire() {
    let mut client = Manual::client(Config::new().call_limit(1));
    let (first, dropped) = (call(&client), call(&client));
    let hurried = client
        .connection
        .peer()
        .request("work", &())
        .max_timeout(SECOND)
        .send();
    let last = call(&client);
    drop(dropped);
    assert_eq!(client.receive(), ["1 work -"]);
    client.pass(SECOND);
    assert!(matches!(hurried.wait(), Err(Error::Full)));
    client.send([result(4, 0), result(1, 0)]);
    assert_eq!(client.receive(), ["4 work -"]);
    assert!(first.is_finished() && !last.is_finished());
    client.pass(60 * SECOND);
    assert!(matches!(last.wait(), Err(Error::Timeout)));
}

#[test]
fn a_close_sends_the_held_calls_and_waits_from_the_last_reply() {
    let mut client = Manual::client(Config::new().call_limit(1));
    let calls = [(); 3].map(|()| call(&client));
    client.connection.peer().close();
    assert_eq!(client.receive().len(), 3);
    for (id, call) in (1..).zip(calls) {
        client.pass(SECOND);
        client.send([result(id, 0)]);
        call.wait().unwrap();
    }
}

#[test]
fn a_backlog_of_our_own_calls_does_not_cost_the_server_its_answer() {
    let mut client = Manual::client(Config::new().backlog_limit(1000));
    let _large = client
        .connection
        .peer()
        .request("work", &["x".repeat(5000)])
        .send();
    client.send([ping(1)]);
    assert_eq!(client.receive()[1], r#"1 -> "pong""#);
}

#[test]
fn a_timeout_does_not_run_while_the_server_waits_for_our_answer() {
    let mut client = Manual::client(Config::new());
    let asking = call(&client);
    client.send([request(1, "elicit", "[]")]);
    let later = call(&client);
    client.settle();
    client.pass(200 * SECOND);
    assert!(matches!(later.wait(), Err(Error::Timeout)));
    client.pass(30 * SECOND);
    client.started().remove(0).reply("yes");
    client.settle();
    client.pass(59 * SECOND);
    assert!(!asking.is_finished());
    client.pass(SECOND);
    assert!(matches!(asking.wait(), Err(Error::Timeout)));
}

#[test]
fn a_null_beside_a_result_or_an_error_is_reported_and_overlooked() {
    let mut client = Manual::client(Config::new());
    let [good, failed, both] = [(); 3].map(|()| call(&client));
    let error = r#"{"code":7,"message":""}"#;
    let members = [(1, "5", "null"), (2, "null", error), (3, "5", error)];
    client.send(members.map(|(id, result, error)| {
        format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result},"error":{error}}}"#)
    }));
    assert_eq!(good.wait().unwrap().text(), "5");
    assert!(matches!(failed.wait(), Err(Error::Rpc(error)) if error.code() == 7));
    assert!(matches!(both.wait(), Err(Error::BadReply(_))));
    assert_eq!(
        client.handler.problems,
        [Problem::Invalid(Cause::ResultWithError); 3]
    );
}

#[test]
fn lossy_strings_cover_replies() {
    for (is_lossy, expected) in [(true, Some("a\u{fffd}")), (false, None)] {
        let mut client = Manual::client(Config::new().lossy_strings(is_lossy));
        let call = call(&client);
        client.send([result(1, r#""a\ud83d""#)]);
        assert_eq!(
            call.wait().unwrap().decode::<String>().ok().as_deref(),
            expected
        );
    }
}

#[test]
fn waiting_on_the_thread_of_ones_own_loop_is_an_error() {
    let client = Manual::client(Config::new());
    let outcome = client.connection.peer().call::<()>("work", &());
    assert!(matches!(outcome, Err(Error::WouldDeadlock)));
}
