//! The end of the input, and of the client.

use std::thread;
use std::time::{Duration, Instant};

use linewire_tests::message::{ping, request, result};
use linewire_tests::process::wait_until_idle;
use linewire_tests::server::{Lines, Server};

use crate::support::{ENDLESS_GRACE, on_each_stream, start};

#[test]
fn running_and_queued_calls_finish_after_eof() {
    for mut server in on_each_stream(&[ENDLESS_GRACE, "running=1"]) {
        server.send([1, 2, 3].map(|id| request(id, "sleep", "[30]")));
        assert_eq!(
            server.finish(),
            [1, 2, 3].map(|id| format!(r#"{id} -> "awake""#))
        );
    }
}

#[test]
fn after_the_grace_period_calls_get_an_error_and_blocked_workers_are_left() {
    let mut server = start(&["running=2"]);
    server.send(
        [(1, "block"), (2, "hold"), (3, "hold")].map(|(id, method)| request(id, method, "[]")),
    );
    let start = Instant::now();
    assert_eq!(
        server.finish(),
        [1, 2, 3].map(|id| format!("{id} -> error -32603"))
    );
    assert!(start.elapsed() >= Duration::from_millis(1500));
    let abandoned = "linewire: calls abandoned at the end of the grace period: 3";
    let stderr: Vec<_> = server.stderr.by_ref().collect();
    assert_eq!(stderr, ["cancelled 2", abandoned]);
}

#[test]
fn subscriptions_end_at_once() {
    let mut server = start(&[ENDLESS_GRACE]);
    server.send([request(1, "listen", "[]")]);
    assert_eq!(server.finish(), [r#"1 -> "ended""#]);
}

#[test]
fn a_reader_that_starts_late_gets_every_reply_whole() {
    for mut server in on_each_stream(&["grace=0", "flush=60000"]) {
        server.send((0..10).map(|id| request(id, "blob", "[300000]")));
        server.close_input();
        thread::sleep(Duration::from_millis(500));
        for id in 0..10 {
            assert!(server.line() == result(id, format!(r#""{}""#, "x".repeat(300_000))));
        }
        server.finish_quietly();
    }
}

#[test]
fn a_flush_that_makes_no_progress_exits_non_zero() {
    // The smaller limit also pauses reading, before the server has read the end of its input.
    for limit in ["output=9000000", "output=1000000"] {
        for mut server in on_each_stream(&["flush=100", limit]) {
            server.send([request(1, "blob", "[3000000]"), ping(2)]);
            server.close_input();
            assert_eq!(server.wait().code(), Some(1));
            assert!(server.stderr.next().unwrap().contains("stopped reading"));
        }
    }
}

#[track_caller]
fn assert_cancelled_and_gone(server: &mut Server) {
    assert!(server.wait().success());
    // Where only a write shows that the client is gone, the call is abandoned instead.
    let stderr = server
        .stderr
        .by_ref()
        .filter(|line| !line.contains("abandoned"));
    assert_eq!(stderr.collect::<Vec<_>>(), ["cancelled 1"]);
}

#[test]
fn the_first_failed_write_ends_the_server_though_its_input_is_open() {
    for mut server in on_each_stream(&[ENDLESS_GRACE]) {
        server.output = Lines::default();
        server.send([
            request(1, "hold", "[]"),
            request(2, "chatter", "[1,1000000]"),
        ]);
        assert_cancelled_and_gone(&mut server);
    }
}

#[test]
fn a_client_that_leaves_in_the_middle_of_a_reply_ends_the_server() {
    for mut server in on_each_stream(&[ENDLESS_GRACE]) {
        server.send([request(1, "hold", "[]"), request(2, "blob", "[3000000]")]);
        wait_until_idle(server.process.id());
        server.output = Lines::default();
        assert_cancelled_and_gone(&mut server);
    }
}

#[test]
fn a_client_that_dies_ends_an_idle_server() {
    for mut server in on_each_stream(&[]) {
        server.send([request(1, "hold", "[]")]);
        server.output = Lines::default();
        wait_until_idle(server.process.id());
        server.close_input();
        assert_cancelled_and_gone(&mut server);
    }
}

/// Elsewhere a thread writes to stdout, and only a write shows that its reader is gone.
#[cfg(target_os = "linux")]
#[test]
fn the_grace_period_is_not_sat_out_for_a_dead_client() {
    for mut server in on_each_stream(&[ENDLESS_GRACE]).take(2) {
        server.send([request(1, "hold", "[]")]);
        server.close_input();
        wait_until_idle(server.process.id());
        server.output = Lines::default();
        assert_cancelled_and_gone(&mut server);
    }
}
