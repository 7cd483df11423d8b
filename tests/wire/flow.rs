//! A sender is slowed and loses nothing, while cancellations and replies get through.

use linewire::{Config, Error, Problem};
use linewire_tests::message::{cancel, notification, ping, request, result};

use crate::manual::{Manual, SECOND};

fn flood(ids: std::ops::Range<usize>) -> impl Iterator<Item = String> {
    ids.map(|id| request(id, "work", "[]"))
}

fn narrow() -> Config {
    Config::new().running_limit(2).waiting_limit(4000)
}

#[test]
fn many_slow_calls_pause_reading_and_all_run_in_order() {
    let mut server = Manual::server(narrow());
    server.send(flood(0..5000));
    assert!(server.unread() > 0);
    for first in (0..5000).step_by(2) {
        server.pass(20 * SECOND);
        server.started().into_iter().for_each(|call| call.reply(&0));
        let replies = [first, first + 1].map(|id| format!("{id} -> 0"));
        assert_eq!(server.receive(), replies);
    }
    assert_eq!(server.handler.problems, []);
}

#[test]
fn a_cancellation_just_behind_a_full_queue_takes_effect_at_once() {
    let mut server = Manual::server(narrow());
    server.send(flood(0..100).chain([cancel(0)]));
    assert!(server.started()[0].context().is_cancelled());
}

#[test]
fn only_a_stall_refuses_calls_and_the_error_says_that_they_never_ran() {
    let mut server = Manual::server(narrow());
    server.send(flood(0..5000).chain([cancel(0)]));
    let running = server.started();
    server.pass(29 * SECOND);
    assert_eq!(server.receive_text(), "");
    server.pass(SECOND);
    let refusals = server.receive_text();
    assert!(refusals.lines().all(|line| line.contains("never ran")));
    assert_eq!(refusals.lines().count(), 4990);
    assert!(running[0].context().is_cancelled());
}

#[test]
fn the_answer_to_a_question_gets_past_a_flood_before_the_question_times_out() {
    let mut server = Manual::server(narrow().timeout(SECOND));
    let question = server.connection.peer().request("ask", &()).send();
    server.send(flood(0..5000).chain([result(1, 7)]));
    server.pass(2 * SECOND);
    assert!(!question.is_finished());
    server.pass(SECOND);
    server.receive();
    assert_eq!(question.wait().unwrap().text(), "7");
}

#[test]
fn unread_replies_hold_requests_but_no_cancellation_or_response() {
    let mut server = Manual::server(Config::new());
    let question = server.connection.peer().request("ask", &()).send();
    server.send([request(1, "work", "[]"), request(2, "blob", "[2000000]")]);
    let lines = [
        notification("early", "[]"),
        ping(3),
        notification("late", "[]"),
    ];
    server.send(lines.into_iter().chain([cancel(1), result(1, 7)]));
    assert!(question.is_finished() && server.started()[0].context().is_cancelled());
    assert_eq!(
        server.handler.notified,
        ["early", "notifications/cancelled"]
    );
    assert_eq!(server.handler.requests, 2);
    assert_eq!(server.receive()[2..], [r#"3 -> "pong""#]);
    assert_eq!(server.handler.notified[2], "late");
}

#[test]
fn the_cancellation_of_a_parked_request_follows_it() {
    let mut server = Manual::server(Config::new());
    server.send([
        request(1, "blob", "[2000000]"),
        request(2, "work", "[]"),
        cancel(2),
    ]);
    assert_eq!(server.receive().len(), 1);
    assert!(server.started()[0].context().is_cancelled());
}

#[test]
fn a_stream_that_fills_the_output_keeps_out_no_request_or_reply() {
    let mut server = Manual::server(Config::new());
    let (peer, text) = (
        server.connection.peer().clone().nonblocking(),
        ["x".repeat(10_000)],
    );
    for id in 0..20 {
        (0..40).for_each(|_| peer.notify("stream", &text).unwrap());
        server.settle();
        server.write(100_000);
        server.send([request(id, "work", "[]")]);
        let [call] = server.started().try_into().unwrap();
        // It would block for ever if the stream counted against it.
        std::thread::spawn(|| call.reply(&0)).join().unwrap();
    }
    assert!(!peer.is_writable());
}

#[test]
fn junk_is_answered_a_hundred_times_in_a_row() {
    let mut server = Manual::server(Config::new());
    for _ in 0..2 {
        server.send(vec!["[info] got a line".to_owned(); 150]);
        assert_eq!(server.receive().len(), 100);
        server.send([ping(1)]);
        assert_eq!(server.receive().len(), 1);
    }
    assert_eq!(server.handler.problems.len(), 300);
}

#[test]
fn members_of_a_batch_whose_replies_cannot_fit_never_run() {
    let mut server = Manual::server(Config::new().backlog_limit(1000));
    let members = [1, 2, 3, 4].map(|id| request(id, "blob", "[600]"));
    server.send([format!("[{}]", members.join(","))]);
    assert_eq!(server.handler.requests, 2);
    assert_eq!(server.receive_text().matches("never ran").count(), 2);
    assert_eq!(server.handler.problems, [Problem::Overloaded; 2]);
}

/// The two connections of a gateway: to its client, and to its server.
fn gateway() -> (Manual, Manual) {
    let (mut front, mut back) = (Manual::server(Config::new()), Manual::client(Config::new()));
    front.handler.forward_to = Some(back.connection.peer().clone());
    back.handler.forward_to = Some(front.connection.peer().clone());
    (front, back)
}

#[test]
fn a_forwarder_stops_reading_one_side_while_the_other_is_full() {
    let text = format!(r#"["{}"]"#, "x".repeat(100_000));
    let (mut from, mut to) = gateway();
    for _ in 0..2 {
        from.send((0..40).map(|_| notification("n", &text)));
        assert!(from.unread() > 0 && to.connection.unsent_bytes() < 1_200_000);
        let mut arrived = 0;
        for _ in 0..4 {
            arrived += to.receive().len();
            from.settle();
        }
        assert_eq!(arrived, 40);
        std::mem::swap(&mut from, &mut to);
    }
}

#[test]
fn forwarded_calls_past_the_running_limit_wait_their_turn() {
    let (mut front, mut back) = gateway();
    front.send((1..=1500).map(|id| request(id, "work", format!("[{id}]"))));
    for ids in [1..=1024, 1025..=1500] {
        let sent = Vec::from_iter(ids.clone().map(|id| format!("{id} work [{id}]")));
        assert_eq!(back.receive(), sent);
        back.pass(3600 * SECOND);
        back.send(ids.clone().map(|id| result(id, id)));
        assert_eq!(
            front.receive(),
            Vec::from_iter(ids.map(|id| format!("{id} -> {id}")))
        );
    }
}

#[test]
fn a_nonblocking_handle_pauses_no_other_connection() {
    let (mut front, back) = gateway();
    let target = back.connection.peer().clone().nonblocking();
    front.handler.forward_to = Some(target.clone());
    let text = format!(r#"["{}"]"#, "x".repeat(100_000));
    front.send((0..40).map(|_| notification("n", &text)));
    assert_eq!((front.unread(), target.is_writable()), (0, false));
    drop(back);
    assert!(matches!(target.notify("n", &()), Err(Error::Closed)));
}
