//! The points on which protocols built on JSON-RPC differ.

use linewire_core::{Id, Raw};

/// The points on which protocols built on JSON-RPC differ.
///
/// A connection starts in its [`Config`](crate::Config)'s dialect, and a handler can
/// [switch](crate::Request::set_dialect) it.
///
/// ```
/// // What recent revisions of MCP want.
/// let dialect = linewire::Dialect::new().batches(false).null_id(false);
/// assert_ne!(dialect, linewire::Dialect::new());
///
/// // Plain JSON-RPC, in which no notification has a meaning of its own.
/// let plain = linewire::Dialect::new().without_cancellation().without_progress();
/// assert_eq!(
///     plain.cancellation("notifications/cancelled", "requestId"),
///     linewire::Dialect::new().without_progress(),
/// );
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Dialect {
    pub(crate) batches: bool,
    pub(crate) null_id: bool,
    pub(crate) errors_without_id: bool,
    pub(crate) cancellation: Option<Marker>,
    pub(crate) cancelled_code: Option<i64>,
    pub(crate) progress: Option<Marker>,
}

/// A notification that points at a call through one member of its params.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Marker {
    pub(crate) method: &'static str,
    pub(crate) member: &'static str,
}

impl Marker {
    pub(crate) fn target<'a>(&self, params: Option<Raw<'a>>) -> Option<Id<'a>> {
        params?.get(self.member).ok()??.as_id()
    }
}

impl Dialect {
    /// JSON-RPC 2.0, with MCP's `notifications/cancelled` and `notifications/progress`.
    pub const fn new() -> Self {
        Self {
            batches: true,
            null_id: true,
            errors_without_id: true,
            cancellation: Some(Marker {
                method: "notifications/cancelled",
                member: "requestId",
            }),
            cancelled_code: None,
            progress: Some(Marker {
                method: "notifications/progress",
                member: "progressToken",
            }),
        }
    }

    /// Whether batches are served, or refused with -32600.
    pub const fn batches(self, batches: bool) -> Self {
        Self { batches, ..self }
    }

    /// Whether an error for an unreadable id says `"id":null`, or has no id.
    pub const fn null_id(self, null_id: bool) -> Self {
        Self { null_id, ..self }
    }

    /// Whether a line whose id cannot be read is answered at all. It is reported either way.
    ///
    /// MCP up to 2025-06-18 requires a string or a number as the id of every error, so it has no
    /// legal answer to such a line. Without such errors, each request of a refused batch is
    /// answered by its own id.
    pub const fn errors_without_id(self, errors_without_id: bool) -> Self {
        Self {
            errors_without_id,
            ..self
        }
    }

    /// The notification that cancels a call, and the member of its params that holds the id.
    pub const fn cancellation(self, method: &'static str, member: &'static str) -> Self {
        Self {
            cancellation: Some(Marker { method, member }),
            ..self
        }
    }

    /// Every request is answered, even one that the peer has cancelled. The Agent Client Protocol
    /// and the Language Server Protocol want this, with the code -32800.
    ///
    /// The handler learns of the cancellation as usual, and whatever it still sends goes out. If
    /// it gives no answer, or the call had not started, the peer gets an error with this code.
    pub const fn answer_cancelled(self, code: i64) -> Self {
        Self {
            cancelled_code: Some(code),
            ..self
        }
    }

    /// No notification cancels a call, in either direction.
    pub const fn without_cancellation(self) -> Self {
        Self {
            cancellation: None,
            ..self
        }
    }

    /// The notification that reports progress, and the member of its params that holds the
    /// token. A call asks for progress by a member of that name in `params._meta`.
    pub const fn progress(self, method: &'static str, member: &'static str) -> Self {
        Self {
            progress: Some(Marker { method, member }),
            ..self
        }
    }

    /// No notification is taken as progress.
    pub const fn without_progress(self) -> Self {
        Self {
            progress: None,
            ..self
        }
    }
}

impl Default for Dialect {
    fn default() -> Self {
        Self::new()
    }
}
