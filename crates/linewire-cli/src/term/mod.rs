//! Output for people: colour, escaping, tables, units and progress.
//!
//! Commands print with [`out!`], [`outln!`] and [`errln!`]. These never panic, and drop
//! colour unless the stream is a terminal (`NO_COLOR` and `CLICOLOR_FORCE` are honoured).
//! Text from a peer or a file goes through [`escape`], [`escape_block`] or [`json`] first.

/// Like `print!`.
macro_rules! out {
    ($($arg:tt)*) => { $crate::term::write_stdout(format!($($arg)*)) };
}

/// Like `println!`.
macro_rules! outln {
    () => { out!("\n") };
    ($($arg:tt)*) => { out!("{}\n", format_args!($($arg)*)) };
}

/// Like `eprintln!`.
macro_rules! errln {
    ($($arg:tt)*) => { $crate::term::write_stderr(format!("{}\n", format_args!($($arg)*))) };
}

mod escape;
mod layout;
mod output;
mod paint;

pub use escape::{escape, escape_block, excerpt, json, to_json};
pub use layout::{bytes, count, duration, plural, progress_bar, table};
pub use output::{finish_stdout, stdout_is_closed, write_raw, write_stderr, write_stdout};
pub use paint::Paint;
