//! What a check is made of.

use crate::check::finding::{Checked, Verdict};
use crate::check::tested::TestedServer;
use crate::check::watch::Rule;

pub struct Check {
    pub name: &'static str,
    /// The verdict for a finding, unless the finding asks for a milder one.
    pub worst: Verdict,
    pub needs: Needs,
    pub expects: &'static str,
    /// The cure for a finding that has none of its own.
    pub fix: &'static str,
    pub test: Test,
}

/// What a check is skipped without. It runs in the server's newer era, unless this names another.
#[derive(Clone, Copy)]
pub enum Needs {
    Nothing,
    Legacy,
    Modern,
    EachEra,
    Tool,
    ToolInEachEra,
    ToolInModern,
    Unix,
}

#[derive(Clone, Copy)]
pub enum Test {
    /// Judged outside the suite, as the handshakes that come before all checks are.
    Handshake,
    /// Judged by all that the server has written.
    Watch(Rule),
    /// Runs on a process that has shaken hands.
    Running(fn(&mut TestedServer<'_>) -> Checked),
    /// Runs on such a process that owes no response to an earlier check. A response without an id
    /// can then only be to this one.
    Undisturbed(fn(&mut TestedServer<'_>) -> Checked),
    /// Runs on a new process.
    Fresh(fn(&mut TestedServer<'_>) -> Checked),
    /// Runs on a new process whose stdin and stdout are sockets.
    OnSockets(fn(&mut TestedServer<'_>) -> Checked),
}
