//! Streams a price every millisecond, all on one thread.
//!
//! - `subscribe` sends `quote` notifications until `notifications/cancelled` names the request.
//! - `stats` returns the connection's counters.
//! - SIGTERM, Ctrl-C or the end of the input ends the server with status 0.
//!
//! A client that reads slowly gets the newest quote in place of those that it has missed.

use std::io;
use std::time::{Duration, SystemTime};

use linewire::{
    Config, Connection, Event, EventLoop, Handler, LocalConnection, LoopHandle, Registration,
    Request, Responder, RpcError, Wire,
};
use serde::Serialize;

fn main() -> io::Result<()> {
    // Whatever waits in the pipe goes stale there, so the pipe should be small.
    let wire = Wire::stdio()?.limit_output_buffer(4096);
    let config = Config::new().flush_timeout(Duration::from_millis(500));

    let event_loop = EventLoop::new()?;
    let handle = event_loop.handle();
    handle.close_on_signal()?;
    handle.add_with(wire, Connection::server(config), |this| Quotes {
        handle: handle.clone(),
        this,
        timer: None,
        subscriptions: Vec::new(),
        sequence: 0,
    });
    match event_loop.run() {
        // The client has stopped reading, and has missed nothing but quotes.
        Err(error) if error.kind() == io::ErrorKind::TimedOut => Ok(()),
        outcome => outcome,
    }
}

struct Quotes {
    handle: LoopHandle<'static>,
    this: LocalConnection<Self>,
    /// It runs only while somebody has subscribed, so an idle server sleeps.
    timer: Option<Registration>,
    subscriptions: Vec<Responder>,
    sequence: u64,
}

#[derive(Serialize)]
struct Quote<'a> {
    /// The id of the `subscribe` request.
    subscription: linewire::Id<'a>,
    sequence: u64,
    price: f64,
    /// Microseconds since 1970.
    time: u64,
}

impl Handler for Quotes {
    fn request(&mut self, request: Request<'_>) {
        match request.method() {
            "subscribe" => match request.try_defer() {
                Ok(responder) => self.subscribe(responder),
                Err(request) => request.fail(RpcError::internal("too many subscriptions")),
            },
            "stats" => {
                let counters = request.counters();
                request.reply(&counters);
            }
            _ => request.fail(RpcError::method_not_found()),
        }
    }

    fn event(&mut self, event: Event<'_>) {
        if let Event::InputEnded = event {
            for subscription in self.subscriptions.drain(..) {
                subscription.reply("ended");
            }
        }
    }
}

impl Quotes {
    fn subscribe(&mut self, responder: Responder) {
        self.subscriptions.push(responder);
        self.timer.get_or_insert_with(|| {
            let this = self.this.clone();
            self.handle.every(Duration::from_millis(1), move || {
                this.with(Self::tick);
            })
        });
    }

    /// It allocates nothing and takes no lock.
    fn tick(&mut self, connection: &mut Connection) {
        self.sequence += 1;
        let sequence = self.sequence;
        let price = (10_000.0 + 500.0 * (sequence as f64 / 1000.0).sin()).round() / 100.0;
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        // Sending fails once a subscription has been cancelled, and it is then dropped.
        self.subscriptions.retain(|responder| {
            let call = responder.context();
            let quote = Quote {
                subscription: call.id(),
                sequence,
                price,
                time: time.as_micros() as u64,
            };
            let mut sender = connection.sender().about(call);
            sender.notify_latest("price", "quote", &quote).is_ok()
        });
        if self.subscriptions.is_empty() {
            self.timer = None;
        }
    }
}
