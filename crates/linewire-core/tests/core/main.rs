//! Tests of the public API. A name such as `e5_` refers to a wire case.

mod encoder;
mod envelope;
#[cfg(unix)]
mod guard_pages;
mod id_scanner;
mod ids;
mod payloads;
mod properties;
mod recordings;
mod splitter;
mod support;
