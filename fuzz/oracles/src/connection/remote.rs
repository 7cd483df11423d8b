//! The other end of the connection.

use super::ledger::{Asked, Ledger, Stage};
use crate::choices::Choices;

const METHODS: [&str; 8] = [
    "echo", "defer", "defer", "defer", "at once", "fail", "drop", "panic",
];
const PADDING: [usize; 8] = [0, 0, 0, 0, 30, 200, 5000, 40_000];
const SHORT_PADDING: [usize; 8] = [0, 0, 0, 0, 0, 0, 30, 200];
const JUNK: [&str; 4] = ["oops", "[info] ready", "}", "{\"a\":\"\u{8}\"}"];
/// Nothing more is sent past this many bytes.
const MOST_BYTES: usize = 100_000;

#[derive(Default)]
pub(super) struct Remote {
    sent: Vec<u8>,
    consumed: usize,
    lines: u64,
    has_hung_up: bool,
    padding: [usize; 8],
    most_requests: usize,
    pub(super) longest_line: usize,
}

/// One id in several spellings. Odd ones are strings.
fn spell(id: usize, spelling: usize) -> String {
    match (id % 2, spelling) {
        (0, 1) => format!("{id}.0"),
        (0, _) => id.to_string(),
        (_, 1) => format!(r#""\u0072{id}""#),
        _ => format!(r#""r{id}""#),
    }
}

impl Remote {
    pub(super) fn new(is_long: bool) -> Self {
        let (padding, most_requests) = if is_long {
            (PADDING, 150)
        } else {
            (SHORT_PADDING, 16)
        };
        Self {
            padding,
            most_requests,
            ..Self::default()
        }
    }

    /// Up to `most` bytes, of which there are none at EOF. `None` if a read would block.
    pub(super) fn unread(&self, most: usize) -> Option<&[u8]> {
        let unread = &self.sent[self.consumed..];
        (self.has_hung_up || !unread.is_empty()).then(|| &unread[..most.min(unread.len())])
    }

    pub(super) fn consume(&mut self, count: usize) {
        self.consumed += count;
    }

    pub(super) fn hang_up(&mut self, without_last_lf: bool) {
        if without_last_lf && !self.has_hung_up && self.consumed < self.sent.len() {
            self.sent.pop();
        }
        self.has_hung_up = true;
    }

    fn is_open(&self, ledger: &Ledger) -> bool {
        !self.has_hung_up && self.sent.len() < MOST_BYTES && ledger.asked.len() < self.most_requests
    }

    fn line(&mut self, line: &str) {
        self.sent.extend_from_slice(line.as_bytes());
        self.sent.push(b'\n');
        self.lines += 1;
        self.longest_line = self.longest_line.max(line.len());
    }

    pub(super) fn send(&mut self, choices: &mut Choices<'_>, ledger: &mut Ledger) {
        if !self.is_open(ledger) {
            return;
        }
        let line = match choices.below(32) {
            ..12 => self.request(choices, ledger, false),
            12..16 => cancellation(choices, ledger),
            16..18 => {
                let tag = choices.recent(ledger.asked.len()).unwrap_or(0);
                format!(r#"{{"jsonrpc":"2.0","method":"finish","params":[{tag}]}}"#)
            }
            18..24 => response(choices, ledger, &self.padding),
            24..26 => {
                let token = choices.recent(ledger.calls.len()).unwrap_or(0);
                let params = format!(r#"{{"progressToken":{token},"progress":1}}"#);
                format!(
                    r#"{{"jsonrpc":"2.0","method":"notifications/progress","params":{params}}}"#
                )
            }
            26..29 => {
                let members = (0..=choices.below(4)).map(|_| match choices.below(8) {
                    ..6 => self.request(choices, ledger, true),
                    6 => cancellation(choices, ledger),
                    _ => "3".into(),
                });
                format!("[{}]", Vec::from_iter(members).join(","))
            }
            29 => {
                ledger.junk_lines += 1;
                choices.pick(&JUNK).into()
            }
            30 => {
                let tag = ledger.asked.len();
                self.request(choices, ledger, false);
                let asked = &mut ledger.asked[tag];
                asked.is_torn = true;
                format!(
                    r#"{{"id":{},"method":"echo","params":[{tag},"#,
                    asked.id_json
                )
            }
            _ => return self.flood(choices, ledger),
        };
        self.line(&line);
    }

    /// Many requests of one kind, to fill every queue.
    fn flood(&mut self, choices: &mut Choices<'_>, ledger: &mut Ledger) {
        let (count, kind) = (choices.byte(), [0, choices.byte(), 5]);
        for _ in 0..count {
            if !self.is_open(ledger) {
                break;
            }
            let line = self.request(&mut Choices::new(&kind), ledger, false);
            self.line(&line);
        }
    }

    fn request(&self, choices: &mut Choices<'_>, ledger: &mut Ledger, is_batched: bool) -> String {
        let tag = ledger.asked.len();
        let reused = choices.one_in(6).then(|| choices.recent(tag)).flatten();
        let id = reused.map_or(tag, |earlier| ledger.asked[earlier].id);
        let method = choices.pick(&METHODS);
        let params = format!(r#"[{tag},"{}"]"#, "x".repeat(choices.pick(&self.padding)));
        let style = choices.below(4);
        let id_json = spell(id, style / 2);
        let line = if style.is_multiple_of(2) {
            format!(r#"{{"jsonrpc":"2.0","id":{id_json},"method":"{method}","params":{params}}}"#)
        } else {
            format!(r#"{{"method":"{method}","params":{params},"jsonrpc":"2.0","id":{id_json}}}"#)
        };
        ledger.asked.push(Asked {
            id,
            id_json,
            params,
            line: self.lines + 1,
            is_batched,
            is_torn: false,
            stage: Stage::Sent,
            responder: None,
            context: None,
        });
        line
    }
}

/// It may name the next request, which must then still be served.
fn cancellation(choices: &mut Choices<'_>, ledger: &Ledger) -> String {
    let tag = choices.recent(ledger.asked.len() + 1).unwrap();
    let id = ledger.asked.get(tag).map_or(tag, |asked| asked.id);
    let params = format!(
        r#"{{"requestId":{},"id":{id}}}"#,
        spell(id, choices.below(2))
    );
    format!(r#"{{"jsonrpc":"2.0","method":"notifications/cancelled","params":{params}}}"#)
}

/// A response that names its call in its payload too. It may be a second one, or be malformed.
fn response(choices: &mut Choices<'_>, ledger: &mut Ledger, padding: &[usize]) -> String {
    let number = choices.recent(ledger.calls.len()).map_or(0, |index| {
        ledger.calls[index].was_answered = true;
        ledger.calls[index].number
    });
    let id = if choices.one_in(4) {
        format!("\"{number}\"")
    } else {
        number.to_string()
    };
    let padding = "x".repeat(choices.pick(padding));
    match choices.below(6) {
        ..3 => format!(r#"{{"result":[{number},"{padding}"],"jsonrpc":"2.0","id":{id}}}"#),
        3 => format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":{number},"message":""}}}}"#),
        4 => format!(r#"{{"jsonrpc":"2.0","id":{id},"error":7}}"#),
        _ => format!(r#"{{"jsonrpc":"2.0","id":{id},"result":[{number},"#),
    }
}
