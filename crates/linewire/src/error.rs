//! Why a message could not be sent, or a call gave no result.

use std::fmt;

use linewire_core::EncodeError;

use crate::{DecodeError, Exit, Problem, RpcError};

/// Why a message could not be sent, or a call gave no result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Error {
    /// The peer answered with this error.
    Rpc(RpcError),
    /// No reply came in time. The call has been cancelled, and may have run.
    Timeout,
    /// The call was cancelled, or has already been answered.
    Cancelled,
    /// The connection is closed.
    Closed,
    /// The server's process has ended. A call in flight may have run.
    ///
    /// This error's text leaves out the server's stderr, since errors are often passed on to a
    /// peer. The [`Exit`] has it.
    Exited(Exit),
    /// Nothing was sent, because the peer is too far behind: the backlog is at its
    /// [limit](crate::Config::backlog_limit), or the call was still
    /// [held back](crate::Config::call_limit) when its own `max_timeout` passed.
    Full,
    /// The reply was torn, too long or otherwise no valid response.
    BadReply(Problem),
    /// The params could not be encoded. Nothing was sent.
    Encode(Box<EncodeError>),
    /// The result does not fit the type that was asked for.
    Decode(DecodeError),
    /// Something tried to wait on the thread that drives the connection. Use a callback there.
    WouldDeadlock,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rpc(error) => error.fmt(f),
            Self::Timeout => f.write_str("the call timed out"),
            Self::Cancelled => f.write_str("the call was cancelled"),
            Self::Closed => f.write_str("the connection is closed"),
            Self::Exited(exit) => exit.fmt_status(f),
            Self::Full => f.write_str("the peer is too far behind, so the message was never sent"),
            Self::BadReply(problem) => write!(f, "the reply is unusable: {problem}"),
            Self::Encode(error) => write!(f, "the message could not be encoded: {error}"),
            Self::Decode(error) => write!(f, "the result could not be decoded: {error}"),
            Self::WouldDeadlock => f.write_str("a handler cannot wait on the thread of the loop"),
        }
    }
}

impl std::error::Error for Error {}

impl From<EncodeError> for Error {
    fn from(error: EncodeError) -> Self {
        Self::Encode(Box::new(error))
    }
}

/// For passing on the failure of a call of our own: the peer's error as it is, else -32603.
impl From<Error> for RpcError {
    fn from(error: Error) -> Self {
        match error {
            Error::Rpc(error) => error,
            other => Self::internal(other.to_string()),
        }
    }
}

impl From<DecodeError> for Error {
    fn from(error: DecodeError) -> Self {
        Self::Decode(error)
    }
}
