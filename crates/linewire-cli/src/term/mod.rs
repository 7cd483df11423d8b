//! Output for people: colour, escaping, units and progress.
//!
//! Commands print with [`out!`], [`outln!`] and [`errln!`]. These never panic, and drop
//! colour unless the stream is a terminal (`NO_COLOR` and `CLICOLOR_FORCE` are honoured).
//! Text from a peer or a file goes through [`escape`], [`escape_block`] or [`json`] first.

/// Like `print!`.
macro_rules! out {
    ($($arg:tt)*) => { $crate::term::write_stdout(format_args!($($arg)*)) };
}

/// Like `println!`.
macro_rules! outln {
    () => { out!("\n") };
    ($($arg:tt)*) => { out!("{}\n", format_args!($($arg)*)) };
}

/// Like `eprintln!`.
macro_rules! errln {
    ($($arg:tt)*) => {
        $crate::term::write_stderr(format_args!("{}\n", format_args!($($arg)*)))
    };
}

mod escape;
mod paint;
mod progress;
mod units;

use std::fmt;
use std::io::{self, Write};
use std::sync::OnceLock;

pub use escape::{escape, escape_block, excerpt, json, to_json};
pub use paint::Paint;
pub use progress::Progress;
pub use units::{bytes, count, duration, plural};

/// The first failed write to stdout. Nothing is written after it.
static STDOUT_ERROR: OnceLock<io::Error> = OnceLock::new();

fn on_stdout(write: impl FnOnce() -> io::Result<()>) {
    if !stdout_is_closed()
        && let Err(error) = write()
    {
        let _ = STDOUT_ERROR.set(error);
    }
}

/// The body of [`out!`].
pub fn write_stdout(text: fmt::Arguments<'_>) {
    on_stdout(|| anstream::stdout().write_all(text.to_string().as_bytes()));
}

/// Writes bytes to stdout exactly as they are.
pub fn write_raw(bytes: &[u8]) {
    on_stdout(|| io::stdout().write_all(bytes));
}

/// The body of [`errln!`].
pub fn write_stderr(text: fmt::Arguments<'_>) {
    // There is nowhere left to report a failure.
    let _ = anstream::stderr().write_all(text.to_string().as_bytes());
}

/// Whether a write to stdout has failed, so that long work can stop early.
pub fn stdout_is_closed() -> bool {
    STDOUT_ERROR.get().is_some()
}

/// Flushes stdout and says whether output was lost. A reader that left (`| head`) is no error.
pub fn finish_stdout() -> Result<(), &'static io::Error> {
    on_stdout(|| io::stdout().flush());
    match STDOUT_ERROR.get() {
        Some(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
        _ => Ok(()),
    }
}
