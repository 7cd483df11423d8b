//! What was sent and what came back, short enough to show.

use std::collections::VecDeque;
use std::fmt;
use std::sync::LazyLock;

use linewire_mcp::Revision;
use serde::Serialize;
use serde_json::Value;

use crate::{handshake, term};

/// The name that the server is told.
pub const CLIENT: &str = "linewire-check";

/// How many entries are kept from the start, and how many from the end.
const KEPT: usize = 4;

/// The members of `_meta` that are the same in every modern request.
static COMMON_META: LazyLock<String> = LazyLock::new(|| {
    let params = handshake::with_meta(Value::Null, Revision::V2026_07_28.name(), CLIENT);
    let meta = params["_meta"].to_string();
    meta[1..meta.len() - 1].to_owned()
});

/// One line of evidence, escaped.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    Sent(String),
    Received(String),
    Stderr(String),
    Note(String),
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sent(line) => write!(f, "→ {line}"),
            Self::Received(line) => write!(f, "← {line}"),
            Self::Stderr(line) => write!(f, "stderr: {line}"),
            Self::Note(text) => write!(f, "({text})"),
        }
    }
}

#[derive(Debug, Default)]
pub struct Transcript {
    first: Vec<Evidence>,
    left_out: u64,
    last: VecDeque<Evidence>,
}

impl Transcript {
    pub fn push(&mut self, entry: Evidence) {
        if self.first.len() < KEPT {
            return self.first.push(entry);
        }
        if self.last.len() == KEPT {
            self.last.pop_front();
            self.left_out += 1;
        }
        self.last.push_back(entry);
    }

    pub fn into_evidence(self) -> Vec<Evidence> {
        let gap = format!("{} left out", term::plural(self.left_out, "line"));
        let gap = (self.left_out > 0).then_some(Evidence::Note(gap));
        self.first.into_iter().chain(gap).chain(self.last).collect()
    }
}

/// A line as it is shown: a long one by its two ends and its size.
pub fn show(line: &[u8]) -> String {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    if let Ok(text) = str::from_utf8(line)
        && text.len() < 4096
        && text.contains(&*COMMON_META)
    {
        return show(text.replace(&*COMMON_META, "…").as_bytes());
    }
    if line.len() <= 200 {
        return term::escape(line);
    }
    let end = &line[line.len() - 30..];
    let end = &end[end.iter().take_while(|&byte| byte & 0xc0 == 0x80).count()..];
    let size = term::bytes(line.len() as u64);
    format!("{}{} ({size})", term::excerpt(line, 130), term::escape(end))
}
