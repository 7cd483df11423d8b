//! Who on one connection wants to hear of changes: a legacy session, and modern listeners.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use linewire::{CallContext, Id, Peer, Request, Responder, RpcError};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::revision::{MAX_URI, meta};
use crate::{Change, Filter, lock};

const MAX_LISTENERS: usize = 64;
/// For a legacy session, and for each listener.
const MAX_URIS: usize = 4096;
/// The largest `subscriptions/listen`, in bytes of params.
const MAX_LISTEN_BYTES: usize = 256 * 1024;

/// Nothing here blocks: a client that does not read must not hold up whoever makes a change.
#[derive(Default)]
pub(super) struct Audience(Mutex<State>);

#[derive(Default)]
struct State {
    session: Option<(Peer, Filter)>,
    listeners: Vec<Listener>,
    dismissed: bool,
}

struct Listener {
    responder: Responder,
    filter: Filter,
}

#[derive(Deserialize)]
struct ListenParams {
    notifications: Filter,
}

impl Audience {
    /// A legacy client hears of changes to every list, without asking.
    pub fn open_session(&self, peer: Peer) {
        lock(&self.0).session = Some((peer.nonblocking(), Filter::lists()));
    }

    pub fn subscribe(&self, peer: &Peer, uri: &str, wanted: bool) -> Result<(), RpcError> {
        let mut state = lock(&self.0);
        let (_, filter) = state
            .session
            .get_or_insert_with(|| (peer.clone().nonblocking(), Filter::new()));
        if !wanted {
            filter.uris.remove(uri);
        } else if filter.uris.len() < MAX_URIS || filter.uris.contains(uri) {
            filter.uris.insert(uri.to_owned());
        } else {
            return Err(too_many_uris());
        }
        Ok(())
    }

    pub fn listen(self: &Arc<Self>, mut request: Request<'_>) {
        if request
            .params()
            .is_some_and(|params| params.text().len() > MAX_LISTEN_BYTES)
        {
            return request.fail(RpcError::invalid_params(format!(
                "params exceed {MAX_LISTEN_BYTES} bytes"
            )));
        }
        let filter = match request.decode::<ListenParams>() {
            Ok(params) => params.notifications,
            Err(error) => return request.fail(error),
        };
        if filter.uris.len() > MAX_URIS || filter.uris.iter().any(|uri| uri.len() > MAX_URI) {
            return request.fail(too_many_uris());
        }
        let audience = Arc::clone(self);
        request.defer(move |responder| {
            audience.admit(Listener {
                responder: responder.nonblocking(),
                filter,
            });
        });
    }

    fn admit(self: &Arc<Self>, listener: Listener) {
        let mut state = lock(&self.0);
        if state.listeners.len() == MAX_LISTENERS {
            let error =
                RpcError::internal(format!("more than {MAX_LISTENERS} subscriptions at once"));
            return listener.responder.fail(error);
        }
        // Under the lock, so that no change goes out ahead of it.
        listener.notify(
            "notifications/subscriptions/acknowledged",
            &json!({"notifications": listener.filter}),
        );
        if state.dismissed {
            return listener.end();
        }
        let call = listener.responder.context().clone();
        state.listeners.push(listener);
        drop(state);
        let audience = Arc::downgrade(self);
        call.on_cancel(move || Self::drop_cancelled(&audience));
    }

    fn drop_cancelled(audience: &Weak<Self>) {
        if let Some(audience) = audience.upgrade() {
            lock(&audience.0)
                .listeners
                .retain(|l| !l.responder.context().is_cancelled());
        }
    }

    pub fn announce(&self, change: &Change) {
        let Some((method, params)) = change.to_notification() else {
            return;
        };
        let state = lock(&self.0);
        if let Some((peer, filter)) = &state.session
            && filter.contains(change)
        {
            // It fails only if the client is gone, or has left the backlog limit unread.
            let _ = peer.notify(method, &params);
        }
        for listener in state
            .listeners
            .iter()
            .filter(|listener| listener.filter.contains(change))
        {
            listener.notify(method, &params);
        }
    }

    /// Ends every subscription gracefully, and any that starts later.
    pub fn dismiss(&self) {
        let mut state = lock(&self.0);
        state.dismissed = true;
        state.listeners.drain(..).for_each(Listener::end);
    }
}

/// Params or a result that name their subscription. The id is written as the client wrote it.
#[derive(Serialize)]
struct Tagged<'a> {
    #[serde(flatten)]
    body: &'a Value,
    #[serde(rename = "_meta")]
    meta: BTreeMap<&'static str, Id<'a>>,
}

impl<'a> Tagged<'a> {
    fn new(body: &'a Value, call: &'a CallContext) -> Self {
        Self {
            body,
            meta: [(meta::SUBSCRIPTION, call.id())].into(),
        }
    }
}

impl Listener {
    fn notify(&self, method: &str, params: &Value) {
        let call = self.responder.context();
        let _ = call.notify(method, &Tagged::new(params, call));
    }

    fn end(self) {
        let call = self.responder.context().clone();
        self.responder
            .reply(&Tagged::new(&json!({"resultType": "complete"}), &call));
    }
}

fn too_many_uris() -> RpcError {
    RpcError::invalid_params(format!(
        "a subscription holds at most {MAX_URIS} URIs of {MAX_URI} bytes"
    ))
}
