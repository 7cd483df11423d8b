//! The four kinds of message.

use crate::{Id, JsonStr, Raw};

/// One of JSON-RPC's four kinds of message, borrowed from its line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Message<'a> {
    /// A call that wants a reply.
    Request {
        /// What the reply must carry.
        id: Id<'a>,
        /// What is called.
        method: JsonStr<'a>,
        /// An object or an array; `None` if absent or `null`.
        params: Option<Raw<'a>>,
    },
    /// A call that wants no reply.
    Notification {
        /// What is called.
        method: JsonStr<'a>,
        /// An object or an array; `None` if absent or `null`.
        params: Option<Raw<'a>>,
    },
    /// The reply to a request that succeeded.
    Result {
        /// The request's id.
        id: Id<'a>,
        /// Any value.
        result: Raw<'a>,
    },
    /// The reply to a request that failed.
    Error {
        /// The request's id; `None` if absent or `null`.
        id: Option<Id<'a>>,
        /// The error member, whose shape is not checked.
        error: Raw<'a>,
    },
}

/// The variant of a [`Message`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// See [`Message::Request`].
    Request,
    /// See [`Message::Notification`].
    Notification,
    /// See [`Message::Result`].
    Result,
    /// See [`Message::Error`].
    Error,
}

impl<'a> Message<'a> {
    /// Which of the four this is.
    #[inline]
    pub fn kind(&self) -> Kind {
        match self {
            Self::Request { .. } => Kind::Request,
            Self::Notification { .. } => Kind::Notification,
            Self::Result { .. } => Kind::Result,
            Self::Error { .. } => Kind::Error,
        }
    }

    /// The id, if there is one.
    #[inline]
    pub fn id(&self) -> Option<Id<'a>> {
        match *self {
            Self::Request { id, .. } | Self::Result { id, .. } => Some(id),
            Self::Notification { .. } => None,
            Self::Error { id, .. } => id,
        }
    }

    /// The method of a request or a notification.
    #[inline]
    pub fn method(&self) -> Option<JsonStr<'a>> {
        match *self {
            Self::Request { method, .. } | Self::Notification { method, .. } => Some(method),
            Self::Result { .. } | Self::Error { .. } => None,
        }
    }

    /// The params, the result or the error.
    #[inline]
    pub fn payload(&self) -> Option<Raw<'a>> {
        match *self {
            Self::Request { params, .. } | Self::Notification { params, .. } => params,
            Self::Result {
                result: payload, ..
            }
            | Self::Error { error: payload, .. } => Some(payload),
        }
    }
}
