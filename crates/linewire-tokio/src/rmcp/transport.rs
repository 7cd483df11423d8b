//! The transport over any wire: when it reads, when it pauses and when it ends.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, io, mem};

use futures_core::future::BoxFuture;
use linewire::internal::rules::{FLUSH_TIMEOUT, LINE_LIMIT, Side};
use linewire::{Diagnostic, Wire, WireReader};
use linewire_core::Parser;
use tokio::task::{coop, spawn_blocking};
use tokio::time::{Instant, Sleep, sleep, timeout};

use super::dispatch::{Decode, Dispatcher};
use super::outbox::{Outbox, TRIM_AFTER, written};
use crate::inbound::Inbound;
use crate::io::split;
use crate::readiness::Registered;

/// How long the end of the input is held back for output that would explain it.
const EXPLANATION_WAIT: Duration = Duration::from_millis(500);
/// The most that a child which has exited can have left in its pipe: Linux's `pipe-max-size`.
const PIPE_BYTES: usize = 1 << 20;
/// How often a paused server looks whether its client has gone.
const PAUSE_CHECK: Duration = Duration::from_millis(250);

/// An rmcp transport, for either role, over a [`Wire`]. See [`stdio`](super::stdio).
pub struct WireTransport {
    /// `None` once the input has ended.
    input: Option<Registered<WireReader>>,
    inbound: Inbound,
    dispatcher: Dispatcher,
    trim_timer: Option<Pin<Box<Sleep>>>,
    pause: Option<Pause>,
    /// Finishes shortly after the peer's process has exited.
    exit: Option<BoxFuture<'static, ()>>,
    /// After `exit`, how many more bytes are read.
    bytes_left: Option<usize>,
    /// What has to finish before rmcp hears that the input has ended.
    before_end: Vec<BoxFuture<'static, ()>>,
    has_begun_to_end: bool,
}

/// The state of a server that does not read because its output is full.
struct Pause {
    timer: Pin<Box<Sleep>>,
    written_bytes: u64,
    has_hung_up: bool,
    /// The last time that the client was known to read, or to have its end open.
    client_seen: Instant,
}

impl WireTransport {
    /// Creates a transport over `wire`. It needs a runtime, with I/O and time enabled, only once
    /// it is used.
    pub fn new(wire: Wire) -> Self {
        Self::open(Ok(wire))
    }

    /// Without a wire, the input has ended and every send fails.
    pub(super) fn open(wire: io::Result<Wire>) -> Self {
        let (input, output) = match wire.map(split) {
            Ok((input, output)) => (Some(input.0), Ok(output)),
            Err(error) => (None, Err(error.kind())),
        };
        Self {
            input,
            inbound: Inbound::new(Parser::default(), LINE_LIMIT),
            dispatcher: Dispatcher::new(Outbox::new(output)),
            trim_timer: None,
            pause: None,
            exit: None,
            bytes_left: None,
            before_end: Vec::new(),
            has_begun_to_end: false,
        }
    }

    /// Sets the longest line that is read, in bytes. Default: 64 MiB. Call it before any reading.
    #[must_use]
    pub fn line_limit(mut self, bytes: usize) -> Self {
        self.inbound = Inbound::new(self.inbound.parser, bytes);
        self
    }

    /// Sets what is told of bad lines. It must not block. Default: [`Diagnostic::log`].
    #[must_use]
    pub fn on_diagnostic(mut self, report: impl FnMut(&Diagnostic) + Send + 'static) -> Self {
        self.dispatcher.report = Box::new(report);
        self
    }

    pub(super) fn outbox(&self) -> &Arc<Outbox> {
        &self.dispatcher.outbox
    }

    /// Ends both directions soon after `exit`, since a descendant that left the child's process
    /// group can hold the pipes open, and write to them, for ever.
    pub(super) fn end_after(&mut self, exit: impl Future<Output = ()> + Send + 'static) {
        self.exit = Some(Box::pin(async {
            exit.await;
            sleep(EXPLANATION_WAIT).await;
        }));
    }

    /// Holds the end of the input back for a moment, until `explanation` has left the process.
    pub(super) fn hold_end_for(&mut self, explanation: impl Future + Send + 'static) {
        self.hold_end(EXPLANATION_WAIT, explanation);
    }

    fn hold_end(&mut self, limit: Duration, until: impl Future + Send + 'static) {
        let wait = async move { drop(timeout(limit, until).await) };
        self.before_end.push(Box::pin(wait));
    }

    /// All state is in `self`, so a `receive` that is dropped loses nothing.
    pub(super) fn poll_receive<T>(
        &mut self,
        cx: &mut Context<'_>,
        side: Side,
        decode: Decode<T>,
    ) -> Poll<Option<T>> {
        if let Some(exit) = &mut self.exit
            && exit.as_mut().poll(cx).is_ready()
        {
            self.exit = None;
            self.bytes_left = Some(PIPE_BYTES);
            self.outbox().close_within(Duration::ZERO);
        }
        loop {
            // Handlers and the writer get their turn, however much input is waiting.
            let budget = ready!(coop::poll_proceed(cx));
            // A server has no use for requests that it cannot answer. A client reads on, since
            // its server may be waiting for just that.
            if side.pauses_for_output() {
                match self.outbox().poll_room(cx) {
                    Poll::Ready(Ok(())) => self.pause = None,
                    Poll::Ready(Err(_)) => return self.poll_end(cx).map(|()| None),
                    Poll::Pending => {
                        self.poll_paused(cx);
                        return Poll::Pending;
                    }
                }
            }
            if let Some(message) = self.dispatcher.next_failure(decode) {
                budget.made_progress();
                return Poll::Ready(Some(message));
            }
            match self.inbound.next() {
                Some(step) => {
                    budget.made_progress();
                    if let Some(message) = self.dispatcher.step(step, side, decode) {
                        return Poll::Ready(Some(message));
                    }
                }
                None if self.input.is_none() => return self.poll_end(cx).map(|()| None),
                None => {
                    drop(budget);
                    ready!(self.poll_read(cx));
                }
            }
        }
    }

    fn poll_read(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let Some(input) = &mut self.input else {
            return Poll::Ready(());
        };
        let read = |wire: &mut WireReader| self.inbound.reader.read_from(wire);
        let outcome = match self.bytes_left {
            None => input.poll(cx, read),
            Some(0) => Poll::Pending,
            Some(_) => input.attempt(read),
        };
        match (outcome, &mut self.bytes_left) {
            (Poll::Ready(Ok(1..)), None) => {}
            (Poll::Ready(Ok(count @ 1..)), Some(left)) => *left = left.saturating_sub(count),
            (Poll::Pending, None) => {
                self.poll_trim(cx);
                return Poll::Pending;
            }
            // A peer that died can look like an end or an error, and rmcp knows only one end.
            _ => {
                self.input = None;
                self.inbound.reader.finish();
            }
        }
        Poll::Ready(())
    }

    /// Fails the output when the client has closed its end and then read nothing for
    /// `FLUSH_TIMEOUT`. That failure wakes the task, and ends the input.
    fn poll_paused(&mut self, cx: &mut Context<'_>) {
        let outbox = &self.dispatcher.outbox;
        let pause = self.pause.get_or_insert_with(|| Pause {
            timer: Box::pin(sleep(PAUSE_CHECK)),
            written_bytes: 0,
            has_hung_up: false,
            client_seen: Instant::now(),
        });
        while pause.timer.as_mut().poll(cx).is_ready() {
            let now = Instant::now();
            pause.has_hung_up |= self.input.as_mut().is_none_or(Registered::has_hung_up);
            let before = mem::replace(&mut pause.written_bytes, outbox.written_bytes());
            if !pause.has_hung_up || before != pause.written_bytes {
                pause.client_seen = now;
            } else if now >= pause.client_seen + FLUSH_TIMEOUT {
                linewire::internal::log(
                    &"the peer has stopped reading, and replies were left unwritten",
                );
                self.dispatcher.has_reported = true;
                outbox.close_within(Duration::ZERO);
                pause.client_seen = now;
            }
            pause.timer.as_mut().reset(now + PAUSE_CHECK);
        }
    }

    /// Waits for what would be lost if the process exited now. rmcp does not close its transport
    /// when the input ends during the handshake, and never closes the sink of a pair.
    pub(super) fn poll_end(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if !mem::replace(&mut self.has_begun_to_end, true) {
            let has_promised = self.outbox().note_end_of_input();
            let output = written(self.outbox().last_receipt());
            if has_promised {
                self.hold_end(FLUSH_TIMEOUT, output);
            } else if self.dispatcher.has_reported {
                self.hold_end_for(output);
            }
            if self.dispatcher.has_reported {
                self.hold_end_for(spawn_blocking(Diagnostic::flush_log));
            }
        }
        self.before_end
            .retain_mut(|wait| wait.as_mut().poll(cx).is_pending());
        if self.before_end.is_empty() {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }

    fn poll_trim(&mut self, cx: &mut Context<'_>) {
        if !self.inbound.reader.has_spare_memory() {
            self.trim_timer = None;
            return;
        }
        let timer = self
            .trim_timer
            .get_or_insert_with(|| Box::pin(sleep(TRIM_AFTER)));
        if timer.as_mut().poll(cx).is_ready() {
            self.inbound.reader.trim();
            self.trim_timer = None;
        }
    }
}

impl fmt::Debug for WireTransport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WireTransport")
            .field("inbound", &self.inbound)
            .finish_non_exhaustive()
    }
}
