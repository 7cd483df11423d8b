//! What handlers do, and what the client does to their calls.

use std::collections::HashSet;

use linewire_tests::message::{cancel, ping, request, result};
use serde_json::json;

use crate::support::{on_each_stream, start};

const PLACES: [&str; 3] = ["", "/deferred", "/thread"];

#[test]
fn prints_go_to_stderr_and_a_subprocess_reads_eof() {
    for mut server in on_each_stream(&[]) {
        assert_eq!(server.ask(request(1, "print", "[]")), "1 -> true");
        server.sync();
        server.finish_quietly();
        let noise: Vec<_> = server
            .stderr
            .by_ref()
            .map(|line| line.trim_end().to_owned())
            .collect();
        assert_eq!(
            noise,
            ["noise from Rust", "noise from C", "noise from a subprocess"]
        );
    }
}

#[test]
fn nothing_follows_a_cancellation_that_comes_before_the_reply() {
    let mut server = start(&[]);
    for id in ["0", "7", r#""0""#, r#""""#] {
        assert_eq!(server.ask(request(id, "stubborn", "[]")), "- tick -");
        server.send([cancel(id), ping(99)]);
        let mut messages = std::iter::repeat_with(|| server.receive());
        let first = messages.find(|message| message != "- tick -");
        let mut last = [first.unwrap(), messages.next().unwrap()];
        last.sort();
        assert_eq!(last, ["- over -", r#"99 -> "pong""#]);
        server.sync();
    }
    server.finish_quietly();
}

#[test]
fn a_cancellation_that_races_the_reply_leaves_at_most_one_and_none_later() {
    let (mut server, mut random) = (start(&[]), fastrand::Rng::with_seed(8));
    let mut answered = HashSet::new();
    for id in 0..1000 {
        server.send([request(id, "echo/thread", "[]")]);
        (0..random.u32(..4)).for_each(|_| std::thread::yield_now());
        server.send([cancel(id), ping(r#""fence""#)]);
        loop {
            match server.receive() {
                fence if fence == r#""fence" -> "pong""# => break,
                reply => assert!(
                    reply == format!("{id} -> []") && answered.insert(id),
                    "{reply}"
                ),
            }
        }
    }
    server.finish_quietly();
}

#[test]
fn late_unknown_and_malformed_cancellations_are_ignored_and_not_remembered() {
    let mut server = start(&[]);
    assert_eq!(server.ask(request(1, "echo/thread", "[]")), "1 -> []");
    server.send([cancel(1), cancel(2), request(3, "hold", "[]")]);
    server.send(["null", "[3]", r#""3""#, "3,\"requestId\":3"].map(cancel));
    for id in [1, 2] {
        assert_eq!(
            server.ask(request(id, "sleep", "[1]")),
            format!(r#"{id} -> "awake""#)
        );
    }
    server.send([request(4, "release", "[]")]);
    assert_eq!(server.finish(), [r#"3 -> "released""#, "4 -> null"]);
}

#[test]
fn an_id_in_flight_is_refused_without_ending_the_first_call() {
    let mut server = start(&["running=1"]);
    server.send([request(1, "hold", "[]"), request(2, "hold", "[]")]);
    for (line, id) in [
        (ping(1), 1),
        (ping(2), 2),
        (ping(1).replace("2.0", "1.0"), 1),
    ] {
        server.send([line]);
        let error: serde_json::Value = serde_json::from_str(&server.line()).unwrap();
        assert_eq!(error["id"], json!(null));
        assert_eq!(
            (&error["error"]["code"], &error["error"]["data"]),
            (&json!(-32600), &json!({"id": id}))
        );
    }
    server.send([request(3, "release", "[]")]);
    let replies = [(); 3].map(|()| server.receive());
    assert_eq!(
        replies,
        [r#"1 -> "released""#, "3 -> null", r#"2 -> "released""#]
    );
    assert_eq!(server.ask(ping(1)), r#"1 -> "pong""#);
}

#[test]
fn a_panic_or_a_dropped_handle_costs_that_call_alone() {
    let mut server = start(&[]);
    server.send([request(9, "hold", "[]")]);
    for method in ["panic", "panic_midway", "drop"] {
        for place in PLACES {
            server.send([ping(0), request(1, &format!("{method}{place}"), "[]")]);
            assert_eq!(server.receive(), r#"0 -> "pong""#);
            assert_eq!(server.receive(), "1 -> error -32603", "{method}{place}");
            server.sync();
        }
    }
    server.send([request(2, "release", "[]")]);
    assert_eq!(server.finish(), [r#"9 -> "released""#, "2 -> null"]);
}

#[test]
fn a_blocked_call_holds_up_nothing_else() {
    let mut server = start(&[]);
    server.send([request(1, "block", "[]"), request(2, "hold", "[]")]);
    server.sync();
    assert_eq!(server.ask(request(3, "sleep", "[1]")), r#"3 -> "awake""#);
    server.send([cancel(2), cancel(1)]);
    assert_eq!(server.stderr.next().unwrap(), "cancelled 2");
    server.finish_quietly();
}

#[test]
fn any_text_stays_on_one_valid_line() {
    let text: String = ('\0'..='\u{A0}')
        .chain("\"\\\r\n\u{2028}🦀".chars())
        .collect();
    let mut server = start(&[]);
    for place in PLACES {
        let reply = server.ask(request(1, &format!("text{place}"), json!([text])));
        assert_eq!(
            serde_json::from_str::<String>(&reply["1 -> ".len()..]).unwrap(),
            text
        );
    }
}

#[test]
fn raw_json_loses_its_line_breaks() {
    let mut server = start(&[]);
    let large = format!(r#""{}""#, "x".repeat(200_000));
    for place in PLACES {
        let reply = server.ask(request(1, &format!("pretty{place}"), "[]"));
        assert_eq!(reply.replace(' ', ""), r#"1->{"a":[1,2]}"#);
        // A large line is passed on by reference, and must be cleaned all the same.
        for text in [r#""x""#, &large] {
            server.send([request(
                1,
                &format!("echo{place}"),
                format!("[1,\r{text}\r]"),
            )]);
            assert!(server.line().replace(' ', "") == result(1, format!("[1,{text}]")));
        }
    }
}

#[test]
fn a_value_that_fails_halfway_leaves_only_an_error() {
    let mut server = start(&[]);
    for place in PLACES {
        assert_eq!(
            server.ask(request(1, &format!("fail_midway{place}"), "[]")),
            "1 -> error -32603"
        );
    }
    server.finish_quietly();
}
