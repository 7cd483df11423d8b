//! An MCP server under any messages: each request is answered once, and all output is valid.

mod client;
mod server;
mod shapes;

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use linewire::{Config, Connection, Diagnostic, Event, Handler, Notification, Problem, Request};

use crate::choices::Choices;

/// How long a handler on the pool may take before the server counts as hung.
const PATIENCE: Duration = Duration::from_secs(100);
const MOST_LINES: usize = 24;

/// Checks one input: `=` and lines of any bytes, or choices from which a session is made.
pub fn run(data: &[u8]) {
    let lines = match crate::literal(data) {
        Some(text) => Vec::from_iter(text.split(|&byte| byte == b'\n').map(<[u8]>::to_vec)),
        None => {
            let choices = &mut Choices::new(data);
            let lines = (0..MOST_LINES)
                .map_while(|id| (!choices.is_empty()).then(|| client::line(choices, id)));
            lines.collect()
        }
    };
    let mut handler = Watched {
        inner: server::shared().handler(),
        log: shapes::Log::default(),
    };
    let mut connection = Connection::server(Config::new().ring_size(4096));
    connection.set_waker(Waker::from(Arc::new(Unpark(thread::current()))));
    // The connection's clock stands still, so its grace period never ends.
    let now = Instant::now();
    let mut turn = |connection: &mut Connection| {
        connection.process(&mut handler, now);
        server::poll_tasks();
        let mut output = Vec::new();
        while connection.wants_write() {
            connection.write_to(&mut output).unwrap();
        }
        handler.log.output(str::from_utf8(&output).unwrap());
    };
    turn(&mut connection);
    for line in lines {
        let mut unread = &[&line[..], b"\n"].concat()[..];
        while !unread.is_empty() || !connection.wants_read() {
            if connection.wants_read() {
                connection.read_from(&mut unread).unwrap();
            }
            turn(&mut connection);
        }
        turn(&mut connection);
    }
    while !connection.is_closed() {
        assert!(now.elapsed() < PATIENCE, "a call never ended");
        if connection.wants_read() {
            connection.read_from(&mut std::io::empty()).unwrap();
        } else if connection.deadline().is_none_or(|at| at > now) {
            thread::park_timeout(PATIENCE);
        }
        turn(&mut connection);
    }
    server::drop_tasks();
    handler.log.finish();
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Logs what reaches the server's handler.
struct Watched<H> {
    inner: H,
    log: shapes::Log,
}

impl<H: Handler> Handler for Watched<H> {
    fn request(&mut self, request: Request<'_>) {
        self.log.request(&request);
        self.inner.request(request);
    }

    fn notification(&mut self, notification: Notification<'_>) {
        self.log.notification(&notification);
        self.inner.notification(notification);
    }

    fn diagnostic(&mut self, diagnostic: &Diagnostic) {
        self.log.has_panicked |= diagnostic.problem() == Problem::Panicked;
    }

    fn event(&mut self, event: Event<'_>) {
        self.inner.event(event);
    }
}
