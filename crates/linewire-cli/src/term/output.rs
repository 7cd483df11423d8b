//! Writes to stdout and stderr that never panic, and that Ctrl-C can abandon.

use std::io::{self, ErrorKind, Write};
use std::sync::{Arc, OnceLock};

use crate::interrupt;

/// The first failed write to each stream. Nothing is written to a stream after that.
static STDOUT_ERROR: OnceLock<io::Error> = OnceLock::new();
static STDERR_ERROR: OnceLock<io::Error> = OnceLock::new();

fn attempt(
    failed: &OnceLock<io::Error>,
    write: impl Fn() -> io::Result<()> + Send + Sync + 'static,
) {
    if failed.get().is_some() {
        return;
    }
    // A command that catches Ctrl-C would otherwise ignore it while its reader is not reading.
    let write = Arc::new(write);
    let shared = Arc::clone(&write);
    let written = match interrupt::is_caught().then(|| interrupt::abandonable(move || shared())) {
        Some(Ok(written)) => written.unwrap_or(Err(ErrorKind::BrokenPipe.into())),
        None | Some(Err(_)) => write(),
    };
    if let Err(error) = written {
        let _ = failed.set(error);
    }
}

/// The body of `out!`.
pub fn write_stdout(text: String) {
    attempt(&STDOUT_ERROR, move || {
        anstream::stdout().write_all(text.as_bytes())
    });
}

/// Writes bytes to stdout exactly as they are.
pub fn write_raw(bytes: Vec<u8>) {
    attempt(&STDOUT_ERROR, move || io::stdout().write_all(&bytes));
}

/// The body of `errln!`.
pub fn write_stderr(text: String) {
    attempt(&STDERR_ERROR, move || {
        anstream::stderr().write_all(text.as_bytes())
    });
}

/// Whether a write to stdout has failed, so that long work can stop early.
pub fn stdout_is_closed() -> bool {
    STDOUT_ERROR.get().is_some()
}

/// Flushes stdout and says whether output was lost. A reader that left (`| head`) is no error.
pub fn finish_stdout() -> Result<(), &'static io::Error> {
    attempt(&STDOUT_ERROR, || io::stdout().flush());
    match STDOUT_ERROR.get() {
        Some(error) if error.kind() != ErrorKind::BrokenPipe => Err(error),
        _ => Ok(()),
    }
}
