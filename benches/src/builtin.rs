//! The contenders that need nothing but a default build of Rust.

use std::borrow::Cow;
use std::hint::black_box;
use std::io::{BufRead, BufReader, Read};

use linewire_core::{Frame, Parser, Piece, Splitter};
use linewire_typed::Failure;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use simd_json::{Buffers, INPUT_PADDING, Node, StaticNode, Tape};

use crate::contender::{Contender, Line, Reads};
use crate::findings::{Findings, Member};

/// The size of the engine's ring, by default.
const RING_BYTES: usize = 64 * 1024;

pub(crate) fn all() -> Vec<Contender> {
    let mut limit = Contender::parser("memchr", |line, _| {
        black_box(line);
        Ok(())
    });
    limit.is_checked = false;
    vec![
        linewire("linewire", Parser::default()),
        linewire("linewire strict", Parser::default().strict(true)),
        Contender::framer("naive serde", naive),
        Contender::parser("serde_json borrowed", borrowed),
        simd_json(),
        limit,
    ]
}

fn linewire(name: &str, parser: Parser) -> Contender {
    let parse = move |line: &[u8], findings: &mut Findings<'_>| match &parser.parse(line) {
        Ok(Frame::Message(message)) => {
            findings.add(
                message.id().map(|id| Member::Json(id.text())),
                message
                    .method()
                    .map(|method| Member::Json(method.as_json().text())),
                message
                    .payload()
                    .map(|payload| Member::Json(payload.text())),
            );
            Ok(())
        }
        Ok(_) => Err("it found no single message".into()),
        Err(invalid) => Err(Failure::from(invalid.to_string())),
    };
    let (mut ring, mut long_line) = (vec![0; RING_BYTES], Vec::new());
    Contender::framer(name, move |mut reads, findings| {
        if let Some(bytes) = reads.in_place() {
            let len = bytes.len();
            let mut splitter = Splitter::new(bytes);
            splitter.commit(len);
            while let Some(Piece::Line(line)) = splitter.next_piece() {
                parse(line, findings)?;
            }
            return Ok(());
        }
        let mut splitter = Splitter::new(&mut ring[..]);
        long_line.clear();
        while let count @ 1.. = reads.read(splitter.spare())? {
            splitter.commit(count);
            while let Some(piece) = splitter.next_piece() {
                match piece {
                    Piece::Line(line) if long_line.is_empty() => parse(line, findings)?,
                    Piece::Partial(bytes) => long_line.extend_from_slice(bytes),
                    Piece::Line(bytes) => {
                        long_line.extend_from_slice(bytes);
                        parse(&long_line, findings)?;
                        long_line.clear();
                    }
                }
            }
        }
        Ok(())
    })
}

fn naive(reads: Reads<'_>, findings: &mut Findings<'_>) -> Result<(), Failure> {
    for line in BufReader::new(reads).lines() {
        let message: Value = serde_json::from_str(&line?)?;
        let member = |name: &str| message.get(name).map(Member::from);
        let payload = ["params", "result", "error"].into_iter().find_map(member);
        findings.add(member("id"), member("method"), payload);
    }
    Ok(())
}

#[derive(Deserialize)]
struct Borrowed<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: Option<Method<'a>>,
    params: Option<&'a RawValue>,
    result: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

/// serde borrows a `Cow` only where it is a field's whole type.
#[derive(Deserialize)]
struct Method<'a>(#[serde(borrow)] Cow<'a, str>);

fn borrowed(line: Line<'_>, findings: &mut Findings<'_>) -> Result<(), Failure> {
    let message: Borrowed<'_> = serde_json::from_str(line.text()?)?;
    let payload = message.params.or(message.result).or(message.error);
    findings.add(
        message.id.map(|id| Member::Json(id.get())),
        message
            .method
            .as_ref()
            .map(|method| Member::Text(&method.0)),
        payload.map(|payload| Member::Json(payload.get())),
    );
    Ok(())
}

fn simd_json() -> Contender {
    let (mut copy, mut buffers, mut spare_tape) = (Vec::new(), Buffers::default(), None);
    Contender::parser("simd-json tape", move |line, findings| {
        // simd-json unescapes in place, so it works on a copy of the line.
        copy.clear();
        copy.extend_from_slice(line.bytes());
        copy.extend_from_slice(&[0; INPUT_PADDING]);
        let mut tape = spare_tape
            .take()
            .unwrap_or_else(Tape::<'static>::null)
            .reset();
        simd_json::fill_tape_padded(&mut copy, line.bytes().len(), &mut buffers, &mut tape)?;
        let (mut id, mut method, mut payload) = (None, None, None);
        // After the object's own node, each member is a key and then the nodes of its value.
        let mut nodes = &tape.0[1..];
        while let [Node::String(key), value, ..] = nodes {
            let (member, count) = match *value {
                Node::String(text) => (Member::Text(text), 0),
                Node::Static(StaticNode::I64(integer)) => (Member::Integer(integer.into()), 0),
                Node::Static(StaticNode::U64(integer)) => (Member::Integer(integer.into()), 0),
                Node::Static(StaticNode::F64(float)) => (Member::Float(float), 0),
                Node::Static(_) => (Member::Other, 0),
                Node::Object { count, .. } | Node::Array { count, .. } => (Member::Other, count),
            };
            match *key {
                "id" => id = Some(member),
                "method" => method = Some(member),
                "params" | "result" | "error" => payload = Some(member),
                _ => {}
            }
            nodes = &nodes[2 + count..];
        }
        findings.add(id, method, payload);
        spare_tape = Some(tape.reset());
        Ok(())
    })
}
