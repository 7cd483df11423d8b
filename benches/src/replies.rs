//! Ways to encode a reply for each payload.

use linewire_core::{Encoder, Id, SliceSink};
use serde::Serialize;
use serde_json::{Value, json};

/// Writes each payload as a result with linewire, and returns the bytes written.
///
/// # Panics
/// If `output` is too short.
pub fn linewire(encoder: Encoder, payloads: &[impl Serialize], output: &mut [u8]) -> usize {
    let id = Id::parse("1234").expect("a number is an id");
    let mut sink = SliceSink::new(output);
    for payload in payloads {
        encoder
            .result(&mut sink, id, payload)
            .expect("the output is long enough");
    }
    sink.written().len()
}

/// The same with a `json!` tree and a new string for each reply.
pub fn naive(payloads: &[Value], output: &mut Vec<u8>) -> usize {
    output.clear();
    for payload in payloads {
        let reply = json!({ "jsonrpc": "2.0", "id": 1234, "result": payload });
        output.extend_from_slice(reply.to_string().as_bytes());
        output.push(b'\n');
    }
    output.len()
}

/// The same with serde_json at its best: a derived struct, written into a reused buffer.
///
/// # Panics
/// If a payload cannot be serialized.
pub fn derived(payloads: &[impl Serialize], output: &mut Vec<u8>) -> usize {
    #[derive(Serialize)]
    struct Reply<T> {
        jsonrpc: &'static str,
        id: u64,
        result: T,
    }

    output.clear();
    for result in payloads {
        let reply = Reply {
            jsonrpc: "2.0",
            id: 1234,
            result,
        };
        serde_json::to_writer(&mut *output, &reply).expect("the payload serializes");
        output.push(b'\n');
    }
    output.len()
}
