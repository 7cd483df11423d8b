//! Every kind of stdin and stdout, and peers that stall or go away.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use linewire_tests::message::{cancel, ping};
use linewire_tests::process::{piped, wait_until_idle};
use linewire_tests::server::Server;
use linewire_tests::stream::{Ends, KINDS, Kind, is_nonblocking};
use rustix::fs::{OFlags, fcntl_setfl};
use serde_json::json;

use crate::fixture::{
    FIXTURE, FORMS, HANDSHAKE, call, command, expect_on_stderr, greeted, servers, text_of,
};

fn one_socket() -> (Ends, Ends) {
    let ends = Kind::Socket.input();
    let twin = Ends::new(
        ends.ours.try_clone().unwrap(),
        ends.theirs.try_clone().unwrap(),
    );
    (ends, twin)
}

/// A server past its handshake, and its stdout, of which nothing more has been read.
fn with_unread_output(mut command: Command) -> (Server, File) {
    let Ends { mut ours, theirs } = Kind::Pipe.output();
    command.stdout(theirs);
    let mut server = Server::spawn(command);
    server.send(HANDSHAKE);
    let mut byte = [0];
    while byte != *b"\n" {
        ours.read_exact(&mut byte).unwrap();
    }
    (server, ours)
}

#[test]
fn streams_of_every_kind_work_and_keep_their_flags() {
    for nonblocking in [false, true] {
        let streams = KINDS.map(|kind| (kind.input(), kind.output()));
        for (input, output) in streams.into_iter().chain([one_socket()]) {
            let shared = [&input, &output].map(|ends| ends.theirs.try_clone().unwrap());
            if nonblocking {
                shared
                    .iter()
                    .for_each(|end| fcntl_setfl(end, OFlags::NONBLOCK).unwrap());
            }
            let mut server = greeted(Server::on(command("rmcp-3"), input, output));
            server.send([call(2, "blob", json!({"bytes": 300_000}))]);
            assert_eq!(text_of(&server.json()).len(), 300_000);
            wait_until_idle(server.process.id());
            server.sync();
            if cfg!(target_os = "linux") {
                assert!(shared.iter().all(|end| is_nonblocking(end) == nonblocking));
            }
        }
    }
}

#[test]
fn files_and_the_null_device_work() {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in"), folder.path().join("out"));
    fs::write(&input, format!("{}\n{}\n", HANDSHAKE.join("\n"), ping(1))).unwrap();
    for form in FORMS {
        let exit_code = |stdin: Stdio, stdout: Stdio| {
            let mut command = command(form);
            command.stdin(stdin).stdout(stdout);
            Server::spawn(command).wait().code()
        };
        for stdout in [File::create(&output).unwrap().into(), Stdio::null()] {
            assert_eq!(
                exit_code(File::open(&input).unwrap().into(), stdout),
                Some(0)
            );
        }
        let replies = fs::read_to_string(&output).unwrap();
        assert!(replies.lines().count() == 2 && replies.ends_with("\"id\":1,\"result\":{}}\n"));
        // To rmcp, an end before the handshake is an error.
        assert_eq!(exit_code(Stdio::null(), Stdio::null()), Some(1));
    }
}

#[test]
fn prints_and_subprocesses_leave_the_wire_alone() {
    for mut server in servers(&[]).chain([greeted(Server::spawn(command("bytes")))]) {
        server.send([call(2, "print", json!({}))]);
        assert_eq!(text_of(&server.json()), "exit status: 0");
        expect_on_stderr(&mut server, "printed");
        expect_on_stderr(&mut server, "inherited");
        server.finish_quietly();
    }
}

#[test]
fn nothing_else_is_written_when_stderr_is_the_wire() {
    let (mut command, output) = (command("rmcp-3"), Kind::Pipe.output());
    command.stderr(output.theirs.try_clone().unwrap());
    let mut server = greeted(Server::on(command, Kind::Pipe.input(), output));
    server.send(["oops", &call(2, "print", json!({}))]);
    assert_eq!(server.json()["error"]["code"], -32700);
    assert_eq!(server.json()["id"], 2);
    server.finish_quietly();
}

#[test]
fn a_server_whose_reader_is_gone_exits() {
    for form in FORMS {
        let (mut server, _) = with_unread_output(command(form));
        server.send([ping(1)]);
        assert!(server.wait().success());
    }
}

#[test]
fn a_reply_stays_whole_when_the_process_has_no_descriptor_left() {
    for form in ["rmcp-3", "pair", "bytes"] {
        let mut command = piped(Command::new("sh"));
        command.args(["-c", r#"ulimit -n 64; exec "$0" "$1""#, FIXTURE, form]);
        let (mut server, output) = with_unread_output(command);
        server.send([call(2, "hoard", json!({"bytes": 300_000}))]);
        thread::sleep(Duration::from_millis(300));
        server.output = linewire_tests::server::Lines::new(output);
        assert_eq!(text_of(&server.json()).len(), 300_000, "{form}");
        server.finish_quietly();
    }
}

#[test]
fn a_paused_server_exits_when_its_input_closes_and_nobody_reads() {
    let stalled = FORMS.map(|form| {
        let (mut server, mut output) = with_unread_output(command(form));
        server.send([call(2, "blob", json!({"bytes": 1 << 20}))]);
        output.read_exact(&mut [0]).unwrap();
        server.send([call(3, "blob", json!({"bytes": 5 << 20}))]);
        wait_until_idle(server.process.id());
        server.send([ping(4)]);
        server.close_input();
        (server, output)
    });
    for (mut server, _output) in stalled {
        server.wait();
        if cfg!(target_os = "linux") {
            expect_on_stderr(&mut server, "stopped reading");
        }
    }
}

#[test]
fn a_client_that_never_reads_is_paused_and_loses_nothing() {
    for form in FORMS {
        let (mut command, Ends { mut ours, theirs }) = (command(form), Kind::Pipe.input());
        command.stdin(theirs);
        let mut server = Server::spawn(command);
        writeln!(ours, "{}", HANDSHAKE.join("\n")).unwrap();
        fcntl_setfl(&ours, OFlags::NONBLOCK).unwrap();
        let (mut sent, mut refusals) = (0, 0);
        // A line within PIPE_BUF is written whole or not at all.
        let text = "x".repeat(if cfg!(target_os = "linux") { 3000 } else { 300 });
        while refusals < 50 {
            assert!(
                sent * (text.len() as u64) < 20 << 20,
                "the server never stops reading"
            );
            match ours.write_all((call(sent, "echo", json!({"text": text})) + "\n").as_bytes()) {
                Ok(()) => (sent, refusals) = (sent + 1, 0),
                Err(_) => {
                    refusals += 1;
                    thread::sleep(Duration::from_millis(10));
                }
            }
        }
        assert_eq!(server.json()["id"], "hello");
        let answered =
            BTreeSet::from_iter((0..sent).map(|_| server.json()["id"].as_u64().unwrap()));
        assert!(answered.into_iter().eq(0..sent));
        drop(ours);
        server.finish_quietly();
    }
}

#[test]
fn lines_stay_whole_for_a_stalled_reader_while_sends_race_and_are_dropped() {
    for mut server in servers(&[("THREADS", "1")]) {
        for id in 0..4 {
            server.send([call(100 + id, "chatter", json!({"bytes": 70_000}))]);
            server.send([call(id, "blob", json!({"bytes": 300_000}))]);
        }
        thread::sleep(Duration::from_millis(300));
        server.send((100..104).map(cancel));
        let mut blobs = BTreeSet::new();
        while let Some(line) = server.output.next() {
            let message: serde_json::Value = serde_json::from_str(&line).unwrap();
            match message["id"].as_u64() {
                Some(id) => assert!(text_of(&message).len() == 300_000 && blobs.insert(id)),
                None => assert_eq!(message["params"]["message"].as_str().unwrap().len(), 70_000),
            }
            if blobs.len() == 4 {
                server.close_input();
            }
        }
        assert_eq!(blobs.len(), 4);
        server.finish_quietly();
    }
}
