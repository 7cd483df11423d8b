//! The engine's `quotes` and `own_loop` examples. `tests/interop` runs its `acp_agent`.

use std::io::Write;
use std::process::Command;

use linewire_tests::message::{cancel, request, result};
use linewire_tests::process::{piped, wait_until_idle};
use linewire_tests::server::Server;
use serde_json::Value;

fn quotes() -> Command {
    piped(Command::new(env!("CARGO_BIN_EXE_quotes")))
}

fn own_loop() -> Command {
    piped(Command::new(env!("CARGO_BIN_EXE_own_loop")))
}

/// The quotes that come before the next reply, and that reply's result.
fn until_reply(server: &mut Server) -> (Vec<Value>, Value) {
    let mut quotes = Vec::new();
    loop {
        let mut message = server.json();
        if message["method"] != "quote" {
            return (quotes, message["result"].take());
        }
        quotes.push(message["params"].take());
    }
}

fn number(quote: &Value, name: &str) -> u64 {
    quote[name].as_u64().unwrap()
}

#[test]
fn quotes_come_until_their_own_subscription_is_cancelled() {
    for mut server in Server::on_each_stream(quotes) {
        server.send([
            request(1, "subscribe", "{}"),
            request(r#""b""#, "subscribe", "{}"),
        ]);
        for subscription in [Value::from(1), "b".into()].iter().cycle().take(20) {
            while server.json()["params"]["subscription"] != *subscription {}
        }
        server.send([cancel(1), request(2, "stats", "{}")]);
        let (_, stats) = until_reply(&mut server);
        assert_eq!(stats["messages_in"], 4, "{stats}");
        assert!(number(&stats, "messages_out") >= 20, "{stats}");
        let later: Vec<_> = (0..20).map(|_| server.json()["params"].take()).collect();
        assert!(later.iter().all(|quote| quote["subscription"] == "b"));
        assert!(later.is_sorted_by(|a, b| number(a, "sequence") < number(b, "sequence")));
        server.send([cancel(r#""b""#), request(3, "stats", "{}")]);
        until_reply(&mut server);
        wait_until_idle(server.process.id());
        server.finish_quietly();
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_slow_reader_gets_fresh_quotes_from_one_thread_in_constant_memory() {
    use std::io::{BufRead, BufReader};
    use std::time::{Duration, SystemTime};

    use linewire_tests::procfs::threads;
    use linewire_tests::server::Lines;
    use linewire_tests::stream::Kind;

    for kind in [Kind::Pipe, Kind::Socket] {
        let output = kind.output();
        let mut unread = BufReader::with_capacity(1, output.ours.try_clone().unwrap());
        let mut server = Server::on(quotes(), kind.input(), output);
        server.send([request(1, "subscribe", "{}")]);
        unread.skip_until(b'\n').unwrap();
        std::thread::sleep(Duration::from_millis(700));
        assert_eq!(threads(server.process.id()), 1);

        let resumed = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros() as u64;
        server.output = Lines::new(unread);
        let mut stale = 0;
        while number(&server.json()["params"], "time") < resumed {
            stale += 1;
        }
        assert!(stale < 100, "{stale} stale quotes on a {kind:?}");
        server.send([request(2, "stats", "{}")]);
        let (_, stats) = until_reply(&mut server);
        assert!(number(&stats, "peak_unsent_bytes") < 8192, "{stats}");
    }
}

#[cfg(unix)]
#[test]
fn sigterm_ends_quotes_with_success_whether_or_not_they_are_read() {
    use linewire_tests::process::{Signal, signal};
    use linewire_tests::stream::Kind;

    let mut server = Server::spawn(quotes());
    server.send([request(1, "subscribe", "{}")]);
    server.line();
    signal(server.process.id(), Signal::TERM);
    assert_eq!(until_reply(&mut server).1, "ended");
    assert!(server.wait().success());

    let output = Kind::Pipe.output();
    let mut unread = output.ours.try_clone().unwrap();
    let mut server = Server::on(quotes(), Kind::Pipe.input(), output);
    server.send((0..1000).map(|id| request(id, "stats", "{}")));
    std::io::Read::read_exact(&mut unread, &mut [0]).unwrap();
    signal(server.process.id(), Signal::TERM);
    assert!(server.wait().success());
}

#[test]
fn a_loop_of_ones_own_serves_inline_and_deferred_calls_and_then_sleeps() {
    for mut server in Server::on_each_stream(own_loop) {
        let params = format!(r#"["{}"]"#, "x".repeat(300_000));
        server.send([request(1, "echo", &params)]);
        assert!(server.line() == result(1, &params));
        assert_eq!(server.ask(request(2, "later", "[]")), r#"2 -> "done""#);
        wait_until_idle(server.process.id());
        server.send([request(3, "later", "[]")]);
        assert_eq!(server.finish(), [r#"3 -> "done""#]);
    }
}

#[test]
fn a_loop_of_ones_own_ends_when_its_input_does_though_its_output_is_full() {
    let mut servers: Vec<_> = Server::on_each_stream(own_loop).collect();
    for server in &mut servers {
        let params = format!(r#"["{}"]"#, "x".repeat(3 << 20));
        server.send([request(1, "echo", params), request(2, "echo", "[]")]);
        server.close_input();
    }
    for server in &mut servers {
        assert_eq!(server.wait().code(), Some(1));
        assert!(server.stderr.any(|line| line.contains("stopped reading")));
    }
}

#[test]
fn a_loop_of_ones_own_loses_no_diagnostic_at_its_exit() {
    for _ in 0..20 {
        let mut server = Server::spawn(own_loop());
        server.input.write_all(b"junk\n").unwrap();
        assert_eq!(server.finish(), ["null -> error -32700"]);
        assert!(server.stderr.any(|line| line.ends_with(": junk")));
    }
}
