//! One server process, and the words in which checks talk to it.
//!
//! Nothing here sleeps to see what happens. To learn that a line got no answer, a check sends
//! a harmless request after it, the *probe*, and waits for the probe's reply.

use std::cell::RefCell;
use std::collections::HashSet;
use std::io;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use linewire_core::{Frame, Id, Message, Parser};
use serde_json::{Value, json};

use super::link::Link;
use super::transcript::{self, Entry, Transcript};
use super::watch::{Rule, Watch};
use super::{Era, Finding, Setup};
use crate::lines::Lines;
use crate::{interrupt, term};

pub const MODERN: &str = "2026-07-28";
pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";

/// The most messages that are kept for a check to look at.
const INBOX_LIMIT: usize = 10_000;

/// A response or notification from the server.
#[derive(Debug)]
pub struct Received {
    /// The id, as JSON.
    pub id: Option<String>,
    pub method: Option<String>,
    pub is_error: bool,
    /// The result, error or params.
    pub body: Value,
}

impl Received {
    pub fn answers(&self, id: &str) -> bool {
        self.method.is_none()
            && (self.id.as_deref()).is_some_and(|own| Id::parse(own) == Id::parse(id))
    }

    /// An error's code.
    pub fn code(&self) -> Option<i64> {
        self.is_error
            .then(|| self.body["code"].as_i64().unwrap_or(0))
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

pub struct Session<'a> {
    pub setup: &'a Setup,
    pub era: Era,
    pub probe: Probe,
    /// What the server said that it offers.
    pub capabilities: Value,
    /// How long the user's tool takes, once it has been called.
    pub tool_time: Option<Duration>,
    /// Messages that no check has claimed yet, in order.
    pub inbox: Vec<Received>,
    pub link: Link,
    lines: Lines,
    watch: &'a RefCell<Watch>,
    transcript: Transcript,
    answered: HashSet<String>,
    last_id: u64,
    /// How long the first response may take, until it has come.
    pub start_up: Option<Duration>,
    /// Whether a probe went unanswered, so that the process is of no more use.
    pub is_stuck: bool,
}

impl<'a> Session<'a> {
    pub fn start(
        setup: &'a Setup,
        watch: &'a RefCell<Watch>,
        era: Era,
        probe: Probe,
        sockets: bool,
    ) -> io::Result<Self> {
        Ok(Self {
            link: Link::start(&setup.command, sockets)?,
            setup,
            era,
            probe,
            capabilities: Value::Null,
            tool_time: None,
            inbox: Vec::new(),
            lines: Lines::new(64 << 20),
            watch,
            transcript: Transcript::default(),
            answered: HashSet::new(),
            last_id: 100,
            start_up: Some(setup.timeout * 4),
            is_stuck: false,
        })
    }

    /// An id that this session has not used.
    pub fn id(&mut self) -> String {
        self.last_id += 1;
        self.last_id.to_string()
    }

    /// `params` with what the era adds to every request.
    pub fn params(&self, mut params: Value) -> Value {
        if self.era == Era::Modern {
            params["_meta"][CAPABILITIES_KEY] = json!({});
            params["_meta"][VERSION_KEY] = json!(MODERN);
        }
        params
    }

    /// A request of this era, without its LF.
    pub fn request(&self, id: &str, method: &str, params: Value) -> String {
        line(id, method, &self.params(params))
    }

    /// The probe, without its LF.
    pub fn probe_with(&self, id: &str) -> String {
        self.request(id, self.probe.method, Value::Null)
    }

    /// A new id, and the probe with that id.
    pub fn probe(&mut self) -> (String, String) {
        let id = self.id();
        let probe = self.probe_with(&id);
        (id, probe)
    }

    /// Queues bytes exactly as they are. They leave while the session waits.
    pub fn send_bytes(&mut self, bytes: &[u8]) {
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.transcript.push(Entry::Sent(transcript::show(line)));
        }
        self.link.queue(bytes);
    }

    /// Queues a line and its LF.
    pub fn send(&mut self, line: impl Into<Vec<u8>>) {
        let mut line = line.into();
        line.push(b'\n');
        self.send_bytes(&line);
    }

    /// Cancels the request with this id.
    pub fn cancel(&mut self, id: &str) {
        let method = r#""method":"notifications/cancelled""#;
        self.send(format!(
            r#"{{"jsonrpc":"2.0",{method},"params":{{"requestId":{id}}}}}"#
        ));
    }

    /// Adds to the evidence.
    pub fn log(&mut self, entry: Entry) {
        self.transcript.push(entry);
    }

    /// Adds to the evidence something that the lines do not show.
    pub fn note(&mut self, text: impl Into<String>) {
        self.transcript.push(Entry::Note(text.into()));
    }

    /// How long a large line or a tool may take.
    pub fn patience(&self) -> Duration {
        self.setup.timeout * 4
    }

    /// Sends a request and waits for its reply.
    pub fn call(&mut self, method: &str, params: Value) -> Result<Received, Finding> {
        let id = self.id();
        self.send(self.request(&id, method, params));
        self.reply(&id)
    }

    /// Waits for the reply to a request, sending nothing more.
    pub fn reply(&mut self, id: &str) -> Result<Received, Finding> {
        self.reply_within(id, self.start_up.unwrap_or(self.setup.timeout))
    }

    pub fn reply_within(&mut self, id: &str, time: Duration) -> Result<Received, Finding> {
        self.take(time, |received| received.answers(id))
            .ok_or_else(|| {
                self.silence(&format!("no reply with id {}", term::excerpt(id, 40)), time)
            })
    }

    /// Shows that the server has dealt with everything sent so far, and still serves.
    pub fn settle(&mut self) -> Result<(), Finding> {
        let (id, probe) = self.probe();
        self.send(probe);
        self.reply(&id)
            .map(drop)
            .inspect_err(|_| self.is_stuck = true)
    }

    /// The answer to a line that the server may have ignored: much quicker than a timeout.
    pub fn answer(
        &mut self,
        wanted: impl Fn(&Received) -> bool,
    ) -> Result<Option<Received>, Finding> {
        self.settle()?;
        // A server may answer out of order.
        Ok(self.take(self.setup.timeout / 10, wanted))
    }

    /// Any response that no check has claimed, after a line that should get none.
    pub fn unexpected(&mut self) -> Result<Option<Received>, Finding> {
        self.settle()?;
        Ok(self.take(self.setup.timeout / 50, |received| {
            received.method.is_none()
        }))
    }

    /// Takes the first message that is `wanted`, waiting up to `time` for one.
    pub fn take(&mut self, time: Duration, wanted: impl Fn(&Received) -> bool) -> Option<Received> {
        let deadline = Instant::now() + time;
        loop {
            if let Some(at) = self.inbox.iter().position(&wanted) {
                return Some(self.inbox.remove(at));
            }
            if self.link.is_drained() || !self.turn(deadline) {
                return None;
            }
        }
    }

    /// Keeps the traffic moving until `done`, for up to `time`. Says whether it came to that.
    pub fn wait(&mut self, time: Duration, done: impl Fn(&mut Link) -> bool) -> bool {
        let deadline = Instant::now() + time;
        while !done(&mut self.link) {
            if !self.turn(deadline) {
                return false;
            }
        }
        true
    }

    /// Waits for the process to end.
    pub fn exit(&mut self, time: Duration) -> Option<ExitStatus> {
        self.wait(time, |link| link.status().is_some());
        self.link.status()
    }

    /// Explains a wait that came to nothing.
    fn silence(&mut self, missing: &str, time: Duration) -> Finding {
        if !self.link.is_drained() {
            return Finding::new(format!("{missing} within {}", term::duration(time)));
        }
        Finding::new(match self.exit(Duration::from_secs(1)) {
            Some(status) => format!("{missing}: the server ended ({status})"),
            None => format!("{missing}: the server closed its stdout"),
        })
    }

    /// One round of I/O. Returns false when the time is up.
    fn turn(&mut self, deadline: Instant) -> bool {
        if Instant::now() >= deadline || interrupt::is_raised() {
            return false;
        }
        let (was_open, mut lines) = (!self.link.is_drained(), Vec::new());
        let chunk = self.link.exchange(deadline);
        // The parts of an endless line are dropped: its reply will be missed.
        self.lines.feed(chunk, |line, ended| {
            lines.extend(ended.then(|| line.to_vec()))
        });
        for line in lines {
            self.log(Entry::Received(transcript::show(&line)));
            self.line(&line);
        }
        if was_open && self.link.is_drained() && !self.lines.held().is_empty() {
            let cause = "stdout ends without a newline";
            self.watch
                .borrow_mut()
                .flag(Rule::OnlyMessages, cause, self.lines.held());
        }
        true
    }

    fn line(&mut self, line: &[u8]) {
        let parser = Parser::default().strict(true);
        let flag = |cause| (self.watch.borrow_mut()).flag(Rule::OnlyMessages, cause, line);
        if line.starts_with("\u{feff}".as_bytes()) {
            flag("a line starts with a byte order mark");
        }
        match parser.parse(line) {
            Ok(Frame::Blank) => flag("a blank line"),
            Ok(Frame::Message(message)) => self.message(message, line),
            Ok(Frame::Batch(batch)) => batch.for_each(|member| match member {
                Ok(message) => self.message(message, line),
                Err(invalid) => self.watch.borrow_mut().invalid(&invalid, line),
            }),
            Err(invalid) => {
                self.watch.borrow_mut().invalid(&invalid, line);
                // The fault is noted. Reading the reply behind it lets other checks go on.
                let start = memchr::memchr(b'{', line).unwrap_or(0);
                if let Ok(Frame::Message(message)) = parser.parse(&line[start..]) {
                    self.message(message, line);
                }
            }
        }
    }

    fn message(&mut self, message: Message<'_>, line: &[u8]) {
        self.watch.borrow_mut().message(self.era, &message, line);
        if let Message::Request { id, method, .. } = message {
            let outcome = match method == "ping" {
                true => r#""result":{}"#,
                false => r#""error":{"code":-32601,"message":"Method not found"}"#,
            };
            let id = id.text();
            return self.send(format!(r#"{{"jsonrpc":"2.0","id":{id},{outcome}}}"#));
        }
        if self.inbox.len() >= INBOX_LIMIT {
            self.inbox.retain(|received| received.method.is_none());
            self.inbox.truncate(INBOX_LIMIT / 2);
        }
        let body = message
            .payload()
            .map(|raw| serde_json::from_str(raw.text()));
        let received = Received {
            id: message.id().map(|id| id.text().to_owned()),
            method: message.method().map(|method| method.to_string()),
            is_error: matches!(message, Message::Error { .. }),
            body: body.and_then(Result::ok).unwrap_or_default(),
        };
        self.start_up.take_if(|_| received.method.is_none());
        // Only our own counter's ids are sure to have been sent once.
        let is_ours = |id: Id<'_>| {
            id.as_u64()
                .is_some_and(|id| (101..=self.last_id).contains(&id))
        };
        if let Some(id) = message.id().filter(|&id| is_ours(id))
            && !self.answered.insert(id.text().to_owned())
        {
            let cause = "a request got a second reply";
            return self.watch.borrow_mut().flag(Rule::OneReply, cause, line);
        }
        self.inbox.push(received);
    }

    /// Hands over the evidence so far, and starts afresh.
    pub fn evidence(&mut self) -> Vec<Entry> {
        self.inbox.clear();
        let mut entries = std::mem::take(&mut self.transcript).into_entries();
        if let unfinished @ [_, ..] = self.lines.held() {
            entries.push(Entry::Received(transcript::show(unfinished)));
            entries.push(Entry::Note("that line has no newline".to_owned()));
        }
        if self.link.status().is_some_and(|status| !status.success()) || self.start_up.is_some() {
            let stderr = self.link.stderr();
            let lines = stderr.lines().filter(|line| !line.trim().is_empty());
            let last: Vec<_> = lines.rev().take(3).collect();
            entries.extend(
                last.iter()
                    .rev()
                    .map(|line| Entry::Stderr(term::excerpt(line, 160))),
            );
        }
        entries
    }
}

/// A request with exactly these params, without its LF.
pub fn line(id: &str, method: &str, params: &Value) -> String {
    let params = match params {
        Value::Null => String::new(),
        params => format!(r#","params":{params}"#),
    };
    format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}"{params}}}"#)
}
