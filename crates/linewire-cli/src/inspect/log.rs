//! Finds the messages in other programs' logs: behind a label, or inside a JSON record.

use linewire_core::Raw;
use serde::de::IgnoredAny;

use super::entry::{Entry, Place};
use super::label::{self, Direction};
use super::roles::Side;
use crate::json::{member, raw, string, string_member, wording};

/// The most servers of one log whose calls are kept apart.
const SERVER_LIMIT: usize = 64;

/// The state that the lines of one log share.
#[derive(Debug, Default)]
pub struct LogReader {
    /// Whether this is Claude Desktop's log. It holds the server's stderr too, which may repeat
    /// the messages, so only the host's own lines count.
    is_desktop: bool,
    servers: Vec<String>,
    /// The side that wrote the log, and whether a method has proved that.
    writer: Option<(Side, bool)>,
    first_us: Option<u64>,
}

/// Whether valid JSON is shaped like a message, with or without its `jsonrpc`.
pub fn looks_like_message(json: Raw<'_>) -> bool {
    let has = |name| member(json, name).is_some();
    let has_no_other = || {
        json.members()
            .map_while(Result::ok)
            .all(|(key, _)| key == "id" || key == "method")
    };
    has("jsonrpc")
        || has("method") && (has("params") || has_no_other())
        || has("id") && (has("result") || has("error"))
}

/// The valid JSON value with which a text starts.
fn leading_json(text: &str) -> Option<Raw<'_>> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    Some(raw(text[..values.byte_offset()].trim_ascii()))
}

fn whole_object(line: &str) -> Option<Raw<'_>> {
    leading_json(line).filter(|json| json.is_object() && json.text().len() == line.len())
}

/// Splits a text before the first object or batch in it.
fn split_at_json(text: &str) -> Option<(&str, &str)> {
    let mut braces = memchr::memchr_iter(b'{', text.as_bytes());
    let at = braces.find(|at| text[at + 1..].trim_ascii_start().starts_with('"'))?;
    Some(text.split_at(at - usize::from(text[..at].ends_with('['))))
}

fn has_messages(json: Raw<'_>) -> bool {
    looks_like_message(json)
        || json
            .elements()
            .map_while(Result::ok)
            .any(looks_like_message)
}

fn is_desktop_line(line: &str) -> bool {
    // A log that was copied from a web page may have no-break spaces.
    let label = line
        .split('{')
        .next()
        .unwrap_or_default()
        .replace('\u{a0}', " ");
    label.contains("Message from client: ") || label.contains("Message from server: ")
}

/// The messages that a record holds as its members, each as an object or as a string.
fn wrapped(record: Raw<'_>) -> impl Iterator<Item = String> {
    let members = record.members().map_while(Result::ok);
    let members =
        members.filter(|(key, _)| ["params", "result", "error"].iter().all(|own| key != own));
    members.filter_map(|(_, value)| {
        let text = string(value).unwrap_or_else(|| value.text().to_owned());
        leading_json(&text)
            .is_some_and(has_messages)
            .then_some(text)
    })
}

fn record_time(record: Raw<'_>) -> Option<u64> {
    let names = ["timestamp", "time", "ts", "t", "at"].into_iter();
    names
        .filter_map(|name| member(record, name))
        .find_map(label::time_of_value)
}

fn record_direction(record: Raw<'_>) -> Option<Direction> {
    let names = [
        "direction",
        "dir",
        "from",
        "to",
        "sender",
        "source",
        "stream",
        "event",
        "type",
    ];
    names.into_iter().find_map(|name| {
        let preposition = if name == "to" { "to " } else { "" };
        label::direction(&format!(
            "{preposition}{}",
            wording(member(record, name)?, 80)
        ))
    })
}

impl LogReader {
    /// A reader, if the first lines of a file are those of a log.
    pub fn detect<'a>(lines: impl Iterator<Item = &'a str>) -> Option<Self> {
        let (mut bare, mut labelled, mut timed, mut is_desktop) = (0, 0, 0, false);
        for line in lines {
            is_desktop |= is_desktop_line(line);
            if let Some(record) = whole_object(line) {
                let is_message = looks_like_message(record);
                if member(record, "jsonrpc").is_none() && wrapped(record).next().is_some()
                    || is_message && record_direction(record).is_some()
                {
                    labelled += 1;
                } else {
                    bare += usize::from(is_message);
                    timed += usize::from(record_time(record).is_some());
                }
            } else {
                let (label, json) = split_at_json(line).unwrap_or((line, ""));
                let has_time = label::time(label).is_some();
                let is_message = leading_json(json).is_some_and(has_messages);
                bare += usize::from(is_message && label.is_empty());
                labelled +=
                    usize::from(is_message && (has_time || label::direction(label).is_some()));
                timed += usize::from(has_time);
            }
        }
        // A server may log each request and reply to its stdout. That is a fault, and not a log.
        let is_log = is_desktop || labelled > 3 * bare || bare == 0 && timed > 0;
        is_log.then(|| Self {
            is_desktop,
            ..Self::default()
        })
    }

    /// Calls `each` with what one line holds.
    pub fn line(&mut self, number: u64, line: &str, each: &mut dyn FnMut(Entry<'_>)) {
        let mut place = Place {
            line: number,
            ..Place::default()
        };
        let mut has_found = false;
        if let Some(record) = whole_object(line).filter(|_| !self.is_desktop) {
            place.us = self.since_start(record_time(record));
            let direction = record_direction(record);
            let mut messages = Vec::from_iter(wrapped(record).take(2));
            if messages.is_empty() && looks_like_message(record) {
                messages.push(line.to_owned());
            } else if messages.is_empty() && direction.is_some() {
                // Whatever a transcript gives as a payload was on the wire, even a stray print.
                messages.extend(string_member(record, "payload"));
            }
            for text in messages
                .iter()
                .filter(|_| direction != Some(Direction::Stderr))
            {
                has_found = true;
                place.from = self.sender(direction.filter(|_| messages.len() == 1), text);
                each(Entry::Quoted(place, text));
            }
        } else if self.is_desktop && !is_desktop_line(line) {
            place.us = self.since_start(label::time(line));
        } else {
            place.us = self.since_start(label::time(split_at_json(line).map_or(line, |it| it.0)));
            has_found = self.labelled(place, line, each);
        }
        if !has_found {
            each(Entry::LogText(place, line));
        }
    }

    /// Reads the messages of a line of text. Pasting a log may have joined several such lines.
    fn labelled(
        &mut self,
        mut place: Place,
        mut rest: &str,
        each: &mut dyn FnMut(Entry<'_>),
    ) -> bool {
        let mut has_found = false;
        while let Some((label, after)) = split_at_json(rest) {
            let direction = label::direction(label);
            if direction == Some(Direction::Stderr) {
                break;
            }
            let json = leading_json(after);
            let text = json.map_or(after, |json| json.text());
            rest = &after[text.len()..];
            if !json.map_or_else(
                || self.is_desktop || text.contains("\"jsonrpc\""),
                has_messages,
            ) {
                continue;
            }
            has_found = true;
            place.us = self.since_start(label::time(label)).or(place.us);
            place.from = self.sender(direction, text);
            place.server = self
                .is_desktop
                .then(|| self.server(label::server_name(label)));
            // Claude Desktop drops the middle of a long message, which may leave valid JSON.
            each(
                match json.is_some() && !(self.is_desktop && text.contains(" chars truncated]")) {
                    true => Entry::Quoted(place, text),
                    false => Entry::Shortened(place, text),
                },
            );
        }
        if self.is_desktop && !has_found {
            each(Entry::Shortened(place, rest));
        }
        has_found || self.is_desktop
    }

    fn since_start(&mut self, us: Option<u64>) -> Option<u64> {
        Some(us?.saturating_sub(*self.first_us.get_or_insert(us?)))
    }

    fn server(&mut self, name: &str) -> usize {
        let name = String::from_iter(name.chars().take(200));
        if !self.servers.contains(&name) && self.servers.len() < SERVER_LIMIT {
            self.servers.push(name.clone());
        }
        self.servers
            .iter()
            .position(|known| *known == name)
            .unwrap_or(SERVER_LIMIT)
    }

    /// "Sent" and "received" name a side once a message has shown who wrote the log.
    fn sender(&mut self, direction: Option<Direction>, text: &str) -> Option<Side> {
        let turn: fn(Side) -> Side = match direction? {
            Direction::From(side) => return Some(side),
            Direction::Stderr => return None,
            Direction::Sent => |side| side,
            Direction::Received => Side::other,
        };
        if !matches!(self.writer, Some((_, true))) {
            let method = string_member(raw(text), "method");
            let likely = if method.is_some() {
                Side::Client
            } else {
                Side::Server
            };
            self.writer = match method.as_deref().and_then(Side::sending) {
                Some(certain) => Some((turn(certain), true)),
                None => self.writer.or(Some((turn(likely), false))),
            };
        }
        self.writer.map(|(writer, _)| turn(writer))
    }
}
