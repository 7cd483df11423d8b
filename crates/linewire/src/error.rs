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
    Exited(Exit),
    /// The peer is not reading, and the output has reached its
    /// [limit](crate::Config::backlog_limit). Nothing was sent.
    Full,
    /// The reply was torn, too long or otherwise no valid response.
    BadReply(Problem),
    /// The params could not be encoded. Nothing was sent.
    Encode(Box<EncodeError>),
    /// The result does not fit the type that was asked for.
    Decode(DecodeError),
    /// A handler tried to wait on the thread of the loop. Use a callback there.
    WouldDeadlock,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rpc(error) => error.fmt(f),
            Self::Timeout => f.write_str("the call timed out"),
            Self::Cancelled => f.write_str("the call was cancelled"),
            Self::Closed => f.write_str("the connection is closed"),
            Self::Exited(exit) => exit.fmt(f),
            Self::Full => f.write_str("the output is full: the peer is not reading"),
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

impl From<DecodeError> for Error {
    fn from(error: DecodeError) -> Self {
        Self::Decode(error)
    }
}
