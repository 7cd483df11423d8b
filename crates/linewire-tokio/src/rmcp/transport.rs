//! The transport over any wire.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{io, mem};

use linewire::{Diagnostic, Wire};
use linewire_core::{Encoder, Parser};
use rmcp::service::{RxJsonRpcMessage, ServiceRole, TxJsonRpcMessage};
use tokio::task::coop;
use tokio::time::Sleep;

use super::answers::Answers;
use super::outbox::{Outbox, written};
use super::{LAST_WORDS, TRIM_AFTER};
use crate::AsyncWireReader;
use crate::inbound::{DEFAULT_LINE_LIMIT, Inbound};
use crate::sink::put_line;

/// An rmcp transport, for either role, over a [`Wire`]. See [`stdio`](super::stdio).
pub struct WireTransport {
    /// `None` once the input has ended.
    input: Option<AsyncWireReader>,
    inbound: Inbound,
    trim_timer: Option<Pin<Box<Sleep>>>,
    /// The wait for what was said about bad lines to leave the process.
    farewell: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
    answers: Answers,
}

impl WireTransport {
    /// Creates a transport over `wire`. It needs a runtime, with I/O and time enabled, only once
    /// it is used.
    pub fn new(wire: Wire) -> Self {
        Self::open(Ok(wire))
    }

    /// Without a wire, the input has ended and every send fails.
    pub(super) fn open(wire: io::Result<Wire>) -> Self {
        let (input, output) = match wire.map(crate::split) {
            Ok((input, output)) => (Some(input), Ok(output)),
            Err(error) => (None, Err(error.kind())),
        };
        Self {
            input,
            inbound: Inbound::new(Parser::default(), DEFAULT_LINE_LIMIT),
            trim_timer: None,
            farewell: None,
            answers: Answers {
                outbox: Outbox::new(output),
                encoder: Encoder::default(),
                report: Box::new(Diagnostic::log),
                has_room: true,
                has_reported: false,
                last_error: None,
            },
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
        self.answers.report = Box::new(report);
        self
    }

    /// All state is in `self`, so a `receive` that is dropped loses nothing.
    pub(super) fn poll_receive<R: ServiceRole>(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Option<RxJsonRpcMessage<R>>> {
        loop {
            // Handlers and the writer get their turn, however much input is waiting.
            let budget = ready!(coop::poll_proceed(cx));
            let room = self.answers.outbox.poll_room(cx);
            // A server has no use for requests that it cannot answer. A client reads on, since
            // its server may be waiting for just that.
            if !R::IS_CLIENT && ready!(room).is_err() {
                return Poll::Ready(None);
            }
            self.answers.has_room = room.is_ready();
            match self.inbound.next() {
                Some(step) => {
                    budget.made_progress();
                    if let Some(message) = self.answers.step::<R>(step) {
                        return Poll::Ready(Some(message));
                    }
                }
                None if self.input.is_none() => return self.poll_farewell(cx).map(|()| None),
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
        let reader = &mut self.inbound.reader;
        match input.poll_with(cx, |wire| reader.read_from(wire)) {
            Poll::Ready(Ok(1..)) => {}
            // A peer that died can look like either, and the `Transport` trait has only one end.
            Poll::Ready(Ok(0) | Err(_)) => self.end_input(),
            Poll::Pending => {
                self.poll_trim(cx);
                return Poll::Pending;
            }
        }
        Poll::Ready(())
    }

    pub(super) fn end_input(&mut self) {
        self.input = None;
        self.inbound.reader.finish();
    }

    /// When the input ends during the handshake, rmcp gives up without closing the transport. The
    /// reason is then likely to be in a diagnostic or an error that is still on its way out.
    fn poll_farewell(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if mem::take(&mut self.answers.has_reported) {
            let last_error = self.answers.last_error.take();
            let logged = tokio::task::spawn_blocking(Diagnostic::flush_log);
            self.farewell = Some(Box::pin(async {
                if let Some(receipt) = last_error {
                    let _ = tokio::time::timeout(LAST_WORDS, receipt.wait()).await;
                }
                let _ = logged.await;
            }));
        }
        if let Some(farewell) = &mut self.farewell {
            ready!(farewell.as_mut().poll(cx));
            self.farewell = None;
        }
        Poll::Ready(())
    }

    fn poll_trim(&mut self, cx: &mut Context<'_>) {
        if !self.inbound.reader.has_spare_memory() {
            self.trim_timer = None;
            return;
        }
        let timer = self
            .trim_timer
            .get_or_insert_with(|| Box::pin(tokio::time::sleep(TRIM_AFTER)));
        if timer.as_mut().poll(cx).is_ready() {
            self.inbound.reader.trim();
            self.trim_timer = None;
        }
    }

    /// Writes what is queued and closes the output. The future does not need the transport.
    pub(super) fn close_output(&mut self) -> impl Future<Output = io::Result<()>> + use<> {
        self.answers.outbox.close()
    }
}

impl<R: ServiceRole> rmcp::transport::Transport<R> for WireTransport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<R>,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let Answers {
            outbox, encoder, ..
        } = &mut self.answers;
        written(outbox.push(|buffer| put_line(*encoder, buffer, &message)))
    }

    fn receive(&mut self) -> impl Future<Output = Option<RxJsonRpcMessage<R>>> + Send {
        poll_fn(|cx| self.poll_receive::<R>(cx))
    }

    async fn close(&mut self) -> io::Result<()> {
        let closed = self.close_output().await;
        poll_fn(|cx| self.poll_farewell(cx)).await;
        closed
    }
}

impl std::fmt::Debug for WireTransport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("WireTransport")
            .field("inbound", &self.inbound)
            .finish_non_exhaustive()
    }
}
