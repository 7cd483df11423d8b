//! What a stream should be cut into.

use std::fmt;

/// How much of a line is shown in a report.
const SHOWN: usize = 100;

/// What a framer makes of one line.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Frame {
    /// The line, without its LF.
    Line(Vec<u8>),
    /// The line was refused for its length.
    TooLong,
    /// The line was refused because it is not UTF-8; see [`Rules::requires_utf8`].
    NotUtf8,
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(line) => {
                let shown = line[..line.len().min(SHOWN)].escape_ascii();
                write!(f, "Line({} bytes: \"{shown}\")", line.len())
            }
            Self::TooLong => f.write_str("TooLong"),
            Self::NotUtf8 => f.write_str("NotUtf8"),
        }
    }
}

/// The points on which sound framers differ.
///
/// Under all rules only LF ends a line, the limit applies to each line alone, a refused line is
/// reported once, and the lines after it are delivered. An empty line holds no message, so a framer
/// may deliver it or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Rules {
    strips_cr: bool,
    limit_counts_cr: bool,
    requires_utf8: bool,
    delivers_last_line: bool,
}

impl Rules {
    /// The plainest framer: a line is any bytes up to an LF or the end of the input.
    pub const fn new() -> Self {
        Self {
            strips_cr: false,
            limit_counts_cr: true,
            requires_utf8: false,
            delivers_last_line: true,
        }
    }

    /// Whether one CR at the end of a line is removed. Default: no.
    pub const fn strips_cr(self, strips_cr: bool) -> Self {
        Self { strips_cr, ..self }
    }

    /// Whether a CR at the end of a line counts towards the limit. Default: yes.
    pub const fn limit_counts_cr(self, limit_counts_cr: bool) -> Self {
        Self {
            limit_counts_cr,
            ..self
        }
    }

    /// Whether a line that is not UTF-8 is refused. Default: no.
    pub const fn requires_utf8(self, requires_utf8: bool) -> Self {
        Self {
            requires_utf8,
            ..self
        }
    }

    /// Whether a last line with no LF is delivered, as against dropped. Default: yes.
    pub const fn delivers_last_line(self, delivers_last_line: bool) -> Self {
        Self {
            delivers_last_line,
            ..self
        }
    }

    /// The frame for a line, if it gets one. A line that is `unfinished` has no LF.
    pub(crate) fn frame(self, line: &[u8], limit: usize, unfinished: bool) -> Option<Frame> {
        let bare = line.strip_suffix(b"\r").unwrap_or(line);
        let counted = if self.limit_counts_cr { line } else { bare };
        let delivered = if self.strips_cr { bare } else { line };
        if counted.len() > limit {
            Some(Frame::TooLong)
        } else if delivered.is_empty() || unfinished && !self.delivers_last_line {
            None
        } else if self.requires_utf8 && str::from_utf8(line).is_err() {
            Some(Frame::NotUtf8)
        } else {
            Some(Frame::Line(delivered.to_vec()))
        }
    }
}

impl Default for Rules {
    fn default() -> Self {
        Self::new()
    }
}
