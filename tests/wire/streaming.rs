//! What a latency-sensitive server relies on: streaming, flat memory and counters.

use std::io;
use std::time::{Duration, Instant};

use linewire::{Config, Connection, Error, Request};
use linewire_tests::message::{cancel, request};

use crate::counter;
use crate::manual::{Manual, SECOND};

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
fn warm_notifications_from_the_loop_allocate_nothing() {
    let mut server = Manual::server(Config::new());
    for is_warm in [false, true] {
        counter::reset();
        for price in (0..1000).rev() {
            let mut sender = server.connection.sender();
            sender.notify("tick", &[price]).unwrap();
            sender.notify_latest("a", "quote", &[price]).unwrap();
            server.settle();
            while price % 100 == 0 && server.connection.wants_write() {
                server.connection.write_to(&mut io::sink()).unwrap();
            }
        }
        assert_eq!(counter::usage().allocations == 0, is_warm);
    }
}

/// Defers `calls` calls with these params, and answers them all.
fn serve_deferred(server: &mut Manual, calls: usize, params: &str) {
    server.send((0..calls).map(|id| request(id, "work", params)));
    for responder in server.started() {
        responder.reply(params);
    }
    assert_eq!(server.receive().len(), calls);
}

#[test]
fn a_warm_deferred_call_allocates_nothing() {
    let mut connection = Connection::server(Config::new());
    let line = request(1, "work", "[1,2,3]") + "\n";
    let mut handler = |request: Request<'_>| {
        request.defer(|responder| {
            let params: [u8; 3] = responder.decode().unwrap();
            responder.reply(&params);
        });
    };
    let mut allocations = || {
        counter::reset();
        connection.read_from(&mut line.as_bytes()).unwrap();
        connection.process(&mut handler, Instant::now());
        assert!(connection.write_to(&mut io::sink()).unwrap() > 0);
        counter::usage().allocations
    };
    let rounds = [(); 6].map(|()| allocations());
    assert!(rounds[0] > 0 && rounds[3..] == [0; 3], "{rounds:?}");
}

#[test]
fn an_idle_connection_keeps_little_of_what_a_burst_needed() {
    let large = format!(r#"["{}"]"#, "x".repeat(20_000));
    let used = || {
        let mut server = Manual::server(Config::new());
        serve_deferred(&mut server, 300, "[]");
        serve_deferred(&mut server, 1, &large);
        (0..3).for_each(|_| server.pass(SECOND));
        assert_eq!(server.connection.deadline(), None);
        server.connection
    };
    // The first ones fill the buffers that belong to the thread.
    let mut connections = Vec::from_iter((0..3).map(|_| used()));
    connections.reserve(20);
    counter::reset();
    connections.extend((0..20).map(|_| used()));
    let each = counter::usage().live / 20;
    assert!(each < 8 * 1024, "{each}");
}

#[test]
fn counters_tell_what_was_carried_and_what_is_held() {
    let mut server = Manual::server(Config::new().running_limit(1));
    let [first, second] = [1, 2].map(|id| request(id, "work", "[]"));
    let lines = [first, second, request(3, "ping", "[]"), "junk".into()];
    let bytes_in = lines.iter().map(|line| line.len() as u64 + 1).sum::<u64>();
    let _question = server.connection.peer().request("ask", &()).send();
    server.send(lines);
    let unsent = server.connection.counters().unsent_bytes;
    let bytes_out = server.receive_text().len() as u64;
    assert_eq!(unsent, bytes_out);
    let counters = server.connection.counters();
    assert_eq!(counters, server.connection.peer().counters());
    let expected = serde_json::json!({
        "messages_in": 3, "messages_out": 3, "bytes_in": bytes_in, "bytes_out": bytes_out,
        "unsent_bytes": 0, "peak_unsent_bytes": bytes_out,
        "running_calls": 1, "waiting_calls": 1, "pending_calls": 1, "refusals": 1,
    });
    assert_eq!(serde_json::to_value(counters).unwrap(), expected);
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
