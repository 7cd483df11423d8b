//! One process of the server under test, and the words in which checks talk to it.
//!
//! To learn that the server has read a line, a check sends a harmless request after it, the
//! *probe*, and waits for the probe's reply.

mod traffic;

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::io;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use linewire_core::{Id, Raw};
use linewire_mcp::Revision;
use serde_json::Value;

use super::args::{Args, Era};
use super::finding::{Checked, Finding, Stop};
use super::transcript::{self, CLIENT, Evidence, Transcript};
use super::watch::Watch;
use crate::json::{member, raw};
use crate::judge::{Judge, Question};
use crate::limits::LINE_LIMIT;
use crate::lines::Lines;
use crate::server_process::ServerProcess;
use crate::target::Program;
use crate::{handshake, interrupt, term};

/// The most messages of one kind that are kept although no request of ours called for them, and
/// the most bytes of each.
const UNASKED_LIMIT: usize = 4096;

/// A response, or a notification that some check looks at.
#[derive(Debug)]
pub struct Received {
    /// The id, as JSON.
    pub id: Option<String>,
    pub method: Option<String>,
    pub is_error: bool,
    /// Whether this is a response with no id, or with one that we have not sent.
    pub is_stray: bool,
    body: String,
}

impl Received {
    /// The result, error or params.
    pub fn body(&self) -> Raw<'_> {
        raw(&self.body)
    }

    pub fn answers(&self, id: &str) -> bool {
        self.method.is_none()
            && (self.id.as_deref()).is_some_and(|own| Id::parse(own) == Id::parse(id))
    }

    pub fn is_notification(&self, method: &str) -> bool {
        self.method.as_deref() == Some(method)
    }

    /// An error's code.
    pub fn code(&self) -> Option<i64> {
        let code = || member(self.body(), "code")?.as_i64();
        self.is_error.then(|| code().unwrap_or(0))
    }

    /// "a result", or "error -32601".
    pub fn describe(&self) -> String {
        (self.code()).map_or_else(|| "a result".to_owned(), |code| format!("error {code}"))
    }
}

/// A harmless request, and how this server answers it when all is well.
#[derive(Clone, Copy, Debug)]
pub struct Probe {
    pub method: &'static str,
    pub code: Option<i64>,
}

pub struct TestedServer<'a> {
    pub args: &'a Args,
    /// The params of the `tools/call` that the user allows.
    pub tool_call: Option<&'a Value>,
    pub era: Era,
    /// The revision that was offered, and after the handshake the one that was agreed.
    pub revision: Revision,
    pub probe: Probe,
    pub watch: Watch,
    pub judge: Judge,
    /// What the running check has found so far.
    pub findings: Vec<Finding>,
    /// What the judge found in the result of the handshake.
    pub introduction: Vec<Finding>,
    /// How long the user's tool takes, once it has been called.
    pub tool_time: Option<Duration>,
    /// How long the first response took, once it has come.
    pub start_up: Option<Duration>,
    /// A request to send if the first one is still unanswered after this time. Its reply shows
    /// that the server has started, and is ignoring the first.
    pub second_try: Option<(Duration, String)>,
    /// Whether an earlier line may still get a stray response, or may have done harm.
    pub is_disturbed: bool,
    /// Whether a probe went unanswered, so that the process is of no more use.
    pub is_stuck: bool,
    /// Whether a check has told the process to end.
    pub is_dismissed: bool,
    pub is_reading: bool,
    process: ServerProcess,
    started: Instant,
    /// Bytes for the server, of which the first `written` have left.
    outbox: Vec<u8>,
    written: usize,
    lines: Lines,
    is_in_long_line: bool,
    /// Messages that no check has claimed yet, in order.
    inbox: Vec<Received>,
    inbox_bytes: usize,
    transcript: Transcript,
    /// For the hash of each id that we have sent, whether it has been answered.
    ids: HashMap<u64, bool>,
}

impl<'a> TestedServer<'a> {
    pub fn start(
        args: &'a Args,
        program: &Program,
        tool_call: Option<&'a Value>,
        era: Era,
        probe: Probe,
        sockets: bool,
    ) -> io::Result<Self> {
        Ok(Self {
            process: ServerProcess::start(program, sockets)?,
            args,
            tool_call,
            era,
            revision: args.offer(era),
            probe,
            watch: Watch::default(),
            judge: Judge::default(),
            findings: Vec::new(),
            introduction: Vec::new(),
            tool_time: None,
            start_up: None,
            second_try: None,
            is_disturbed: false,
            is_stuck: false,
            is_dismissed: false,
            is_reading: true,
            started: Instant::now(),
            outbox: Vec::new(),
            written: 0,
            lines: Lines::new(LINE_LIMIT),
            is_in_long_line: false,
            inbox: Vec::new(),
            inbox_bytes: 0,
            transcript: Transcript::default(),
            ids: HashMap::new(),
        })
    }

    /// The capability of this name, if the server has declared it.
    pub fn capability(&self, name: &str) -> Option<Raw<'_>> {
        member(raw(self.watch.capabilities.as_deref()?), name).filter(Raw::is_object)
    }

    /// How many requests this process has been sent.
    pub fn request_count(&self) -> usize {
        self.ids.len()
    }

    /// An id that this process has not been sent.
    pub fn id(&mut self) -> String {
        let id = (101 + self.ids.len()).to_string();
        self.expect(&id);
        id
    }

    /// Notes that a request with this id is about to be sent.
    pub fn expect(&mut self, id: &str) {
        if let Some(id) = Id::parse(id) {
            self.ids.insert(self.ids.hasher().hash_one(id), false);
        }
    }

    /// `params` with what the era adds to every request.
    pub fn params(&self, params: Value) -> Value {
        handshake::with_meta(params, self.revision.name(), CLIENT)
    }

    /// A request of this era, without its LF.
    pub fn request(&self, id: &str, method: &str, params: Value) -> String {
        request_line(id, method, &self.params(params))
    }

    /// The probe, without its LF.
    pub fn probe_with(&mut self, id: &str) -> String {
        self.expect(id);
        self.request(id, self.probe.method, Value::Null)
    }

    /// A new id, and the probe with that id.
    pub fn probe(&mut self) -> (String, String) {
        let id = self.id();
        let probe = self.probe_with(&id);
        (id, probe)
    }

    pub fn send_probe(&mut self, id: &str) {
        let probe = self.probe_with(id);
        self.send(probe);
    }

    /// Queues bytes exactly as they are, with no evidence. They leave during the next wait.
    pub fn queue(&mut self, bytes: &[u8]) {
        self.outbox.extend_from_slice(bytes);
    }

    /// Queues a line and its LF.
    pub fn send(&mut self, line: impl AsRef<[u8]>) {
        self.log_sent(line.as_ref());
        self.queue(line.as_ref());
        self.queue(b"\n");
    }

    /// Cancels the request with this id.
    pub fn cancel(&mut self, id: &str) {
        let method = r#""method":"notifications/cancelled""#;
        self.send(format!(
            r#"{{"jsonrpc":"2.0",{method},"params":{{"requestId":{id}}}}}"#
        ));
    }

    /// Adds lines to the evidence.
    pub fn log_sent(&mut self, lines: &[u8]) {
        for line in lines.split(|&byte| byte == b'\n') {
            self.transcript.push(Evidence::Sent(transcript::show(line)));
        }
    }

    /// Adds to the evidence something that the lines do not show.
    pub fn note(&mut self, text: impl Into<String>) {
        self.transcript.push(Evidence::Note(text.into()));
    }

    /// Sends a request and waits for its reply.
    pub fn call(&mut self, method: &str, params: Value) -> Checked<Received> {
        self.call_exactly(method, &self.params(params), self.args.timeout)
    }

    /// Sends a request with exactly these params, and waits up to `time` for its reply.
    pub fn call_exactly(
        &mut self,
        method: &str,
        params: &Value,
        time: Duration,
    ) -> Checked<Received> {
        let id = self.id();
        self.send(request_line(&id, method, params));
        self.reply_within(&id, time)
    }

    /// Like [`call`](Self::call), and adds what the judge finds in the result to the findings.
    pub fn call_judged(
        &mut self,
        method: &str,
        params: Value,
        time: Duration,
    ) -> Checked<Received> {
        let params = self.params(params);
        let reply = self.call_exactly(method, &params, time)?;
        if !reply.is_error {
            let question = Question::new(method, Some(raw(&params.to_string())));
            let violations = self.judge.result(&question, reply.body());
            self.findings
                .extend(violations.into_iter().map(Finding::from));
            self.findings.truncate(UNASKED_LIMIT);
        }
        Ok(reply)
    }

    /// Waits for the reply to a request, sending nothing more.
    pub fn reply(&mut self, id: &str) -> Checked<Received> {
        self.reply_within(id, self.args.timeout)
    }

    pub fn reply_within(&mut self, id: &str, time: Duration) -> Checked<Received> {
        self.await_start_up();
        let time = if self.start_up.is_some() {
            time
        } else {
            Duration::ZERO
        };
        if let Some(reply) = self.take(time, |received| received.answers(id)) {
            return Ok(reply);
        }
        let missing = format!("no reply with id {}", term::excerpt(id, 40));
        Err(Stop::breach(if self.process.is_stdout_open() {
            let time = self.start_up.map_or(self.args.start_timeout, |_| time);
            format!("{missing} within {}", term::duration(time))
        } else {
            match self.exit(self.args.timeout) {
                Some(status) => format!("{missing}: the server ended ({status})"),
                None => format!("{missing}: the server closed its stdout"),
            }
        }))
    }

    /// Waits for the first response of any kind, which has a limit of its own.
    fn await_start_up(&mut self) {
        let is_over = |server: &Self| server.start_up.is_some() || !server.process.is_stdout_open();
        if let Some((time, request)) = self.second_try.take()
            && !self.wait(time.min(self.args.start_timeout), is_over)
        {
            self.send(request);
            self.is_disturbed = true;
        }
        self.wait(
            self.args
                .start_timeout
                .saturating_sub(self.started.elapsed()),
            is_over,
        );
    }

    /// Shows that the server has read everything sent so far, and still serves.
    pub fn settle(&mut self) -> Checked {
        self.settle_within(self.args.timeout)
    }

    pub fn settle_within(&mut self, time: Duration) -> Checked {
        let (id, probe) = self.probe();
        self.send(probe);
        let reply = self.reply_within(&id, time);
        reply.map(drop).inspect_err(|_| self.is_stuck = true)
    }

    /// The first message that is `wanted`, if the server ever sends one. Silence is believed only
    /// after a probe has been answered, a further wait has passed, stdin has been closed, and
    /// stdout has been read to its end. The process is then of no more use.
    pub fn ever(&mut self, wanted: impl Fn(&Received) -> bool) -> Checked<Option<Received>> {
        self.settle()?;
        Ok(self.take(self.args.late_timeout(), &wanted).or_else(|| {
            self.close_stdin();
            self.take(self.args.timeout, &wanted)
        }))
    }

    /// Takes the first message that is `wanted`, waiting up to `time` for one.
    pub fn take(&mut self, time: Duration, wanted: impl Fn(&Received) -> bool) -> Option<Received> {
        self.wait(time, |server| {
            server.inbox.iter().any(&wanted) || !server.process.is_stdout_open()
        });
        let received = self.inbox.remove(self.inbox.iter().position(&wanted)?);
        self.inbox_bytes -= received.body.len();
        Some(received)
    }

    /// Forgets the messages so far that are `unwanted`.
    pub fn discard(&mut self, unwanted: impl Fn(&Received) -> bool) {
        self.inbox.retain(|received| !unwanted(received));
        self.inbox_bytes = self.inbox.iter().map(|received| received.body.len()).sum();
    }

    /// Keeps the traffic moving for this long.
    pub fn pause(&mut self, time: Duration) {
        self.wait(time, |_| false);
    }

    /// Keeps the traffic moving until `done`, for up to `time`. Says whether it came to that.
    fn wait(&mut self, time: Duration, done: impl Fn(&Self) -> bool) -> bool {
        let deadline = Instant::now() + time;
        while !done(self) {
            let left = deadline.saturating_duration_since(Instant::now());
            if interrupt::is_raised() {
                return false;
            }
            // One round is made even when the time is up, since we may be the one who was slow.
            // Neither an exit nor Ctrl-C ends a round's wait, so it is short.
            self.exchange(left.min(Duration::from_millis(10)));
            if left.is_zero() {
                return done(self);
            }
        }
        true
    }

    /// Waits for the process and its descendants to end.
    pub fn exit(&mut self, time: Duration) -> Option<ExitStatus> {
        self.wait(time, |server| server.process.status().is_some());
        self.process.status()
    }

    /// Whether the process can serve another check.
    pub fn is_usable(&self) -> bool {
        self.process.is_stdout_open() && !self.is_stuck && !self.is_dismissed
    }

    pub fn close_stdin(&mut self) {
        if !std::mem::replace(&mut self.is_dismissed, true) {
            let time = if self.is_stuck {
                Duration::ZERO
            } else {
                self.args.timeout
            };
            self.wait(time, |server| server.outbox.is_empty());
            self.note("stdin closed");
        }
        self.process.close_stdin();
    }

    pub fn close_stdout(&mut self) {
        self.is_dismissed = true;
        self.process.close_stdout();
        self.note("stdout closed, stdin left open");
    }

    pub fn terminate(&mut self) {
        // A line that the signal cuts short is not the server's fault.
        (self.is_dismissed, self.is_reading) = (true, false);
        self.process.process().terminate();
        self.note("SIGTERM sent, stdin left open");
    }

    /// Ends the process as a client would, and judges its last lines. No copy is left running.
    pub fn close(mut self) -> Watch {
        self.close_stdin();
        let is_over = |server: &Self| {
            server.process.status().is_some()
                && !(server.is_reading && server.process.is_stdout_open())
        };
        self.wait(ServerProcess::EXIT_WAIT, is_over);
        self.watch
    }

    /// Hands over the evidence so far, and starts afresh.
    pub fn evidence(&mut self) -> Vec<Evidence> {
        self.discard(|_| true);
        let mut evidence = std::mem::take(&mut self.transcript).into_evidence();
        if let unfinished @ [_, ..] = self.lines.held() {
            evidence.push(Evidence::Received(transcript::show(unfinished)));
            evidence.push(Evidence::Note("that line has no newline".to_owned()));
        }
        if self
            .process
            .status()
            .is_some_and(|status| !status.success())
            || self.start_up.is_none()
        {
            let stderr = self.process.process().stderr_tail();
            let lines = Vec::from_iter(stderr.lines().filter(|line| !line.trim().is_empty()));
            let last = &lines[lines.len().saturating_sub(3)..];
            evidence.extend(
                last.iter()
                    .map(|line| Evidence::Stderr(term::excerpt(line, 160))),
            );
        }
        evidence
    }
}

/// A request with exactly these params, without its LF.
pub fn request_line(id: &str, method: &str, params: &Value) -> String {
    let params = match params {
        Value::Null => String::new(),
        params => format!(r#","params":{params}"#),
    };
    format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}"{params}}}"#)
}
