//! The in-memory contenders that choose their SIMD instructions when they are compiled, and so
//! need `-C target-cpu=native`. They join the benchmark as any other crate's contenders would.

#![allow(unsafe_code)]

mod simdjson;
mod sonic;

use std::process::ExitCode;

use linewire_benches::{Benchmark, Failure};

fn main() -> Result<ExitCode, Failure> {
    let contenders = sonic::contenders()
        .into_iter()
        .chain(simdjson::contenders()?);
    Ok(Benchmark::of(contenders.collect()).run())
}
