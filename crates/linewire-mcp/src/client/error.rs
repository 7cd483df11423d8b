//! Why a client got no result.

use std::sync::Arc;
use std::{fmt, io};

use linewire::{Exit, Payload, RpcError};

use crate::redaction::{hides_stderr, without_stderr};
use crate::types::InputRequired;

/// How many of the last lines of stderr a failed handshake shows.
const SHOWN_LINES: usize = 10;

/// Why a [`Client`](crate::Client) got no result. A tool that fails is not among these: see
/// [`ToolResult::is_error`](crate::ToolResult::is_error).
///
/// A server's stderr can hold secrets, and an error's text often ends up before a model. So
/// `Display` leaves it out, except for [`Handshake`](Self::Handshake), and
/// [`stderr_tail`](Self::stderr_tail) gives it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Error {
    /// The server answered with this error.
    Rpc(RpcError),
    /// The server needs input. Make the same call again, with
    /// [`answering`](crate::CallBuilder::answering).
    InputRequired(InputRequired),
    /// The server answered with a type of result that an extension of the protocol defines.
    #[non_exhaustive]
    Extension {
        /// The result's `resultType`.
        result_type: String,
        /// The whole result.
        result: Payload,
    },
    /// No reply came in time. The call has been cancelled, and may have run.
    Timeout,
    /// The server's process has ended. A call in flight may have run.
    Exited(Exit),
    /// The server did not answer the handshake in time. `Display` shows the end of its stderr,
    /// which often says why, except in a [`Failure`](crate::Failure).
    #[non_exhaustive]
    Handshake {
        /// The request that got no answer.
        method: &'static str,
        /// The end of what the server wrote to stderr.
        stderr_tail: Arc<str>,
    },
    /// The request never left, so it has not run: the server was too far behind, or did not become
    /// ready after a restart. This holds the cause.
    NotSent(Box<Error>),
    /// The system refused something: to start the server, a thread or a pipe.
    Io(Arc<io::Error>),
    /// The server broke the protocol, or shares no revision with this client.
    Protocol(String),
    /// Any other failure of the connection, or of encoding.
    Connection(linewire::Error),
}

impl Error {
    pub(super) const CLOSED: Self = Self::Connection(linewire::Error::Closed);
    pub(super) const FULL: Self = Self::Connection(linewire::Error::Full);
    pub(super) const CANCELLED: Self = Self::Connection(linewire::Error::Cancelled);

    /// The end of what the server wrote to stderr, if it has ended or ignored the handshake. It
    /// may hold control characters.
    pub fn stderr_tail(&self) -> Option<&str> {
        match self {
            Self::Exited(exit) => Some(exit.stderr_tail()),
            Self::Handshake { stderr_tail, .. } => Some(stderr_tail),
            Self::NotSent(cause) => cause.stderr_tail(),
            _ => None,
        }
    }

    /// Whether the server or the connection is gone.
    pub(super) fn is_gone(&self) -> bool {
        matches!(
            self,
            Self::Exited(_) | Self::Connection(linewire::Error::Closed)
        )
    }

    pub(super) fn not_sent(self) -> Self {
        Self::NotSent(Box::new(self))
    }

    pub(super) fn with_stderr(mut self, text: &str) -> Self {
        if let Self::Handshake { stderr_tail, .. } = &mut self {
            *stderr_tail = text.into();
        }
        self
    }

    pub(super) fn unencodable(error: linewire::EncodeError) -> Self {
        Self::Connection(error.into())
    }

    pub(super) fn unreadable(cause: impl fmt::Display) -> Self {
        Self::Protocol(format!("the server's result is not valid: {cause}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rpc(error) => error.fmt(f),
            Self::InputRequired(_) => f.write_str("the server needs input to finish the request"),
            Self::Extension { result_type, .. } => {
                let shown = format!("{result_type:.64}");
                write!(
                    f,
                    "the server's result is of the type {shown:?}, which an extension defines"
                )
            }
            Self::Timeout => linewire::Error::Timeout.fmt(f),
            Self::Exited(exit) => match exit.status() {
                Some(status) => write!(f, "the server ended ({status})"),
                None => f.write_str("the server ended"),
            },
            Self::Handshake {
                method,
                stderr_tail,
            } => {
                write!(f, "the server did not answer the handshake ({method})")?;
                if hides_stderr() {
                    Ok(())
                } else {
                    write_stderr(stderr_tail, f)
                }
            }
            Self::NotSent(cause) => {
                f.write_str("the request was never sent, since ")?;
                match **cause {
                    Self::Timeout => f.write_str("the server was not ready within its max_timeout"),
                    Self::Connection(linewire::Error::Full) => {
                        f.write_str("the server is too far behind")
                    }
                    _ => without_stderr(|| cause.fmt(f)),
                }
            }
            Self::Io(error) => error.fmt(f),
            Self::Protocol(text) => f.write_str(text),
            Self::Connection(error) => error.fmt(f),
        }
    }
}

fn write_stderr(tail: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let lines = Vec::from_iter(tail.trim_end().lines().rev().take(SHOWN_LINES));
    if !lines.is_empty() {
        f.write_str("; its stderr ends with:")?;
    }
    (lines.iter().rev()).try_for_each(|line| write!(f, "\n  {}", line.escape_debug()))
}

impl std::error::Error for Error {}

impl From<linewire::Error> for Error {
    fn from(error: linewire::Error) -> Self {
        match error {
            linewire::Error::Rpc(error) => Self::Rpc(error),
            linewire::Error::Timeout => Self::Timeout,
            linewire::Error::Exited(exit) => Self::Exited(exit),
            other => Self::Connection(other),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(Arc::new(error))
    }
}
