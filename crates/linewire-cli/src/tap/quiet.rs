//! `--quiet-stdout`: sorts a server's stdout into messages and stray text.

use std::collections::{HashSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use linewire::internal::lock;
use linewire::internal::rules::glued_reply;
use linewire_core::{Cause, Frame, Id, Message, Parser};
use memchr::memmem;

use super::stray_log::StrayLog;
use crate::limits::{GLUED_REPLY_WAIT, LINE_LIMIT};
use crate::lines::{Lines, clear_buffer};

/// The most calls that are remembered. Cancelled calls are never answered, so they add up.
const CALL_LIMIT: usize = 100_000;

/// The most glued replies that are held back at once.
const HELD_LIMIT: usize = 64;

/// The client's calls that await a reply, as hashes of their ids.
#[derive(Debug, Default)]
pub struct OpenIds {
    open: Mutex<HashSet<u64>>,
    hasher: RandomState,
}

impl OpenIds {
    /// A function to show each chunk of the client's stream to, before the server sees it.
    pub fn watcher(self: Arc<Self>) -> impl FnMut(&[u8]) {
        let mut lines = Lines::new(LINE_LIMIT);
        move |chunk| {
            lines.feed(chunk, |line, _| {
                if let Ok(Frame::Message(Message::Request { id, .. })) =
                    Parser::default().parse(line)
                {
                    let mut open = self.lock();
                    if open.len() == CALL_LIMIT {
                        open.clear();
                    }
                    open.insert(self.key(id));
                }
            });
        }
    }

    fn key(&self, id: Id<'_>) -> u64 {
        self.hasher.hash_one(id)
    }

    fn lock(&self) -> MutexGuard<'_, HashSet<u64>> {
        lock(&self.open)
    }
}

/// Writes messages to `wire` and all else to the log.
pub struct Filter<W> {
    lines: Lines,
    sorter: Sorter,
    wire: W,
}

struct Sorter {
    ids: Arc<OpenIds>,
    log: StrayLog,
    /// Within a line that is over the limit: whether it goes to the wire.
    long_line: Option<bool>,
    /// Replies that stood behind other text, oldest first.
    glued: VecDeque<GluedReply>,
    messages: Vec<u8>,
}

struct GluedReply {
    key: u64,
    bytes: Vec<u8>,
    due: Instant,
}

impl Sorter {
    fn sort(&mut self, line: &[u8], ended: bool) {
        let starts_like_json = line.trim_ascii_start().starts_with(b"{");
        let is_message = if self.long_line.is_some() || (!ended && line.len() >= LINE_LIMIT) {
            // A line this long is judged by its first byte.
            let is_message = self.long_line.unwrap_or(starts_like_json);
            self.long_line = (!ended).then_some(is_message);
            is_message
        } else {
            match Parser::default().parse(line) {
                Ok(Frame::Blank) => false,
                Ok(Frame::Message(message)) => {
                    if let (None, Some(id)) = (message.method(), message.id()) {
                        self.ids.lock().remove(&self.ids.key(id));
                        self.discard_glued(self.ids.key(id));
                    }
                    true
                }
                // `[1, 2]` is an array too.
                Ok(Frame::Batch(mut batch)) => batch.any(|member| member.is_ok()),
                Err(_) if self.hold_glued(line) => return,
                // A damaged message is for the host to judge. A JSON log line is not.
                Err(invalid) => {
                    invalid.cause() != Cause::TextBefore
                        && starts_like_json
                        && memmem::find(line, br#""jsonrpc""#).is_some()
                }
            }
        };
        if is_message {
            self.messages.extend_from_slice(line);
            self.messages.extend(ended.then_some(b'\n'));
        } else {
            self.log.write(line);
            self.log.write(if ended { b"\n" } else { b"" });
        }
    }

    /// Holds back a reply to an open call that stands behind other text, if the line has one.
    fn hold_glued(&mut self, line: &[u8]) -> bool {
        let is_open = |id: Id<'_>| self.ids.lock().contains(&self.ids.key(id));
        let found = glued_reply(Parser::default().strict(true), line, is_open);
        let Some((start, Some(id))) = found.map(|(start, reply)| (start, reply.id())) else {
            return false;
        };
        let (key, (text, reply)) = (self.ids.key(id), line.split_at(start));
        if self.glued.iter().any(|held| held.bytes == reply) {
            return false;
        }
        self.discard_glued(key);
        self.log.write(&[text, b"\n"].concat());
        let (bytes, due) = (reply.to_vec(), Instant::now() + GLUED_REPLY_WAIT);
        self.glued.push_back(GluedReply { key, bytes, due });
        self.release_glued(|_| false);
        true
    }

    /// A later reply to the same call shows that the one held back was part of a log line.
    fn discard_glued(&mut self, key: u64) {
        let at = self.glued.iter().position(|held| held.key == key);
        if let Some(logged) = at.and_then(|at| self.glued.remove(at)) {
            self.log.write(&[&logged.bytes[..], b"\n"].concat());
        }
    }

    /// Passes on the glued replies that are due, and those past the limits.
    fn release_glued(&mut self, is_due: impl Fn(Instant) -> bool) {
        while self.long_line.is_none()
            && let Some(oldest) = self.glued.front()
            && (is_due(oldest.due)
                || self.glued.len() > HELD_LIMIT
                || self
                    .glued
                    .iter()
                    .map(|held| held.bytes.len())
                    .sum::<usize>()
                    > LINE_LIMIT)
        {
            self.ids.lock().remove(&oldest.key);
            self.messages.extend_from_slice(&oldest.bytes);
            self.messages.push(b'\n');
            self.glued.pop_front();
        }
    }
}

impl<W: Write> Filter<W> {
    pub fn new(ids: Arc<OpenIds>, wire: W, log: StrayLog) -> Self {
        Self {
            lines: Lines::new(LINE_LIMIT),
            sorter: Sorter {
                ids,
                log,
                long_line: None,
                glued: VecDeque::new(),
                messages: Vec::new(),
            },
            wire,
        }
    }

    /// Passes on the lines that a chunk completes, and the glued replies that have waited long
    /// enough. Fails if the wire does.
    pub fn feed(&mut self, chunk: &[u8]) -> io::Result<()> {
        (self.lines).feed(chunk, |line, ended| self.sorter.sort(line, ended));
        self.sorter.release_glued(|due| due <= Instant::now());
        let written = self.wire.write_all(&self.sorter.messages);
        clear_buffer(&mut self.sorter.messages);
        written
    }

    /// Passes on everything that is held back, since nothing more can come.
    pub fn finish(&mut self) {
        self.sorter.release_glued(|_| true);
        (self.lines).release(|line, ended| self.sorter.sort(line, ended));
        self.sorter.release_glued(|_| true);
        // Nothing is left to do about a wire that has closed.
        let _ = self.feed(b"");
    }
}
