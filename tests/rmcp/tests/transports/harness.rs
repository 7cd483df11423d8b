//! Drives the fixture server with raw bytes.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub const FIXTURE: &str = env!("CARGO_BIN_EXE_rmcp-fixture");
pub const PATIENCE: Duration = Duration::from_secs(60);
pub const PING: &str = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
pub const HANDSHAKE: &str = concat!(
    r#"{"jsonrpc":"2.0","id":"hello","method":"initialize","params":{"protocolVersion":"2025-11-25","#,
    r#""capabilities":{},"clientInfo":{"name":"test","version":"0"}}}"#,
    "\n",
    r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#,
    "\n",
);

/// A `tools/call` without its LF, with the id last.
pub fn call(id: u64, name: &str, arguments: Value) -> String {
    let params = json!({"name": name, "arguments": arguments, "_meta": {"progressToken": id}});
    format!(r#"{{"jsonrpc":"2.0","method":"tools/call","params":{params},"id":{id}}}"#)
}

/// An `echo` call of exactly `len` bytes, and its text.
pub fn echo_of_length(id: u64, len: usize) -> (String, String) {
    let text = "x".repeat(len - call(id, "echo", json!({"text": ""})).len());
    (call(id, "echo", json!({"text": text})), text)
}

pub fn text_of(reply: &Value) -> &str {
    reply["result"]["content"][0]["text"]
        .as_str()
        .unwrap_or_else(|| panic!("no text: {reply}"))
}

pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < PATIENCE, "waited too long until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// The lines of a stream, read on a thread so that waiting for one can time out.
pub struct Lines(Receiver<String>);

impl Lines {
    /// Reads little ahead of the caller.
    pub fn of(source: impl Read + Send + 'static) -> Self {
        let (sender, receiver) = mpsc::sync_channel(0);
        thread::spawn(move || {
            BufReader::new(source)
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Self(receiver)
    }

    pub fn next(&self) -> Option<String> {
        match self.0.recv_timeout(PATIENCE) {
            Err(RecvTimeoutError::Timeout) => panic!("no line came"),
            line => line.ok(),
        }
    }

    pub fn json(&self) -> Value {
        let line = self.next().expect("the stream has ended");
        serde_json::from_str(&line).unwrap_or_else(|error| panic!("{error}: {line:.200}"))
    }

    pub fn expect_pong(&self) {
        assert_eq!(
            self.json(),
            json!({"jsonrpc": "2.0", "id": 1, "result": {}})
        );
    }
}

/// A process that is killed if the test ends first.
pub struct Process(pub Child);

impl Process {
    pub fn fixture(configure: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        let mut command = Command::new(FIXTURE);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        Self(configure(&mut command).spawn().unwrap())
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        wait_until("the process exits", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }

    /// A figure in KiB from the process's status, such as `VmHWM`.
    #[cfg(target_os = "linux")]
    pub fn memory(&self, name: &str) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with(name)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The fixture on pipes, past its handshake.
pub struct Server {
    pub process: Process,
    pub input: Option<ChildStdin>,
    pub output: Lines,
    pub errors: Lines,
}

impl Server {
    pub fn start(environment: &[(&str, &str)]) -> Self {
        let mut process = Process::fixture(|command| command.envs(environment.iter().copied()));
        let mut server = Self {
            input: process.0.stdin.take(),
            output: Lines::of(process.0.stdout.take().unwrap()),
            errors: Lines::of(process.0.stderr.take().unwrap()),
            process,
        };
        server.send(HANDSHAKE);
        assert_eq!(server.output.json()["id"], "hello");
        server
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.input
            .as_ref()
            .unwrap()
            .write_all(bytes.as_ref())
            .unwrap();
    }

    pub fn expect_diagnostic(&self, words: &str) {
        let line = self.errors.next().expect("a diagnostic");
        assert!(line.contains(words), "{line}");
    }

    /// Returns the error's message.
    pub fn expect_error(&self, code: i32, id: Option<Value>) -> String {
        let reply = self.output.json();
        assert_eq!(
            (&reply["error"]["code"], reply.get("id")),
            (&json!(code), id.as_ref()),
            "{reply}"
        );
        reply["error"]["message"].to_string()
    }

    /// Closes stdin, and checks that the server exits cleanly with nothing more to say.
    pub fn finish(mut self) {
        self.input = None;
        assert_eq!(self.output.next(), None);
        assert_eq!(self.errors.next(), None);
        assert_eq!(self.process.exit_code(), Some(0));
    }
}
