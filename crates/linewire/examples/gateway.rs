//! A gateway with stdio on both sides: `gateway SERVER [ARGS...]`.
//!
//! Requests pass in both directions under new ids, and replies come back under the old ones, with
//! progress and cancellation. Payloads are validated but never decoded, so unknown members and
//! big integers arrive as they were sent.

use std::borrow::Cow;
use std::collections::HashMap;
use std::process::{Command, ExitCode};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use linewire::{
    CallContext, Canceller, Config, Connection, Error, Event, EventLoop, Handler, Id, Launch,
    Notification, Payload, Peer, Raw, Request, Responder, Wire,
};

const CANCELLED: &str = "notifications/cancelled";
const PROGRESS: &str = "notifications/progress";
const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

/// The `subscriptions/listen` calls in flight, by the id that we gave them.
type Subscriptions = Arc<Mutex<HashMap<u64, Subscription>>>;

#[derive(Clone)]
struct Subscription {
    call: CallContext,
    forwarded: Option<Canceller>,
}

/// Passes what arrives on one side to the other.
struct Forward {
    to: Arc<OnceLock<Peer>>,
    /// Those that we passed to the other side.
    opened: Subscriptions,
    /// Those that this side serves.
    served: Subscriptions,
}

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let mut arguments = std::env::args_os().skip(1);
    let mut command = Command::new(arguments.next().ok_or("usage: gateway SERVER [ARGS...]")?);
    command.args(arguments);

    // Timeouts and queueing are the business of the two ends. The backlog limit still holds.
    let config = Config::new()
        .timeout(Duration::MAX)
        .running_limit(usize::MAX);
    let wire = Wire::stdio()?;
    let (client, server) = (Arc::new(OnceLock::new()), Arc::new(OnceLock::new()));
    let (up, down) = (Subscriptions::default(), Subscriptions::default());
    let from_server = Forward {
        to: client.clone(),
        opened: up.clone(),
        served: down.clone(),
    };
    let from_client = Forward {
        to: server.clone(),
        opened: down,
        served: up,
    };

    let mut event_loop = EventLoop::new()?;
    let launch = Launch::new(command).config(config.clone()).inherit_stderr();
    let child = event_loop.launch(&launch, from_server)?;
    server.get_or_init(|| child.peer().clone());
    client.get_or_init(|| event_loop.add(wire, Connection::server(config), from_client));
    event_loop.run()?;

    let succeeded = child
        .close()
        .status()
        .is_some_and(|status| status.success());
    Ok(if succeeded {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

impl Forward {
    /// Passes on a notification that names a subscription by the id that we gave it.
    fn notify_subscriber(&self, method: &str, params: Raw<'_>, id: Raw<'_>) -> Result<(), Error> {
        let number = id.as_id().and_then(|id| id.as_u64());
        let found = number.and_then(|number| self.served.lock().unwrap().get(&number).cloned());
        let Some(Subscription { call, forwarded }) = found else {
            return Ok(());
        };
        let text = replace(params, id, call.id());
        let sent = call.notify(method, &Raw::new(&text, params.kernel()));
        if let (CANCELLED, Some(forwarded)) = (method, forwarded) {
            self.served
                .lock()
                .unwrap()
                .retain(|&key, _| Some(key) != number);
            forwarded.cancel();
        }
        sent
    }
}

impl Handler for Forward {
    fn request(&mut self, request: Request<'_>) {
        let (to, subscriptions) = (self.to.wait().clone(), self.opened.clone());
        let method = request.method().to_owned();
        request.defer(move |responder| forward_call(&to, &method, responder, subscriptions));
    }

    fn notification(&mut self, notification: Notification<'_>) {
        let (method, params) = (notification.method(), notification.params());
        let named_call = match method {
            CANCELLED => params.and_then(|params| params.get("requestId").ok()?),
            _ => params.and_then(subscription_id),
        };
        let sent = match params.zip(named_call) {
            None if method == CANCELLED => Ok(()),
            None => self.to.wait().notify(method, &params),
            // The engine has applied the cancellation of any other call, and `forward_call`
            // passes that on under the new id.
            Some((params, id)) => self.notify_subscriber(method, params, id),
        };
        if let Err(error @ (Error::Full | Error::Encode(_))) = sent {
            eprintln!("gateway: dropped {method:?}: {error}");
        }
    }

    fn event(&mut self, event: Event<'_>) {
        // The server must see the end of the input while its last replies can still be passed on.
        if let Event::InputEnded | Event::Closed { .. } = event {
            self.to.wait().close();
        }
    }
}

fn forward_call(to: &Peer, method: &str, responder: Responder, subscriptions: Subscriptions) {
    let call = responder.context().clone();
    let mut request = to.request(method, &responder.params().map(Payload::as_raw));
    let new_id = request.id();
    if method == "subscriptions/listen" {
        let subscription = Subscription {
            call: call.clone(),
            forwarded: None,
        };
        subscriptions.lock().unwrap().insert(new_id, subscription);
    }
    let progress_to = call.clone();
    request = request.on_progress(move |params| drop(progress_to.notify(PROGRESS, &params)));
    let opened = subscriptions.clone();
    let canceller = request.on_reply(move |outcome| {
        let listen = opened.lock().unwrap().remove(&new_id);
        match outcome {
            Ok(result) => {
                let text = match listen.zip(subscription_id(result)) {
                    Some((listen, id)) => Cow::Owned(replace(result, id, listen.call.id())),
                    None => Cow::Borrowed(result.text()),
                };
                responder.reply(&Raw::new(&text, result.kernel()));
            }
            Err(Error::Cancelled) => responder.abandon(),
            Err(error) => responder.fail(error),
        }
    });
    if let Some(subscription) = subscriptions.lock().unwrap().get_mut(&new_id) {
        subscription.forwarded = Some(canceller.clone());
    }
    call.on_cancel(move || canceller.cancel());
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
