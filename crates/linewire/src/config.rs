//! The limits and settings of one connection.

use std::time::Duration;

use linewire_core::Kernel;

use crate::{Dialect, rules};

const RUNNING_LIMIT: usize = 1024;

/// The limits and settings of one connection. Each method names its default.
///
/// ```
/// use linewire::{Config, Connection};
///
/// let connection = Connection::server(Config::new().line_limit(1 << 20).strict(true));
/// assert!(connection.wants_read());
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Config {
    pub(crate) dialect: Dialect,
    pub(crate) kernel: Kernel,
    pub(crate) strict: bool,
    pub(crate) lossy_strings: bool,
    pub(crate) recover_glued_replies: bool,
    /// Unless the user has chosen, a connection on the process's own stdio turns it on.
    pub(crate) release_memory: Option<bool>,
    pub(crate) linger: bool,
    pub(crate) ring_size: usize,
    pub(crate) line_limit: usize,
    pub(crate) batch_limit: usize,
    pub(crate) output_limit: usize,
    pub(crate) backlog_limit: usize,
    pub(crate) running_limit: usize,
    pub(crate) waiting_limit: usize,
    call_limit: Option<usize>,
    pub(crate) stall_timeout: Duration,
    pub(crate) grace_period: Duration,
    pub(crate) flush_timeout: Duration,
    pub(crate) timeout: Duration,
    pub(crate) max_timeout: Duration,
}

impl Config {
    /// The defaults.
    pub fn new() -> Self {
        Self {
            dialect: Dialect::new(),
            kernel: Kernel::detect(),
            strict: false,
            lossy_strings: false,
            recover_glued_replies: false,
            release_memory: None,
            linger: false,
            ring_size: rules::RING_SIZE,
            line_limit: rules::LINE_LIMIT,
            batch_limit: 1024,
            output_limit: rules::OUTPUT_LIMIT,
            backlog_limit: rules::BACKLOG_LIMIT,
            running_limit: RUNNING_LIMIT,
            waiting_limit: 16 << 20,
            call_limit: None,
            stall_timeout: Duration::from_secs(30),
            grace_period: rules::GRACE_PERIOD,
            flush_timeout: rules::FLUSH_TIMEOUT,
            timeout: Duration::from_secs(60),
            max_timeout: Duration::from_secs(600),
        }
    }

    /// The dialect in which the connection starts. Default: [`Dialect::new`].
    pub fn dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    /// The SIMD kernel. Default: the fastest that this CPU has.
    pub fn kernel(self, kernel: Kernel) -> Self {
        Self { kernel, ..self }
    }

    /// Whether payloads are validated before dispatch, not only when read. Default: no.
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// Whether decoding params or a result turns a lone surrogate escape into U+FFFD, in place of
    /// failing. Default: no.
    pub fn lossy_strings(self, lossy_strings: bool) -> Self {
        Self {
            lossy_strings,
            ..self
        }
    }

    /// Whether a reply to a pending call is taken although text such as `Loading...` stands
    /// before it on its line. Default: no.
    pub fn recover_glued_replies(self, recover_glued_replies: bool) -> Self {
        Self {
            recover_glued_replies,
            ..self
        }
    }

    /// Whether the allocator is asked to return free memory to the system once large lines have
    /// stopped. With glibc that is `malloc_trim`, which walks the heap of the whole process.
    /// Default: only under [`serve_stdio`](crate::serve_stdio), where the server is the process.
    pub fn release_memory(self, release_memory: bool) -> Self {
        Self {
            release_memory: Some(release_memory),
            ..self
        }
    }

    /// The size of the input ring in bytes. Longer lines use a growing buffer. Default: 64 KiB.
    pub fn ring_size(self, ring_size: usize) -> Self {
        Self { ring_size, ..self }
    }

    /// The longest line that is read, in bytes. A longer one is refused. Default: 64 MiB.
    pub fn line_limit(self, line_limit: usize) -> Self {
        Self { line_limit, ..self }
    }

    /// The most messages in one batch. Default: 1,024.
    pub fn batch_limit(self, batch_limit: usize) -> Self {
        Self {
            batch_limit,
            ..self
        }
    }

    /// The bytes of unwritten replies at which a server lets further requests wait, and of
    /// unwritten output at which senders wait. Default: 1 MiB.
    pub fn output_limit(self, bytes: usize) -> Self {
        Self {
            output_limit: bytes.max(1),
            ..self
        }
    }

    /// The bytes of unsent messages at which a new call waits, and senders that never wait get
    /// [`Error::Full`](crate::Error::Full). It also bounds the requests that running calls hold,
    /// and the replies that unfinished batches hold. Default: 64 MiB.
    pub fn backlog_limit(self, bytes: usize) -> Self {
        Self {
            backlog_limit: bytes.max(1),
            ..self
        }
    }

    /// The most [deferred](crate::Request::defer) calls that run at once. Default: 1,024.
    pub fn running_limit(self, calls: usize) -> Self {
        Self {
            running_limit: calls.max(1),
            ..self
        }
    }

    /// The bytes of deferred calls that may wait for their turn to run. At this limit reading
    /// pauses, which slows the sender. Default: 16 MiB.
    pub fn waiting_limit(self, waiting_limit: usize) -> Self {
        Self {
            waiting_limit,
            ..self
        }
    }

    /// How long reading stays paused at the [waiting limit](Self::waiting_limit) while no call
    /// ends. The cancellation that would end one may be unread, so after this time reading goes on,
    /// and calls that do not fit are refused. While calls of our own wait for their replies, a
    /// tenth of this time applies. Default: 30 s.
    pub fn stall_timeout(self, stall_timeout: Duration) -> Self {
        Self {
            stall_timeout,
            ..self
        }
    }

    /// The most calls of our own that are in flight. Further ones are held back, and their
    /// [`timeout`](Self::timeout) starts when they are sent. Notifications and replies pass them.
    /// Default: 1,024, or the [running limit](Self::running_limit) if that is higher.
    pub fn call_limit(self, calls: usize) -> Self {
        Self {
            call_limit: Some(calls.max(1)),
            ..self
        }
    }

    pub(crate) fn most_calls_in_flight(&self) -> usize {
        self.call_limit
            .unwrap_or(self.running_limit.max(RUNNING_LIMIT))
    }

    /// How long calls may go on without any reply, once the connection starts to close.
    /// Default: 1.5 s.
    pub fn grace_period(self, grace_period: Duration) -> Self {
        Self {
            grace_period,
            ..self
        }
    }

    /// Whether a server whose input has ended goes on sending, although it has no call left, until
    /// it is [closed](crate::Peer::close) or the grace period ends. A forwarder needs this to pass
    /// on the last notifications of the other side. Default: no.
    pub fn linger(self, linger: bool) -> Self {
        Self { linger, ..self }
    }

    /// How long output may make no progress after the input has ended. Default: 5 s.
    pub fn flush_timeout(self, flush_timeout: Duration) -> Self {
        Self {
            flush_timeout,
            ..self
        }
    }

    /// How long our calls wait for a reply or progress; [`Duration::MAX`] is for ever.
    /// Default: 60 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// The age past which progress no longer keeps one of our calls alive. Default: 10 minutes.
    pub fn max_timeout(self, max_timeout: Duration) -> Self {
        Self {
            max_timeout,
            ..self
        }
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}
