//! A stream of good and bad lines with the places where it is cut: how one is made and saved.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use linewire_core::{Frame, Message, Parser};
use serde_json::{Value, json};

use crate::exit::Failure;
use crate::params;
use crate::recording::{self, Header, Record, Stream};

const LINES: usize = 60;

/// One line with its LF, and the offsets at which one write ends and the next begins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CutLine {
    pub bytes: Vec<u8>,
    pub cuts: Vec<usize>,
}

impl CutLine {
    /// The id, as JSON, if this is a good request. Only those have an id that starts with `good`,
    /// so a saved file needs nothing but its bytes to say which lines must be answered.
    pub fn good_id(&self) -> Option<String> {
        match Parser::default().strict(true).parse(self.text()) {
            Ok(Frame::Message(Message::Request { id, .. })) if id.text().starts_with("\"good") => {
                Some(id.text().to_owned())
            }
            _ => None,
        }
    }

    /// The line without its LF.
    pub fn text(&self) -> &[u8] {
        self.bytes.strip_suffix(b"\n").unwrap_or(&self.bytes)
    }
}

/// The bytes of each write.
pub fn writes(lines: &[CutLine]) -> Vec<Vec<u8>> {
    let mut writes = vec![Vec::new()];
    for line in lines {
        let mut start = 0;
        for end in line.cuts.iter().copied().map(Some).chain([None]) {
            let piece = &line.bytes[start..end.unwrap_or(line.bytes.len())];
            writes
                .last_mut()
                .expect("never empty")
                .extend_from_slice(piece);
            writes.extend(end.map(|_| Vec::new()));
            start += piece.len();
        }
    }
    writes.retain(|write| !write.is_empty());
    writes
}

/// The stream of this seed. `params` adds what the era needs to a request's params, and `method`
/// is a harmless one.
pub fn generate(seed: u64, method: &str, params: impl Fn(Value) -> Value) -> Vec<CutLine> {
    let mut rng = Rng::with_seed(seed);
    // Some streams have no bad line, so that a server which dies of one is still tested on cuts.
    let bad_share = [0, 10, 30, 60][(seed % 4) as usize];
    let lines = (0..LINES).map(|number| {
        let is_bad = number + 1 < LINES && rng.u8(..100) < bad_share;
        let id = format!(
            "{}-{number}{}",
            if is_bad { "bad" } else { "good" },
            words(&mut rng, 2)
        );
        let length = match rng.u8(..20) {
            0 => rng.usize(1000..20_000),
            choice => usize::from(choice / 2),
        };
        let params = params(json!({"_meta": {"note": words(&mut rng, length)}}));
        let request = request(&mut rng, &id, method, &params);
        let mut bytes = if is_bad {
            spoil(&mut rng, request)
        } else {
            request.into_bytes()
        };
        bytes.push(b'\n');
        let cuts = cuts(&mut rng, &bytes);
        CutLine { bytes, cuts }
    });
    lines.collect()
}

/// Text that is hard on a framer: characters of every length, line separators and JSON's marks.
fn words(rng: &mut Rng, count: usize) -> String {
    const WORDS: [&str; 14] = [
        "a",
        "word ",
        "é",
        "世界",
        "😀",
        "\u{2028}",
        "\u{85}",
        "\n",
        "\r",
        "\"",
        "\\",
        "{",
        "}",
        "\"id\":1,",
    ];
    (0..count)
        .map(|_| WORDS[rng.usize(..WORDS.len())])
        .collect()
}

/// A request with its members in any order, and with spaces at times.
fn request(rng: &mut Rng, id: &str, method: &str, params: &Value) -> String {
    let space = ["", "", " ", "\t "][rng.usize(..4)];
    let mut members = [
        ("jsonrpc", &json!("2.0")),
        ("id", &json!(id)),
        ("method", &json!(method)),
        ("params", params),
    ]
    .map(|(key, value)| format!("\"{key}\":{space}{value}"));
    rng.shuffle(&mut members);
    format!("{{{space}{}}}", members.join(&format!(",{space}")))
}

/// A line that no conforming client sends.
fn spoil(rng: &mut Rng, request: String) -> Vec<u8> {
    const OTHERS: [&str; 12] = [
        "",
        " \r",
        "oops",
        "null",
        "42",
        "\"text\"",
        "[]",
        "{}",
        "[1]",
        "Content-Length: 4000\r",
        r#"{"jsonrpc":"2.0","id":"bad","result":{}}"#,
        r#"{"jsonrpc":"2.0","id":{},"method":7}"#,
    ];
    let at = rng.usize(1..request.len());
    let (start, end) = request.as_bytes().split_at(at);
    match rng.u8(..10) {
        0 => start.to_vec(),
        1 => end.to_vec(),
        2 => [start, &[[0xff, 0xc3, 0, b'\r', b'"'][rng.usize(..5)]], end].concat(),
        3 => request.repeat(2).into(),
        4 => format!("\u{feff}{request}").into(),
        5 => request.replacen("\"2.0\"", "\"1.0\"", 1).into(),
        6 => format!("[{request}]").into(),
        7 => "[".repeat(rng.usize(1..5000)).into(),
        8 => (0..rng.usize(1..200))
            .map(|_| rng.u8(..))
            .filter(|byte| *byte != b'\n')
            .collect(),
        _ => OTHERS[rng.usize(..OTHERS.len())].into(),
    }
}

/// Cuts anywhere, inside a character, and on either side of the LF.
fn cuts(rng: &mut Rng, line: &[u8]) -> Vec<usize> {
    let mut cuts = Vec::from_iter((0..rng.usize(..3)).map(|_| {
        match rng.u8(..4) {
            0 => line.len(),
            1 => line.len() - 1,
            2 => line
                .iter()
                .rposition(|byte| byte & 0xc0 == 0x80)
                .unwrap_or(0),
            _ => rng.usize(..line.len()),
        }
    }));
    cuts.sort_unstable();
    cuts.dedup();
    cuts
}

/// Saves a stream as a recording of the client's side, with one record for each write.
pub fn save(lines: &[CutLine], path: &Path) -> io::Result<PathBuf> {
    let (mut file, path) = recording::create(path)?;
    let header = Header {
        linewire_recording: recording::VERSION,
        ..Header::default()
    };
    writeln!(file, "{}", json!(header))?;
    for write in writes(lines) {
        let text = write.strip_suffix(b"\n");
        let record = Record::of_bytes(0, Stream::Client, text.unwrap_or(&write), text.is_some());
        writeln!(file, "{}", json!(record))?;
    }
    Ok(path)
}

/// Reads what [`save`] wrote.
pub fn load(path: &str) -> Result<Vec<CutLine>, Failure> {
    let mut lines = Vec::<CutLine>::new();
    for (number, text) in (1..).zip(params::read_text(path)?.lines()) {
        if text.trim().is_empty() || number == 1 && text.contains("linewire_recording") {
            continue;
        }
        let record = serde_json::from_str::<Record>(text)
            .ok()
            .filter(|it| it.from == Some(Stream::Client));
        let write = record
            .and_then(|mut record| record.take_bytes().ok())
            .ok_or_else(|| {
                Failure::usage(format!(
                    "line {number} of {path} is not a record that --fuzz saved"
                ))
            })?;
        for piece in write.split_inclusive(|byte| *byte == b'\n') {
            match lines.last_mut().filter(|line| !line.bytes.ends_with(b"\n")) {
                Some(line) => line.bytes.extend_from_slice(piece),
                None => lines.push(CutLine {
                    bytes: piece.to_vec(),
                    cuts: Vec::new(),
                }),
            }
        }
        if let Some(line) = lines.last_mut() {
            line.cuts.push(line.bytes.len());
        }
    }
    match lines.last() {
        Some(last) if last.bytes.ends_with(b"\n") => Ok(lines),
        _ => Err(Failure::usage(format!(
            "{path} does not end with a whole line to send"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_saved_stream_comes_back_with_its_bytes_and_cuts() {
        let folder = tempfile::tempdir().unwrap();
        for seed in 0..8 {
            let lines = generate(seed, "ping", |params| params);
            assert_eq!(lines, generate(seed, "ping", |params| params));
            assert!(lines[LINES - 1].good_id().is_some());
            let path = save(&lines, &folder.path().join("stream.jsonl")).unwrap();
            assert!(writes(&load(path.to_str().unwrap()).unwrap()) == writes(&lines));
        }
    }
}
