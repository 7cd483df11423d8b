//! Every kind of stdin and stdout, and peers that stall or go away.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use rustix::fs::{Mode, OFlags, fcntl_getfl, fcntl_setfl};
use rustix::{pty, termios};
use serde_json::json;

use crate::harness::{HANDSHAKE, Lines, PING, Process, Server, call, text_of};

fn is_blocking(file: impl AsFd) -> bool {
    !fcntl_getfl(file).unwrap().contains(OFlags::NONBLOCK)
}

/// Our ends and the server's: what we write, what we read, its stdin, its stdout.
fn connect(kind: &str) -> [OwnedFd; 4] {
    let twice = |ours: OwnedFd, theirs: OwnedFd| {
        [
            ours.try_clone().unwrap(),
            ours,
            theirs.try_clone().unwrap(),
            theirs,
        ]
    };
    match kind {
        "pipes" => {
            let ((stdin, input), (output, stdout)) = (io::pipe().unwrap(), io::pipe().unwrap());
            [input.into(), output.into(), stdin.into(), stdout.into()]
        }
        "sockets" => {
            let ((stdin, input), (output, stdout)) =
                (UnixStream::pair().unwrap(), UnixStream::pair().unwrap());
            [input, output, stdin, stdout].map(OwnedFd::from)
        }
        "one socket" => {
            let (ours, theirs) = UnixStream::pair().unwrap();
            twice(ours.into(), theirs.into())
        }
        _ => {
            let ours = File::options()
                .read(true)
                .write(true)
                .open("/dev/ptmx")
                .unwrap();
            pty::grantpt(&ours).unwrap();
            pty::unlockpt(&ours).unwrap();
            let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
            let theirs = rustix::fs::open(
                pty::ptsname(&ours, Vec::new()).unwrap(),
                flags,
                Mode::empty(),
            )
            .unwrap();
            let mut settings = termios::tcgetattr(&theirs).unwrap();
            settings.make_raw();
            termios::tcsetattr(&theirs, termios::OptionalActions::Now, &settings).unwrap();
            twice(ours.into(), theirs)
        }
    }
}

/// The clock ticks of CPU that the process has used.
#[cfg(target_os = "linux")]
fn cpu_ticks(process: &Process) -> u64 {
    let stat = fs::read_to_string(format!("/proc/{}/stat", process.0.id())).unwrap();
    let fields = stat.rsplit(')').next().unwrap().split_whitespace();
    fields
        .skip(11)
        .take(2)
        .map(|ticks| ticks.parse::<u64>().unwrap())
        .sum()
}

#[test]
fn s1_s3_streams_of_every_kind_work_and_keep_their_flags() {
    for kind in ["pipes", "sockets", "one socket", "terminal"] {
        for blocking in [true, false] {
            let [input, output, stdin, stdout] = connect(kind);
            let shared = [&stdin, &stdout].map(|end| end.try_clone().unwrap());
            if !blocking {
                shared
                    .iter()
                    .for_each(|end| fcntl_setfl(end, OFlags::NONBLOCK).unwrap());
            }
            let process = Process::fixture(|command| command.stdin(stdin).stdout(stdout));
            let (mut input, output) = (File::from(input), Lines::of(File::from(output)));
            writeln!(
                input,
                "{HANDSHAKE}{}",
                call(2, "blob", json!({"bytes": 300_000}))
            )
            .unwrap();
            assert_eq!(output.json()["id"], "hello");
            assert_eq!(text_of(&output.json()).len(), 300_000, "{kind}");

            #[cfg(target_os = "linux")]
            {
                let before = cpu_ticks(&process);
                thread::sleep(Duration::from_millis(200));
                assert!(cpu_ticks(&process) <= before + 2, "{kind} spins while idle");
            }
            writeln!(input, "{PING}").unwrap();
            output.expect_pong();
            assert!(
                shared.iter().all(|end| is_blocking(end) == blocking),
                "{kind}"
            );
            drop(process);
            assert!(
                shared.iter().all(|end| is_blocking(end) == blocking),
                "{kind}"
            );
        }
    }
}

#[test]
fn s1_files_and_the_null_device_work() {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in"), folder.path().join("out"));
    fs::write(&input, format!("{HANDSHAKE}{PING}\n")).unwrap();
    for stdout in [File::create(&output).unwrap().into(), Stdio::null()] {
        let stdin = File::open(&input).unwrap();
        assert_eq!(
            Process::fixture(|command| command.stdin(stdin).stdout(stdout)).exit_code(),
            Some(0)
        );
    }
    let replies = Lines::of(File::open(output).unwrap());
    assert_eq!(replies.json()["id"], "hello");
    replies.expect_pong();

    // To rmcp, an end before the handshake is an error.
    assert_eq!(
        Process::fixture(|command| command.stdin(Stdio::null())).exit_code(),
        Some(1)
    );
}

#[test]
fn s2_prints_and_subprocesses_leave_the_wire_alone() {
    let mut server = Server::start(&[]);
    server.send(call(2, "print", json!({})) + "\n");
    assert_eq!(text_of(&server.output.json()), "exit status: 0");
    server.expect_diagnostic("printed");
    server.expect_diagnostic("inherited");
    server.finish();
}

#[test]
fn s3_nothing_else_is_written_when_stderr_is_the_wire() {
    let [input, output, stdin, stdout] = connect("pipes");
    let stderr = stdout.try_clone().unwrap();
    let _process = Process::fixture(|command| command.stdin(stdin).stdout(stdout).stderr(stderr));
    writeln!(
        File::from(input),
        "{HANDSHAKE}oops\n{}",
        call(2, "print", json!({}))
    )
    .unwrap();
    let output = Lines::of(File::from(output));
    assert_eq!(output.json()["id"], "hello");
    assert_eq!(output.json()["error"]["code"], -32700);
    assert_eq!(output.json()["id"], 2);
    assert_eq!(output.next(), None);
}

#[test]
fn s5_a_server_whose_reader_is_gone_exits() {
    let mut process = Process::fixture(|command| command);
    let mut input = process.0.stdin.take().unwrap();
    input.write_all(HANDSHAKE.as_bytes()).unwrap();
    process
        .0
        .stdout
        .take()
        .unwrap()
        .read_exact(&mut [0])
        .unwrap();
    writeln!(input, "{PING}").unwrap();
    assert_eq!(process.exit_code(), Some(0));
}

#[test]
fn s6_a_client_that_never_reads_is_paused_and_loses_nothing() {
    let mut server = Server::start(&[]);
    let mut input = server.input.take().unwrap();
    fcntl_setfl(&input, OFlags::NONBLOCK).unwrap();
    let (mut sent, mut refusals) = (0, 0);
    // A line within PIPE_BUF is written whole or not at all.
    let text = "x".repeat(if cfg!(target_os = "linux") { 3000 } else { 300 });
    while refusals < 50 {
        assert!(
            sent * (text.len() as u64) < 20 << 20,
            "the server never stops reading"
        );
        match input.write_all((call(sent, "echo", json!({"text": text})) + "\n").as_bytes()) {
            Ok(()) => (sent, refusals) = (sent + 1, 0),
            Err(_) => {
                refusals += 1;
                thread::sleep(Duration::from_millis(10));
            }
        }
    }
    let answered: BTreeSet<_> = (0..sent)
        .map(|_| server.output.json()["id"].as_u64().unwrap())
        .collect();
    assert!(answered.into_iter().eq(0..sent));
    drop(input);
    server.finish();
}

#[test]
fn s7_lines_stay_whole_for_a_stalled_reader_while_sends_race_and_are_dropped() {
    let mut server = Server::start(&[("THREADS", "1")]);
    for id in 0..4 {
        server.send(call(100 + id, "chatter", json!({"bytes": 70_000})) + "\n");
        server.send(call(id, "blob", json!({"bytes": 300_000})) + "\n");
    }
    thread::sleep(Duration::from_millis(300));
    for id in 100..104 {
        let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}});
        server.send(format!("{cancel}\n"));
    }
    let mut blobs = BTreeSet::new();
    while let Some(line) = server.output.next() {
        let message: serde_json::Value = serde_json::from_str(&line).unwrap();
        match message["id"].as_u64() {
            Some(id) => assert!(text_of(&message).len() == 300_000 && blobs.insert(id)),
            None => assert_eq!(message["params"]["message"].as_str().unwrap().len(), 70_000),
        }
        if blobs.len() == 4 {
            server.input = None;
        }
    }
    assert_eq!(blobs.len(), 4);
    server.finish();
}
