//! Prints verdicts as they come for people, or all at the end as JSON.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Instant;

use serde::Serialize;
use serde_json::json;

use super::args::Args;
use super::baseline::{self, Baseline};
use super::finding::{Finding, Judgement, Verdict};
use super::runner::Identity;
use super::suite::{self, Check};
use super::transcript::Evidence;
use crate::exit::{Exit, Failure, Outcome};
use crate::term::{self, Paint, escape};

/// The most findings of one check that are printed for people.
const SHOWN: usize = 10;

#[derive(Serialize)]
struct CheckRow {
    name: &'static str,
    group: &'static str,
    expects: &'static str,
    verdict: Verdict,
    /// The first of the findings, or the reason for a skip.
    found: Option<String>,
    fix: Option<String>,
    transcript: Vec<Evidence>,
    /// Those that the baseline lacks come first, and then the worst.
    findings: Vec<Finding>,
}

pub struct CheckReport<'a> {
    args: &'a Args,
    server: serde_json::Value,
    baseline: Option<Baseline>,
    rows: Vec<CheckRow>,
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

impl<'a> CheckReport<'a> {
    pub fn new(
        args: &'a Args,
        server: &Identity,
        baseline: Option<Baseline>,
        began: Instant,
    ) -> Self {
        if !args.json
            && let Some((main, others)) = server.revisions.split_last()
        {
            let name = escape(server.name.as_deref().unwrap_or("The server"));
            let version = server.version.iter().filter(|version| !version.is_empty());
            let version: String = version.map(|text| format!(" {}", escape(text))).collect();
            let others: String = others.iter().map(|other| format!(" and {other}")).collect();
            outln!("{}{version}, MCP {main}{others}", name.bold());
        }
        Self {
            args,
            server: json!(server),
            baseline,
            rows: Vec::new(),
            began,
        }
    }

    fn is_expected(&self, check: &str, finding: &Finding) -> bool {
        (self.baseline.as_ref()).is_some_and(|it| it.expects(&baseline::line_of(check, finding)))
    }

    pub fn add(&mut self, check: &'static Check, judgement: Judgement) {
        let mut findings = judgement.findings;
        for finding in &mut findings {
            finding.verdict = finding.verdict.min(check.worst);
            finding.fix.get_or_insert_with(|| check.fix.to_owned());
        }
        findings.sort_by_cached_key(|it| (self.is_expected(check.name, it), Reverse(it.verdict)));
        let otherwise = judgement
            .skipped
            .as_ref()
            .map_or(Verdict::Pass, |_| Verdict::Skip);
        let first = findings.first();
        let row = CheckRow {
            name: check.name,
            group: suite::group(check),
            expects: check.expects,
            verdict: findings
                .iter()
                .map(|it| it.verdict)
                .max()
                .unwrap_or(otherwise),
            found: first.map(|it| it.found.clone()).or(judgement.skipped),
            fix: first.and_then(|it| it.fix.clone()),
            transcript: first.map_or(Vec::new(), |_| judgement.evidence),
            findings,
        };
        if !self.args.json {
            if self.rows.last().is_none_or(|last| last.group != row.group) {
                outln!("\n{}", row.group.bold());
            }
            self.print(&row);
        }
        self.rows.push(row);
    }

    fn print(&self, row: &CheckRow) {
        let start = format!("  {} {:19}", label(row.verdict), row.name);
        let found = escape(row.found.as_deref().unwrap_or(row.expects));
        let new = row
            .findings
            .iter()
            .filter(|it| !self.is_expected(row.name, it));
        let new = Vec::from_iter(new);
        let Some((first, others)) = new.split_first() else {
            let note = if row.findings.is_empty() {
                ""
            } else {
                " (in the baseline)"
            };
            return outln!("{start} {}{note}", found.dim());
        };
        let fix = |finding: &Finding| escape(finding.fix.as_deref().unwrap_or_default());
        outln!("{start} {}", found.bold());
        outln!("          {} {}", "expected:".accent(), row.expects);
        for evidence in &row.transcript {
            outln!("          {}", evidence.dim());
        }
        outln!("          {} {}", "fix:".accent(), fix(first));
        for finding in others.iter().take(SHOWN - 1) {
            outln!(
                "  {} {:19} {}",
                label(finding.verdict),
                "",
                escape(&finding.found).bold()
            );
            outln!("          {} {}", "fix:".accent(), fix(finding));
        }
        if new.len() > SHOWN {
            outln!(
                "          and {} more, which --json lists",
                new.len() - SHOWN
            );
        }
    }

    /// Prints the totals, writes any baseline, and gives the exit code.
    pub fn finish(self) -> Outcome {
        let total = |verdict| self.rows.iter().filter(|r| r.verdict == verdict).count();
        let [pass, skip, fragile, breach] = [
            Verdict::Pass,
            Verdict::Skip,
            Verdict::Fragile,
            Verdict::Breach,
        ]
        .map(total);
        let rows = self.rows.iter();
        let found = rows.flat_map(|row| {
            row.findings
                .iter()
                .map(|it| baseline::line_of(row.name, it))
        });
        let found = BTreeSet::from_iter(found);
        let has_run = |name: &str| {
            (self.rows.iter()).any(|it| it.name == name && it.verdict != Verdict::Skip)
        };
        let changes = self.baseline.as_ref().map(|baseline| {
            let new = Vec::from_iter(found.iter().filter(|line| !baseline.expects(line)));
            (new, baseline.stale(&found, has_run))
        });
        let is_untested = skip == self.rows.len();

        if self.args.json {
            let totals = json!({"pass": pass, "skip": skip, "fragile": fragile, "breach": breach});
            let baseline =
                (changes.as_ref()).map(|(new, stale)| json!({"new": new, "stale": stale}));
            let report = json!({"version": 1, "server": self.server, "totals": totals,
                "checks": self.rows, "baseline": baseline});
            outln!("{}", term::to_json(&report));
        } else {
            let verdict = match (breach, fragile) {
                _ if is_untested => "Nothing tested".bad(),
                (0, 0) => "No faults".good(),
                (0, _) => "No breach".warn(),
                _ => "Breaks the specification".bad(),
            };
            let time = term::duration(self.began.elapsed());
            outln!(
                "\n{verdict}: {pass} passed, {fragile} fragile, {breach} in breach, \
                 {skip} skipped, in {time}"
            );
            if let Some((new, stale)) = &changes {
                outln!(
                    "Against the baseline: {} new, {} stale",
                    new.len(),
                    stale.len()
                );
                new.iter()
                    .for_each(|line| outln!("  {}   {}", "new".bad(), escape(line)));
                stale
                    .iter()
                    .for_each(|line| outln!("  {} {}", "stale".warn(), escape(line)));
            }
        }

        if is_untested {
            return Err(Failure::usage(
                "every chosen check was skipped, so nothing was tested",
            ));
        }
        // No baseline can excuse a failed handshake, since it leaves everything else untested.
        let has_shaken_hands = !self.server["era"].is_null();
        let is_strict = self.args.strict || self.args.fuzz || self.args.replay.is_some();
        let has_failed = match (&self.args.write_baseline, changes) {
            _ if !has_shaken_hands => true,
            (Some(path), _) => Baseline::write(path, &found).map(|()| false)?,
            (None, Some((new, _))) => !new.is_empty(),
            (None, None) => breach > 0 || fragile > 0 && is_strict,
        };
        Ok(if has_failed {
            Exit::Fault
        } else {
            Exit::Success
        })
    }
}
