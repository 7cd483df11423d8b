//! Criterion benchmarks: `cargo bench -p linewire-benches --features criterion`.
//!
//! `LINEWIRE_BENCH_FILES` adds JSON Lines files or folders, separated as in `PATH`.

use std::hint::black_box;
use std::io::BufRead;

use criterion::{Criterion, Throughput};
use linewire_benches::corpus::Corpus;
use linewire_benches::shapes::Shape;
use linewire_benches::{contenders, replies};
use linewire_core::{Encoder, Kernel, Piece, Splitter};

const RING_BYTES: usize = 64 * 1024;

/// Both sides copy the input, as a read does.
fn split(criterion: &mut Criterion, corpus: &Corpus) {
    let mut group = criterion.benchmark_group(format!("split/{}", corpus.name));
    group.throughput(Throughput::Bytes(corpus.bytes.len() as u64));
    let mut splitter = Splitter::new(vec![0; RING_BYTES]);
    group.bench_function("linewire", |bencher| {
        bencher.iter(|| {
            let mut input = corpus.bytes.as_slice();
            while let Ok(count @ 1..) = std::io::Read::read(&mut input, splitter.spare()) {
                splitter.commit(count);
                while let Some(Piece::Line(bytes) | Piece::Partial(bytes)) = splitter.next_piece() {
                    black_box(bytes);
                }
            }
        });
    });
    group.bench_function("naive serde", |bencher| {
        bencher.iter(|| {
            let reader = std::io::BufReader::new(corpus.bytes.as_slice());
            reader.lines().for_each(|line| drop(black_box(line)));
        });
    });
}

fn envelope(criterion: &mut Criterion, corpus: &mut Corpus) {
    let mut group = criterion.benchmark_group(format!("envelope/{}", corpus.name));
    group.throughput(Throughput::Bytes(corpus.bytes.len() as u64));
    for mut contender in contenders::all(Kernel::detect()) {
        group.bench_function(contender.name, |bencher| {
            bencher.iter(|| (contender.pass)(&mut corpus.bytes).expect("every line parses"));
        });
    }
}

fn encode(criterion: &mut Criterion, shape: Shape) {
    let payloads = shape.payloads();
    let mut output = Vec::new();
    let len = replies::naive(&payloads, &mut output);
    let mut buffer = vec![0; 2 * len];
    let encoder = Encoder::default();
    assert_eq!(replies::linewire(encoder, &payloads, &mut buffer), len);

    let mut group = criterion.benchmark_group(format!("encode/{}", shape.name()));
    group.throughput(Throughput::Bytes(len as u64));
    group.bench_function("linewire", |bencher| {
        bencher.iter(|| replies::linewire(encoder, &payloads, black_box(&mut buffer)));
    });
    group.bench_function("naive serde", |bencher| {
        bencher.iter(|| replies::naive(&payloads, black_box(&mut output)));
    });
    group.bench_function("serde_json derived", |bencher| {
        bencher.iter(|| replies::derived(&payloads, black_box(&mut output)));
    });
}

fn main() -> std::io::Result<()> {
    let mut corpora = Corpus::standard()?;
    if let Some(paths) = std::env::var_os("LINEWIRE_BENCH_FILES") {
        let paths: Vec<_> = std::env::split_paths(&paths).collect();
        corpora.push(Corpus::read("files", &paths)?);
    }
    let mut criterion = Criterion::default().configure_from_args();
    for corpus in &mut corpora {
        split(&mut criterion, corpus);
        envelope(&mut criterion, corpus);
    }
    for shape in Shape::ALL {
        encode(&mut criterion, shape);
    }
    criterion.final_summary();
    Ok(())
}
