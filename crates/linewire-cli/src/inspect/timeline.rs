//! `--timeline`: a row for each call, in the order of the requests, with stderr in between.

use std::collections::VecDeque;
use std::time::Duration;

use serde::Serialize;

use super::entry::Place;
use super::roles::Side;
use crate::term::{self, Paint, escape};

/// The most rows that wait behind a call which is still open.
const WAITING_LIMIT: usize = 10_000;

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Ok,
    /// A result with `isError`.
    ToolError,
    /// An error reply.
    Error,
    InputRequired,
    Cancelled,
    Unanswered,
    /// The file does not show it.
    Unknown,
}

#[derive(Debug, Serialize)]
pub struct Ending {
    pub outcome: Outcome,
    pub latency_us: Option<u64>,
    /// The error's text, or the reason for a cancellation.
    pub detail: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Row {
    line: u64,
    us: Option<u64>,
    from: Option<Side>,
    /// `call`, `stderr`, `log`, `event` or `problem`.
    kind: &'static str,
    /// A call's tool, or else its method.
    name: Option<String>,
    /// A call's arguments, or any other row's text.
    text: String,
    #[serde(flatten)]
    ending: Option<Ending>,
}

impl Row {
    pub fn note(place: Place, kind: &'static str, text: String) -> Self {
        let Place { line, us, from, .. } = place;
        Self {
            line,
            us,
            from,
            kind,
            name: None,
            text,
            ending: None,
        }
    }

    pub fn call(place: Place, name: &str, arguments: String) -> Self {
        Self {
            name: Some(name.to_owned()),
            ..Self::note(place, "call", arguments)
        }
    }

    /// The row as one line for people.
    pub fn show(&self) -> String {
        let time = self.us.map_or(format!("line {}", self.line), |us| {
            format!("{:.3}s", us as f64 / 1e6)
        });
        let (time, text) = (format!("{time:>10}").dim(), escape(&self.text));
        let (Some(name), Some(ending)) = (&self.name, &self.ending) else {
            return match self.kind {
                "problem" => format!("{time}  {} {text}", "problem:".bad()),
                "event" => format!("{time}  {}", text.bold()),
                kind => format!("{time}  {}", format!("{kind}: {text}").dim()),
            };
        };
        let outcome = match ending.outcome {
            Outcome::Ok => "ok".good(),
            Outcome::ToolError => "tool error".bad(),
            Outcome::Error => "error".bad(),
            Outcome::InputRequired => "needs input".warn(),
            Outcome::Cancelled => "cancelled".bad(),
            Outcome::Unanswered => "no reply".bad(),
            Outcome::Unknown => "-".dim(),
        };
        let asker = if self.from == Some(Side::Server) {
            "server asks "
        } else {
            ""
        };
        let call = format!("{asker}{} {text}", escape(name).accent());
        let latency = ending
            .latency_us
            .map(|us| term::duration(Duration::from_micros(us)) + " ");
        let detail = ending
            .detail
            .as_ref()
            .map(|detail| format!(": {}", escape(detail)));
        let (latency, detail) = (latency.unwrap_or_default(), detail.unwrap_or_default());
        format!("{time}  {}  {latency}{outcome}{detail}", call.trim_end())
    }
}

/// Holds rows back until the calls before them have ended.
#[derive(Debug, Default)]
pub struct Timeline {
    waiting: VecDeque<Row>,
    /// The number of the first row that waits.
    first: u64,
}

impl Timeline {
    /// Adds a row, and gives its number.
    pub fn push(&mut self, row: Row) -> u64 {
        self.waiting.push_back(row);
        self.first + self.waiting.len() as u64 - 1
    }

    /// Ends the call in a row. If that row has left or ended before, the ending gets one of its own.
    pub fn end(&mut self, number: u64, ending: Ending, otherwise: impl FnOnce() -> Row) {
        let row = number
            .checked_sub(self.first)
            .and_then(|at| self.waiting.get_mut(at as usize));
        match row.filter(|row| row.ending.is_none()) {
            Some(row) => row.ending = Some(ending),
            None => self.waiting.push_back(Row {
                ending: Some(ending),
                ..otherwise()
            }),
        }
    }

    /// The next row that can be printed. At the end of the file, all can.
    pub fn pop(&mut self, is_at_end: bool) -> Option<Row> {
        let must_go = is_at_end || self.waiting.len() > WAITING_LIMIT;
        let row = self.waiting.front_mut()?;
        if row.name.is_some() && row.ending.is_none() {
            row.ending = Some(must_go.then_some(Ending {
                outcome: Outcome::Unknown,
                latency_us: None,
                detail: None,
            })?);
        }
        self.first += 1;
        self.waiting.pop_front()
    }
}
