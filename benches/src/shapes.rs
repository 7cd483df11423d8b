//! Generated traffic, seeded, and varied enough that branches cannot be memorised.

use fastrand::Rng;
use linewire_typed::text::{phrase, source, word};
use serde_json::{Value, json};

/// The least size of each shape's input, which fits in a second-level cache as a fresh read does.
const CORPUS_BYTES: usize = 512 * 1024;

/// A kind of message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// 100 to 300 bytes.
    Small,
    /// 4 KiB of escaped source code, some of it CJK.
    Text,
    /// 4 KiB of nested objects.
    Rows,
    /// 256 KiB of base64.
    Blob,
}

/// Where the id stands among a message's members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdPlace {
    /// Before the payload.
    First,
    /// After the payload.
    Last,
}

impl Shape {
    /// Every shape.
    pub const ALL: [Self; 4] = [Self::Small, Self::Text, Self::Rows, Self::Blob];

    /// The name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Small => "small",
            Self::Text => "text",
            Self::Rows => "rows",
            Self::Blob => "blob",
        }
    }

    /// Payloads of this shape, the same ones each time.
    pub fn payloads(self) -> Vec<Value> {
        let mut rng = Rng::with_seed(self as u64);
        let mut bytes = 0;
        let payloads = std::iter::repeat_with(|| self.payload(&mut rng));
        let wanted = |payload: &Value| {
            let is_short = bytes < CORPUS_BYTES;
            bytes += payload.to_string().len();
            is_short
        };
        payloads.take_while(wanted).collect()
    }

    /// Requests and results of this shape, one a line.
    pub fn lines(self, place: IdPlace) -> String {
        let mut rng = Rng::with_seed(0);
        let line = |(index, payload)| {
            let id = match rng.u8(..8) {
                0 => json!(format!("call-{index}")),
                _ => json!(index),
            };
            let body = match rng.choice(["tools/call", "prompts/get", "", ""]) {
                Some("") | None => format!(r#""result":{payload}"#),
                Some(method) => format!(r#""method":"{method}","params":{payload}"#),
            };
            match place {
                IdPlace::First => format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},{body}}}\n"),
                IdPlace::Last => format!("{{{body},\"jsonrpc\":\"2.0\",\"id\":{id}}}\n"),
            }
        };
        self.payloads().into_iter().enumerate().map(line).collect()
    }

    fn payload(self, rng: &mut Rng) -> Value {
        match self {
            Self::Small => {
                let mut arguments = json!({ "text": phrase(rng, 32..150) });
                if rng.bool() {
                    arguments["limit"] = json!(rng.u32(..5000));
                }
                json!({ "name": word(rng), "arguments": arguments })
            }
            Self::Text => {
                let len = rng.usize(3500..4100);
                json!({ "content": [{ "type": "text", "text": source(rng, len) }] })
            }
            Self::Rows => json!({ "structuredContent": { "rows": rows(rng) } }),
            Self::Blob => {
                let data: String = (0..256 * 1024).map(|_| base64_digit(rng)).collect();
                json!({ "content": [{ "type": "image", "mimeType": "image/png", "data": data }] })
            }
        }
    }
}

fn base64_digit(rng: &mut Rng) -> char {
    match rng.u8(..64) {
        0 => '+',
        1 => '/',
        _ => rng.alphanumeric(),
    }
}

fn rows(rng: &mut Rng) -> Vec<Value> {
    let row = |_| {
        let tags: Vec<_> = (0..rng.usize(..4)).map(|_| word(rng)).collect();
        let mut row = json!({
            "id": rng.u32(..1_000_000),
            "name": phrase(rng, 4..24),
            "price": f64::from(rng.u32(..100_000)) / 100.0,
            "active": rng.bool(),
            "tags": tags,
            "owner": null,
        });
        if rng.bool() {
            let position = [rng.i16(-90..90), rng.i16(-180..180)];
            row["owner"] = json!({ "login": word(rng), "position": position });
        }
        row
    };
    (0..34).map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_have_the_stated_sizes() {
        let sizes = [100..301, 3500..5000, 3500..5000, 262_144..262_400];
        for (shape, size) in Shape::ALL.into_iter().zip(sizes) {
            for line in shape.lines(IdPlace::Last).lines() {
                assert!(size.contains(&line.len()), "{shape:?}: {}", line.len());
            }
        }
    }
}
