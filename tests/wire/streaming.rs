//! Notifications from the loop, and those of which only the newest value matters.

use std::time::Duration;

use linewire::{Config, Error};
use linewire_tests::message::{cancel, request};

use crate::manual::Manual;

/// A server whose client has left a long reply unread.
fn behind() -> Manual {
    let mut server = Manual::server(Config::new());
    server.send([request(0, "blob", "[10000]")]);
    server
}

#[test]
fn a_reader_that_keeps_up_gets_every_value() {
    let mut server = Manual::server(Config::new());
    for price in 0..3 {
        let mut sender = server.connection.sender();
        sender.notify_latest("a", "quote", &[price]).unwrap();
    }
    let quotes = ["- quote [0]", "- quote [1]", "- quote [2]"];
    assert_eq!(server.receive(), quotes);
}

#[test]
fn a_slow_reader_gets_the_newest_value_of_each_key_in_constant_memory() {
    let mut server = behind();
    let (peer, unsent) = (
        server.connection.peer().clone(),
        server.connection.unsent_bytes(),
    );
    for price in 0..1000 {
        let mut sender = server.connection.sender();
        sender.notify_latest("a", "a", &[price]).unwrap();
        peer.notify_latest("b", "b", &[price]).unwrap();
        server.pass(Duration::from_millis(1));
    }
    assert_eq!(server.connection.unsent_bytes(), unsent);
    assert_eq!(server.receive()[1..], ["- a [999]", "- b [999]"]);
}

#[test]
fn a_waiting_value_precedes_its_calls_reply_and_dies_with_its_cancellation() {
    let mut server = behind();
    server.send([1, 2].map(|id| request(id, "work", "[]")));
    let [first, second] = server.started().try_into().unwrap();
    first.context().notify_latest("a", "first", &()).unwrap();
    second.context().notify_latest("a", "second", &()).unwrap();
    first.reply(&1);
    server.send([cancel(2)]);
    assert_eq!(server.receive()[1..], ["- first -", "1 -> 1"]);
    let mut sender = server.connection.sender().about(second.context());
    assert!(matches!(sender.notify("late", &()), Err(Error::Cancelled)));
}
