//! The in-memory benchmark, as a library that your own parser or framer can join.
//!
//! The work is to split lines, check their UTF-8, and find the id, the method and the payload of
//! each. A contender is first checked on every line, and then timed by criterion.
//! `docs/benchmarks.md` has a whole example.

mod benchmark;
mod builtin;
mod contender;
mod findings;
mod input;
pub mod shapes;

pub use benchmark::{Benchmark, criterion};
pub use contender::{Contender, Line, Reads};
pub use findings::{Findings, Member};
pub use linewire_typed::Failure;

#[cfg(doctest)]
#[doc = include_str!("../../docs/benchmarks.md")]
struct Manual;
