//! The recording format: JSON Lines, a [`Header`] and then one [`Record`] a line.
//!
//! Version 1 must open in every later release. Readers ignore members and events that
//! they do not know, so additions need no new version.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

/// The version that this release writes, and the newest that it reads.
pub const VERSION: u64 = 1;

/// A recording's first line.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Header {
    /// The format's version. Its name marks the file as a recording.
    pub linewire_recording: u64,
    /// When the recording began, in milliseconds since the Unix epoch.
    pub started_unix_ms: u64,
    /// The server's command and its arguments.
    pub command: Vec<String>,
    /// Whether stray stdout was kept from the client. The recording has it either way.
    pub quiet_stdout: bool,
}

/// One of the three recorded streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Stream {
    /// What the client wrote to the server's stdin
    Client,
    /// What the server wrote to its stdout
    Server,
    /// What the server wrote to its stderr
    Stderr,
}

/// Bytes of one stream, or an event.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Record<'a> {
    /// Microseconds since the recording began.
    pub us: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Stream>,
    /// Text that an LF followed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) line: Option<Cow<'a, str>>,
    /// Text that no LF had followed yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) part: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) line_base64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) part_base64: Option<String>,
    /// `eof`, `signal` or `exit`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<i32>,
}

impl<'a> Record<'a> {
    /// A record of `bytes`, and of the LF after them if `ended`.
    pub fn of_bytes(us: u64, from: Stream, bytes: &'a [u8], ended: bool) -> Self {
        let mut record = Self {
            us,
            from: Some(from),
            ..Self::default()
        };
        match (simdutf8::basic::from_utf8(bytes), ended) {
            (Ok(text), true) => record.line = Some(text.into()),
            (Ok(text), false) => record.part = Some(text.into()),
            (Err(_), true) => record.line_base64 = Some(BASE64_STANDARD.encode(bytes)),
            (Err(_), false) => record.part_base64 = Some(BASE64_STANDARD.encode(bytes)),
        }
        record
    }

    /// Whether it has a stream and that stream's bytes or end, as another program's record has not.
    pub fn is_complete(&self) -> bool {
        let texts = [&self.line, &self.part, &self.event];
        let encoded = self.line_base64.as_ref().or(self.part_base64.as_ref());
        self.from.is_some() && (texts.iter().any(|text| text.is_some()) || encoded.is_some())
    }

    /// The exact bytes that passed, with their LF. An event has none.
    pub fn take_bytes(&mut self) -> Result<Vec<u8>, base64::DecodeError> {
        let ended = self.line.is_some() || self.line_base64.is_some();
        let text = self.line.take().or(self.part.take());
        let mut bytes = match self.line_base64.take().or(self.part_base64.take()) {
            Some(encoded) => BASE64_STANDARD.decode(encoded)?,
            None => text.unwrap_or_default().into_owned().into_bytes(),
        };
        if ended {
            bytes.push(b'\n');
        }
        Ok(bytes)
    }
}
