//! Counts what the file holds, a line at a time.
//!
//! `messages` reads each line, and `outcomes` follows each call to its end.

mod messages;
mod outcomes;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use hdrhistogram::Histogram;

use super::conversation::Conversation;
use super::entry::Place;
use super::problem::{Problem, ProblemKind};
use super::report::InspectReport;
use super::roles::Side;
use super::summary::{Kind, Recording, Row, Summary};
use super::timeline::{self};
use crate::lines::Lines;
use crate::recording::{Header, Record};

/// The most methods, and the most tools, that get rows of their own.
const NAME_LIMIT: usize = 256;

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

    fn conversation(&mut self, place: Place) -> &mut Conversation {
        self.conversations.entry(place.server).or_default()
    }

    /// Whether the file holds both directions. If not, a missing reply means nothing.
    fn is_two_sided(&self) -> bool {
        self.is_whole || self.summary.answered > 0 || self.is_host_log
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
