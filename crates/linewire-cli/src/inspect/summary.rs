//! The figures of a file. `--json` prints them as they stand here.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use hdrhistogram::Histogram;
use serde::Serialize;

use super::roles::Side;

#[derive(Debug, Default, Serialize)]
pub struct Summary {
    pub recording: Option<Recording>,
    pub senders_guessed: bool,
    /// Whether the file holds calls and their replies, so that a missing one is a fault.
    pub two_sided: bool,
    pub messages: u64,
    pub bytes: u64,
    pub rows: Vec<Row>,
    pub latency: Option<Latency>,
    pub latency_by_method: BTreeMap<String, Latency>,
    pub histogram: Vec<Bucket>,
    pub answered: u64,
    pub cancelled: u64,
    pub unanswered: u64,
    pub unanswered_calls: Vec<ListedCall>,
    /// Cancelled calls other than subscriptions and era probes, for which that is the usual end.
    pub abandoned: u64,
    pub abandoned_calls: Vec<ListedCall>,
    pub tools: BTreeMap<String, ToolCounts>,
    /// Calls whose end is unknown, because too many were open at once or a log has gaps.
    pub not_followed: u64,
    pub bad_lines: u64,
    pub wrong_direction: u64,
    pub mismatched: u64,
    /// Breaches of the rules for results.
    pub bad_results: u64,
    /// What the judge of results only warns of, each thing once.
    pub warnings: BTreeSet<String>,
    pub altered_states: u64,
    /// Whether the messages were taken from another program's log.
    pub is_log: bool,
    /// Messages that the log has cut short or only described.
    pub shortened: u64,
    /// The last lines of a recording's stderr, or of a log's other text.
    pub stderr_tail: VecDeque<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Recording {
    pub command: Vec<String>,
    pub started_unix_ms: u64,
    pub duration_us: u64,
    pub stderr_bytes: u64,
    pub exit_code: Option<i32>,
    pub exit_signal: Option<i32>,
    /// Whether the server ended with a failure, though no signal had been sent to it.
    pub crashed: bool,
}

impl Recording {
    pub fn describe_end(&self) -> String {
        match (self.exit_code, self.exit_signal) {
            (Some(code), _) => format!("exited with code {code}"),
            (_, Some(signal)) => format!("ended by signal {signal}"),
            _ => "no exit recorded".to_owned(),
        }
    }
}

/// How the calls of one tool ended.
#[derive(Debug, Default, Serialize)]
pub struct ToolCounts {
    pub calls: u64,
    /// Results with `isError`.
    pub tool_errors: u64,
    /// Error replies.
    pub errors: u64,
    pub cancelled: u64,
    pub unanswered: u64,
    pub max_us: Option<u64>,
    pub last_error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Request,
    Notification,
    Result,
    Error,
}

/// The messages of one sender, kind and method. A reply has the method of its call.
#[derive(Debug, Serialize)]
pub struct Row {
    pub from: Side,
    pub kind: Kind,
    pub method: Option<String>,
    pub count: u64,
    pub bytes: u64,
    pub largest: u64,
}

impl Row {
    pub fn new(from: Side, kind: Kind, method: Option<&str>) -> Self {
        Self {
            from,
            kind,
            method: method.map(str::to_owned),
            count: 0,
            bytes: 0,
            largest: 0,
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Latency {
    pub calls: u64,
    pub p50_us: u64,
    pub p90_us: u64,
    pub p99_us: u64,
    pub max_us: u64,
}

impl Latency {
    /// An empty histogram that grows as needed and is exact to one part in a thousand.
    pub fn histogram() -> Histogram<u64> {
        Histogram::new(3).expect("three digits are within its range")
    }

    fn of(times: &Histogram<u64>) -> Self {
        Self {
            calls: times.len(),
            p50_us: times.value_at_quantile(0.5),
            p90_us: times.value_at_quantile(0.9),
            p99_us: times.value_at_quantile(0.99),
            max_us: times.max(),
        }
    }
}

/// The calls that took at most `up_to_us`, and longer than the bucket before allows.
#[derive(Debug, Serialize)]
pub struct Bucket {
    pub up_to_us: u64,
    pub calls: u64,
}

#[derive(Debug, Serialize)]
pub struct ListedCall {
    pub line: u64,
    pub from: Side,
    pub id: String,
    pub method: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after_us: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Summary {
    /// Each kind of problem that was found: its number, a noun, and the words after that.
    pub fn problems(&self) -> impl Iterator<Item = (u64, &'static str, &'static str)> {
        let crashed = self.recording.as_ref().is_some_and(|it| it.crashed);
        let all = [
            (self.bad_lines, "bad line", ""),
            (self.wrong_direction, "message", " in the wrong direction"),
            (self.mismatched, "mismatched id", ""),
            (self.bad_results, "fault", " in results"),
            (self.altered_states, "altered request state", ""),
            (self.unanswered, "unanswered call", ""),
            (self.abandoned, "cancelled call", ""),
            (crashed.into(), "crash", " of the server"),
        ];
        all.into_iter().filter(|(number, ..)| *number > 0)
    }

    pub fn is_clean(&self) -> bool {
        self.problems().next().is_none()
    }

    pub fn set_latencies(&mut self, by_method: &BTreeMap<Rc<str>, Histogram<u64>>) {
        let mut all = Latency::histogram();
        for (method, times) in by_method {
            self.latency_by_method
                .insert(method.to_string(), Latency::of(times));
            all += times;
        }
        if all.is_empty() {
            return;
        }
        self.latency = Some(Latency::of(&all));

        // 1, 2, 5, 10, 20, 50, ...
        let decades = (0..19).map(|power| 10_u64.pow(power));
        let mut below = 0;
        for up_to_us in decades.flat_map(|decade| [decade, 2 * decade, 5 * decade]) {
            let within = all.count_between(0, up_to_us);
            if within > 0 && below < all.len() {
                let calls = within - below;
                self.histogram.push(Bucket { up_to_us, calls });
            }
            below = within;
        }
    }
}
