//! Encoding a reply of each shape, beside naive serde and serde_json at its best.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use linewire_benches::shapes::Shape;
use linewire_core::{Encoder, Id, SliceSink};
use serde::Serialize;
use serde_json::{Value, json};

/// Writes each payload as a result with linewire, and returns the bytes written.
fn linewire(encoder: Encoder, payloads: &[impl Serialize], output: &mut [u8]) -> usize {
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
fn naive(payloads: &[Value], output: &mut Vec<u8>) -> usize {
    output.clear();
    for payload in payloads {
        let reply = json!({ "jsonrpc": "2.0", "id": 1234, "result": payload });
        output.extend_from_slice(reply.to_string().as_bytes());
        output.push(b'\n');
    }
    output.len()
}

/// The same with serde_json at its best: a derived struct, written into a reused buffer.
fn derived(payloads: &[impl Serialize], output: &mut Vec<u8>) -> usize {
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

fn encode(criterion: &mut Criterion, shape: Shape) {
    let payloads = shape.payloads();
    let mut output = Vec::new();
    let len = naive(&payloads, &mut output);
    let mut buffer = vec![0; 2 * len];
    let encoder = Encoder::default();
    assert_eq!(linewire(encoder, &payloads, &mut buffer), len);

    let mut group = criterion.benchmark_group(format!("encode/{}", shape.name()));
    group.throughput(Throughput::Bytes(len as u64));
    group.bench_function("linewire", |bencher| {
        bencher.iter(|| linewire(encoder, &payloads, black_box(&mut buffer)));
    });
    group.bench_function("naive serde", |bencher| {
        bencher.iter(|| naive(&payloads, black_box(&mut output)));
    });
    group.bench_function("serde_json derived", |bencher| {
        bencher.iter(|| derived(&payloads, black_box(&mut output)));
    });
}

fn main() {
    let mut criterion = linewire_benches::criterion();
    for shape in Shape::ALL {
        encode(&mut criterion, shape);
    }
}
