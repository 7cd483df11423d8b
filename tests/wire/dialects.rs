//! What differs between protocols that are built on JSON-RPC.

use linewire::{Config, Dialect};
use linewire_tests::message::{cancel, notification, ping, request, result};

use crate::manual::Manual;

fn answering_cancelled() -> Config {
    Config::new().dialect(Dialect::new().answer_cancelled(-32800))
}

#[test]
fn a_dialect_can_have_every_cancelled_request_answered_once() {
    let mut server = Manual::server(answering_cancelled().running_limit(2));
    server.send([1, 2, 3].map(|id| request(id, "work", "[]")));
    server.send([1, 2, 3, 1, 3].map(cancel));
    assert_eq!(server.receive(), ["3 -> error -32800"]);
    let [partial, silent] = server.started().try_into().unwrap();
    assert!(partial.context().is_cancelled());
    partial.context().notify("stopping", &()).unwrap();
    partial.reply("half");
    drop(silent);
    assert_eq!(
        server.receive(),
        ["- stopping -", r#"1 -> "half""#, "2 -> error -32800"]
    );
}

#[test]
fn in_such_a_dialect_the_answer_to_our_cancelled_call_is_no_fault() {
    let mut client = Manual::client(answering_cancelled());
    drop(client.connection.peer().request("work", &()).send());
    client.send([result(1, 0)]);
    assert_eq!(client.handler.problems.len(), 0);
    client.send([result(2, 0)]);
    assert_eq!(client.handler.problems.len(), 1);
}

#[test]
fn where_errors_need_an_id_a_refused_batch_gets_one_for_each_request() {
    let dialect = Dialect::new().batches(false).errors_without_id(false);
    let mut server = Manual::server(Config::new().dialect(dialect));
    let members = [
        ping(1),
        notification("n", "[]"),
        result(9, 0),
        "3".into(),
        ping(r#""a""#),
    ];
    server.send([format!("[{}]", members.join(","))]);
    assert_eq!(
        server.receive(),
        ["1 -> error -32600", r#""a" -> error -32600"#]
    );
}
