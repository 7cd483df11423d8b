//! The exit codes that all commands share, and the error that ends a command.

use std::fmt::Display;
use std::process::ExitCode;

use crate::term::{self, Paint};

/// The table of exit codes in `--help`.
pub const HELP: &str = "\
Exit codes:
    0  success
    1  the work was done and found a fault: an error reply, a failed check, a bad line
    2  the command line is wrong, or a file cannot be read or written
    3  the server did not start, died or did not answer in time
  130  interrupted";

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// All went well.
    Success,
    /// The work was done and found a fault.
    Fault,
    /// The command line is wrong, or a file cannot be read or written.
    Usage,
    /// The server did not start, died or did not answer in time.
    Server,
    /// The user pressed Ctrl-C.
    Interrupted,
    /// A child's exit code, passed on.
    Code(u8),
}

impl Exit {
    /// The process's exit code.
    pub fn code(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::Fault => 1,
            Self::Usage => 2,
            Self::Server => 3,
            Self::Interrupted => 130,
            Self::Code(code) => code,
        }
    }
}

/// What every command returns.
pub type Outcome = Result<Exit, Failure>;

/// Why a command stopped early. It is printed on stderr, escaped, after `error:`.
#[derive(Debug)]
pub struct Failure {
    exit: Exit,
    message: String,
    notes: Vec<String>,
}

impl Failure {
    /// A failure with the given exit code.
    pub fn new(exit: Exit, message: impl Display) -> Self {
        Self {
            exit,
            message: message.to_string(),
            notes: Vec::new(),
        }
    }

    /// The user's input is at fault.
    pub fn usage(message: impl Display) -> Self {
        Self::new(Exit::Usage, message)
    }

    /// The server is at fault.
    pub fn server(message: impl Display) -> Self {
        Self::new(Exit::Server, message)
    }

    /// The user pressed Ctrl-C.
    pub fn interrupted() -> Self {
        Self::new(Exit::Interrupted, "interrupted")
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    /// Whether the user's input is at fault.
    pub fn is_usage(&self) -> bool {
        self.exit == Exit::Usage
    }

    /// Adds an indented line under the message.
    pub fn note(mut self, note: impl Display) -> Self {
        self.notes.push(note.to_string());
        self
    }
}

/// Reports how a command ended, and whether all of its output was written.
pub fn finish(outcome: Outcome) -> ExitCode {
    let written = term::finish_stdout()
        .map_err(|error| Failure::usage(format!("cannot write to stdout: {error}")));
    let exit = outcome
        .and_then(|exit| written.map(|()| exit))
        .unwrap_or_else(|failure| {
            // Later lines are indented, so that none can pass for a message of ours.
            let indented = |text| term::escape_block(text).replace('\n', "\n  ");
            errln!(
                "{} {}",
                "error:".bad(),
                indented(failure.message.trim_end())
            );
            for note in &failure.notes {
                errln!("  {}", indented(note));
            }
            failure.exit
        });
    ExitCode::from(exit.code())
}
