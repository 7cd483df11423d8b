//! Moves bytes to and from the server under test, and sorts what it writes.

use std::hash::BuildHasher;
use std::io::{self, Read};
use std::time::Duration;

use linewire::internal::rules::glued_reply;
use linewire_core::{Frame, Id, Message, Parser};

use crate::check::args::Era;
use crate::check::transcript::{self, Evidence};
use crate::check::watch::Rule;
use crate::limits::LINE_LIMIT;
use crate::lines::Lines;

use super::{Received, TestedServer, UNASKED_LIMIT};

impl TestedServer<'_> {
    /// One round of I/O, which waits up to `time` for either stream.
    pub(super) fn exchange(&mut self, time: Duration) {
        while self.written < self.outbox.len() {
            match self.process.write(&self.outbox[self.written..]) {
                Ok(0) => break,
                Ok(length) => self.written += length,
                // The missing reply will tell of a server that has closed its stdin.
                Err(_) => self.written = self.outbox.len(),
            }
        }
        if self.written == self.outbox.len() {
            (self.outbox, self.written) = (Vec::new(), 0);
        }
        if !self
            .process
            .wait(self.is_reading, !self.outbox.is_empty(), time)
            .read
        {
            return;
        }
        let mut buffer = [0; 64 << 10];
        match self.process.read(&mut buffer) {
            Ok(length @ 1..) => {
                let mut lines = std::mem::replace(&mut self.lines, Lines::new(0));
                lines.feed(&buffer[..length], |line, ended| self.line(line, ended));
                self.lines = lines;
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Ok(0) | Err(_) => {
                self.process.close_stdout();
                if let unfinished @ [_, ..] = self.lines.held() {
                    (self.watch).flag(
                        Rule::OnlyMessages,
                        "stdout ends without a newline",
                        unfinished,
                    );
                }
            }
        }
    }

    fn line(&mut self, line: &[u8], ended: bool) {
        if std::mem::replace(&mut self.is_in_long_line, !ended) || !ended {
            return self.note("a part of a line over 64 MiB was dropped");
        }
        self.transcript
            .push(Evidence::Received(transcript::show(line)));
        if line.starts_with("\u{feff}".as_bytes()) {
            (self.watch).flag(
                Rule::OnlyMessages,
                "a line starts with a byte order mark",
                line,
            );
        }
        let parser = Parser::default().strict(true);
        match parser.parse(line) {
            Ok(Frame::Blank) => self.watch.flag(Rule::OnlyMessages, "a blank line", line),
            Ok(Frame::Message(message)) => self.message(message, line),
            Ok(Frame::Batch(batch)) => batch.for_each(|member| match member {
                Ok(message) => self.message(message, line),
                Err(invalid) => self.watch.invalid(&invalid, line),
            }),
            Err(invalid) => {
                self.watch.invalid(&invalid, line);
                // The fault is noted. Reading the reply behind it lets other checks go on.
                let is_open =
                    |id: Id<'_>| self.ids.get(&self.ids.hasher().hash_one(id)) == Some(&false);
                if let Some((_, reply)) = glued_reply(parser, line, is_open) {
                    self.message(reply, line);
                }
            }
        }
    }

    fn message(&mut self, message: Message<'_>, line: &[u8]) {
        self.watch.message(self.revision, &message, line);
        let (id, method) = (message.id(), message.method());
        if let (Some(id), Some(method)) = (id, method) {
            return self.answer(id.text(), method == "ping");
        }
        let key = id.map(|id| self.ids.hasher().hash_one(id));
        let was_answered = key
            .and_then(|key| self.ids.get_mut(&key))
            .map(|it| std::mem::replace(it, true));
        if was_answered == Some(true) {
            return (self.watch).flag(Rule::OneReply, "a request got a second reply", line);
        }
        if method.is_none() {
            self.start_up.get_or_insert(self.started.elapsed());
        }
        // A flood must not fill the memory, nor crowd out a reply that a check is waiting for.
        let body = message.payload().map_or("{}", |body| body.text());
        let has_room = match was_answered {
            Some(_) => self.inbox_bytes + body.len() <= 2 * LINE_LIMIT,
            None => body.len() <= UNASKED_LIMIT,
        };
        let is_looked_at = method.is_none_or(|it| {
            it == "notifications/progress" || it == "notifications/subscriptions/acknowledged"
        });
        let room = if method.is_some() {
            UNASKED_LIMIT
        } else {
            2 * UNASKED_LIMIT
        };
        if was_answered.is_some()
            || is_looked_at && self.inbox.len() < room && (has_room || method.is_none())
        {
            let body = if has_room { body } else { "{}" };
            self.inbox_bytes += body.len();
            self.inbox.push(Received {
                id: id.map(|id| id.text().chars().take(UNASKED_LIMIT).collect()),
                method: method.map(|method| method.to_string()),
                is_error: matches!(message, Message::Error { .. }),
                is_stray: method.is_none() && was_answered.is_none(),
                body: body.to_owned(),
            });
        }
    }

    /// Answers a request of the server, unless the server is not reading our answers.
    fn answer(&mut self, id: &str, is_ping: bool) {
        let outcome = match is_ping {
            true => r#""result":{}"#,
            false => r#""error":{"code":-32601,"message":"Method not found"}"#,
        };
        // In the modern era a client sends no responses.
        if self.era == Era::Legacy && self.outbox.len() + id.len() < 1 << 20 {
            self.send(format!(r#"{{"jsonrpc":"2.0","id":{id},{outcome}}}"#));
        }
    }
}
