//! Why a server's measurement is given up.

use std::io;

use crate::exit::Exit;

/// What went wrong with one server.
#[derive(Debug)]
pub struct Fault {
    /// The exit code that it calls for.
    pub exit: Exit,
    /// For the user. It may hold a server's text, not yet escaped.
    pub message: String,
}

impl Fault {
    /// The server wrote `line`, which it should not have.
    pub fn wrong(what: impl std::fmt::Display, line: &[u8]) -> Self {
        const SHOWN: usize = 300;
        let start = String::from_utf8_lossy(&line[..line.len().min(SHOWN)]);
        let more = if line.len() > SHOWN { "…" } else { "" };
        Self {
            exit: Exit::Fault,
            message: format!("{what}: {start}{more}"),
        }
    }

    /// The server did not start, died or did not answer in time.
    pub fn absent(message: impl Into<String>) -> Self {
        Self {
            exit: Exit::Server,
            message: message.into(),
        }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::absent(match error.kind() {
            io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset => {
                "the server closed its stdin".into()
            }
            _ => error.to_string(),
        })
    }
}
