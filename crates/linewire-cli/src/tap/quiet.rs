//! `--quiet-stdout`: sorts a server's stdout into messages and stray text.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use linewire_core::{Cause, Frame, Id, Message, Parser};
use memchr::memmem;

use crate::lines::Lines;

/// The longest line that is examined. A longer one is judged by its first byte.
const LINE_LIMIT: usize = 64 << 20;

/// The most calls that are remembered. Cancelled calls are never answered, so they add up.
const CALL_LIMIT: usize = 100_000;

/// How many `{` of a stray line are tried as the start of a reply.
const STARTS_TRIED: usize = 16;

/// The client's calls that await a reply, as hashes of their ids.
#[derive(Debug, Default)]
pub struct Calls {
    open: Mutex<HashSet<u64>>,
    hasher: RandomState,
}

impl Calls {
    /// A function to show each chunk of the client's stream to, before the server sees it.
    pub fn watcher(self: Arc<Self>) -> impl FnMut(&[u8]) {
        let mut lines = Lines::new(LINE_LIMIT);
        move |chunk| {
            lines.feed(chunk, |line, _| {
                if let Ok(Frame::Message(Message::Request { id, .. })) =
                    Parser::default().parse(line)
                    && let Ok(mut open) = self.open.lock()
                {
                    if open.len() == CALL_LIMIT {
                        open.clear();
                    }
                    open.insert(self.hasher.hash_one(id));
                }
            });
        }
    }

    /// Whether a message is the first reply to an open call.
    fn is_settled_by(&self, message: Message<'_>) -> bool {
        let settle = |id: Id<'_>| {
            let open = self.open.lock();
            open.is_ok_and(|mut open| open.remove(&self.hasher.hash_one(id)))
        };
        message.method().is_none() && message.id().is_some_and(settle)
    }

    /// Where the message in a line starts, if it holds one.
    fn message_start(&self, line: &[u8]) -> Option<usize> {
        match Parser::default().parse(line) {
            Ok(Frame::Message(message)) => {
                self.is_settled_by(message);
                Some(0)
            }
            // `[1, 2]` is an array too.
            Ok(Frame::Batch(mut batch)) => batch.any(|member| member.is_ok()).then_some(0),
            Ok(_) => None,
            Err(invalid) => self.glued_reply(line).or_else(|| {
                // A damaged message is for the host to judge. A JSON log line is not.
                let is_message = invalid.cause() != Cause::TextBefore
                    && starts_like_json(line)
                    && memmem::find(line, br#""jsonrpc""#).is_some();
                is_message.then_some(0)
            }),
        }
    }

    /// Finds a reply behind text that was printed without a newline. Only a reply to an open
    /// call counts, since a log line may well quote some other message.
    fn glued_reply(&self, line: &[u8]) -> Option<usize> {
        let parser = Parser::default().strict(true);
        let mut starts = memchr::memchr_iter(b'{', line).take(STARTS_TRIED);
        starts.find(|&start| {
            matches!(parser.parse(&line[start..]),
                Ok(Frame::Message(message)) if self.is_settled_by(message))
        })
    }
}

fn starts_like_json(line: &[u8]) -> bool {
    line.trim_ascii_start().starts_with(b"{")
}

/// Writes messages to `wire` and all else to `stray`.
pub struct Filter<W> {
    lines: Lines,
    sorter: Sorter,
    wire: W,
    stray: W,
}

struct Sorter {
    calls: Arc<Calls>,
    /// Within a line that is over the limit: whether it goes to the wire.
    long_line: Option<bool>,
    wire: Vec<u8>,
    stray: Vec<u8>,
}

impl Sorter {
    fn sort(&mut self, bytes: &[u8], ended: bool) {
        let start = if self.long_line.is_some() || (!ended && bytes.len() >= LINE_LIMIT) {
            let is_message = self.long_line.unwrap_or_else(|| starts_like_json(bytes));
            self.long_line = (!ended).then_some(is_message);
            is_message.then_some(0)
        } else {
            self.calls.message_start(bytes)
        };
        let (stray, message) = bytes.split_at(start.unwrap_or(bytes.len()));
        for (output, bytes, is_used) in [
            (&mut self.stray, stray, start != Some(0)),
            (&mut self.wire, message, start.is_some()),
        ] {
            output.extend_from_slice(bytes);
            output.extend((is_used && ended).then_some(b'\n'));
        }
    }
}

impl<W: Write> Filter<W> {
    pub fn new(calls: Arc<Calls>, wire: W, stray: W) -> Self {
        Self {
            lines: Lines::new(LINE_LIMIT),
            sorter: Sorter {
                calls,
                long_line: None,
                wire: Vec::new(),
                stray: Vec::new(),
            },
            wire,
            stray,
        }
    }

    /// Passes on the lines that a chunk completes. Fails if the wire does.
    pub fn feed(&mut self, chunk: &[u8]) -> io::Result<()> {
        (self.lines).feed(chunk, |bytes, ended| self.sorter.sort(bytes, ended));
        self.flush()
    }

    /// Passes on a last line that has no LF.
    pub fn finish(mut self) {
        (self.lines).release(|bytes, ended| self.sorter.sort(bytes, ended));
        // Nothing is left to do about a wire that has closed.
        let _ = self.flush();
    }

    fn flush(&mut self) -> io::Result<()> {
        let written = self.wire.write_all(&self.sorter.wire);
        // A closed stderr must not stop the messages.
        let _ = self.stray.write_all(&self.sorter.stray);
        self.sorter.wire.clear();
        self.sorter.stray.clear();
        written
    }
}
