//! The gateway example, between a test and a script that checks each byte it gets.

use std::process::Command;

use linewire_tests::message::{cancel, notification, progress, request, result};
use linewire_tests::process::{assert_peak_below, piped, wait_until_idle};
use linewire_tests::server::Server;

use crate::support::FIXTURE;
use crate::support::host::{expect, say};

const ODD: &str =
    r#"{"x-new":{"n":123456789012345678901234567890,"f":1.50e+3},"s":"\ud83d\/", "id":5}"#;

fn gateway(steps: &[impl AsRef<std::ffi::OsStr>]) -> Server {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gateway"));
    command.arg(FIXTURE).args(steps);
    Server::spawn(piped(command))
}

#[test]
fn unknown_fields_and_big_integers_pass_under_new_ids_in_both_directions() {
    let error = |id| {
        format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":7,"message":"no","x":{ODD}}}}}"#)
    };
    let mut gateway = gateway(&[
        expect(request(1, "a", ODD)),
        expect(notification("b", ODD)),
        expect(request(2, "c", "[]")),
        say(request(r#""theirs""#, "d", ODD)),
        expect(result(r#""theirs""#, ODD)),
        say([error("2"), notification("e", ODD), result(1, ODD)].join("\n")),
        "expect-eof".into(),
    ]);
    let big = "18446744073709551616";
    gateway.send([
        request(big, "a", ODD),
        notification("b", ODD),
        request(r#""\u0061""#, "c", "[]"),
    ]);
    assert_eq!(gateway.line(), request(1, "d", ODD));
    gateway.send([result(1, ODD)]);
    for line in [
        error(r#""\u0061""#),
        notification("e", ODD),
        result(big, ODD),
    ] {
        assert_eq!(gateway.line(), line);
    }
    gateway.finish_quietly();
}

#[test]
fn malformed_payloads_are_not_passed_on() {
    let steps = [
        &expect(request(2, "b", "[]")),
        &say(result(2, "[1,]")),
        "expect-eof",
    ];
    let mut gateway = gateway(&steps);
    gateway.send([notification("n", "[1,]")]);
    assert_eq!(gateway.ask(request(7, "a", "[1,]")), "7 -> error -32603");
    assert_eq!(gateway.ask(request(8, "b", "[]")), "8 -> error -32603");
    gateway.finish_quietly();
}

#[test]
fn progress_comes_back_and_a_cancellation_goes_on_under_the_new_id() {
    let params = r#"{"_meta":{"progressToken":"t"}}"#;
    let mut gateway = gateway(&[
        expect(request(1, "work", params)),
        say(progress(r#""t""#, 1)),
        expect(cancel(1)),
        say([
            progress(r#""t""#, 2),
            result(1, 0),
            notification("over", "[]"),
        ]
        .join("\n")),
        "expect-eof".into(),
    ]);
    // The client has no call 1, though the server has.
    gateway.send([request(40, "work", params), cancel(1)]);
    assert_eq!(gateway.line(), progress(r#""t""#, 1));
    assert_eq!(gateway.ask(cancel(40)), "- over []");
    gateway.finish_quietly();
}

fn tagged(id: &str) -> String {
    format!(r#"{{"_meta":{{"io.modelcontextprotocol/subscriptionId":{id}}},"uri":"a"}}"#)
}

#[test]
fn a_subscription_is_tagged_with_the_old_id_and_ends_with_the_input() {
    let mut gateway = gateway(&[
        "read".into(),
        say(notification("updated", tagged("1"))),
        "expect-eof".into(),
        say(result(1, tagged("1"))),
    ]);
    gateway.send([request(r#""s""#, "subscriptions/listen", "{}")]);
    assert_eq!(gateway.line(), notification("updated", tagged(r#""s""#)));
    assert_eq!(
        gateway.finish(),
        [format!(r#""s" -> {}"#, tagged(r#""s""#))]
    );
}

#[test]
fn a_subscription_that_the_server_tears_down_is_over() {
    let late = notification("updated", tagged("1"));
    let mut gateway = gateway(&["read", &say(cancel(1)), &say(late), "echo"]);
    gateway.send([request(9, "subscriptions/listen", "{}")]);
    assert_eq!(gateway.line(), cancel(9));
    assert_eq!(gateway.ask(request(9, "echo", "[]")), "9 -> []");
    gateway.finish_quietly();
}

#[test]
fn thousands_of_open_calls_keep_their_order_with_notifications() {
    let mut steps = vec!["read".to_owned(); 2000];
    steps.extend([
        expect(notification("last", "[]")),
        say(notification("seen", "[]")),
    ]);
    let mut gateway = gateway(&steps);
    gateway.send((0..2000).map(|id| request(id, "work", "[]")));
    assert_eq!(gateway.ask(notification("last", "[]")), "- seen []");
}

#[test]
fn replies_for_a_client_that_does_not_read_stay_in_the_server() {
    let mut gateway = gateway(&["serve"]);
    gateway.send((0..100).map(|id| request(id, "blob", "[500000]")));
    wait_until_idle(gateway.process.id());
    assert_peak_below(gateway.process.id(), 24);
    let blob = format!(r#""{}""#, "x".repeat(500_000));
    (0..100).for_each(|id| assert!(gateway.line() == result(id, &blob)));
    assert_peak_below(gateway.process.id(), 24);
    gateway.finish_quietly();
}

#[test]
fn a_stream_for_a_client_that_reads_late_arrives_whole() {
    const CHATS: usize = 30_000;
    let mut gateway = gateway(&["serve"]);
    gateway.send([request(1, "chatter", format!("[1,{CHATS}]"))]);
    wait_until_idle(gateway.process.id());
    for count in 0..CHATS {
        assert!(gateway.line().contains(&format!("[0,{count},")));
    }
    assert_eq!(gateway.receive(), r#"1 -> "done""#);
    assert_peak_below(gateway.process.id(), 24);
    gateway.finish_quietly();
}

#[test]
fn a_server_that_is_held_back_after_the_end_of_the_input_is_not_signalled() {
    let mut gateway = gateway(&["serve", "flush=60000"]);
    gateway.send((0..20).map(|id| request(id, "blob", "[500000]")));
    gateway.close_input();
    // A server that is neither held back nor answering gets SIGTERM after two seconds.
    std::thread::sleep(std::time::Duration::from_millis(2500));
    let blob = format!(r#""{}""#, "x".repeat(500_000));
    (0..20).for_each(|id| assert!(gateway.line() == result(id, &blob)));
    gateway.finish_quietly();
}

#[test]
fn what_the_server_sends_after_the_end_of_the_input_still_arrives() {
    let mut gateway = gateway(&["expect-eof", &say(notification("bye", "[]"))]);
    assert_eq!(gateway.finish(), ["- bye []"]);
}

#[test]
fn the_death_of_the_server_fails_its_calls_and_ends_the_gateway() {
    let mut gateway = gateway(&["read", "log=boom", "exit=3"]);
    assert_eq!(gateway.ask(request(7, "work", "[]")), "7 -> error -32603");
    assert_eq!(gateway.wait().code(), Some(1));
    assert_eq!(gateway.stderr.next().unwrap(), "boom");
}
