//! What a check can come to.

use serde::Serialize;

use super::transcript::Evidence;
use crate::exit::Failure;
use crate::judge::{Severity, Violation};

/// How a check came out, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Skip,
    /// The server trips on what no conforming client sends, or ignores a recommendation.
    Fragile,
    /// A conforming client can make the server break a requirement of MCP or JSON-RPC.
    Breach,
}

/// One fault of the server.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// The check's own worst verdict applies if that is milder.
    pub verdict: Verdict,
    /// The place in a message, which tells the findings of one check apart.
    pub path: Option<String>,
    pub found: String,
    /// The cure for this cause. Without one, the check's own applies.
    pub fix: Option<String>,
}

impl Finding {
    pub fn new(verdict: Verdict, found: impl Into<String>) -> Self {
        Self {
            verdict,
            path: None,
            found: found.into(),
            fix: None,
        }
    }
}

impl From<Violation> for Finding {
    fn from(violation: Violation) -> Self {
        Self {
            verdict: match violation.severity {
                Severity::Warning => Verdict::Fragile,
                Severity::Null | Severity::Breach => Verdict::Breach,
            },
            found: format!("{} {}", violation.path, violation.rule),
            path: Some(violation.path),
            fix: Some(violation.cure),
        }
    }
}

/// Why a check ended early.
#[derive(Debug)]
pub enum Stop {
    Found(Finding),
    Skip(String),
    /// The whole run ends, with no verdict.
    Abort(Failure),
}

pub type Checked<T = ()> = Result<T, Stop>;

impl Stop {
    pub fn breach(found: impl Into<String>) -> Self {
        Self::Found(Finding::new(Verdict::Breach, found))
    }

    pub fn fragile(found: impl Into<String>) -> Self {
        Self::Found(Finding::new(Verdict::Fragile, found))
    }

    pub fn skip(reason: impl Into<String>) -> Self {
        Self::Skip(reason.into())
    }

    /// For the part of a check in which the specification leaves room.
    pub fn at_most_fragile(mut self) -> Self {
        if let Self::Found(finding) = &mut self {
            finding.verdict = Verdict::Fragile;
        }
        self
    }

    /// Gives a finding a cure for its own cause.
    pub fn with_fix(mut self, fix: &str) -> Self {
        if let Self::Found(finding) = &mut self {
            finding.fix = Some(fix.to_owned());
        }
        self
    }

    /// Ends the run, because the server cannot be tested. `when` says at what it failed.
    pub fn into_failure(self, when: &str, evidence: &[Evidence]) -> Failure {
        match self {
            Self::Abort(failure) => failure,
            Self::Found(Finding { found, .. }) | Self::Skip(found) => {
                let failure = Failure::server(format!("{when}: {found}"));
                evidence.iter().fold(failure, Failure::note)
            }
        }
    }
}

/// How one check came out. With no finding and no reason to skip, it has passed.
#[derive(Clone, Debug, Default)]
pub struct Judgement {
    pub findings: Vec<Finding>,
    pub skipped: Option<String>,
    pub evidence: Vec<Evidence>,
}

impl Judgement {
    pub fn skip(reason: impl Into<String>) -> Self {
        Self {
            skipped: Some(reason.into()),
            ..Self::default()
        }
    }

    /// Adds how a check ended to what it has found on the way.
    pub fn end(mut self, checked: Checked) -> Result<Self, Failure> {
        match checked {
            Ok(()) => {}
            Err(Stop::Found(finding)) => self.findings.push(finding),
            Err(Stop::Skip(reason)) => self.skipped = Some(reason),
            Err(Stop::Abort(failure)) => return Err(failure),
        }
        Ok(self)
    }

    /// Adds what the same check found in another era, or in another process.
    pub fn merge(&mut self, other: Self) {
        if self.findings.is_empty() {
            self.evidence = other.evidence;
        }
        self.skipped = self.skipped.take().filter(|_| other.skipped.is_some());
        for finding in other.findings {
            let is_same =
                |known: &Finding| known.path == finding.path && known.verdict >= finding.verdict;
            if !self.findings.iter().any(is_same) {
                self.findings.push(finding);
            }
        }
    }
}
