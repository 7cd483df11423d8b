//! Counts what the file holds, a line at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use hdrhistogram::Histogram;
use linewire::internal::Item;
use linewire_core::{Frame, Id, Message, Parser, Raw};

use super::calls::{CALL_LIMIT, OpenCall};
use super::conversation::{Conversation, cancelled_id};
use super::entry::Place;
use super::problem::{CR_ALONE, Problem, ProblemKind};
use super::report::InspectReport;
use super::roles::Side;
use super::summary::{Kind, Latency, ListedCall, Recording, Row, Summary};
use super::timeline::{self, Ending, Outcome};
use super::{input, log, size};
use crate::json::{abridged, entries, is_true, member, raw, string_member, wording};
use crate::judge::{Question, Severity};
use crate::lines::Lines;
use crate::recording::{Header, Record};
use crate::term;

/// The most methods, and the most tools, that get rows of their own.
const NAME_LIMIT: usize = 256;

/// The most unanswered or cancelled calls that are listed. All are counted.
const LISTED: usize = 1000;

/// The most warnings that are kept.
const WARNING_LIMIT: usize = 100;

/// How much is kept of arguments, of an error's text and of a line of stderr.
const TEXT_LIMIT: usize = 300;

/// How many last lines of stderr are kept.
const TAIL_LINES: usize = 10;

pub struct Tally<'a> {
    /// The sender of every line, where the user has named one.
    sender: Option<Side>,
    conversations: BTreeMap<Option<usize>, Conversation>,
    /// Whether this is a recording from its first line on.
    is_whole: bool,
    /// Whether a log has left out a message, so that a call or a reply may only seem to be missing.
    has_gaps: bool,
    /// Whether this is a host's log, which has both directions even if no reply ever came.
    is_host_log: bool,
    has_guessed: bool,
    has_seen_signal: bool,
    has_lacked_version: bool,
    stderr: (Lines, Place),
    methods: Names,
    tools: Names,
    rows: BTreeMap<(Side, Kind, Option<Rc<str>>), Row>,
    latencies: BTreeMap<Rc<str>, Histogram<u64>>,
    report: &'a mut InspectReport,
    summary: Summary,
}

#[derive(Default)]
struct Names(BTreeSet<Rc<str>>);

impl Names {
    fn intern(&mut self, name: &str) -> Rc<str> {
        let has_room = self.0.len() < NAME_LIMIT || self.0.contains(name);
        let name = if has_room { name } else { "(others)" };
        self.0.get(name).cloned().unwrap_or_else(|| {
            let name = Rc::from(name);
            self.0.insert(Rc::clone(&name));
            name
        })
    }
}

impl<'a> Tally<'a> {
    pub fn new(sender: Option<Side>, report: &'a mut InspectReport) -> Self {
        Self {
            sender,
            conversations: BTreeMap::new(),
            is_whole: false,
            has_gaps: false,
            is_host_log: false,
            has_guessed: false,
            has_seen_signal: false,
            has_lacked_version: false,
            stderr: (Lines::new(64 << 10), Place::default()),
            methods: Names::default(),
            tools: Names::default(),
            rows: BTreeMap::new(),
            latencies: BTreeMap::new(),
            report,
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
        self.stderr.1 = place;
        let each = |line: &[u8], _| aside(&mut self.summary, self.report, place, "stderr", line);
        self.stderr.0.feed(bytes, each);
    }

    fn flush_stderr(&mut self) {
        let (lines, place) = &mut self.stderr;
        lines.release(|line, _| aside(&mut self.summary, self.report, *place, "stderr", line));
    }

    pub fn log_text(&mut self, place: Place, text: &str) {
        self.summary.is_log = true;
        aside(
            &mut self.summary,
            self.report,
            place,
            "log",
            text.as_bytes(),
        );
    }

    pub fn event(&mut self, place: Place, record: &Record<'_>) {
        self.clock(place.us);
        let text = match (record.event.as_deref(), &mut self.summary.recording) {
            (Some("eof"), _) if place.from == Some(Side::Client) => {
                "the client closed stdin".to_owned()
            }
            (Some("signal"), _) => {
                self.has_seen_signal = true;
                format!(
                    "the server was sent signal {}",
                    record.signal.unwrap_or_default()
                )
            }
            (Some("exit"), Some(recording)) => {
                (recording.exit_code, recording.exit_signal) = (record.code, record.signal);
                recording.crashed = record.code != Some(0) && !self.has_seen_signal;
                let text = format!("the server {}", recording.describe_end());
                self.flush_stderr();
                text
            }
            _ => return,
        };
        self.report
            .add_row(|| timeline::Row::note(place, "event", text));
    }

    fn clock(&mut self, us: Option<u64>) {
        if let (Some(recording), Some(us)) = (&mut self.summary.recording, us) {
            recording.duration_us = recording.duration_us.max(us);
        }
    }

    pub fn problem(&mut self, problem: Problem, us: Option<u64>) {
        *match problem.kind {
            ProblemKind::BadLine | ProblemKind::BadRecord => &mut self.summary.bad_lines,
            ProblemKind::WrongDirection => &mut self.summary.wrong_direction,
            ProblemKind::Mismatch => &mut self.summary.mismatched,
            ProblemKind::BadResult => &mut self.summary.bad_results,
            ProblemKind::AlteredState => &mut self.summary.altered_states,
        } += 1;
        self.report.problem(&problem, us);
    }

    fn flag(&mut self, place: Place, kind: ProblemKind, cause: impl ToString, text: &[u8]) {
        self.problem(
            Problem {
                from: place.from,
                ..Problem::new(place.line, kind, cause, text)
            },
            place.us,
        );
    }

    /// Counts one line of either stream.
    pub fn item(&mut self, mut place: Place, item: Item<'_>) {
        place.from = place.from.or(self.sender);
        self.clock(place.us);
        match item {
            Item::Line(line) => self.line(place, line.bytes()),
            Item::Refused(refused) => {
                self.flag(
                    place,
                    ProblemKind::BadLine,
                    input::describe(refused.reason()),
                    refused.start(),
                );
            }
            _ => {}
        }
    }

    pub fn quoted(&mut self, place: Place, text: &str) {
        self.summary.is_log = true;
        self.is_host_log |= place.server.is_some();
        self.line(place, text.as_bytes());
    }

    /// Counts a message that a log has not kept whole. A reply whose id is left ends its call.
    pub fn shortened(&mut self, place: Place, text: &str) {
        self.summary.is_log = true;
        self.summary.shortened += 1;
        let start = text
            .split("\"result\"")
            .next()
            .filter(|start| start.len() < text.len().min(200));
        let reply = start
            .map(|start| format!("{start}\"result\":{{}}}}"))
            .unwrap_or_default();
        let ids = [text, &reply].map(|text| match Parser::default().parse(text.as_bytes()) {
            Ok(Frame::Message(Message::Result { id, .. })) => Some(id),
            _ => None,
        });
        let caller = place.from.map_or(Side::Client, Side::other);
        let calls = &mut self.conversation(place).calls[caller as usize];
        match ids.into_iter().flatten().find_map(|id| calls.close(id)) {
            Some(call) => self.answered(
                &call,
                place,
                Outcome::Unknown,
                Some("the log has cut the reply".into()),
            ),
            None => self.has_gaps = true,
        }
    }

    fn line(&mut self, place: Place, text: &[u8]) {
        let parser = Parser::default().strict(true);
        let invalid = match parser.parse(text) {
            Ok(Frame::Blank) => return,
            Ok(Frame::Message(message)) => {
                return self.message(place, message, size::compact(text), text);
            }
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
                    self.flag(
                        place,
                        ProblemKind::BadLine,
                        format!("in a batch: {cause}"),
                        text,
                    );
                }
                return;
            }
            Err(invalid) => invalid,
        };
        if let Some(completed) = with_version(text)
            && let Ok(Frame::Message(message)) = parser.parse(completed.as_bytes())
        {
            if !std::mem::replace(&mut self.has_lacked_version, true) {
                let cause = r#"the message lacks "jsonrpc":"2.0"; it and any others like it are read all the same"#;
                self.flag(place, ProblemKind::BadLine, cause, text);
            }
            self.message(place, message, size::compact(text), text);
        } else if memchr::memmem::find(text, b"}\r{").is_some() {
            self.flag(place, ProblemKind::BadLine, CR_ALONE, text);
        } else {
            self.flag(place, ProblemKind::BadLine, invalid.cause(), text);
        }
    }

    fn conversation(&mut self, place: Place) -> &mut Conversation {
        self.conversations.entry(place.server).or_default()
    }

    fn message(&mut self, place: Place, message: Message<'_>, size: u64, text: &[u8]) {
        let name = (message.method()).map(|name| name.chars().take(100).collect::<String>());
        let name = name.as_deref();
        if name == Some("initialize") && !self.is_whole {
            self.start_again(place, message.id());
        }
        self.has_guessed |= place.from.is_none();
        let conversation = self.conversation(place);
        let from = place
            .from
            .unwrap_or_else(|| conversation.guess_sender(&message, name));
        let broken_rule = conversation.rules.check(from, &message, name);
        let mut method = name.map(|name| self.methods.intern(name));

        let params = message.payload().unwrap_or(raw("{}"));
        let (kind, mismatch) = match (message, method.clone()) {
            (Message::Request { id, .. }, Some(method)) => (
                Kind::Request,
                self.request(place, from, id, method, params, text),
            ),
            (Message::Notification { .. }, _) => {
                self.notification(place, from, name, params);
                (Kind::Notification, None)
            }
            _ => {
                let calls = &mut self.conversation(place).calls[from.other() as usize];
                let (call, is_complete) = (
                    message.id().and_then(|id| calls.close(id)),
                    calls.forgotten == 0,
                );
                let is_error = matches!(message, Message::Error { .. });
                if let Some(call) = &call {
                    self.reply(place, from, call, is_error, params, text);
                }
                method = call.map(|call| call.method);
                let stray = message.id().filter(|_| method.is_none() && is_complete);
                let stray =
                    stray.map(|id| format!("no open call has id {}", term::excerpt(id.text(), 64)));
                (if is_error { Kind::Error } else { Kind::Result }, stray)
            }
        };

        // Claude Desktop may run a server twice and log both under one name, so ids repeat there.
        let knows_ids = self.is_two_sided() && !self.has_gaps && place.server.is_none();
        if let Some(cause) = broken_rule.filter(|_| place.from.is_some()) {
            self.flag(place, ProblemKind::WrongDirection, cause, text);
        } else if let Some(cause) = mismatch.filter(|_| knows_ids) {
            self.flag(place, ProblemKind::Mismatch, cause, text);
        }

        let row = self.rows.entry((from, kind, method));
        let row = row.or_insert_with_key(|(_, _, method)| Row::new(from, kind, method.as_deref()));
        row.count += 1;
        row.bytes += size;
        row.largest = row.largest.max(size);
    }

    /// A log goes on when its server is started again, and the ids then start again too.
    fn start_again(&mut self, place: Place, id: Option<Id<'_>>) {
        let calls = &mut self.conversation(place).calls[Side::Client as usize];
        let repeated = id.and_then(|id| calls.get(id)).filter(|call| {
            &*call.method == "initialize" && call.time_until(place).is_some_and(|us| us < 1_000_000)
        });
        if repeated.is_none()
            && let Some(conversation) = self.conversations.remove(&place.server)
        {
            self.end_conversation(conversation);
        }
    }

    /// Opens a call, and says so if its id is in use.
    fn request(
        &mut self,
        place: Place,
        from: Side,
        id: Id<'_>,
        method: Rc<str>,
        params: Raw<'_>,
        text: &[u8],
    ) -> Option<String> {
        let tool = member(params, "name").filter(|_| &*method == "tools/call");
        let tool = tool.map(|name| self.tools.intern(&wording(name, 128)));
        if let Some(tool) = &tool {
            self.summary
                .tools
                .entry(tool.to_string())
                .or_default()
                .calls += 1;
        }
        let row = self.report.add_row(|| {
            let place = Place {
                from: Some(from),
                ..place
            };
            timeline::Row::call(
                place,
                tool.as_ref().unwrap_or(&method),
                arguments(&method, params),
            )
        });
        let limit = CALL_LIMIT / self.conversations.len();
        let conversation = self.conversation(place);
        let subject = conversation.subject(&method, params);
        let altered = conversation.check_retry(subject, params);
        let call = OpenCall {
            id: term::excerpt(id.text(), 64),
            question: Question::new(&method, Some(params)),
            method,
            tool,
            subject,
            place,
            row,
            is_cancelled: false,
        };
        let earlier = conversation.calls[from as usize].open(id, call, limit);
        if let Some(cause) = altered {
            self.flag(place, ProblemKind::AlteredState, cause, text);
        }
        let earlier = earlier?;
        self.end_call(
            &earlier,
            place,
            Outcome::Unknown,
            Some("its id was used again".into()),
        );
        Some(format!(
            "id {} is still in use by line {}",
            earlier.id, earlier.place.line
        ))
    }

    fn notification(&mut self, place: Place, from: Side, method: Option<&str>, params: Raw<'_>) {
        let conversation = self.conversation(place);
        let cancelled = cancelled_id(method, Some(params))
            .and_then(|id| conversation.calls[from as usize].get(id));
        if let Some(open) = cancelled.filter(|call| !call.is_cancelled) {
            open.is_cancelled = true;
            let (call, reason) = (
                open.clone(),
                member(params, "reason").map(|it| wording(it, TEXT_LIMIT)),
            );
            self.summary.cancelled += 1;
            if call.is_subscription() || &*call.method == "server/discover" {
                return self.end_call(
                    &call,
                    place,
                    Outcome::Unknown,
                    Some("ended by its sender".into()),
                );
            }
            self.summary.abandoned += 1;
            if self.summary.abandoned_calls.len() < LISTED {
                let after_us = call.time_until(place);
                self.summary.abandoned_calls.push(ListedCall {
                    after_us,
                    reason: reason.clone(),
                    ..listed(&call, from)
                });
            }
            self.end_call(&call, place, Outcome::Cancelled, reason);
        } else if method == Some("notifications/tools/list_changed") {
            conversation.judge.forget_tools();
        } else if method == Some("notifications/message") {
            let part = |name| {
                member(params, name)
                    .map(|it| wording(it, TEXT_LIMIT))
                    .unwrap_or_default()
            };
            self.report.add_row(|| {
                timeline::Row::note(place, "log", format!("{} {}", part("level"), part("data")))
            });
        }
    }

    /// Ends a call with its result or its error, which is `body`.
    fn reply(
        &mut self,
        place: Place,
        from: Side,
        call: &OpenCall,
        is_error: bool,
        body: Raw<'_>,
        text: &[u8],
    ) {
        let say = |value: Option<Raw<'_>>| value.map(|it| wording(it, TEXT_LIMIT));
        let (outcome, detail) = if is_error {
            let [message, code] =
                ["message", "code"].map(|name| say(member(body, name)).unwrap_or_default());
            (Outcome::Error, Some(format!("{message} ({code})")))
        } else if is_true(member(body, "isError")) {
            (
                Outcome::ToolError,
                say(entries(body, "content").find_map(|block| member(block, "text"))),
            )
        } else if string_member(body, "resultType").as_deref() == Some("input_required") {
            self.conversation(place)
                .note_question(call.subject, place.line, body);
            (Outcome::InputRequired, None)
        } else {
            (Outcome::Ok, None)
        };
        self.answered(call, place, outcome, detail);

        if from == Side::Server && !is_error {
            for violation in self.conversation(place).judge.result(&call.question, body) {
                let cause = format!("{} {}. {}", violation.path, violation.rule, violation.cure);
                if violation.severity != Severity::Warning {
                    self.flag(place, ProblemKind::BadResult, cause, text);
                } else if self.summary.warnings.len() < WARNING_LIMIT {
                    self.summary.warnings.insert(cause);
                }
            }
        }
    }

    fn answered(
        &mut self,
        call: &OpenCall,
        place: Place,
        outcome: Outcome,
        detail: Option<String>,
    ) {
        self.summary.answered += 1;
        if let Some(us) = call.time_until(place).filter(|_| !call.is_subscription()) {
            let times = self.latencies.entry(Rc::clone(&call.method));
            // Only a time past 2^63 microseconds is refused.
            let _ = times.or_insert_with(Latency::histogram).record(us);
        }
        self.end_call(call, place, outcome, detail);
    }

    /// Enters how a call ended, under its tool and in the timeline.
    fn end_call(
        &mut self,
        call: &OpenCall,
        place: Place,
        outcome: Outcome,
        detail: Option<String>,
    ) {
        let latency_us = call.time_until(place);
        if let Some(counts) = call
            .tool
            .as_deref()
            .and_then(|tool| self.summary.tools.get_mut(tool))
        {
            counts.max_us = counts.max_us.max(latency_us);
            counts.tool_errors += u64::from(outcome == Outcome::ToolError);
            counts.errors += u64::from(outcome == Outcome::Error);
            counts.cancelled += u64::from(outcome == Outcome::Cancelled);
            counts.unanswered += u64::from(outcome == Outcome::Unanswered);
            if matches!(outcome, Outcome::ToolError | Outcome::Error) {
                counts.last_error.clone_from(&detail);
            }
        }
        self.report.end_row(
            call.row,
            Ending {
                outcome,
                latency_us,
                detail,
            },
            || {
                let name = call.tool.as_ref().unwrap_or(&call.method);
                timeline::Row::call(
                    Place {
                        from: None,
                        ..place
                    },
                    name,
                    format!("(the call on line {})", call.place.line),
                )
            },
        );
    }

    /// Whether the file holds both directions. If not, a missing reply means nothing.
    fn is_two_sided(&self) -> bool {
        self.is_whole || self.summary.answered > 0 || self.is_host_log
    }

    fn end_conversation(&mut self, conversation: Conversation) {
        let is_two_sided = self.is_two_sided();
        for (from, calls) in [Side::Client, Side::Server]
            .into_iter()
            .zip(conversation.calls)
        {
            self.summary.not_followed += if is_two_sided { calls.forgotten } else { 0 };
            for call in calls
                .into_waiting()
                .filter(|call| is_two_sided && !call.is_subscription())
            {
                if self.has_gaps {
                    self.summary.not_followed += 1;
                    continue;
                }
                self.summary.unanswered += 1;
                if self.summary.unanswered_calls.len() < LISTED {
                    self.summary.unanswered_calls.push(listed(&call, from));
                }
                self.end_call(
                    &call,
                    Place {
                        us: None,
                        ..call.place
                    },
                    Outcome::Unanswered,
                    None,
                );
            }
        }
    }

    pub fn finish(mut self) -> Summary {
        self.flush_stderr();
        for conversation in std::mem::take(&mut self.conversations).into_values() {
            self.end_conversation(conversation);
        }
        let two_sided = self.is_two_sided();
        let mut summary = self.summary;
        summary.two_sided = two_sided;
        summary.senders_guessed = self.has_guessed;
        summary.rows = self.rows.into_values().collect();
        summary.messages = summary.rows.iter().map(|row| row.count).sum();
        summary.bytes = summary.rows.iter().map(|row| row.bytes).sum();
        summary.set_latencies(&self.latencies);
        summary
    }
}

/// Enters a line of stderr, or of a log's other text.
fn aside(
    summary: &mut Summary,
    report: &mut InspectReport,
    place: Place,
    kind: &'static str,
    line: &[u8],
) {
    let line = line.trim_ascii_end();
    if line.is_empty() {
        return;
    }
    let start = String::from_utf8_lossy(&line[..line.len().min(TEXT_LIMIT)]);
    let text = format!("{start}{}", if line.len() > TEXT_LIMIT { "…" } else { "" });
    report.add_row(|| timeline::Row::note(place, kind, text.clone()));
    if summary.stderr_tail.len() == TAIL_LINES {
        summary.stderr_tail.pop_front();
    }
    summary.stderr_tail.push_back(text);
}

/// A message that lacks `jsonrpc`, with that member added.
fn with_version(text: &[u8]) -> Option<String> {
    let text = str::from_utf8(text)
        .ok()?
        .trim_start_matches('\u{feff}')
        .trim_ascii();
    let members = text.strip_prefix('{')?;
    let lacks_it =
        matches!(raw(text).get("jsonrpc"), Ok(None)) && log::looks_like_message(raw(text));
    lacks_it.then(|| format!(r#"{{"jsonrpc":"2.0",{members}"#))
}

/// What the timeline shows of a request's params.
fn arguments(method: &str, params: Raw<'_>) -> String {
    if method == "tools/call" {
        return member(params, "arguments")
            .map(|it| abridged(it, TEXT_LIMIT))
            .unwrap_or_default();
    }
    let members = params
        .members()
        .map_while(Result::ok)
        .filter(|(key, _)| *key != "_meta");
    let members = members.take(8).map(|(key, value)| {
        format!(
            "{}={}",
            String::from_iter(key.chars().take(40)),
            abridged(value, 80)
        )
    });
    Vec::from_iter(members).join(" ")
}

fn listed(call: &OpenCall, from: Side) -> ListedCall {
    ListedCall {
        line: call.place.line,
        from,
        id: call.id.clone(),
        method: call.method.to_string(),
        tool: call.tool.as_deref().map(str::to_owned),
        after_us: None,
        reason: None,
    }
}
