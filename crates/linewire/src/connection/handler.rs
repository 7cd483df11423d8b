//! What the user of a connection implements.

use std::io;
use std::time::Duration;

use crate::{Diagnostic, Exit, Notification, Peer, Request, RpcError};

/// Receives what a connection's peer sends, in wire order. Only while requests have to wait do
/// cancellations, progress and replies go ahead of them.
///
/// Its methods run on the thread of the loop and must not block: slow work belongs behind
/// [`Request::defer`]. A panic in one costs only the message in hand.
///
/// A closure that takes a [`Request`] is a handler, and so is `()`, which serves nothing.
///
/// ```
/// use linewire::{Config, Connection, Handler, Notification, Request};
///
/// struct Counter(u64);
///
/// impl Handler for Counter {
///     fn notification(&mut self, _: Notification<'_>) {
///         self.0 += 1;
///     }
///
///     fn request(&mut self, request: Request<'_>) {
///         request.reply(&self.0);
///     }
/// }
///
/// let input = r#"{"jsonrpc":"2.0","method":"tick"}
/// {"jsonrpc":"2.0","method":"count","id":"a"}
/// "#;
/// let (mut connection, mut output) = (Connection::server(Config::new()), Vec::new());
/// connection.read_from(&mut input.as_bytes())?;
/// connection.process(&mut Counter(0), std::time::Instant::now());
/// connection.write_to(&mut output)?;
/// assert!(output.ends_with(b"\"result\":1}\n"));
/// # Ok::<(), std::io::Error>(())
/// ```
pub trait Handler {
    /// Serves a request. The default answers -32601.
    fn request(&mut self, request: Request<'_>) {
        request.fail(RpcError::method_not_found());
    }

    /// Takes a notification. A cancellation has already taken effect when it arrives here.
    fn notification(&mut self, notification: Notification<'_>) {
        let _ = notification;
    }

    /// Runs at the end of each [`process`](crate::Connection::process), after the messages of one
    /// read. A handler that queues work for other threads can wake them here, once for all of it.
    fn dispatched(&mut self) {}

    /// Takes a report of bad input. The default [logs](Diagnostic::log) it to stderr.
    fn diagnostic(&mut self, diagnostic: &Diagnostic) {
        diagnostic.log();
    }

    /// Takes a change in the life of the connection.
    fn event(&mut self, event: Event<'_>) {
        let _ = event;
    }
}

impl<F: FnMut(Request<'_>)> Handler for F {
    fn request(&mut self, request: Request<'_>) {
        self(request);
    }
}

impl Handler for () {}

/// A change in the life of a connection.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The connection is open: for the first time, or again after its server was restarted.
    #[non_exhaustive]
    Started {
        /// The handle for sending, which is the same after a restart.
        peer: &'a Peer,
        /// How often the server has been restarted.
        restarts: u32,
    },
    /// A server will get no more requests, and its grace period begins. Calls that never end by
    /// themselves, such as subscriptions, should be answered now.
    InputEnded,
    /// The launched server has ended. Its pending calls fail right after this event.
    #[non_exhaustive]
    Exited {
        /// How it ended.
        exit: &'a Exit,
        /// The backoff before it is started again; `None` if it will not be.
        restart_in: Option<Duration>,
    },
    /// The last event.
    #[non_exhaustive]
    Closed {
        /// The failure that closed the connection. A peer that goes away is none.
        error: Option<&'a io::Error>,
    },
}
