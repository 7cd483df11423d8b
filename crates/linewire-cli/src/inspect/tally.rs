//! Counts what the file holds, a line at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use hdrhistogram::Histogram;
use linewire::internal::Item;
use linewire_core::{Frame, Id, Message, Parser, Raw};

use super::calls::{OpenCall, OpenCalls};
use super::input::{self, Place};
use super::problem::{Problem, ProblemKind};
use super::roles::{DirectionRules, Side};
use super::size;
use super::summary::{Kind, Latency, Recording, Row, Summary, Unanswered};
use crate::judge::{Judge, Question, Severity};
use crate::recording::{Header, Record};
use crate::term;

/// The most methods that get rows of their own.
const METHOD_LIMIT: usize = 256;

/// The most unanswered calls that are listed. All are counted.
const LISTED: usize = 1000;

/// The most warnings that are kept.
const WARNING_LIMIT: usize = 100;

pub struct Tally<'a> {
    /// The sender of every line, where the user has named one.
    sender: Option<Side>,
    rules: DirectionRules,
    /// The open calls of the client and of the server.
    calls: [OpenCalls; 2],
    /// Whether this is a recording from its first line on.
    is_whole: bool,
    methods: BTreeSet<Rc<str>>,
    rows: BTreeMap<(Side, Kind, Option<Rc<str>>), Row>,
    latencies: BTreeMap<Rc<str>, Histogram<u64>>,
    judge: Judge,
    print: &'a mut dyn FnMut(Problem),
    summary: Summary,
}

impl<'a> Tally<'a> {
    /// Gives `print` each problem as it is found.
    pub fn new(sender: Option<Side>, print: &'a mut dyn FnMut(Problem)) -> Self {
        Self {
            sender,
            rules: DirectionRules::default(),
            calls: Default::default(),
            is_whole: false,
            methods: BTreeSet::new(),
            rows: BTreeMap::new(),
            latencies: BTreeMap::new(),
            judge: Judge::default(),
            print,
            summary: Summary::default(),
        }
    }

    pub fn header(&mut self, header: Header) {
        self.summary.recording = Some(Recording {
            command: header.command,
            started_unix_ms: header.started_unix_ms,
            ..Recording::default()
        });
        self.is_whole = header.linewire_recording > 0;
    }

    pub fn stderr(&mut self, place: Place, bytes: &[u8]) {
        self.clock(place.us);
        if let Some(recording) = &mut self.summary.recording {
            recording.stderr_bytes += bytes.len() as u64;
        }
    }

    pub fn event(&mut self, record: &Record<'_>) {
        self.clock(Some(record.us));
        if let (Some(recording), Some("exit")) =
            (&mut self.summary.recording, record.event.as_deref())
        {
            recording.exit_code = record.code;
            recording.exit_signal = record.signal;
        }
    }

    fn clock(&mut self, us: Option<u64>) {
        if let (Some(recording), Some(us)) = (&mut self.summary.recording, us) {
            recording.duration_us = recording.duration_us.max(us);
        }
    }

    pub fn problem(&mut self, problem: Problem) {
        *match problem.kind {
            ProblemKind::BadLine | ProblemKind::BadRecord => &mut self.summary.bad_lines,
            ProblemKind::WrongDirection => &mut self.summary.wrong_direction,
            ProblemKind::Mismatch => &mut self.summary.mismatched,
            ProblemKind::BadResult => &mut self.summary.bad_results,
        } += 1;
        (self.print)(problem);
    }

    fn flag(&mut self, place: Place, kind: ProblemKind, cause: impl ToString, text: &[u8]) {
        self.problem(Problem {
            from: place.from,
            ..Problem::new(place.line, kind, cause, text)
        });
    }

    /// Counts one line of either stream.
    pub fn item(&mut self, mut place: Place, item: Item<'_>) {
        place.from = place.from.or(self.sender);
        self.clock(place.us);
        let text = match item {
            Item::Line(line) => line.bytes(),
            Item::Refused(refused) => {
                let cause = input::describe(refused.reason());
                return self.flag(place, ProblemKind::BadLine, cause, refused.start());
            }
            _ => return,
        };
        match Parser::default().strict(true).parse(text) {
            Ok(Frame::Blank) => {}
            Ok(Frame::Message(message)) => self.message(place, message, size::compact(text), text),
            Ok(Frame::Batch(batch)) => {
                // Each member is counted with an equal share of the line.
                let share = size::compact(text) / batch.clone().count().max(1) as u64;
                let mut first_fault = None;
                for member in batch {
                    match member {
                        Ok(message) => self.message(place, message, share, text),
                        Err(invalid) => _ = first_fault.get_or_insert(invalid.cause()),
                    }
                }
                if let Some(cause) = first_fault {
                    let cause = format!("in a batch: {cause}");
                    self.flag(place, ProblemKind::BadLine, cause, text);
                }
            }
            Err(_) if memchr::memmem::find(text, b"}\r{").is_some() => {
                let cause = "lines end in CR alone, but only LF ends a line";
                self.flag(place, ProblemKind::BadLine, cause, text);
            }
            Err(invalid) => self.flag(place, ProblemKind::BadLine, invalid.cause(), text),
        }
    }

    fn message(&mut self, place: Place, message: Message<'_>, size: u64, text: &[u8]) {
        let name = (message.method()).map(|name| name.chars().take(100).collect::<String>());
        let from = (place.from).unwrap_or_else(|| self.guess(&message, name.as_deref()));
        let broken_rule = self.rules.check(from, &message, name.as_deref());
        let method = name.as_deref().map(|name| self.intern(name));

        let (kind, mismatch, method) = match (message, method) {
            (Message::Request { id, params, .. }, Some(method)) => {
                let question = Question::new(&method, params);
                let calls = &mut self.calls[from as usize];
                let earlier = calls.open(id, Rc::clone(&method), question, place.line, place.us);
                let clash = earlier
                    .filter(|_| self.is_two_sided())
                    .map(|call| format!("id {} is still in use by line {}", call.id, call.line));
                (Kind::Request, clash, Some(method))
            }
            (Message::Notification { params, .. }, method) => {
                if name.as_deref() == Some("notifications/cancelled") {
                    let id = params.and_then(|params| params.get("requestId").ok()??.as_id());
                    self.cancel(from, id);
                }
                if name.as_deref() == Some("notifications/tools/list_changed") {
                    self.judge.forget_tools();
                }
                (Kind::Notification, None, method)
            }
            (reply, _) => {
                let call = reply
                    .id()
                    .and_then(|id| self.settle(from.other(), id, place));
                if let (Side::Server, Message::Result { result, .. }, Some(call)) =
                    (from, reply, &call)
                {
                    self.judge_result(&call.question, result, place, text);
                }
                let method = call.map(|call| call.method);
                let is_stray = method.is_none()
                    && self.is_two_sided()
                    && self.calls[from.other() as usize].forgotten == 0;
                let stray = (reply.id().filter(|_| is_stray))
                    .map(|id| format!("no open call has id {}", term::excerpt(id.text(), 64)));
                match reply {
                    Message::Result { .. } => (Kind::Result, stray, method),
                    _ => (Kind::Error, stray, method),
                }
            }
        };

        if let Some(cause) = broken_rule.filter(|_| place.from.is_some()) {
            self.flag(place, ProblemKind::WrongDirection, cause, text);
        } else if let Some(cause) = mismatch {
            self.flag(place, ProblemKind::Mismatch, cause, text);
        }

        let row = self.rows.entry((from, kind, method));
        let row = row.or_insert_with_key(|(_, _, method)| Row::new(from, kind, method.as_deref()));
        row.count += 1;
        row.bytes += size;
        row.largest = row.largest.max(size);
    }

    fn judge_result(&mut self, question: &Question, result: Raw<'_>, place: Place, text: &[u8]) {
        for violation in self.judge.result(question, result) {
            let cause = format!("{} {}. {}", violation.path, violation.rule, violation.cure);
            if violation.severity != Severity::Warning {
                self.flag(place, ProblemKind::BadResult, cause, text);
            } else if self.summary.warnings.len() < WARNING_LIMIT {
                self.summary.warnings.insert(cause);
            }
        }
    }

    /// The likely sender. An error has no telling shape, so it goes by who is owed a reply.
    fn guess(&mut self, message: &Message<'_>, method: Option<&str>) -> Side {
        let [client, server] = &mut self.calls;
        match message {
            Message::Error { id: Some(id), .. }
                if client.is_used() && client.get(*id).is_none() && server.get(*id).is_some() =>
            {
                Side::Client
            }
            _ => Side::guess(message, method),
        }
    }

    /// Whether the file holds both directions. If not, a missing reply means nothing.
    fn is_two_sided(&self) -> bool {
        self.is_whole || self.summary.answered > 0
    }

    fn intern(&mut self, name: &str) -> Rc<str> {
        let has_room = self.methods.len() < METHOD_LIMIT || self.methods.contains(name);
        let name = if has_room { name } else { "(others)" };
        self.methods.get(name).cloned().unwrap_or_else(|| {
            let method = Rc::from(name);
            self.methods.insert(Rc::clone(&method));
            method
        })
    }

    fn cancel(&mut self, from: Side, id: Option<Id<'_>>) {
        if let Some(call) = id.and_then(|id| self.calls[from as usize].get(id)) {
            self.summary.cancelled += u64::from(!call.cancelled);
            call.cancelled = true;
        }
    }

    /// Closes the call that a reply answers, and returns it.
    fn settle(&mut self, caller: Side, id: Id<'_>, place: Place) -> Option<OpenCall> {
        let call = self.calls[caller as usize].close(id)?;
        self.summary.answered += 1;
        if let (Some(sent), Some(answered)) = (call.us, place.us)
            && &*call.method != "subscriptions/listen"
        {
            let times = self.latencies.entry(Rc::clone(&call.method));
            let times = times.or_insert_with(Latency::histogram);
            // Only a time past 2^63 microseconds is refused.
            let _ = times.record(answered.saturating_sub(sent));
        }
        Some(call)
    }

    pub fn finish(self) -> Summary {
        let two_sided = self.is_two_sided();
        let mut summary = self.summary;
        summary.two_sided = two_sided;
        summary.senders_guessed = summary.recording.is_none() && self.sender.is_none();
        summary.rows = self.rows.into_values().collect();
        summary.messages = summary.rows.iter().map(|row| row.count).sum();
        summary.bytes = summary.rows.iter().map(|row| row.bytes).sum();
        summary.set_latencies(&self.latencies);

        let sides = [Side::Client, Side::Server].into_iter().zip(self.calls);
        for (from, calls) in sides.filter(|_| two_sided) {
            summary.not_followed += calls.forgotten;
            for call in calls.unanswered() {
                summary.unanswered += 1;
                if summary.unanswered_calls.len() < LISTED {
                    summary.unanswered_calls.push(Unanswered {
                        line: call.line,
                        from,
                        id: call.id,
                        method: call.method.to_string(),
                    });
                }
            }
        }
        summary
    }
}
