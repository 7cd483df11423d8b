//! A server on its stdin and stdout, as a client that is not ours sees it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Output, Stdio};
use std::thread;
use std::time::Duration;

use linewire_tests::{process, wait_until};
use serde_json::{Value, json};

use crate::fixture::{self, BANNER};
use crate::support::{Scratch, request, start};

fn piped(command: Command) -> Child {
    process::piped(command).spawn().unwrap()
}

fn run(input: String) -> Output {
    let output = process::finish(piped(fixture::command("server")), input.as_bytes());
    assert!(output.status.success(), "{output:?}");
    output
}

/// The results, given that the wire holds nothing but replies, each ended by a bare LF.
fn results(wire: &[u8]) -> Vec<Value> {
    let lines = str::from_utf8(wire).unwrap().strip_prefix(BANNER).unwrap();
    assert!(!lines.contains('\r') && (lines.is_empty() || lines.ends_with('\n')));
    let parse = |line| serde_json::from_str::<Value>(line).expect(line)["result"].take();
    lines.lines().map(parse).collect()
}

/// Lines on both sides of the size of a pipe and of a thread's chunk, between small ones.
fn mixed_calls() -> (String, Vec<Value>) {
    let length = |id: usize| if id % 100 == 7 { id * 700 } else { id % 50 };
    let params: Vec<_> = (0..500)
        .map(|id| json!([id, "é\u{1a}".repeat(length(id) / 8)]))
        .collect();
    let lines = params
        .iter()
        .enumerate()
        .map(|(id, params)| request(id, "echo", params));
    (lines.collect(), params)
}

#[test]
fn every_call_on_a_pipe_is_answered_before_the_exit() {
    let (input, params) = mixed_calls();
    assert!(results(&run(input).stdout) == params);
}

#[test]
fn files_serve_as_stdin_and_stdout() {
    let scratch = Scratch::new("files");
    let (input, output) = (scratch.0.join("in"), scratch.0.join("out"));
    let (calls, params) = mixed_calls();
    fs::write(&input, calls).unwrap();
    let mut server = fixture::command("server");
    server
        .stdin(File::open(input).unwrap())
        .stdout(File::create(&output).unwrap());
    assert!(server.status().unwrap().success());
    assert!(results(&fs::read(output).unwrap()) == params);
}

#[test]
fn the_null_device_is_an_empty_input() {
    let output = fixture::command("server")
        .stdin(Stdio::null())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(results(&output.stdout).is_empty());
}

/// A call whose handler prints and reads, and more calls behind it than a pipe and a ring hold,
/// so that there is input to steal.
fn noisy_calls() -> (String, Vec<Value>) {
    let (calls, mut results) = mixed_calls();
    results.insert(0, json!([0, 0]));
    (request(1000, "print", &json!([])) + &calls, results)
}

#[test]
fn the_guard_keeps_rust_c_and_subprocesses_off_the_wire() {
    let (input, expected) = noisy_calls();
    let output = run(input);
    assert!(results(&output.stdout) == expected);
    let stderr = String::from_utf8(output.stderr).unwrap();
    for text in [
        "printed by Rust",
        "printed by C",
        "a subprocess read 0 bytes",
    ] {
        assert!(stderr.contains(text), "{text:?} is not in {stderr:?}");
    }
}

#[test]
fn what_is_printed_between_the_claim_and_the_serving_goes_to_stderr() {
    let mut server = start(linewire_tests::process::piped(fixture::command("banner")));
    server.write(request(1, "echo", &json!([])));
    assert_eq!(server.finish(), ["1 -> []"]);
    let printed: Vec<_> = server
        .stderr
        .by_ref()
        .map(|it| it.trim_end().to_owned())
        .collect();
    for line in [
        "a banner from Rust",
        "a banner from C",
        "a subprocess read 0 bytes",
    ] {
        assert!(printed.iter().any(|it| it == line), "{printed:?}");
    }
}

#[test]
fn prints_are_dropped_where_stderr_is_the_wire() {
    let (mut merged, writer) = io::pipe().unwrap();
    let mut server = fixture::command("server")
        .stdin(Stdio::piped())
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .spawn()
        .unwrap();
    let ((input, expected), mut stdin) = (noisy_calls(), server.stdin.take().unwrap());
    thread::spawn(move || stdin.write_all(input.as_bytes()).unwrap());
    let mut wire = Vec::new();
    merged.read_to_end(&mut wire).unwrap();
    assert!(server.wait().unwrap().success());
    assert!(results(&wire) == expected);
}

#[test]
fn junk_is_reported_on_stderr() {
    let output = run(format!("oops\r\n{}", request(1, "echo", &json!([1]))));
    assert_eq!(results(&output.stdout), [Value::Null, json!([1])]);
    assert!(String::from_utf8(output.stderr).unwrap().contains("oops"));
}

#[test]
fn a_server_whose_stdout_is_closed_exits_with_stdin_open() {
    let mut server = piped(fixture::command("server"));
    let (mut stdin, stdout) = (server.stdin.take().unwrap(), server.stdout.take().unwrap());
    let call = request(1, "echo", &json!([1]));
    stdin.write_all(call.as_bytes()).unwrap();
    let mut lines = BufReader::new(stdout).lines();
    assert!(lines.any(|line| line.unwrap().contains("result")));
    drop(lines);
    // A process that another test is starting can hold a copy of the pipe for a moment.
    wait_until("the exit", || {
        let _ = stdin.write_all(call.as_bytes());
        server.try_wait().unwrap().is_some()
    });
    let output = server.wait_with_output().unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
}

/// Stalls a server's output, writes `pieces` more of 16 KiB, closes its stdin and never reads.
fn assert_stalled_server_leaves(mut server: Child, mut stdin: impl Write, pieces: usize) {
    stdin
        .write_all(request(1, "flood", &json!([])).as_bytes())
        .unwrap();
    let mut stderr = BufReader::new(server.stderr.take().unwrap()).lines();
    assert_eq!(stderr.next().unwrap().unwrap(), "flooding");
    for _ in 0..pieces {
        stdin.write_all(&[b'\n'; 16 * 1024]).unwrap();
        // Read one by one, the last stays in the pipe. The outcome is the same if it does not.
        thread::sleep(Duration::from_millis(30));
    }
    drop(stdin);
    wait_until("the exit", || server.try_wait().unwrap().is_some());
    assert!(server.wait().unwrap().success());
}

#[test]
fn a_stalled_server_sees_its_input_end() {
    let mut server = piped(fixture::command("impatient"));
    let stdin = server.stdin.take().unwrap();
    // Where a thread reads stdin, this fills what that holds, so that it never reaches the end.
    let pieces = if cfg!(target_os = "linux") { 1 } else { 6 };
    assert_stalled_server_leaves(server, stdin, pieces);
}

/// A named pipe is read by a thread on Linux too.
#[cfg(unix)]
#[test]
fn a_stalled_server_sees_a_named_pipe_end() {
    for pieces in [0, 6] {
        let scratch = Scratch::new("named");
        let path = scratch.0.join("pipe");
        assert!(
            Command::new("mkfifo")
                .arg(&path)
                .status()
                .unwrap()
                .success()
        );
        let (reader, stdin) = thread::scope(|scope| {
            let reader = scope.spawn(|| File::open(&path).unwrap());
            let stdin = File::options().write(true).open(&path).unwrap();
            (reader.join().unwrap(), stdin)
        });
        let mut server = fixture::command("impatient");
        server
            .stdin(reader)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        assert_stalled_server_leaves(server.spawn().unwrap(), stdin, pieces);
    }
}
