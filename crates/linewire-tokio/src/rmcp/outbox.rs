//! The outgoing half of a transport: whole lines, queued in order and written in batches.
//!
//! A line is queued before `push` returns and only one task writes, so dropping or racing send
//! futures cannot tear or interleave lines.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};
use std::{mem, thread};

use bytes::BytesMut;
use linewire::RpcError;
use linewire::internal::lock;
use linewire_core::{EncodeError, Encoder, ErrorId, Frame, Parser};
use serde::Serialize;
use tokio::io::AsyncWriteExt;
use tokio::sync::{Notify, SetOnce};
use tokio::time::{sleep_until, timeout};

use crate::io::AsyncWireWriter;
use crate::sink::{BufferSink, put_line};

/// How long the memory of large lines is kept for more of them.
pub(super) const TRIM_AFTER: Duration = Duration::from_secs(1);
/// With this much waiting behind the batch that is being written, a server pauses reading.
const PAUSE_AT: usize = 4 << 20;
/// With this much in responses waiting behind that batch, a client drops further requests.
const BACKLOG_AT: usize = 16 << 20;
/// About what rmcp holds for each message that waits, apart from the message's text.
const TASK_BYTES: usize = 4 << 10;
/// Buffers up to this size are kept while idle.
const KEPT_BYTES: usize = 256 << 10;
/// How long the output that is left at closing may take, in all.
const CLOSE_WAIT: Duration = Duration::from_secs(2);

/// Set when a batch has been written, or has failed.
pub(super) type Receipt = Arc<SetOnce<Result<(), io::ErrorKind>>>;

pub(super) async fn written(receipt: Receipt) -> io::Result<()> {
    Ok((*receipt.wait().await)?)
}

/// A line that has been queued.
pub(super) struct Queued {
    pub(super) receipt: Receipt,
    /// Whether it is a response, and both ends of the connection are keeping up.
    pub(super) is_routine_response: bool,
}

/// Dropping it closes it.
pub(super) struct Outbox(Arc<Shared>);

#[derive(Default)]
struct Shared {
    encoder: Encoder,
    parser: Parser,
    queue: Mutex<Queue>,
    /// The queue is no longer empty, or is closed.
    work: Notify,
    /// Set at closing, to the time at which unwritten output is given up.
    deadline: SetOnce<Instant>,
}

#[derive(Default)]
struct Queue {
    /// The wire, until the first line starts the task that writes to it.
    unused_wire: Option<AsyncWireWriter>,
    lines: BytesMut,
    /// The receipt for `lines`.
    receipt: Receipt,
    /// The receipt for the line that was queued last.
    last_receipt: Option<Receipt>,
    /// What the responses in `lines` cost, with their tasks.
    response_bytes: usize,
    held: Held,
    written_bytes: u64,
    input_ended: bool,
    /// Whether a sender has been told that a line was sent before it was written.
    has_promised: bool,
    failure: Option<io::ErrorKind>,
    /// The receiving task, which wants to hear of a failure, or of room.
    receiver: Option<Waker>,
}

/// The requests that were taken while the sink of a pair was busy. rmcp gives a sink one message
/// at a time, so their responses wait inside rmcp, where the queue's own size does not show them.
#[derive(Default)]
struct Held {
    sink_is_busy: bool,
    requests: usize,
    bytes: usize,
}

impl Outbox {
    pub(super) fn new(wire: Result<AsyncWireWriter, io::ErrorKind>) -> Self {
        let shared = Arc::<Shared>::default();
        match wire {
            Ok(wire) => shared.lock().unused_wire = Some(wire),
            Err(kind) => shared.fail(kind),
        }
        Self(shared)
    }

    pub(super) fn push(&self, message: &impl Serialize) -> io::Result<Queued> {
        self.push_with(|lines| put_line(self.0.encoder, lines, message))
    }

    pub(super) fn push_error(&self, id: ErrorId<'_>, error: &RpcError) -> io::Result<Queued> {
        self.push_with(|lines| self.0.encoder.error(&mut BufferSink::new(lines), id, error))
    }

    fn push_with(
        &self,
        encode: impl FnOnce(&mut BytesMut) -> Result<(), EncodeError>,
    ) -> io::Result<Queued> {
        if self.0.deadline.initialized() {
            let message = "the transport is closed";
            return Err(io::Error::new(io::ErrorKind::NotConnected, message));
        }
        let mut queue = self.0.lock();
        if let Some(kind) = queue.failure {
            return Err(kind.into());
        }
        let start = queue.lines.len();
        encode(&mut queue.lines)
            .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))?;
        let line = &queue.lines[start..queue.lines.len() - 1];
        let is_response = matches!(
            self.0.parser.parse(line),
            Ok(Frame::Message(message)) if message.method().is_none()
        );
        if is_response {
            queue.response_bytes += line.len() + TASK_BYTES;
            queue.held.release_one();
        }
        let queued = Queued {
            receipt: queue.receipt.clone(),
            is_routine_response: is_response && !queue.input_ended && !queue.is_full(),
        };
        if start == 0 {
            queue.last_receipt = Some(queued.receipt.clone());
            let wire = queue.unused_wire.take();
            drop(queue);
            match wire {
                Some(wire) => drop(tokio::spawn(Writer::new(self.0.clone(), wire).run())),
                None => self.0.work.notify_one(),
            }
        }
        Ok(queued)
    }

    /// Ready while a server may read on. Either way, the task is woken if a write fails.
    pub(super) fn poll_room(&self, cx: &Context<'_>) -> Poll<Result<(), io::ErrorKind>> {
        let mut queue = self.0.lock();
        if let Some(kind) = queue.failure {
            return Poll::Ready(Err(kind));
        }
        queue
            .receiver
            .get_or_insert_with(|| cx.waker().clone())
            .clone_from(cx.waker());
        if queue.is_full() {
            Poll::Pending
        } else {
            Poll::Ready(Ok(()))
        }
    }

    /// Whether a client has no room to answer another request.
    pub(super) fn is_backlogged(&self) -> bool {
        let queue = self.0.lock();
        queue.response_bytes + queue.held.waiting_bytes() >= BACKLOG_AT
    }

    /// Counts a request of `length` bytes that rmcp is about to get.
    pub(super) fn note_request(&self, length: usize) {
        let held = &mut self.0.lock().held;
        if held.sink_is_busy {
            held.requests += 1;
            held.bytes += length + TASK_BYTES;
        }
    }

    pub(super) fn note_sink_busy(&self, is_busy: bool) {
        let mut queue = self.0.lock();
        let was_full = queue.is_full();
        queue.held.sink_is_busy = is_busy;
        if was_full && !queue.is_full() {
            queue.wake_receiver();
        }
    }

    /// Notes that a line was called sent, so that the end of the runtime must not lose it.
    pub(super) fn note_promise(&self) {
        self.0.lock().has_promised = true;
    }

    /// Returns whether a line has ever been called sent before it was written.
    pub(super) fn note_end_of_input(&self) -> bool {
        let mut queue = self.0.lock();
        queue.input_ended = true;
        queue.has_promised
    }

    pub(super) fn written_bytes(&self) -> u64 {
        self.0.lock().written_bytes
    }

    /// The receipt for all that has been queued so far.
    pub(super) fn last_receipt(&self) -> Receipt {
        let receipt = self.0.lock().last_receipt.clone();
        receipt.unwrap_or_else(|| Arc::new(SetOnce::new_with(Some(Ok(())))))
    }

    /// Closes the output once what is queued has been written, or after [`CLOSE_WAIT`].
    pub(super) fn close(&self) {
        self.close_within(CLOSE_WAIT);
    }

    pub(super) fn close_within(&self, wait: Duration) {
        let _ = self.0.deadline.set(Instant::now() + wait);
        self.0.lock().unused_wire = None;
        self.0.work.notify_one();
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        self.close();
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        // A `Serialize` impl that panics leaves no part of its line behind.
        lock(&self.queue)
    }

    fn fail(&self, kind: io::ErrorKind) {
        let mut queue = self.lock();
        queue.failure = Some(kind);
        queue.lines = BytesMut::new();
        let _ = queue.receipt.set(Err(kind));
        queue.wake_receiver();
    }
}

impl Queue {
    fn is_full(&self) -> bool {
        self.lines.len() + self.held.waiting_bytes() >= PAUSE_AT
    }

    fn wake_receiver(&mut self) {
        if let Some(waker) = self.receiver.take() {
            waker.wake();
        }
    }
}

impl Held {
    fn waiting_bytes(&self) -> usize {
        if self.sink_is_busy { self.bytes } else { 0 }
    }

    fn release_one(&mut self) {
        if let Some(mean) = self.bytes.checked_div(self.requests) {
            self.bytes -= mean;
            self.requests -= 1;
        }
    }
}

/// The task that writes.
struct Writer {
    shared: Arc<Shared>,
    wire: AsyncWireWriter,
    batch: BytesMut,
    /// How much of `batch` has been written.
    position: usize,
    /// The receipt for `batch`, until it has been written and flushed.
    receipt: Option<Receipt>,
}

impl Writer {
    fn new(shared: Arc<Shared>, wire: AsyncWireWriter) -> Self {
        Self {
            shared,
            wire,
            batch: BytesMut::new(),
            position: 0,
            receipt: None,
        }
    }

    async fn run(mut self) {
        let shared = self.shared.clone();
        let overdue = async { sleep_until((*shared.deadline.wait().await).into()).await };
        let outcome = tokio::select! {
            biased;
            outcome = self.write_batches() => outcome,
            () = overdue => Err(io::ErrorKind::TimedOut.into()),
        };
        if let Err(error) = outcome {
            self.fail(error.kind());
        }
    }

    async fn write_batches(&mut self) -> io::Result<()> {
        while self.wait_for_batch().await {
            while self.position < self.batch.len() {
                let count = self.wire.write(&self.batch[self.position..]).await?;
                self.advance(count)?;
            }
            self.wire.flush().await?;
            self.settle(Ok(()));
        }
        Ok(())
    }

    /// Returns `false` when the outbox is closed and empty.
    async fn wait_for_batch(&mut self) -> bool {
        loop {
            let closed = self.shared.deadline.initialized();
            if self.take_batch() {
                return true;
            } else if closed {
                return false;
            }
            let capacity = self.shared.lock().lines.capacity();
            let work = self.shared.work.notified();
            if capacity.max(self.batch.capacity()) <= KEPT_BYTES {
                work.await;
            } else if timeout(TRIM_AFTER, work).await.is_err() {
                self.batch = BytesMut::new();
                let mut queue = self.shared.lock();
                queue.lines = BytesMut::from(&queue.lines[..]);
            }
        }
    }

    /// Swaps the written batch for the queued lines, if there are any.
    fn take_batch(&mut self) -> bool {
        let mut queue = self.shared.lock();
        if queue.lines.is_empty() {
            return false;
        }
        if queue.is_full() {
            queue.wake_receiver();
        }
        self.batch.clear();
        self.position = 0;
        mem::swap(&mut self.batch, &mut queue.lines);
        queue.response_bytes = 0;
        self.receipt = Some(mem::take(&mut queue.receipt));
        true
    }

    fn advance(&mut self, count: usize) -> io::Result<()> {
        if count == 0 {
            return Err(io::ErrorKind::WriteZero.into());
        }
        self.position += count;
        self.shared.lock().written_bytes += count as u64;
        Ok(())
    }

    fn settle(&mut self, outcome: Result<(), io::ErrorKind>) {
        if let Some(receipt) = self.receipt.take() {
            let _ = receipt.set(outcome);
        }
    }

    fn fail(&mut self, kind: io::ErrorKind) {
        self.settle(Err(kind));
        self.shared.fail(kind);
    }

    /// Writes what is left without the runtime.
    fn finish_blocking(&mut self, deadline: Instant) -> io::Result<()> {
        while self.receipt.is_some() || self.take_batch() {
            let wire = self.wire.0.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
            let step = match &self.batch[self.position..] {
                [] => wire.attempt(Write::flush).map_ok(|()| None),
                rest => wire.attempt(|wire| wire.write(rest)).map_ok(Some),
            };
            match step? {
                Poll::Ready(Some(count)) => self.advance(count)?,
                Poll::Ready(None) => self.settle(Ok(())),
                Poll::Pending if Instant::now() >= deadline => {
                    return Err(io::ErrorKind::TimedOut.into());
                }
                Poll::Pending => thread::sleep(Duration::from_millis(1)),
            }
        }
        Ok(())
    }
}

/// rmcp never closes the sink of a pair, and a runtime that ends drops its tasks. Responses that
/// the sink has called sent are written here in that case.
impl Drop for Writer {
    fn drop(&mut self) {
        let closing = self.shared.deadline.get().copied();
        let deadline = closing.unwrap_or_else(|| Instant::now() + CLOSE_WAIT);
        let has_promised = self.shared.lock().has_promised;
        let outcome = if has_promised {
            self.finish_blocking(deadline)
        } else {
            Ok(())
        };
        self.fail(outcome.map_or_else(|error| error.kind(), |()| io::ErrorKind::NotConnected));
    }
}
