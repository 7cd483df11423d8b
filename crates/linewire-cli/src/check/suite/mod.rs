//! The checks. Each file is one group, with its table first.
//!
//! A check can be a breach only if a conforming client could send what it sends and the
//! specification demands the outcome. All else is fragility.

mod bad_input;
mod eras;
mod framing;
mod messages;
mod output;
mod process;
mod tools;

pub use self::eras::shake_hands;
use super::session::{Received, Session};
use super::watch::Rule;
use super::{Finding, Verdict};

type Checked = Result<(), Finding>;

pub struct Check {
    pub name: &'static str,
    /// The verdict for a finding, unless the finding asks for a milder one.
    pub worst: Verdict,
    pub needs: Needs,
    pub expects: &'static str,
    pub fix: &'static str,
    pub test: Test,
}

/// What a check is skipped without.
#[derive(Clone, Copy)]
pub enum Needs {
    Nothing,
    Legacy,
    Modern,
    Tool,
    Unix,
}

#[derive(Clone, Copy)]
pub enum Test {
    /// Judged by the handshakes that come before all checks.
    Handshake,
    /// Judged by all that the server has written.
    Watch(Rule),
    /// Runs on a process that has shaken hands.
    Running(fn(&mut Session<'_>) -> Checked),
    /// Runs on a new process.
    Fresh(fn(&mut Session<'_>) -> Checked),
    /// Runs on a new process whose stdin and stdout are sockets.
    OnSockets(fn(&mut Session<'_>) -> Checked),
}

/// In the order of running. Output is last, since it judges what the others provoked.
static GROUPS: [(&str, &[Check]); 7] = [
    ("Eras", eras::CHECKS),
    ("Messages", messages::CHECKS),
    ("Tools", tools::CHECKS),
    ("Framing", framing::CHECKS),
    ("Bad input", bad_input::CHECKS),
    ("Process", process::CHECKS),
    ("Output", output::CHECKS),
];

pub fn all() -> impl Iterator<Item = &'static Check> {
    GROUPS.iter().flat_map(|(_, checks)| *checks)
}

pub fn group(check: &Check) -> &'static str {
    let mut groups = GROUPS.iter();
    let found = groups.find(|(_, checks)| checks.iter().any(|other| other.name == check.name));
    found.map_or("", |(name, _)| name)
}

fn require(condition: bool, otherwise: impl Into<String>) -> Checked {
    match condition {
        true => Ok(()),
        false => Err(Finding::new(otherwise)),
    }
}

/// For the part of a check in which the specification leaves room.
fn mildly(finding: Finding) -> Finding {
    Finding::at_most(Verdict::Fragile, finding.text)
}

/// The reply must be an error with this code.
fn is_error(reply: &Received, code: i64) -> Checked {
    let found = format!("{}, not error {code}", reply.describe());
    require(reply.code() == Some(code), found)
}

/// The result, or a finding for an error.
fn result(reply: Received) -> Result<serde_json::Value, Finding> {
    require(
        !reply.is_error,
        format!("{}, not a result", reply.describe()),
    )?;
    Ok(reply.body)
}

/// The reply to a probe must be the usual one.
fn is_usual(session: &Session<'_>, reply: &Received) -> Checked {
    let found = format!("the request got {}", reply.describe());
    require(reply.code() == session.probe.code, found)
}

/// The answer with this id to a line that the server may have ignored.
fn answer_to(session: &mut Session<'_>, id: &str) -> Result<Received, Finding> {
    let answer = session.answer(|received| received.answers(id))?;
    let id = crate::term::escape(id);
    answer.ok_or_else(|| {
        Finding::new(format!(
            "no reply with id {id}, though a later request got one"
        ))
    })
}

/// A probe with this id, sent in some odd form, must be served as usual.
fn is_served(session: &mut Session<'_>, id: &str) -> Checked {
    let reply = answer_to(session, id)?;
    is_usual(session, &reply)
}

/// What was sent must get no response.
fn is_ignored(session: &mut Session<'_>) -> Checked {
    match session.unexpected()? {
        Some(reply) => Err(Finding::new(format!(
            "it was answered with {}",
            reply.describe()
        ))),
        None => Ok(()),
    }
}
