//! A gateway with stdio on both sides: `gateway SERVER [ARGS...]`.
//!
//! `forward` passes each message on, in both directions, with its progress, its cancellation and
//! backpressure. The rest is for MCP's subscriptions, whose messages name a call by its id.

use std::collections::HashMap;
use std::process::{Command, ExitCode};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use linewire::{
    CallContext, Canceller, Config, Connection, Error, Event, EventLoop, Handler, Id, Launch,
    Notification, Peer, Raw, Request, Responder, Wire,
};

const CANCELLED: &str = "notifications/cancelled";
const LISTEN: &str = "subscriptions/listen";
const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

/// The client's subscriptions, by the id under which the server knows them.
type Subscriptions = Arc<Mutex<HashMap<u64, (CallContext, Canceller)>>>;

/// Each holds the peer on the other side.
struct FromClient(Peer, Subscriptions);
struct FromServer(Peer, Subscriptions);

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let mut arguments = std::env::args_os().skip(1);
    let mut command = Command::new(arguments.next().ok_or("usage: gateway SERVER [ARGS...]")?);
    command.args(arguments);

    // How many calls run, and for how long, is the business of the two ends.
    let config = Config::new()
        .running_limit(usize::MAX)
        .timeout(Duration::MAX)
        .grace_period(Duration::MAX);
    let (wire, client) = (
        Wire::stdio()?,
        Connection::server(config.clone().linger(true)),
    );
    let (mut event_loop, open) = (EventLoop::new()?, Subscriptions::default());
    let launch = Launch::new(command).config(config).inherit_stderr();
    let server = event_loop.launch(&launch, FromServer(client.peer().clone(), open.clone()))?;
    event_loop.add(wire, client, FromClient(server.peer().clone(), open));
    event_loop.run()?;

    let succeeded = server.close().status().is_some_and(|it| it.success());
    Ok(ExitCode::from(u8::from(!succeeded)))
}

impl Handler for FromClient {
    fn request(&mut self, request: Request<'_>) {
        if request.method() != LISTEN {
            return request.forward(&self.0);
        }
        let (server, open) = (self.0.clone(), self.1.clone());
        request.defer(move |responder| subscribe(&server, responder, open));
    }

    fn notification(&mut self, notification: Notification<'_>) {
        notification.forward(&self.0);
    }

    fn event(&mut self, event: Event<'_>) {
        // The server must see the end of the input while its last replies can still be passed on.
        if let Event::InputEnded | Event::Closed { .. } = event {
            self.0.close();
        }
    }
}

impl Handler for FromServer {
    fn request(&mut self, request: Request<'_>) {
        request.forward(&self.0);
    }

    fn notification(&mut self, notification: Notification<'_>) {
        let (method, params) = (notification.method(), notification.params());
        let tag = params.and_then(|params| match method {
            CANCELLED => params.get("requestId").ok()?,
            _ => subscription_id(params),
        });
        let Some((params, tag)) = params.zip(tag) else {
            return notification.forward(&self.0);
        };
        let number = tag.as_id().and_then(|id| id.as_u64());
        if let Some((call, upstream)) = number.and_then(|n| self.1.lock().unwrap().get(&n).cloned())
        {
            let text = replace(params, tag, call.id());
            call.notify(method, &Raw::new(&text, params.kernel())).ok();
            if method == CANCELLED {
                upstream.cancel();
            }
        }
    }

    fn event(&mut self, event: Event<'_>) {
        if let Event::Closed { .. } = event {
            self.0.close();
        }
    }
}

fn subscribe(server: &Peer, responder: Responder, open: Subscriptions) {
    let call = responder.context().clone();
    let request = server.request(LISTEN, &responder.params());
    let (number, still_open) = (request.id(), open.clone());
    let upstream = request.on_reply(move |outcome| {
        still_open.lock().unwrap().remove(&number);
        match outcome.map(|result| (result, subscription_id(result))) {
            Ok((result, Some(tag))) => {
                let text = replace(result, tag, responder.context().id());
                responder.reply(&Raw::new(&text, result.kernel()));
            }
            Ok((result, None)) => responder.reply(&result),
            Err(Error::Cancelled) => responder.abandon(),
            Err(error) => responder.fail(error),
        }
    });
    let subscription = (call.clone(), upstream.clone());
    open.lock().unwrap().insert(number, subscription);
    call.on_cancel(move || upstream.cancel());
}

/// MCP tags what belongs to a subscription with the id of the call that opened it.
fn subscription_id(payload: Raw<'_>) -> Option<Raw<'_>> {
    payload.get("_meta").ok()??.get(SUBSCRIPTION_ID).ok()?
}

/// The text of `payload`, with `id` in the place of `part`.
fn replace(payload: Raw<'_>, part: Raw<'_>, id: Id<'_>) -> String {
    let start = part.text().as_ptr().addr() - payload.text().as_ptr().addr();
    let (before, rest) = payload.text().split_at(start);
    [before, id.text(), &rest[part.text().len()..]].concat()
}
