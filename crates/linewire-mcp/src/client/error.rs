//! Why a client got no result.

use std::sync::Arc;
use std::{fmt, io};

use linewire::{Exit, RpcError};

use crate::InputRequired;

/// Why a [`Client`](crate::Client) got no result. A tool that fails is not among these: see
/// [`ToolResult::is_error`](crate::ToolResult::is_error).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Error {
    /// The server answered with this error.
    Rpc(RpcError),
    /// The server needs input. Make the same call again, with
    /// [`answering`](crate::CallBuilder::answering).
    InputRequired(InputRequired),
    /// No reply came in time. The call has been cancelled, and may have run.
    Timeout,
    /// The server's process has ended. A call in flight may have run.
    Exited(Exit),
    /// The system refused something: to start the server, a thread or a pipe.
    Io(Arc<io::Error>),
    /// The server broke the protocol, or shares no revision with this client.
    Protocol(String),
    /// Any other failure of the connection, or of encoding.
    Connection(linewire::Error),
}

impl Error {
    pub(super) const CLOSED: Self = Self::Connection(linewire::Error::Closed);
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rpc(error) => error.fmt(f),
            Self::InputRequired(_) => f.write_str("the server needs input to finish the request"),
            Self::Timeout => linewire::Error::Timeout.fmt(f),
            Self::Exited(exit) => exit.fmt(f),
            Self::Io(error) => error.fmt(f),
            Self::Protocol(text) => f.write_str(text),
            Self::Connection(error) => error.fmt(f),
        }
    }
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
