//! A client that sends too much, or reads too little.

use linewire_tests::message::{cancel, request, result, summary};
use linewire_tests::process::{assert_peak_below, wait_until_idle};
use linewire_tests::scaled;

use crate::support::{on_each_stream, start};

fn blob(id: usize, len: usize) -> String {
    result(id, format!(r#""{}""#, "x".repeat(len)))
}

#[test]
fn a_client_that_does_not_read_is_held_up_and_loses_nothing() {
    const CALLS: usize = 20_000;
    for mut server in on_each_stream(&[]) {
        let sender = server.send_meanwhile((0..CALLS).map(|id| request(id, "blob", "[3000]")));
        wait_until_idle(server.process.id());
        assert!(!sender.is_finished());
        (0..CALLS).for_each(|id| assert!(server.line() == blob(id, 3000)));
        assert_peak_below(server.process.id(), 24);
        server.input = sender.join().unwrap();
        server.finish_quietly();
    }
}

#[test]
fn deferred_replies_are_held_up_too() {
    let mut server = start(&[]);
    server.send((0..100).map(|id| request(id, "blob/deferred", "[1000000]")));
    wait_until_idle(server.process.id());
    assert_peak_below(server.process.id(), 24);
    (0..100).for_each(|id| assert!(server.line() == blob(id, 1_000_000)));
    server.finish_quietly();
}

#[test]
fn a_million_slow_calls_each_end_once_in_bounded_memory() {
    const CALLS: usize = scaled(1_000_000);
    let mut server = start(&["stall=50"]);
    let calls = (0..CALLS).map(|id| request(id, "hold", "[]"));
    let sender = server.send_meanwhile(calls.chain([request(CALLS, "release", "[]")]));
    let mut ends = vec![None; CALLS + 1];
    for _ in 0..=CALLS {
        let reply = server.receive();
        let (id, end) = reply.split_once(" -> ").unwrap();
        assert!(
            matches!(end, "\"released\"" | "error -32603" | "null"),
            "{reply}"
        );
        assert_eq!(
            ends[id.parse::<usize>().unwrap()].replace(end == "\"released\""),
            None
        );
    }
    let accepted = ends.partition_point(|&released| released == Some(true));
    assert!((10_000..CALLS / 2).contains(&accepted), "{accepted}");
    assert!(
        ends[accepted..]
            .iter()
            .all(|&released| released == Some(false))
    );
    assert_peak_below(server.process.id(), 40);
    server.input = sender.join().unwrap();
    server.finish_quietly();
}

#[test]
fn after_a_stall_calls_are_refused_and_cancellations_get_through() {
    let mut server = start(&["running=2", "waiting=25000", "stall=50"]);
    let params = format!(r#"["{}"]"#, "x".repeat(10_000));
    server.send((1..=6).map(|id| request(id, "hold", &params)));
    assert_eq!(server.receive(), "6 -> error -32603");
    assert_eq!(server.ask(request(0, "held", "[]")), "0 -> [1,2]");
    server.send([cancel(3), cancel(1)]);
    server.sync();
    assert_eq!(server.ask(request(0, "held", "[]")), "0 -> [2,4]");
    server.send([request(0, "release", "[]")]);
    let released = [2, 4, 5].map(|id| format!(r#"{id} -> "released""#));
    let mut rest = server.finish();
    rest.retain(|reply| reply != "0 -> null");
    assert_eq!(rest, released);
}

#[test]
fn lines_never_interleave_and_short_or_interrupted_writes_resume() {
    const CHATS: u32 = 400;
    for mut server in on_each_stream(&[]) {
        server.send([
            request(1, "chatter", format!("[4,{CHATS}]")),
            request(2, "blob", "[300000]"),
            request(3, "interrupt", "[]"),
            request(4, "blob/thread", "[300000]"),
        ]);
        std::thread::sleep(std::time::Duration::from_millis(200));
        let (mut next_chats, mut replies) = ([0; 4], Vec::new());
        while replies.len() < 4 {
            let line = server.line();
            if let Some(params) = summary(&line).strip_prefix("- chat ") {
                let (thread, count, text): (usize, u32, &str) =
                    serde_json::from_str(params).unwrap();
                assert_eq!((count, text), (next_chats[thread], &*"c".repeat(1000)));
                next_chats[thread] += 1;
            } else {
                replies.push(line);
            }
        }
        replies.sort();
        let expected = [
            result(1, r#""done""#),
            blob(2, 300_000),
            result(3, "null"),
            blob(4, 300_000),
        ];
        assert!(replies == expected);
        assert_eq!(next_chats, [CHATS; 4]);
        server.finish_quietly();
    }
}
