//! A transport as a `Sink` and a `Stream`, which rmcp takes without our knowing its types.

use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use futures_core::Stream;
use futures_core::future::BoxFuture;
use futures_sink::Sink;
use linewire::internal::rules::Side;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::outbox::{Outbox, Receipt, written};
use super::transport::WireTransport;

impl WireTransport {
    /// Gives the pair that a server of any rmcp from 1.0 takes as its transport.
    pub fn server_pair<T>(self) -> (MessageSink, MessageStream<T>) {
        self.pair(Side::Server)
    }

    /// Gives the pair that a client of any rmcp from 1.0 takes as its transport.
    pub fn client_pair<T>(self) -> (MessageSink, MessageStream<T>) {
        self.pair(Side::Client)
    }

    fn pair<T>(self, side: Side) -> (MessageSink, MessageStream<T>) {
        let sink = MessageSink {
            outbox: self.outbox().clone(),
            writing: None,
        };
        let stream = MessageStream {
            transport: self,
            side,
            message: PhantomData,
        };
        (sink, stream)
    }
}

/// The sending half of a pair. It writes each message as one whole line.
///
/// Flushing a request or a notification waits until it has been written. Flushing a response only
/// queues it, so that many leave in one write, unless the queue is full or the input has ended.
/// Queued responses are still written after the sink, or the runtime, has been dropped.
pub struct MessageSink {
    outbox: Arc<Outbox>,
    writing: Option<BoxFuture<'static, io::Result<()>>>,
}

impl MessageSink {
    fn wait_for(&mut self, receipt: Receipt) {
        self.outbox.note_sink_busy(true);
        self.writing = Some(Box::pin(written(receipt)));
    }

    fn poll_written(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Some(writing) = &mut self.writing else {
            return Poll::Ready(Ok(()));
        };
        let outcome = ready!(writing.as_mut().poll(cx));
        self.writing = None;
        self.outbox.note_sink_busy(false);
        Poll::Ready(outcome)
    }
}

impl<T: Serialize> Sink<T> for MessageSink {
    type Error = io::Error;

    fn poll_ready(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_written(cx)
    }

    fn start_send(mut self: Pin<&mut Self>, message: T) -> io::Result<()> {
        let queued = self.outbox.push(&message)?;
        if queued.is_routine_response {
            self.outbox.note_promise();
        } else {
            self.wait_for(queued.receipt);
        }
        Ok(())
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_written(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.outbox.close();
        if self.writing.is_none() {
            let receipt = self.outbox.last_receipt();
            self.wait_for(receipt);
        }
        self.poll_written(cx)
    }
}

impl fmt::Debug for MessageSink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MessageSink").finish_non_exhaustive()
    }
}

/// The receiving half of a pair. It gives each message as a `T`, and deals with bad lines itself.
#[derive(Debug)]
pub struct MessageStream<T> {
    transport: WireTransport,
    side: Side,
    message: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Stream for MessageStream<T> {
    type Item = T;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        let Self {
            transport, side, ..
        } = self.get_mut();
        transport.poll_receive(cx, *side, |_, line| serde_json::from_slice(line))
    }
}
