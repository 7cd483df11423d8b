//! The outgoing half of a transport: whole lines, queued in order and written in batches.
//!
//! A line is queued before `send` returns and only one task writes, so dropping or racing send
//! futures cannot tear or interleave lines.

use std::io;
use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::BytesMut;
use linewire_core::EncodeError;
use tokio::io::AsyncWriteExt;
use tokio::sync::{Notify, SetOnce};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::TRIM_AFTER;
use crate::AsyncWireWriter;

/// With this much queued behind the batch being written, the outbox is full.
const FULL: usize = 4 << 20;
/// Buffers up to this size are kept while idle.
const MODEST: usize = 256 << 10;
/// Once the transport is closed, how long a write may make no progress.
const STALL: Duration = Duration::from_secs(2);

/// Set when a batch has been written, or has failed.
pub(super) type Receipt = Arc<SetOnce<Result<(), io::ErrorKind>>>;

pub(super) struct Outbox {
    shared: Arc<Shared>,
    /// The writer, until the first line starts its task.
    unused: Option<AsyncWireWriter>,
    task: Option<JoinHandle<io::Result<()>>>,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    /// The queue is no longer empty, or is closed.
    work: Notify,
    closed: SetOnce<()>,
}

#[derive(Default)]
struct Queue {
    lines: BytesMut,
    receipt: Receipt,
    failure: Option<io::ErrorKind>,
    /// The receiving task, which wants to hear of a failure, or of room.
    receiver: Option<Waker>,
}

impl Outbox {
    pub(super) fn new(writer: Result<AsyncWireWriter, io::ErrorKind>) -> Self {
        let shared = Arc::<Shared>::default();
        let unused = writer.map_err(|kind| shared.fail(kind)).ok();
        Self {
            shared,
            unused,
            task: None,
        }
    }

    /// Queues the line that `encode` writes. [`written`] tells what becomes of it.
    pub(super) fn push(
        &mut self,
        encode: impl FnOnce(&mut BytesMut) -> Result<(), EncodeError>,
    ) -> io::Result<Receipt> {
        if self.shared.closed.initialized() {
            return Err(io::Error::new(
                io::ErrorKind::NotConnected,
                "the transport is closed",
            ));
        }
        let mut queue = self.shared.lock();
        if let Some(kind) = queue.failure {
            return Err(kind.into());
        }
        let was_empty = queue.lines.is_empty();
        encode(&mut queue.lines)
            .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))?;
        let receipt = queue.receipt.clone();
        drop(queue);
        if let Some(writer) = self.unused.take() {
            self.task = Some(tokio::spawn(self.shared.clone().run(writer)));
        } else if was_empty {
            self.shared.work.notify_one();
        }
        Ok(receipt)
    }

    /// Ready while the outbox is not full. Either way, the task is woken if a write fails.
    pub(super) fn poll_room(&self, cx: &Context<'_>) -> Poll<Result<(), io::ErrorKind>> {
        let mut queue = self.shared.lock();
        if let Some(kind) = queue.failure {
            return Poll::Ready(Err(kind));
        }
        queue
            .receiver
            .get_or_insert_with(|| cx.waker().clone())
            .clone_from(cx.waker());
        if queue.lines.len() < FULL {
            Poll::Ready(Ok(()))
        } else {
            Poll::Pending
        }
    }

    /// Writes what is queued, then closes the output.
    pub(super) fn close(&mut self) -> impl Future<Output = io::Result<()>> + use<> {
        self.start_closing();
        let task = self.task.take();
        async {
            match task {
                Some(task) => task.await?,
                None => Ok(()),
            }
        }
    }

    fn start_closing(&mut self) {
        self.unused = None;
        let _ = self.shared.closed.set(());
        self.shared.work.notify_one();
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        self.start_closing();
    }
}

pub(super) async fn written(receipt: io::Result<Receipt>) -> io::Result<()> {
    Ok((*receipt?.wait().await)?)
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        // A `Serialize` impl that panics leaves no part of its line behind.
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn run(self: Arc<Self>, mut writer: AsyncWireWriter) -> io::Result<()> {
        let mut batch = BytesMut::new();
        while let Some(receipt) = self.next_batch(&mut batch).await {
            let result = self.write(&mut writer, &batch).await;
            let _ = receipt.set(result.as_ref().map_err(io::Error::kind).copied());
            if let Err(error) = result {
                self.fail(error.kind());
                return Err(error);
            }
            batch.clear();
        }
        Ok(())
    }

    /// Swaps the empty `batch` for the queued lines, once there are any. `None` is the end.
    async fn next_batch(&self, batch: &mut BytesMut) -> Option<Receipt> {
        loop {
            let closed = self.closed.initialized();
            let large = {
                let mut queue = self.lock();
                if !queue.lines.is_empty() {
                    mem::swap(batch, &mut queue.lines);
                    if batch.len() >= FULL {
                        queue.wake_receiver();
                    }
                    return Some(mem::take(&mut queue.receipt));
                }
                queue.lines.capacity().max(batch.capacity()) > MODEST
            };
            if closed {
                return None;
            } else if !large {
                self.work.notified().await;
            } else if timeout(TRIM_AFTER, self.work.notified()).await.is_err() {
                *batch = BytesMut::new();
                let mut queue = self.lock();
                queue.lines = BytesMut::from(&queue.lines[..]);
            }
        }
    }

    async fn write(&self, writer: &mut AsyncWireWriter, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match self.unless_stalled(writer.write(bytes)).await? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                count => bytes = &bytes[count..],
            }
        }
        self.unless_stalled(writer.flush()).await
    }

    /// Waits for `step` without limit while the transport is open, and for [`STALL`] after that.
    async fn unless_stalled<T>(&self, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        let stalled = async {
            self.closed.wait().await;
            tokio::time::sleep(STALL).await;
        };
        tokio::select! {
            biased;
            result = step => result,
            () = stalled => Err(io::Error::new(io::ErrorKind::TimedOut, "the peer has stopped reading")),
        }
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
    fn wake_receiver(&mut self) {
        if let Some(waker) = self.receiver.take() {
            waker.wake();
        }
    }
}
