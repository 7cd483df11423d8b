//! Checks every byte of every reply, and that each call gets exactly one.
//!
//! The first reply to each variant is parsed strictly and compared with the text that was
//! sent. It then becomes a template, and a later reply that equals it in all but the call's
//! number needs no parsing. Any other line gets the full check again.

use std::collections::VecDeque;

use linewire_core::{Frame, Id, JsonStr, Message, Parser, Raw};

use super::fault::Fault;
use super::template::{DIGITS, FIRST, Template, digits};
use super::workload::Workload;

const ANSWERED: u64 = u64::MAX;

/// The calls in flight, and what their replies look like.
#[derive(Debug)]
pub struct Verifier<'a> {
    workload: &'a Workload,
    parser: Parser,
    known: Vec<Template>,
    /// Whether the server copies its input, as `cat` does.
    mirror: bool,
    /// When each call from `oldest` on was sent, or `ANSWERED`.
    sent: VecDeque<u64>,
    oldest: u64,
    in_flight: u64,
}

impl<'a> Verifier<'a> {
    /// With no call made yet.
    pub fn new(workload: &'a Workload) -> Self {
        Self {
            workload,
            parser: Parser::default(),
            known: vec![Template::default(); workload.variants.len()],
            mirror: false,
            sent: VecDeque::new(),
            oldest: FIRST,
            in_flight: 0,
        }
    }

    /// Whether `line` ends the handshake. Banners and notifications before that are let pass.
    pub fn opens(&mut self, line: &[u8]) -> Result<bool, Fault> {
        if line == self.workload.opening.trim_end().as_bytes() {
            self.mirror = true;
            let requests = self.workload.variants.iter().map(|it| it.request.clone());
            self.known = requests.collect();
            return Ok(true);
        }
        match self.parser.parse(line) {
            Ok(Frame::Message(Message::Result { id, .. })) => Ok(id.as_u64() == Some(0)),
            Ok(Frame::Message(Message::Error { .. })) => {
                Err(Fault::wrong("the handshake was refused", line))
            }
            _ => Ok(false),
        }
    }

    /// Whether the server copies its input instead of answering.
    pub fn is_mirror(&self) -> bool {
        self.mirror
    }

    /// The next call's number.
    pub fn next(&self) -> u64 {
        self.oldest + self.sent.len() as u64
    }

    /// The calls that wait for a reply.
    pub fn in_flight(&self) -> u64 {
        self.in_flight
    }

    /// Says which replies are missing.
    pub fn missing(&self) -> String {
        match (self.in_flight, self.oldest) {
            (0, _) => "no reply to the handshake".into(),
            (1, id) => format!("no reply to call {id}"),
            (count, id) => format!("no reply to call {id} and {} more", count - 1),
        }
    }

    /// Enters the next calls, with the times that their latency counts from.
    pub fn sent(&mut self, times: impl Iterator<Item = u64>) {
        let before = self.sent.len();
        self.sent.extend(times);
        self.in_flight += (self.sent.len() - before) as u64;
    }

    /// Checks a line. If it answers a call, gives the time that was entered for it.
    pub fn line(&mut self, line: &[u8]) -> Result<Option<u64>, Fault> {
        let number = if self.is_known(line, self.oldest) {
            self.oldest
        } else {
            match self.examine(line) {
                Ok(Some(number)) => number,
                Ok(None) => return Ok(None),
                Err(what) => return Err(Fault::wrong(what, line)),
            }
        };
        if !(FIRST..self.next()).contains(&number) {
            return Err(Fault::wrong(NO_SUCH_CALL, line));
        }
        let slot = number.checked_sub(self.oldest);
        let time = slot.map(|at| std::mem::replace(&mut self.sent[at as usize], ANSWERED));
        if time.is_none_or(|time| time == ANSWERED) {
            return Err(Fault::wrong("a repeated reply", line));
        }
        self.in_flight -= 1;
        while self.sent.front() == Some(&ANSWERED) {
            self.sent.pop_front();
            self.oldest += 1;
        }
        Ok(time)
    }

    fn is_known(&self, line: &[u8], number: u64) -> bool {
        self.known[self.workload.index(number)].matches(line, number)
    }

    /// Finds the call that `line` rightly answers, if it is a reply.
    fn examine(&mut self, line: &[u8]) -> Result<Option<u64>, String> {
        let invalid = |invalid| format!("a line that is no message ({invalid})");
        let (id, result) = match self.parser.parse(line).map_err(invalid)? {
            Frame::Message(Message::Result { id, result, .. }) if !self.mirror => (id, result),
            Frame::Message(Message::Error { .. }) => return Err("an error reply".into()),
            Frame::Message(Message::Request { .. }) if !self.mirror => return Ok(None),
            Frame::Blank | Frame::Message(Message::Notification { .. }) => return Ok(None),
            _ if self.mirror => return Err("a wrong copy of a request".into()),
            _ => return Err("a batch".into()),
        };
        let number = id.as_u64().filter(|it| (FIRST..self.next()).contains(it));
        let number = number.ok_or(NO_SUCH_CALL)?;
        if !self.is_known(line, number) {
            self.parser.strict(true).parse(line).map_err(invalid)?;
            self.learn(line, id, number, result)?;
        }
        Ok(Some(number))
    }

    /// Checks a result in full, and keeps its line as the template of its variant.
    fn learn(&mut self, line: &[u8], id: Id, number: u64, result: Raw) -> Result<(), &'static str> {
        let members = result.get_many(["isError", "content", "resultType"]);
        let [is_error, content, kind] = members.map_err(|_| "a result that is no sound object")?;
        if is_error.is_some_and(|flag| !matches!(flag.text(), "false" | "null")) {
            return Err("a tool error");
        }
        if kind
            .and_then(|kind| kind.as_str())
            .is_some_and(|kind| kind == "input_required")
        {
            return Err("a request for input");
        }
        let index = self.workload.index(number);
        let digits = digits(number);
        let offset = |part: &str| part.as_ptr().addr() - line.as_ptr().addr();
        let mut stamp = None;
        if let Some(sent) = &self.workload.variants[index].text {
            let echoed = content
                .and_then(only_text)
                .ok_or("a reply without one text")?;
            let stamped = sent.len() >= DIGITS;
            let (start, rest) = match sent.get(DIGITS..) {
                Some(rest) if stamped => (&digits[..], rest),
                _ => (&[][..], &sent[..]),
            };
            let start = start.iter().map(|&digit| char::from(digit));
            let expected = self
                .workload
                .prefix
                .chars()
                .chain(start)
                .chain(rest.chars());
            if !echoed.chars().eq(expected) {
                return Err("a reply with the wrong text");
            }
            if stamped {
                // Only a number that stands there plainly, after a plain prefix, can be a hole.
                let token = echoed.as_json().text();
                match token[1..].strip_prefix(&self.workload.prefix) {
                    Some(text) if text.as_bytes().starts_with(&digits) => {
                        stamp = Some(offset(text));
                    }
                    _ => return Ok(()),
                }
            }
        }
        if id.text().as_bytes() == digits {
            self.known[index].set(line, offset(id.text()), stamp);
        }
        Ok(())
    }
}

const NO_SUCH_CALL: &str = "a reply to no call that was made";

/// The text of a content list that holds one text and nothing else.
fn only_text(content: Raw<'_>) -> Option<JsonStr<'_>> {
    let mut blocks = content.elements();
    let [kind, text] = blocks.next()?.ok()?.get_many(["type", "text"]).ok()?;
    let is_only_text = kind?.as_str()? == "text" && blocks.next().is_none();
    text?.as_str().filter(|_| is_only_text)
}
