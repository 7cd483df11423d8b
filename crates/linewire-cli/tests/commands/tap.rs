use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::thread;

use linewire_tests::process::piped;
use linewire_tests::wait_until;
use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

struct Recording(TempDir, String);

impl Recording {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("session.jsonl").display().to_string();
        Self(folder, path)
    }

    fn command(&self, script: &str) -> Command {
        linewire(&["tap", "--record", &self.1, "--", "sh", "-c", script])
    }

    fn quietly(&self, script: &str) -> Command {
        linewire(&[
            "tap",
            "--quiet-stdout",
            "--record",
            &self.1,
            "--",
            "sh",
            "-c",
            script,
        ])
    }

    fn tap(&self, script: &str) -> Child {
        self.command(script).spawn().unwrap()
    }

    fn extract(&self, stream: &str) -> Vec<u8> {
        run(&["inspect", &self.1, "--extract", stream], "").stdout
    }

    fn records(&self) -> Vec<Value> {
        let file = fs::read_to_string(&self.1).unwrap();
        file.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

fn read_line(child: &mut Child) -> String {
    let mut line = String::new();
    let mut reader = BufReader::with_capacity(1, child.stdout.as_mut().unwrap());
    reader.read_line(&mut line).unwrap();
    line
}

/// Every byte value, CRLF, a line longer than a record, and no last newline.
fn awkward_bytes() -> Vec<u8> {
    let mut bytes: Vec<u8> = (0..=255).collect();
    bytes.extend("\n\u{feff}{\"a\":\"世\\ud83d\"}\r\n\n".as_bytes());
    bytes.extend(b"text\nnot \xff text\ntext\n");
    bytes.extend("世界 ".repeat(1_300_000).as_bytes());
    bytes.extend(b"\nlast \xe4\xb8");
    bytes
}

#[test]
fn bytes_pass_unchanged_and_come_back_from_the_recording() {
    let (recording, input) = (Recording::new(), awkward_bytes());
    let output = finish(recording.tap(r"cat; printf 'bye\377' >&2; exit 7"), &input);

    assert_eq!(output.status.code(), Some(7));
    assert!(output.stdout == input);
    assert_eq!(output.stderr, b"bye\xff");
    assert!(recording.extract("client") == input);
    assert!(recording.extract("server") == input);
    assert_eq!(recording.extract("stderr"), b"bye\xff");

    let records = recording.records();
    assert_eq!(records[0]["linewire_recording"], 1);
    assert_eq!(records.last().unwrap()["code"], 7);
    assert_eq!(records.iter().filter(|r| r["event"] == "eof").count(), 3);
}

#[test]
fn a_non_blocking_socket_serves_as_stdin_and_stdout() {
    let recording = Recording::new();
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    theirs.set_nonblocking(true).unwrap();
    let mut command = recording.command("cat");
    command.stdin(OwnedFd::from(theirs.try_clone().unwrap()));
    let mut child = command.stdout(OwnedFd::from(theirs)).spawn().unwrap();
    drop(command);

    let input = "a line\n".repeat(100_000);
    let mut output = String::new();
    thread::scope(|scope| {
        let mut writer = ours.try_clone().unwrap();
        let input = &input;
        scope.spawn(move || {
            writer.write_all(input.as_bytes()).unwrap();
            writer.shutdown(std::net::Shutdown::Write).unwrap();
        });
        ours.read_to_string(&mut output).unwrap();
    });
    assert!(output == input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn the_recording_is_private_and_never_overwrites() {
    let recording = Recording::new();
    finish(recording.tap("echo first"), b"");
    let second = finish(recording.tap("echo second"), b"");

    assert_eq!(
        fs::metadata(&recording.1).unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert_eq!(recording.extract("server"), b"first\n");
    assert_contains(&second.stderr, "session-2.jsonl");
    let beside = fs::read(recording.0.path().join("session-2.jsonl")).unwrap();
    assert_contains(&beside, r#""line":"second""#);
}

#[test]
fn signals_reach_the_server_and_its_end_is_ours() {
    let recording = Recording::new();
    let script = "trap 'echo usr1' USR1; echo up; while :; do sleep 0.05; done";
    let mut child = recording.tap(script);
    assert_eq!(read_line(&mut child), "up\n");
    signal(&child, Signal::USR1);
    assert_eq!(read_line(&mut child), "usr1\n");
    signal(&child, Signal::TERM);

    assert_eq!(child.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
    let exit = recording.records().pop().unwrap();
    assert_eq!(
        (&exit["event"], &exit["signal"]),
        (&"exit".into(), &15.into())
    );
}

#[test]
fn a_closed_stream_is_passed_on_while_the_server_lives() {
    let recording = Recording::new();
    let mut child = recording.tap("exec >&-; read line; exit 4");
    assert_eq!(read_line(&mut child), "");
    assert_eq!(finish(child, b"go\n").status.code(), Some(4));

    let mut child = recording.tap("exec yes");
    drop(child.stdout.take());
    assert_eq!(child.wait().unwrap().signal(), Some(Signal::PIPE.as_raw()));
}

#[test]
fn a_grandchild_that_holds_stdout_does_not_delay_the_exit() {
    // The grandchild lives until our end of stdin is closed.
    let recording = Recording::new();
    let mut child = recording.tap("exec 3<&0; cat <&3 & echo last; exit 3");
    let _stdin = child.stdin.take();
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        (text(&output.stdout), output.status.code()),
        ("last\n", Some(3))
    );
}

#[test]
fn a_kill_leaves_what_has_passed_even_half_a_line() {
    let recording = Recording::new();
    let mut child = recording.tap("echo whole; printf half; exec cat");
    assert_eq!(read_line(&mut child), "whole\n");
    assert!(recording.extract("server").starts_with(b"whole\n"));
    wait_until("half a line is recorded", || {
        recording.extract("server") == b"whole\nhalf"
    });
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(recording.records().last().unwrap()["part"], "half");
}

#[test]
fn a_file_that_cannot_grow_stops_the_recording_and_not_the_traffic() {
    let recording = Recording::new();
    let script = r#"ulimit -f 8; exec "$0" tap --record "$1" -- cat"#;
    let mut shell = Command::new("sh");
    shell.args(["-c", script, LINEWIRE, &recording.1]);
    let input = "a line\n".repeat(100_000);
    let output = finish(piped(shell).spawn().unwrap(), input.as_bytes());

    assert!(output.status.success());
    assert!(output.stdout == input.as_bytes());
    assert_eq!(text(&output.stderr).matches("recording stopped").count(), 1);
    assert_eq!(recording.records()[0]["linewire_recording"], 1);
}

#[test]
fn quiet_stdout_leaves_only_messages() {
    let reply = r#"{"jsonrpc":"2.0","id":1,"result":{}}"#;
    let request = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
    let torn = r#"{"jsonrpc":"2.0","id":2,"res"#;
    let noise = [
        "Server started",
        "",
        r#"{"level":"info","method":"GET","id":3}"#,
        "[1, 2]",
        &format!("got {request}"),
    ]
    .join("\n");
    let printed = format!("{noise}\nLoading {{1}}...{reply}\nsent {reply}\n{torn}\nbye");
    let recording = Recording::new();
    let mut command = recording.quietly(r#"read request; printf %s "$0""#);
    let child = command.arg(&printed).spawn().unwrap();
    let output = finish(child, format!("{request}\n").as_bytes());

    assert_eq!(text(&output.stdout), format!("{torn}\n{reply}\n"));
    assert_eq!(
        text(&output.stderr),
        format!("{noise}\nLoading {{1}}...\nsent {reply}\nbye")
    );
    assert_eq!(text(&recording.extract("server")), printed);
}

#[test]
fn a_missing_command_or_folder_is_named() {
    let output = run(&["tap", "--quiet-stdout", "--", "/no/such/server"], "");
    assert_eq!(output.status.code(), Some(127));
    assert_contains(&output.stderr, "cannot start /no/such/server");

    let output = run(&["tap", "--record", "/no/such/folder/x", "--", "cat"], "");
    assert_eq!(output.status.code(), Some(2));
    assert_contains(&output.stderr, "cannot record to /no/such/folder/x");
}

const PING: &str = "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\n";

fn reply(text: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":1,"result":{{"text":"{text}"}}}}"#)
}

fn quiet(script: &str, words: &[&str]) -> Child {
    let args = [&["tap", "--quiet-stdout", "--", "sh", "-c", script], words].concat();
    linewire(&args).spawn().unwrap()
}

#[test]
fn a_logged_reply_gives_way_to_the_real_one() {
    let script = r#"read request; echo "last time: $0"; sleep 0.3; echo "$1""#;
    let output = finish(
        quiet(script, &[&reply("old"), &reply("real")]),
        PING.as_bytes(),
    );
    assert_eq!(text(&output.stdout), reply("real") + "\n");
    assert_contains(&output.stderr, &reply("old"));
}

#[test]
fn a_glued_reply_is_passed_on_while_the_server_is_silent() {
    let mut child = quiet(
        r#"read request; echo "50%$0"; read next"#,
        &[&reply("real")],
    );
    child
        .stdin
        .as_ref()
        .unwrap()
        .write_all(PING.as_bytes())
        .unwrap();
    assert_eq!(read_line(&mut child), reply("real") + "\n");
    assert_eq!(text(&finish(child, b"").stderr), "50%\n");
}

#[test]
fn an_unread_stderr_stalls_neither_the_messages_nor_the_exit() {
    let script =
        r#"noise() { yes "$(printf %0999d 0)" | head -n 3000; }; noise; noise >&2; echo "$0""#;
    let mut child = quiet(script, &[&reply("real")]);
    assert_eq!(read_line(&mut child), reply("real") + "\n");
    wait_until("tap has exited", || child.try_wait().unwrap().is_some());
}

#[cfg(target_os = "linux")]
#[test]
fn the_memory_of_a_long_line_is_given_back() {
    let recording = Recording::new();
    let line = r#"printf '{"jsonrpc":"2.0","method":"a","params":["'; head -c 48000000 /dev/zero | tr '\0' x; echo '"]}'; read next"#;
    let mut child = recording.quietly(line).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).split(b'\n');
    assert!(lines.next().unwrap().unwrap().len() > 48_000_000);
    wait_until("under 16 MiB of heap is resident", || {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let mut words = status
            .split_whitespace()
            .skip_while(|word| *word != "RssAnon:");
        words.nth(1).unwrap().parse::<u64>().unwrap() < 16 << 10
    });
    finish(child, b"");
}

/// No address space has room for a stack of this size, so every new thread fails.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
#[test]
fn a_thread_that_cannot_start_is_an_error_and_no_panic() {
    for args in [
        &["tap", "--quiet-stdout", "--", "cat"][..],
        &["call", "ping"],
        &["check", "--", "cat"],
        &["bench", "--", "cat"],
    ] {
        let mut command = linewire(args);
        command.env("RUST_MIN_STACK", (1_u64 << 60).to_string());
        let output = finish(command.spawn().unwrap(), b"");
        assert!(matches!(output.status.code(), Some(3 | 126)), "{output:?}");
    }
}
