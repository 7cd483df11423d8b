//! Prints verdicts as they come for people, or all at the end as JSON.

use std::time::Instant;

use serde::Serialize;
use serde_json::json;

use super::Verdict;
use super::runner::{Judgement, Server};
use super::suite::{self, Check};
use super::transcript::Entry;
use crate::term::{self, Paint, escape};

#[derive(Serialize)]
struct Row {
    name: &'static str,
    group: &'static str,
    expects: &'static str,
    verdict: Verdict,
    found: Option<String>,
    transcript: Vec<Entry>,
    fix: Option<&'static str>,
}

pub struct Report {
    /// The server's description, if the report is JSON.
    json: Option<serde_json::Value>,
    rows: Vec<Row>,
    began: Instant,
}

fn label(verdict: Verdict) -> String {
    match verdict {
        Verdict::Pass => format!("{:7}", "pass".good()),
        Verdict::Skip => format!("{:7}", "skip".dim()),
        Verdict::Fragile => format!("{:7}", "fragile".warn()),
        Verdict::Breach => format!("{:7}", "BREACH".bad()),
    }
}

/// Prints each check with the worst verdict that it can give.
pub fn list(checks: &[&Check], json: bool) {
    if json {
        let rows = checks.iter().map(|check| {
            json!({"name": check.name, "group": suite::group(check), "expects": check.expects,
                "worst": check.worst, "fix": check.fix})
        });
        let checks: Vec<_> = rows.collect();
        return outln!("{}", json!({"version": 1, "checks": checks}));
    }
    for check in checks {
        let name = check.name.accent();
        outln!("{name:19} {} {}", label(check.worst), check.expects);
    }
}

impl Report {
    pub fn new(server: &Server, json: bool, began: Instant) -> Self {
        if !json && let Some((main, others)) = server.revisions.split_last() {
            let name = escape(server.name.as_deref().unwrap_or("The server"));
            let version = server.version.iter().filter(|version| !version.is_empty());
            let version: String = version.map(|text| format!(" {}", escape(text))).collect();
            let others: String = others.iter().map(|other| format!(" and {other}")).collect();
            outln!("{}{version}, MCP {main}{others}", name.bold());
        }
        Self {
            json: json.then(|| json!(server)),
            rows: Vec::new(),
            began,
        }
    }

    pub fn add(&mut self, check: &'static Check, judgement: Judgement) {
        let (finding, transcript) = judgement.err().unzip();
        let verdict = (finding.as_ref()).map_or(Verdict::Pass, |f| f.at_most.min(check.worst));
        let row = Row {
            name: check.name,
            group: suite::group(check),
            expects: check.expects,
            verdict,
            found: finding.map(|finding| finding.text),
            transcript: transcript.unwrap_or_default(),
            fix: (verdict > Verdict::Skip).then_some(check.fix),
        };
        if self.json.is_none() {
            if self.rows.last().is_none_or(|last| last.group != row.group) {
                outln!("\n{}", row.group.bold());
            }
            print(&row);
        }
        self.rows.push(row);
    }

    /// Prints the totals, and returns the worst verdict.
    pub fn finish(self) -> Verdict {
        let total = |verdict| self.rows.iter().filter(|r| r.verdict == verdict).count();
        let [pass, skip, fragile, breach] = [
            Verdict::Pass,
            Verdict::Skip,
            Verdict::Fragile,
            Verdict::Breach,
        ]
        .map(total);
        if let Some(server) = &self.json {
            let totals = json!({"pass": pass, "skip": skip, "fragile": fragile, "breach": breach});
            let report =
                json!({"version": 1, "server": server, "totals": totals, "checks": self.rows});
            outln!("{}", term::to_json(&report));
        } else {
            let verdict = match (breach, fragile) {
                (0, 0) => "No faults".good(),
                (0, _) => "No breach".warn(),
                _ => "Breaks the specification".bad(),
            };
            let time = term::duration(self.began.elapsed());
            outln!(
                "\n{verdict}: {pass} passed, {fragile} fragile, {breach} in breach, \
                 {skip} skipped, in {time}"
            );
        }
        let verdicts = self.rows.iter().map(|row| row.verdict);
        verdicts.max().unwrap_or(Verdict::Pass)
    }
}

fn print(row: &Row) {
    let start = format!("  {} {:19}", label(row.verdict), row.name);
    let found = escape(row.found.as_deref().unwrap_or_default());
    match (row.verdict, row.fix) {
        (Verdict::Skip, _) => outln!("{start} {}", found.dim()),
        (_, None) => outln!("{start} {}", row.expects.dim()),
        (_, Some(fix)) => {
            outln!("{start} {}", found.bold());
            outln!("          {} {}", "expected:".accent(), row.expects);
            for entry in &row.transcript {
                outln!("          {}", entry.dim());
            }
            outln!("          {} {fix}", "fix:".accent());
        }
    }
}
