//! The grace period, on a clock of the test's own.

use std::io::ErrorKind;

use linewire::{Config, Problem};
use linewire_tests::message::{cancel, ping, request};

use crate::manual::{Manual, SECOND};

#[test]
fn the_grace_period_runs_from_the_last_reply_and_abandoned_calls_are_reported() {
    let mut server = Manual::server(Config::new().running_limit(1));
    server.send((0..12).map(|id| request(id, "work", "[]")));
    server.end_input();
    for id in 0..10 {
        server.pass(SECOND);
        server.started().remove(0).reply(&0);
        assert_eq!(server.receive(), [format!("{id} -> 0")]);
    }
    server.pass(2 * SECOND);
    let errors = server.receive_text();
    let never_ran = Vec::from_iter(errors.lines().map(|line| line.contains("never ran")));
    assert_eq!(never_ran, [false, true]);
    assert_eq!(server.handler.problems, [Problem::Abandoned(2)]);
    assert!(server.connection.is_closed());
}

#[test]
fn the_grace_period_does_not_run_while_a_slow_reader_takes_a_reply() {
    let mut server = Manual::server(Config::new());
    server.send([1, 2].map(|id| request(id, "work", "[]")));
    server.end_input();
    let [first, second] = server.started().try_into().unwrap();
    first.reply(&"x".repeat(10_000));
    for _ in 0..5 {
        server.pass(4 * SECOND);
        server.write(1000);
    }
    second.reply(&0);
    assert_eq!(server.receive()[1], "2 -> 0");
}

#[test]
fn a_cancelled_handler_may_clean_up_within_the_grace_period() {
    for (is_output_broken, finishes) in [(false, true), (false, false), (true, true), (true, false)]
    {
        let mut server = Manual::server(Config::new());
        server.send([request(1, "work", "[]"), cancel(1)]);
        if is_output_broken {
            server.connection.fail_output(&ErrorKind::BrokenPipe.into());
        }
        server.end_input();
        server.pass(SECOND);
        assert!(!server.connection.is_closed());
        if finishes {
            drop(server.started());
            server.settle();
        } else {
            server.pass(SECOND);
        }
        assert!(server.connection.is_closed());
    }
}

#[test]
fn ones_own_loop_ends_when_the_input_does_behind_a_full_output() {
    for requests in [1, 10_000] {
        let mut server = Manual::server(Config::new());
        server.send([request(0, "blob", "[2000000]")]);
        server.send((1..=requests).map(ping));
        if server.connection.wants_read() {
            server.end_input();
        } else {
            server.connection.note_hang_up();
            server.settle();
        }
        server.pass(5 * SECOND);
        assert!(server.connection.is_closed());
        assert_eq!(
            server.connection.take_error().unwrap().kind(),
            ErrorKind::TimedOut
        );
    }
}
