//! A connection of the engine that has buffers in place of pipes.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io::BufRead;
use std::task::Poll;
use std::time::Instant;

use linewire::{Config, Connection};
use linewire_mcp::internal::Router;
use serde_json::Value;
use tokio::time::timeout_at;

pub(crate) struct MemoryConnection {
    connection: Connection,
    pub(crate) router: Router,
    input: VecDeque<u8>,
    output: VecDeque<u8>,
}

impl MemoryConnection {
    /// Dropping it cancels the calls that are still running.
    pub(crate) fn new(router: Router) -> Self {
        Self {
            connection: Connection::server(Config::new()),
            router,
            input: VecDeque::new(),
            output: VecDeque::new(),
        }
    }

    pub(crate) fn send(&mut self, message: &Value) {
        self.input.extend(format!("{message}\n").as_bytes());
    }

    /// Runs the server until it has written a line or has closed. A dropped future loses nothing.
    ///
    /// More output is taken only when all earlier lines have been received, so a slow client makes
    /// the server's senders wait, as a full pipe would.
    pub(crate) async fn receive(&mut self) -> Option<Vec<u8>> {
        while self.output.is_empty() {
            if !self.input.is_empty() {
                // It fails only while earlier lines wait to be processed.
                let _ = self.connection.read_from(&mut self.input);
            }
            self.connection.process(&mut self.router, Instant::now());
            while self.connection.wants_write() {
                self.connection.write_to(&mut self.output).ok()?;
            }
            if !self.output.is_empty() {
                break;
            } else if self.connection.is_closed() {
                return None;
            } else if self.input.is_empty() || !self.connection.wants_read() {
                self.wait_for_work().await;
            }
        }
        let mut line = Vec::new();
        self.output.read_until(b'\n', &mut line).ok()?;
        Some(line)
    }

    async fn wait_for_work(&mut self) {
        let deadline = self.connection.deadline();
        let work = poll_fn(|cx| {
            self.connection.set_waker(cx.waker().clone());
            match self.connection.deadline() {
                Some(due) if due <= Instant::now() => Poll::Ready(()),
                _ => Poll::Pending,
            }
        });
        match deadline {
            Some(deadline) => drop(timeout_at(deadline.into(), work).await),
            None => work.await,
        }
    }
}
