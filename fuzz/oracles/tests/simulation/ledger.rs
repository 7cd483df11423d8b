//! What has happened in a run, and the rules that it must keep.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

pub const GRACE_PERIOD: Duration = Duration::from_millis(1500);
/// How long a server that has stopped reading waits, while the answers to its questions are unread.
pub const STALL: Duration = Duration::from_secs(3);
/// What can change on the server: its list of tools, and two resources.
pub const TOPICS: [&str; 3] = ["tools", "note://a", "note://b"];
/// What the usual seeds must get to.
pub const SITUATIONS: [&str; 14] = [
    "a result",
    "a failure",
    "a panic",
    "a question",
    "a timeout",
    "a cancellation",
    "a call lost with its connection",
    "a change while the output is full",
    "a flood of changes",
    "a host that has to wait",
    "a server that has stopped reading",
    "the end of input during a cleanup",
    "the end of the grace period",
    "a death inside a line",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Client,
    Server,
}

/// How far the news of a topic's last change has got.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum News {
    #[default]
    Heard,
    Unwritten,
    Written,
}

#[derive(Default)]
pub struct Ledger {
    pub now: Duration,
    pub events: Vec<String>,
    /// The first rule that was broken. A panic would not do, since the server catches those.
    pub fault: Option<String>,
    pub reached: BTreeSet<&'static str>,
    /// Whether an end has closed or died, which may cost calls and changes.
    pub is_disturbed: bool,
    pub news: [News; TOPICS.len()],
    /// How often the handler of each call has begun, by the call's tag.
    pub runs: BTreeMap<usize, usize>,
    /// The calls whose caller was told that they never ran.
    pub refused: BTreeSet<usize>,
    /// The handlers that have begun and not ended, and whether each is cleaning up.
    pub running: BTreeMap<usize, bool>,
    /// When the server found that its client was gone.
    pub ending_since: Option<Duration>,
    /// The sides whose last line ended before its LF, and has not been refused yet.
    pub cut_off: BTreeSet<Side>,
    /// Whether each request on the wire has been answered, by its sender and its id.
    requests: BTreeMap<(Side, u64), bool>,
}

thread_local!(static LEDGER: RefCell<Ledger> = RefCell::default());

pub fn with<T>(access: impl FnOnce(&mut Ledger) -> T) -> T {
    LEDGER.with_borrow_mut(access)
}

pub fn note(event: impl Display) {
    with(|ledger| ledger.note(event));
}

pub fn require(holds: bool, fault: impl Display) {
    with(|ledger| ledger.require(holds, fault));
}

pub fn reach(situation: &'static str) {
    with(|ledger| ledger.reached.insert(situation));
}

#[derive(Deserialize)]
struct Message {
    id: Option<u64>,
    method: Option<String>,
    #[serde(default)]
    params: Value,
}

impl Ledger {
    pub fn note(&mut self, event: impl Display) {
        if self.fault.is_none() {
            self.events.push(format!("{:?}: {event}", self.now));
        }
    }

    pub fn require(&mut self, holds: bool, fault: impl Display) {
        if !holds {
            self.fault.get_or_insert_with(|| fault.to_string());
        }
    }

    /// Takes a whole line as it enters a pipe.
    pub fn line(&mut self, from: Side, line: &[u8]) {
        let Ok(Message { id, method, params }) = serde_json::from_slice(line) else {
            return self.require(
                false,
                format_args!("a line is torn: {}", line.escape_ascii()),
            );
        };
        let name = method.as_deref().unwrap_or("a reply");
        self.note(format_args!(
            "{from:?} wrote {name}, id {id:?}, {} bytes",
            line.len()
        ));
        let other = if from == Side::Client {
            Side::Server
        } else {
            Side::Client
        };
        let is_known = id.is_some_and(|id| self.requests.contains_key(&(other, id)));
        match (id, method.as_deref()) {
            (_, None) if !is_known && self.cut_off.remove(&other) => {}
            (Some(id), Some(_)) => {
                let is_new = self.requests.insert((from, id), false).is_none();
                self.require(is_new, format_args!("the id {id} was used twice"));
            }
            (Some(id), None) => {
                let was_open = self.requests.insert((other, id), true) == Some(false);
                self.require(
                    was_open,
                    format_args!("{id} was answered twice, or never asked"),
                );
            }
            (None, Some("notifications/tools/list_changed")) => self.announce(TOPICS[0]),
            (None, Some("notifications/resources/updated")) => {
                self.announce(params["uri"].as_str().unwrap())
            }
            (None, Some("notifications/progress")) => {
                // Our client uses a request's id as its progress token.
                let id = params["progressToken"].as_u64().unwrap();
                let is_open = self.requests.get(&(other, id)) == Some(&false);
                self.require(is_open, format_args!("progress followed the reply to {id}"));
            }
            (None, Some(_)) => {}
            (None, None) => self.require(
                false,
                format_args!("a line was refused: {}", line.escape_ascii()),
            ),
        }
    }

    fn announce(&mut self, topic: &str) {
        self.advance(topic, News::Unwritten, News::Written);
    }

    pub fn advance(&mut self, topic: &str, from: News, to: News) {
        let news = &mut self.news[TOPICS.iter().position(|known| *known == topic).unwrap()];
        if *news == from {
            *news = to;
        }
    }

    /// A server's process ends with its connection, so a handler that still runs is cut off.
    pub fn server_closed(&mut self) {
        if let Some(tag) = self.running.keys().next().copied() {
            let waited = self.now - self.ending_since.unwrap_or(self.now);
            let fault = format_args!(
                "the server closed after {waited:?}, while the handler of call {tag} ran"
            );
            self.require(waited >= GRACE_PERIOD, fault);
            self.reached.insert("the end of the grace period");
        }
    }
}
