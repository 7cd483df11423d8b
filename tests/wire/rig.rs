//! A connection that is driven by hand, and a record of all that it does.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use linewire::{
    Config, Connection, Diagnostic, Error, Handler, Notification, Problem, Raw, Request, RpcError,
};
use linewire_tests::cases::CALLS;
use linewire_tests::message::summary;
use serde::Deserialize;

/// The id of the good message that follows each case.
pub const GOOD: u64 = CALLS + 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Server,
    Client,
}

pub const SIDES: [Side; 2] = [Side::Server, Side::Client];

/// How a client's call ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End {
    Result(String),
    Rpc(i64),
    BadReply(Problem),
    Closed,
}

/// A [`Diagnostic`] whose place can be moved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub problem: Problem,
    pub line: u64,
    pub offset: u64,
    pub excerpt: String,
}

/// Everything that a connection did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    pub lines: Vec<String>,
    /// What reached the handler, in the form of [`summary`].
    pub dispatched: Vec<String>,
    pub diagnostics: Vec<Report>,
    pub ended: Vec<(u64, End)>,
}

impl Outcome {
    pub fn answers(&self) -> Vec<String> {
        self.lines.iter().map(|line| summary(line)).collect()
    }

    pub fn problems(&self) -> Vec<Problem> {
        self.diagnostics
            .iter()
            .map(|report| report.problem)
            .collect()
    }

    /// The outcome of a line that caused one report and nothing else.
    #[track_caller]
    pub fn assert_only_reported(&self, problem: Problem) {
        assert_eq!(self.problems(), [problem]);
        let rest = (&self.lines, &self.dispatched, &self.ended);
        assert_eq!(rest, (&vec![], &vec![], &vec![]));
    }

    /// The outcome of a line that got one answer without being dispatched.
    #[track_caller]
    pub fn assert_refused(&self, problem: Problem, answer: &str) {
        assert_eq!(
            (self.problems(), self.answers()),
            (vec![problem], vec![answer.to_owned()])
        );
        assert_eq!((&self.dispatched, &self.ended), (&vec![], &vec![]));
    }

    /// The outcome of a response that failed its call, and that nobody answered.
    #[track_caller]
    pub fn assert_failed(&self, call: u64, problem: Problem) {
        assert_eq!(self.problems(), [problem]);
        assert_eq!(self.ended, [(call, End::BadReply(problem))]);
        assert_eq!((&self.lines, &self.dispatched), (&vec![], &vec![]));
    }
}

#[derive(Deserialize)]
struct Text<'a> {
    text: &'a str,
}

#[derive(Deserialize)]
struct Count {
    count: u64,
}

impl Handler for Outcome {
    fn request(&mut self, mut request: Request<'_>) {
        let (method, params) = (request.method(), request.params());
        let shown = params.map_or("-", |params| params.text());
        self.dispatched
            .push(format!("{} {method} {shown}", request.id().text()));
        match method {
            "ping" | "tools/call" => request.reply("pong"),
            "echo" => request.reply(&params),
            "echo_unchecked" => request.reply(&params.map(|raw| raw.to_json_unchecked())),
            "later" => request.defer(|responder| {
                let params = responder.params().cloned();
                responder.reply(&params);
            }),
            "text" => match request.decode() {
                Ok(Text { text }) => request.reply(text),
                Err(error) => request.fail(error),
            },
            "count" => match request.decode() {
                Ok(Count { count }) => request.reply(&count),
                Err(error) => request.fail(error),
            },
            "value" => match request.decode::<serde_json::Value>() {
                Ok(value) => request.reply(&value),
                Err(error) => request.fail(error),
            },
            _ => request.fail(RpcError::method_not_found()),
        }
    }

    fn notification(&mut self, notification: Notification<'_>) {
        let shown = notification.params().map_or("-", |params| params.text());
        self.dispatched
            .push(format!("- {} {shown}", notification.method()));
    }

    fn diagnostic(&mut self, diagnostic: &Diagnostic) {
        self.diagnostics.push(Report {
            problem: diagnostic.problem(),
            line: diagnostic.line(),
            offset: diagnostic.offset(),
            excerpt: diagnostic.excerpt().to_owned(),
        });
    }
}

/// Takes at most `step` bytes a write.
struct Output {
    bytes: Vec<u8>,
    step: usize,
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(&bytes[..bytes.len().min(self.step)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A connection whose input is fed by hand, and whose clock stands still.
pub struct Rig {
    connection: Connection,
    outcome: Outcome,
    ended: Arc<Mutex<Vec<(u64, End)>>>,
    output: Output,
    now: Instant,
}

impl Rig {
    pub fn new(side: Side, config: Config) -> Self {
        let mut rig = Self {
            connection: match side {
                Side::Server => Connection::server(config),
                Side::Client => Connection::client(config),
            },
            outcome: Outcome::default(),
            ended: Arc::default(),
            output: Output {
                bytes: Vec::new(),
                step: usize::MAX,
            },
            now: Instant::now(),
        };
        if side == Side::Client {
            (1..=GOOD).for_each(|id| rig.call(id));
        }
        rig.settle();
        rig.output.bytes.clear();
        rig
    }

    fn call(&self, id: u64) {
        let (call, ended) = (
            self.connection.peer().request("work", &()),
            self.ended.clone(),
        );
        assert_eq!(call.id(), id);
        call.on_reply(move |outcome: Result<Raw<'_>, Error>| {
            let end = match outcome {
                Ok(result) => End::Result(result.text().to_owned()),
                Err(Error::Rpc(error)) => End::Rpc(error.code()),
                Err(Error::BadReply(problem)) => End::BadReply(problem),
                Err(Error::Closed) => End::Closed,
                Err(other) => panic!("{other}"),
            };
            ended.lock().unwrap().push((id, end));
        });
    }

    /// Does what a loop does before it waits.
    fn settle(&mut self) {
        loop {
            self.connection.process(&mut self.outcome, self.now);
            while self.connection.wants_write() {
                self.connection.write_to(&mut self.output).unwrap();
            }
            if self.connection.deadline().is_none_or(|at| at > self.now) {
                return;
            }
        }
    }

    pub fn shorten_writes(&mut self, step: usize) {
        self.output.step = step;
    }

    /// One write by the peer.
    pub fn feed(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            self.connection.read_from(&mut bytes).unwrap();
            self.settle();
        }
    }

    pub fn end_input(&mut self) {
        assert_eq!(self.connection.read_from(&mut io::empty()).unwrap(), 0);
        self.settle();
        assert!(self.connection.is_closed());
    }

    pub fn outcome(&self) -> Outcome {
        let text = str::from_utf8(&self.output.bytes).unwrap();
        assert!(text.is_empty() || text.ends_with('\n'), "half a line");
        assert!(!text.contains('\r'), "a CR in the output");
        Outcome {
            lines: text.lines().map(str::to_owned).collect(),
            ended: self.ended.lock().unwrap().clone(),
            ..self.outcome.clone()
        }
    }
}

/// The outcome for a client of sound replies to these calls, and of nothing else.
pub fn results(results: &[(u64, &str)]) -> Outcome {
    let ended = results
        .iter()
        .map(|&(id, text)| (id, End::Result(text.to_owned())));
    Outcome {
        ended: ended.collect(),
        ..Outcome::default()
    }
}
