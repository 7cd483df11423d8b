//! The server under its cap, and the reading of its replies.

use std::fmt::Display;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::thread::{self, JoinHandle};

use linewire_tests::message::{ping, request};
use linewire_tests::{PATIENCE, procfs};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::Deserialize;
use serde_json::value::RawValue;

pub const MIB: usize = 1 << 20;

pub type Input = BufWriter<ChildStdin>;

pub fn tool(id: impl Display, name: &str, arguments: impl Display) -> String {
    request(
        id,
        "tools/call",
        format_args!(r#"{{"name":"{name}","arguments":{arguments}}}"#),
    )
}

#[derive(Debug, Deserialize)]
pub struct Reply<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    result: Option<&'a RawValue>,
    error: Option<Error>,
    pub method: Option<&'a str>,
}

#[derive(Debug, Deserialize)]
struct Error {
    code: i64,
}

impl Reply<'_> {
    /// The number in the id, which may be a string.
    pub fn number(&self) -> Option<usize> {
        Some(
            self.id?
                .get()
                .trim_matches('"')
                .parse()
                .expect("an id of ours"),
        )
    }

    /// The text of the result, or the code of the error.
    pub fn outcome(&self) -> Result<&str, i64> {
        match (self.result, &self.error) {
            (Some(result), None) => Ok(result.get()),
            (None, Some(error)) => Err(error.code),
            _ => panic!("no response: {self:?}"),
        }
    }
}

/// Checks that each of some calls is answered exactly once.
pub struct Ledger {
    answered: Vec<bool>,
    pub open: usize,
}

impl Ledger {
    pub fn new(calls: usize) -> Self {
        Self {
            answered: vec![false; calls],
            open: calls,
        }
    }

    pub fn enter(&mut self, number: usize) {
        assert!(!self.answered[number], "call {number} was answered twice");
        self.answered[number] = true;
        self.open -= 1;
    }
}

pub struct Subject {
    process: Child,
    input: Option<Input>,
    output: BufReader<ChildStdout>,
    pub line: Vec<u8>,
}

impl Subject {
    pub fn start(program: &Path) -> Self {
        let mut command = Command::new("sh");
        command
            .args(["-c", r#"ulimit -v 262144 && exec "$0" serve"#])
            .arg(program.canonicalize().unwrap());
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut subject = Self {
            input: process
                .stdin
                .take()
                .map(|stdin| BufWriter::with_capacity(65536, stdin)),
            output: BufReader::with_capacity(MIB, process.stdout.take().unwrap()),
            line: Vec::new(),
            process,
        };
        subject.ping();
        subject
    }

    pub fn send(&mut self, bytes: &[u8]) {
        let input = self.input.as_mut().expect("the input");
        input
            .write_all(bytes)
            .and_then(|()| input.flush())
            .expect("the server reads");
    }

    /// Lends the input to a thread, until [`join`](Self::join).
    pub fn send_meanwhile(
        &mut self,
        send: impl FnOnce(&mut Input) + Send + 'static,
    ) -> JoinHandle<Input> {
        let mut input = self.input.take().expect("the input");
        thread::spawn(move || {
            send(&mut input);
            input.flush().expect("the server reads");
            input
        })
    }

    pub fn join(&mut self, sender: JoinHandle<Input>) {
        self.input = Some(sender.join().unwrap());
    }

    pub fn close_input(&mut self) {
        self.input = None;
    }

    /// Reads into `line`, and says whether there was one.
    pub fn read_line(&mut self) -> bool {
        if self.output.buffer().is_empty() {
            let mut ready = [PollFd::new(self.output.get_ref(), PollFlags::IN)];
            let patience = Timespec::try_from(PATIENCE).unwrap();
            assert_eq!(
                poll(&mut ready, Some(&patience)),
                Ok(1),
                "the server has gone silent"
            );
        }
        self.line.clear();
        self.output.read_until(b'\n', &mut self.line).unwrap() > 0
    }

    pub fn parse_line(&self) -> Reply<'_> {
        serde_json::from_slice(&self.line).expect("a message")
    }

    pub fn receive(&mut self) -> Reply<'_> {
        assert!(
            self.read_line(),
            "the server has ended: {:?}",
            self.process.wait()
        );
        self.parse_line()
    }

    pub fn ping(&mut self) {
        self.send((ping(0) + "\n").as_bytes());
        let reply = self.receive();
        assert_eq!((reply.number(), reply.outcome()), (Some(0), Ok("{}")));
    }

    pub fn resident_mib(&self) -> f64 {
        procfs::resident(self.process.id()) as f64 / MIB as f64
    }

    pub fn peak_mib(&self) -> f64 {
        procfs::peak_resident(self.process.id()) as f64 / MIB as f64
    }

    /// Checks that it has nothing more to say, and exits with 0.
    pub fn finish(mut self) {
        self.close_input();
        assert!(
            !self.read_line(),
            "a message too many: {:?}",
            self.parse_line()
        );
        let status = self.process.wait().unwrap();
        assert!(status.success(), "{status}");
    }
}

impl Drop for Subject {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
