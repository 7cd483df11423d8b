//! An MCP server under any messages: each request is answered once, and all output is valid.

mod client;
mod server;
mod shapes;

use std::time::Instant;

use linewire::{Config, Connection, Diagnostic, Event, Handler, Notification, Problem, Request};

use crate::choices::Choices;

/// In a line, this stands for the `requestState` that the server sent last, which cannot be guessed.
const LAST_STATE: &str = r#""$state""#;
/// Most faults show within a few lines, so only one session in sixteen may be a long one.
const MOST_LINES: [usize; 2] = [6, 24];

/// Checks one input: `=` and lines of any bytes, or choices from which a session is made.
pub fn run(data: &[u8]) {
    let lines = match crate::literal(data) {
        Some(text) => Vec::from_iter(text.split(|&byte| byte == b'\n').map(<[u8]>::to_vec)),
        None => {
            let choices = &mut Choices::new(data);
            let lines = (0..MOST_LINES[usize::from(choices.one_in(16))])
                .map_while(|id| (!choices.is_empty()).then(|| client::line(choices, id)));
            lines.collect()
        }
    };
    let (inner, run_queued) = server::SHARED.handler_without_threads();
    let mut session = Session {
        connection: Connection::server(Config::new().ring_size(4096)),
        handler: Watched {
            inner,
            log: shapes::Log::default(),
        },
        now: Instant::now(),
        output: Vec::new(),
    };
    for mut line in lines {
        if let Some(at) = memchr::memmem::find(&line, LAST_STATE.as_bytes()) {
            let state = session.handler.log.last_state.bytes();
            line.splice(at..at + LAST_STATE.len(), state);
        }
        line.push(b'\n');
        session.feed(&line);
        // Some calls are left in the queue, where a later line can cancel them.
        while line.len() % 4 != 0 && run_queued() {
            session.turn();
        }
    }
    session.connection.read_from(&mut std::io::empty()).unwrap();
    session.turn();
    while run_queued() {
        session.turn();
    }
    assert!(session.connection.is_closed(), "a call never ended");
    session.handler.log.finish();
}

struct Session<H> {
    connection: Connection,
    handler: Watched<H>,
    /// The clock stands still, so the grace period never ends.
    now: Instant,
    output: Vec<u8>,
}

impl<H: Handler> Session<H> {
    fn feed(&mut self, mut unread: &[u8]) {
        while !unread.is_empty() {
            assert!(self.connection.wants_read(), "the server stopped reading");
            self.connection.read_from(&mut unread).unwrap();
            self.turn();
        }
    }

    /// Runs the connection until it waits, and checks what it writes.
    fn turn(&mut self) {
        loop {
            self.connection.process(&mut self.handler, self.now);
            if !self.connection.wants_write()
                && self.connection.deadline().is_none_or(|at| at > self.now)
            {
                return;
            }
            self.output.clear();
            while self.connection.wants_write() {
                self.connection.write_to(&mut self.output).unwrap();
            }
            self.handler
                .log
                .output(str::from_utf8(&self.output).unwrap());
        }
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

    fn dispatched(&mut self) {
        self.inner.dispatched();
    }

    fn event(&mut self, event: Event<'_>) {
        self.inner.event(event);
    }
}
