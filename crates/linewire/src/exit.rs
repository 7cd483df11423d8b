//! How a launched server ended.

use std::fmt;
use std::process::ExitStatus;
use std::sync::Arc;

use crate::diagnostic::Escaped;

/// How many of the last lines of stderr `Display` shows.
const SHOWN_LINES: usize = 10;

/// How a launched server ended: its status, and the last that it wrote to stderr.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exit {
    pub(crate) status: Option<ExitStatus>,
    pub(crate) stderr_tail: Arc<str>,
}

impl Exit {
    /// The exit status. It is unknown if something else reaped the process, if a restart could not
    /// start one, or if the loop was dropped.
    pub fn status(&self) -> Option<ExitStatus> {
        self.status
    }

    /// The end of its stderr, with invalid UTF-8 replaced. It may hold control characters;
    /// `Display` escapes them.
    pub fn stderr_tail(&self) -> &str {
        &self.stderr_tail
    }

    pub(crate) fn fmt_status(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Some(status) => write!(f, "the server ended ({status})"),
            None => f.write_str("the server ended"),
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_status(f)?;
        let lines: Vec<_> = self
            .stderr_tail
            .trim_end()
            .lines()
            .rev()
            .take(SHOWN_LINES)
            .collect();
        if !lines.is_empty() {
            f.write_str("; its stderr ends with:")?;
        }
        lines
            .iter()
            .rev()
            .try_for_each(|line| write!(f, "\n  {}", Escaped(line.as_bytes())))
    }
}
