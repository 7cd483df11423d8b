//! What each fuzz target checks. A target's `run` takes any bytes, and panics on a wrong result.

mod choices;
pub mod codec;
pub mod connection;
pub mod envelope;
mod generate;
pub mod lines_codec;
pub mod mcp;
mod reference;
pub mod splitter;

/// Checks one input.
pub type Oracle = fn(&[u8]);

/// Every target, by name.
pub const TARGETS: [(&str, Oracle); 6] = [
    ("codec", codec::run),
    ("connection", connection::run),
    ("envelope", envelope::run),
    ("lines_codec", lines_codec::run),
    ("mcp", mcp::run),
    ("splitter", splitter::run),
];

/// The text of an input that starts with `=`. Any other input is a series of choices.
fn literal(data: &[u8]) -> Option<&[u8]> {
    data.strip_prefix(b"=")
}

/// Panics as a user's code might, but past the hook with which libFuzzer reports a crash.
fn panic_quietly() -> ! {
    std::panic::resume_unwind(Box::new("on purpose"))
}
