//! What a stream should be cut into.

use std::fmt;

use serde::de::IgnoredAny;

use crate::report::excerpt;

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
    /// The line was refused because it is not JSON; see [`Rules::requires_json`].
    NotJson,
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(line) => write!(f, "Line({} bytes: {})", line.len(), excerpt(line, 0)),
            Self::NotJson => f.write_str("NotJson"),
            Self::TooLong => f.write_str("TooLong"),
            Self::NotUtf8 => f.write_str("NotUtf8"),
        }
    }
}

/// The points on which sound framers differ.
///
/// Under all rules only LF ends a line, the limit applies to each line alone, and a refused line
/// is reported once. An empty line holds no message, so a framer
/// may deliver it or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Rules {
    strips_cr: bool,
    limit_counts_cr: bool,
    requires_utf8: bool,
    delivers_last_line: bool,
    trims: bool,
    pub(crate) requires_json: bool,
    pub(crate) has_limit: bool,
    pub(crate) stops_after_long_line: bool,
}

impl Rules {
    /// The plainest framer: a line is any bytes up to an LF or the end of the input.
    pub const fn new() -> Self {
        Self {
            strips_cr: false,
            limit_counts_cr: true,
            requires_utf8: false,
            delivers_last_line: true,
            trims: false,
            requires_json: false,
            has_limit: true,
            stops_after_long_line: false,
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

    /// Whether ASCII whitespace is removed from both ends of a line. It still counts towards the
    /// limit. Default: no.
    pub const fn trims(self, trims: bool) -> Self {
        Self { trims, ..self }
    }

    /// Whether each line is parsed: one that is not a JSON value in UTF-8 is refused, and the others
    /// are delivered without the whitespace around them, as `serde_json::value::RawValue` holds
    /// them. Default: no.
    pub const fn requires_json(self, requires_json: bool) -> Self {
        Self {
            requires_json,
            ..self
        }
    }

    /// Whether there is a line limit. Without one, every line must be delivered. Default: yes.
    pub const fn has_limit(self, has_limit: bool) -> Self {
        Self { has_limit, ..self }
    }

    /// Whether a line over the limit ends the stream, so that the lines after it need not be
    /// delivered. Default: no.
    pub const fn stops_after_long_line(self, stops_after_long_line: bool) -> Self {
        Self {
            stops_after_long_line,
            ..self
        }
    }

    /// The frame for a line, if it gets one. A line that is `unfinished` has no LF.
    pub(crate) fn frame(self, line: &[u8], limit: usize, unfinished: bool) -> Option<Frame> {
        let bare = line.strip_suffix(b"\r").unwrap_or(line);
        let delivered = match (self.trims, self.strips_cr) {
            (true, _) => line.trim_ascii(),
            (_, true) => bare,
            _ => line,
        };
        let is_json = |text| serde_json::from_str::<IgnoredAny>(text).is_ok();
        if self.is_too_long(line, limit) {
            Some(Frame::TooLong)
        } else if delivered.is_empty() || unfinished && !self.delivers_last_line {
            None
        } else if self.requires_utf8 && str::from_utf8(line).is_err() {
            Some(Frame::NotUtf8)
        } else if !self.requires_json {
            Some(Frame::Line(delivered.to_vec()))
        } else if str::from_utf8(delivered).is_ok_and(is_json) {
            Some(Frame::Line(delivered.trim_ascii().to_vec()))
        } else {
            Some(Frame::NotJson)
        }
    }

    pub(crate) fn is_too_long(self, line: &[u8], limit: usize) -> bool {
        let uncounted = usize::from(!self.limit_counts_cr && line.ends_with(b"\r"));
        self.has_limit && line.len() - uncounted > limit
    }

    /// Rust source for these rules.
    pub(crate) fn to_source(self) -> String {
        let settings = |rules: Self| {
            [
                ("strips_cr", rules.strips_cr),
                ("limit_counts_cr", rules.limit_counts_cr),
                ("requires_utf8", rules.requires_utf8),
                ("delivers_last_line", rules.delivers_last_line),
                ("trims", rules.trims),
                ("requires_json", rules.requires_json),
                ("has_limit", rules.has_limit),
                ("stops_after_long_line", rules.stops_after_long_line),
            ]
        };
        let changed = settings(self)
            .into_iter()
            .filter(|own| !settings(Self::new()).contains(own));
        let calls = String::from_iter(changed.map(|(name, value)| format!(".{name}({value})")));
        format!("linewire_fuzz::Rules::new(){calls}")
    }
}

impl Default for Rules {
    fn default() -> Self {
        Self::new()
    }
}
