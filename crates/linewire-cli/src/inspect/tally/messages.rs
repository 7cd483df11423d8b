//! Reads the messages of a line, and counts each by its sender, kind and method.

use linewire::internal::Item;
use linewire_core::{Frame, Id, Message, Parser};

use crate::inspect::entry::Place;
use crate::inspect::problem::{CR_ALONE, ProblemKind};
use crate::inspect::roles::Side;
use crate::inspect::summary::{Kind, Row};
use crate::inspect::timeline::Outcome;
use crate::inspect::{input, log, size};
use crate::json::raw;
use crate::term;

use super::Tally;

impl Tally<'_> {
    /// Counts one line of either stream.
    pub fn item(&mut self, mut place: Place, item: Item<'_>) {
        place.from = place.from.or(self.sender);
        self.clock(place.us);
        match item {
            Item::Line(line) => self.line(place, line.bytes()),
            Item::Refused(refused) => {
                self.flag(
                    place,
                    ProblemKind::BadLine,
                    input::describe(refused.reason()),
                    refused.start(),
                );
            }
            _ => {}
        }
    }

    pub fn quoted(&mut self, place: Place, text: &str) {
        self.summary.is_log = true;
        self.is_host_log |= place.server.is_some();
        self.line(place, text.as_bytes());
    }

    /// Counts a message that a log has not kept whole. A reply whose id is left ends its call.
    pub fn shortened(&mut self, place: Place, text: &str) {
        self.summary.is_log = true;
        self.summary.shortened += 1;
        let start = text
            .split("\"result\"")
            .next()
            .filter(|start| start.len() < text.len().min(200));
        let reply = start
            .map(|start| format!("{start}\"result\":{{}}}}"))
            .unwrap_or_default();
        let ids = [text, &reply].map(|text| match Parser::default().parse(text.as_bytes()) {
            Ok(Frame::Message(Message::Result { id, .. })) => Some(id),
            _ => None,
        });
        let caller = place.from.map_or(Side::Client, Side::other);
        let calls = &mut self.conversation(place).calls[caller as usize];
        match ids.into_iter().flatten().find_map(|id| calls.close(id)) {
            Some(call) => self.answered(
                &call,
                place,
                Outcome::Unknown,
                Some("the log has cut the reply".into()),
            ),
            None => self.has_gaps = true,
        }
    }

    fn line(&mut self, place: Place, text: &[u8]) {
        let parser = Parser::default().strict(true);
        let invalid = match parser.parse(text) {
            Ok(Frame::Blank) => return,
            Ok(Frame::Message(message)) => {
                return self.message(place, message, size::compact(text), text);
            }
            Ok(Frame::Batch(batch)) => {
                // Each member is counted with an equal share of the line.
                let share = size::compact(text) / batch.clone().count().max(1) as u64;
                let mut first_fault = None;
                for member in batch {
                    match member {
                        Ok(message) => self.message(place, message, share, text),
                        Err(invalid) => _ = first_fault.get_or_insert(invalid.cause()),
                    }
                }
                if let Some(cause) = first_fault {
                    self.flag(
                        place,
                        ProblemKind::BadLine,
                        format!("in a batch: {cause}"),
                        text,
                    );
                }
                return;
            }
            Err(invalid) => invalid,
        };
        if let Some(completed) = with_version(text)
            && let Ok(Frame::Message(message)) = parser.parse(completed.as_bytes())
        {
            if !std::mem::replace(&mut self.has_lacked_version, true) {
                let cause = r#"the message lacks "jsonrpc":"2.0"; it and any others like it are read all the same"#;
                self.flag(place, ProblemKind::BadLine, cause, text);
            }
            self.message(place, message, size::compact(text), text);
        } else if memchr::memmem::find(text, b"}\r{").is_some() {
            self.flag(place, ProblemKind::BadLine, CR_ALONE, text);
        } else {
            self.flag(place, ProblemKind::BadLine, invalid.cause(), text);
        }
    }

    fn message(&mut self, place: Place, message: Message<'_>, size: u64, text: &[u8]) {
        let name = (message.method()).map(|name| name.chars().take(100).collect::<String>());
        let name = name.as_deref();
        if name == Some("initialize") && !self.is_whole {
            self.start_again(place, message.id());
        }
        self.has_guessed |= place.from.is_none();
        let conversation = self.conversation(place);
        let from = place
            .from
            .unwrap_or_else(|| conversation.guess_sender(&message, name));
        let broken_rule = conversation.rules.check(from, &message, name);
        let mut method = name.map(|name| self.methods.intern(name));

        let params = message.payload().unwrap_or(raw("{}"));
        let (kind, mismatch) = match (message, method.clone()) {
            (Message::Request { id, .. }, Some(method)) => (
                Kind::Request,
                self.request(place, from, id, method, params, text),
            ),
            (Message::Notification { .. }, _) => {
                self.notification(place, from, name, params);
                (Kind::Notification, None)
            }
            _ => {
                let calls = &mut self.conversation(place).calls[from.other() as usize];
                let (call, is_complete) = (
                    message.id().and_then(|id| calls.close(id)),
                    calls.forgotten == 0,
                );
                let is_error = matches!(message, Message::Error { .. });
                if let Some(call) = &call {
                    self.reply(place, from, call, is_error, params, text);
                }
                method = call.map(|call| call.method);
                let stray = message.id().filter(|_| method.is_none() && is_complete);
                let stray =
                    stray.map(|id| format!("no open call has id {}", term::excerpt(id.text(), 64)));
                (if is_error { Kind::Error } else { Kind::Result }, stray)
            }
        };

        // Claude Desktop may run a server twice and log both under one name, so ids repeat there.
        let knows_ids = self.is_two_sided() && !self.has_gaps && place.server.is_none();
        if let Some(cause) = broken_rule.filter(|_| place.from.is_some()) {
            self.flag(place, ProblemKind::WrongDirection, cause, text);
        } else if let Some(cause) = mismatch.filter(|_| knows_ids) {
            self.flag(place, ProblemKind::Mismatch, cause, text);
        }

        let row = self.rows.entry((from, kind, method));
        let row = row.or_insert_with_key(|(_, _, method)| Row::new(from, kind, method.as_deref()));
        row.count += 1;
        row.bytes += size;
        row.largest = row.largest.max(size);
    }

    /// A log goes on when its server is started again, and the ids then start again too.
    fn start_again(&mut self, place: Place, id: Option<Id<'_>>) {
        let calls = &mut self.conversation(place).calls[Side::Client as usize];
        let repeated = id.and_then(|id| calls.get(id)).filter(|call| {
            &*call.method == "initialize" && call.time_until(place).is_some_and(|us| us < 1_000_000)
        });
        if repeated.is_none()
            && let Some(conversation) = self.conversations.remove(&place.server)
        {
            self.end_conversation(conversation);
        }
    }
}

/// A message that lacks `jsonrpc`, with that member added.
fn with_version(text: &[u8]) -> Option<String> {
    let text = str::from_utf8(text)
        .ok()?
        .trim_start_matches('\u{feff}')
        .trim_ascii();
    let members = text.strip_prefix('{')?;
    let lacks_it =
        matches!(raw(text).get("jsonrpc"), Ok(None)) && log::looks_like_message(raw(text));
    lacks_it.then(|| format!(r#"{{"jsonrpc":"2.0",{members}"#))
}
