//! A file of expected findings, one a line: the verdict, the check, and the path if there is one.

use std::collections::BTreeSet;
use std::path::Path;

use super::finding::Finding;
use super::{fuzz, suite};
use crate::exit::Failure;
use crate::{params, term};

#[derive(Debug, Default)]
pub struct Baseline(BTreeSet<String>);

/// The line that stands for a finding. It leaves out the text, which holds ids and times.
pub fn line_of(check: &str, finding: &Finding) -> String {
    let verdict = format!("{:?}", finding.verdict).to_lowercase();
    let path = finding.path.as_deref().unwrap_or_default();
    normalize(&format!("{verdict} {check} {}", term::escape(path)))
}

fn normalize(line: &str) -> String {
    Vec::from_iter(line.split_whitespace()).join(" ")
}

fn check_of(line: &str) -> &str {
    line.split(' ').nth(1).unwrap_or_default()
}

impl Baseline {
    pub fn read(path: &str) -> Result<Self, Failure> {
        let (text, mut lines) = (params::read_text(path)?, BTreeSet::new());
        for (number, line) in (1..).zip(
            text.lines()
                .flat_map(|line| line.split('\r'))
                .map(normalize),
        ) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let is_check = suite::all()
                .chain([&fuzz::CHECK])
                .any(|it| it.name == check_of(&line));
            if !is_check || !matches!(line.split(' ').next(), Some("breach" | "fragile")) {
                let message = format!(
                    "line {number} of {path} is not a finding: {}",
                    term::excerpt(line, 100)
                );
                return Err(Failure::usage(message)
                    .note("expected `breach` or `fragile`, a check's name, and any path"));
            }
            lines.insert(line);
        }
        Ok(Self(lines))
    }

    pub fn write(path: &Path, found: &BTreeSet<String>) -> Result<(), Failure> {
        let mut text = "# The findings that `linewire check --baseline` expects.\n".to_owned();
        text.extend(found.iter().map(|line| format!("{line}\n")));
        std::fs::write(path, text)
            .map_err(|error| Failure::usage(format!("cannot write {}: {error}", path.display())))
    }

    pub fn expects(&self, line: &str) -> bool {
        self.0.contains(line)
    }

    /// The expected findings that are gone, of the checks for which `has_run` holds.
    pub fn stale<'a>(
        &'a self,
        found: &'a BTreeSet<String>,
        has_run: impl Fn(&str) -> bool,
    ) -> Vec<&'a String> {
        let gone = self.0.difference(found);
        gone.filter(|line| has_run(check_of(line))).collect()
    }
}
