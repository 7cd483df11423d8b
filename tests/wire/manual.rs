//! One connection whose reads, writes and clock a test moves by hand.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use linewire::{
    Config, Connection, Diagnostic, Handler, Notification, Peer, Problem, Request, Responder,
};
use linewire_tests::message::summary;

pub const SECOND: Duration = Duration::from_secs(1);

/// Answers `ping` and `blob` at once, and defers everything else, unless it forwards it all.
#[derive(Default)]
pub struct Recorder {
    running: Arc<Mutex<Vec<Responder>>>,
    pub forward_to: Option<Peer>,
    pub requests: usize,
    pub notified: Vec<String>,
    pub problems: Vec<Problem>,
}

impl Handler for Recorder {
    fn request(&mut self, mut request: Request<'_>) {
        self.requests += 1;
        if let Some(to) = &self.forward_to {
            return request.forward(to);
        }
        match request.method() {
            "ping" => request.reply("pong"),
            "blob" => {
                let [size]: [usize; 1] = request.decode().unwrap();
                request.reply(&"x".repeat(size));
            }
            _ => {
                let running = self.running.clone();
                request.defer(move |responder| running.lock().unwrap().push(responder));
            }
        }
    }

    fn notification(&mut self, notification: Notification<'_>) {
        self.notified.push(notification.method().into());
        if let Some(to) = &self.forward_to {
            notification.forward(to);
        }
    }

    fn diagnostic(&mut self, diagnostic: &Diagnostic) {
        self.problems.push(diagnostic.problem());
    }
}

pub struct Manual {
    pub connection: Connection,
    pub handler: Recorder,
    /// What the peer has written, from `read` on still in the pipe.
    input: Vec<u8>,
    read: usize,
    output: Vec<u8>,
    now: Instant,
}

impl Manual {
    pub fn server(config: Config) -> Self {
        Self::new(Connection::server(config))
    }

    pub fn client(config: Config) -> Self {
        Self::new(Connection::client(config))
    }

    fn new(connection: Connection) -> Self {
        let mut manual = Self {
            connection,
            handler: Recorder::default(),
            input: Vec::new(),
            read: 0,
            output: Vec::new(),
            now: Instant::now(),
        };
        manual.settle();
        manual
    }

    /// Reads and processes until nothing moves. It writes nothing.
    pub fn settle(&mut self) {
        for _ in 0..1_000_000 {
            self.connection.process(&mut self.handler, self.now);
            if self.connection.wants_read() && self.unread() > 0 {
                let mut unread = &self.input[self.read..];
                self.read += self.connection.read_from(&mut unread).unwrap();
            } else if self.connection.deadline().is_none_or(|at| at > self.now) {
                return;
            }
        }
        panic!("the connection spins");
    }

    pub fn unread(&self) -> usize {
        self.input.len() - self.read
    }

    pub fn send(&mut self, lines: impl IntoIterator<Item = String>) {
        for line in lines {
            writeln!(self.input, "{line}").unwrap();
        }
        self.settle();
    }

    pub fn end_input(&mut self) {
        assert_eq!(self.connection.read_from(&mut io::empty()).unwrap(), 0);
        self.settle();
    }

    /// Lets the peer read up to `bytes`, which `receive` gives with the rest.
    pub fn write(&mut self, bytes: usize) {
        let mut room = vec![0; bytes];
        let count = self.connection.write_to(&mut &mut room[..]).unwrap();
        self.output.extend(&room[..count]);
        self.settle();
    }

    pub fn pass(&mut self, time: Duration) {
        self.now += time;
        self.settle();
    }

    /// The responders of the calls that have started since this was last asked.
    pub fn started(&mut self) -> Vec<Responder> {
        std::mem::take(&mut self.handler.running.lock().unwrap())
    }

    /// Lets the peer read all that there is, and gives the summary of each line.
    pub fn receive(&mut self) -> Vec<String> {
        self.receive_text().lines().map(summary).collect()
    }

    pub fn receive_text(&mut self) -> String {
        self.settle();
        while self.connection.wants_write() {
            self.connection.write_to(&mut self.output).unwrap();
            self.settle();
        }
        String::from_utf8(std::mem::take(&mut self.output)).unwrap()
    }
}
