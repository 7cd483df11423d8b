//! The one-call tests pass sound framers and parsers, and find each of a set of planted bugs.

mod codecs;
mod envelopes;
mod framers;

/// The message that `test` panics with, if it does.
fn report(test: impl FnOnce() + std::panic::UnwindSafe) -> Option<String> {
    let payload = std::panic::catch_unwind(test).err()?;
    Some(*payload.downcast::<String>().unwrap())
}
