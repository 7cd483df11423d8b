//! Writes the requests, and checks that each gets its right reply exactly once.
//!
//! Parsing every reply would take longer than the server takes to write it. So the first reply to
//! each different call is parsed and checked in full, and a later one passes if only its id
//! differs from that one. Any other reply is checked in full again.

use std::ops::Range;

use linewire_typed::Failure;
use linewire_typed::work::{self, Answer};
use serde_json::{Value, json};

/// Every id has as many digits as this one, so that replies to the same call are equally long.
const FIRST_ID: usize = 100_000_000;
const ID_DIGITS: usize = 9;

const CLIENT: &str = r#"{"name":"load","version":"1.0.0"}"#;

struct Variant {
    /// The request up to its id, which comes last as it does from the TypeScript SDK.
    request: String,
    answer: Answer,
    checked_reply: Vec<u8>,
}

pub struct Ledger {
    variants: Vec<Variant>,
    is_stateless: bool,
    answered: Vec<bool>,
    open: usize,
}

impl Ledger {
    pub fn new(tool: &str, revision: &str) -> Result<Self, Failure> {
        let is_stateless = revision == "2026-07-28";
        let key = "io.modelcontextprotocol";
        let meta = match is_stateless {
            true => format!(
                r#","_meta":{{"{key}/protocolVersion":"{revision}","{key}/clientInfo":{CLIENT},"{key}/clientCapabilities":{{}}}}"#
            ),
            false => String::new(),
        };
        let variant = |call: work::Call| Variant {
            request: format!(
                r#"{{"method":"tools/call","params":{{"name":"{tool}","arguments":{}{meta}}},"jsonrpc":"2.0","id":"#,
                call.arguments
            ),
            answer: call.answer,
            checked_reply: Vec::new(),
        };
        let calls = work::calls(tool).ok_or_else(|| format!("there is no tool named {tool}"))?;
        let variants = calls.into_iter().map(variant).collect();
        Ok(Self {
            variants,
            is_stateless,
            answered: Vec::new(),
            open: 0,
        })
    }

    /// The `initialize` request, in a revision that has one.
    pub fn handshake(&self) -> Option<String> {
        let params = format!(
            r#"{{"protocolVersion":"2025-11-25","capabilities":{{}},"clientInfo":{CLIENT}}}"#
        );
        let request =
            format!(r#"{{"jsonrpc":"2.0","id":0,"method":"initialize","params":{params}}}"#);
        (!self.is_stateless).then_some(request)
    }

    pub fn variants(&self) -> usize {
        self.variants.len()
    }

    /// The calls that have no reply yet.
    pub fn open(&self) -> usize {
        self.open
    }

    /// Appends the next request.
    pub fn request(&mut self, output: &mut Vec<u8>) {
        let number = self.answered.len();
        output.extend_from_slice(
            self.variants[number % self.variants.len()]
                .request
                .as_bytes(),
        );
        serde_json::to_writer(&mut *output, &(FIRST_ID + number))
            .expect("a vector takes any bytes");
        output.extend_from_slice(b"}\n");
        self.answered.push(false);
        self.open += 1;
    }

    /// Takes a reply, without its LF.
    pub fn reply(&mut self, line: &[u8]) -> Result<(), Failure> {
        let fail = |why: &str| format!("{why}: {:.400}", String::from_utf8_lossy(line));
        let (place, id) = find_id(line).ok_or_else(|| fail("a line answers no call"))?;
        let number = id - FIRST_ID;
        match self.answered.get_mut(number) {
            Some(answered @ false) => *answered = true,
            _ => return Err(fail("a reply has an id that is not in flight").into()),
        }
        self.open -= 1;
        let count = self.variants.len();
        let variant = &mut self.variants[number % count];
        if let Some(digits) = variant.checked_reply.get_mut(place.clone()) {
            digits.copy_from_slice(&line[place]);
        }
        if variant.checked_reply != line {
            if !is_right(
                &serde_json::from_slice(line)?,
                id,
                &variant.answer,
                self.is_stateless,
            ) {
                return Err(fail("a reply is wrong").into());
            }
            variant.checked_reply = line.to_vec();
        }
        Ok(())
    }
}

/// No tool's result has a member named `id`, and inside a string the quotes would be escaped.
fn find_id(line: &[u8]) -> Option<(Range<usize>, usize)> {
    let key = br#""id":"#;
    let start = line.windows(key.len()).position(|it| it == key)? + key.len();
    let place = start..start + ID_DIGITS;
    let id = str::from_utf8(line.get(place.clone())?)
        .ok()?
        .parse()
        .ok()?;
    (id >= FIRST_ID).then_some((place, id))
}

fn is_right(reply: &Value, id: usize, answer: &Answer, is_stateless: bool) -> bool {
    let result = &reply["result"];
    let parse = |text: &str| serde_json::from_str::<Value>(text).ok();
    let text = result["content"][0]["text"].as_str().unwrap_or_default();
    let holds_answer = match answer {
        Answer::Text(wanted) => text == wanted,
        Answer::Structured(json) => {
            parse(text) == parse(json) && result.get("structuredContent") == parse(json).as_ref()
        }
    };
    holds_answer
        && reply["jsonrpc"] == "2.0"
        && reply["id"] == id
        && result["content"] == json!([{"type": "text", "text": text}])
        && result["isError"] != true
        && (!is_stateless || result["resultType"] == "complete")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A ledger with two rounds of calls in flight, and the right reply to a call of the first kind.
    fn ledger() -> (Ledger, impl Fn(usize) -> String) {
        let mut ledger = Ledger::new("record", "2025-11-25").unwrap();
        (0..2 * ledger.variants()).for_each(|_| ledger.request(&mut Vec::new()));
        let Answer::Structured(json) = &ledger.variants[0].answer else {
            panic!("no structure")
        };
        let content = json!([{"type": "text", "text": json}]);
        let result = format!(r#"{{"content":{content},"structuredContent":{json}}}"#);
        let reply = move |number| {
            format!(
                r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#,
                FIRST_ID + number
            )
        };
        (ledger, reply)
    }

    #[test]
    fn a_right_reply_passes_once_and_only_under_its_own_id() {
        let (mut ledger, reply) = ledger();
        let again = ledger.variants();
        let verdicts =
            [0, 0, 1, again, 2 * again].map(|it| ledger.reply(reply(it).as_bytes()).is_ok());
        assert_eq!(verdicts, [true, false, false, true, false]);
    }

    #[test]
    fn a_wrong_reply_fails_also_after_a_right_one() {
        for (right, wrong) in [
            (r#""total":"#, r#""total":1"#),
            (r#"\"total\":"#, r#"\"total\":1"#),
            ("2.0", "1.0"),
        ] {
            let (mut ledger, reply) = ledger();
            ledger.reply(reply(0).as_bytes()).unwrap();
            let spoiled = reply(ledger.variants()).replacen(right, wrong, 1);
            assert!(ledger.reply(spoiled.as_bytes()).is_err(), "{spoiled}");
        }
    }
}
