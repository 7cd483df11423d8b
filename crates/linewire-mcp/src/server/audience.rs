//! Who wants to hear of changes: each connection's legacy session, and its modern listeners.
//!
//! Nothing here blocks, since a client that does not read must not hold up whoever makes a change.
//! A notification that still waits to be written absorbs its repeats, so none is ever dropped.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use linewire::internal::lock;
use linewire::{CallContext, Id, Peer, Responder, RpcError};
use serde::Serialize;
use serde_json::{Value, json};

use super::exchange::{Exchange, ReplyHook, Way};
use super::params::Method;
use super::template::normalize_uri;
use crate::revision::{MAX_URI, Revision, meta};
use crate::types::{Change, Filter};

const MAX_LISTENERS: usize = 64;
/// For a legacy session, and for each listener.
const MAX_URIS: usize = 4096;

/// Passes a server's changes to the audiences of all its connections.
#[derive(Default)]
pub(super) struct Announcer(Mutex<Announcements>);

#[derive(Default)]
struct Announcements {
    audiences: Vec<Weak<Audience>>,
    holds: usize,
    /// The changes to lists that wait for the last hold to end.
    held: Vec<Change>,
}

/// While it lives, changes to lists are collected.
pub(super) struct Hold<'a>(&'a Announcer);

impl Announcer {
    pub fn join(&self) -> Arc<Audience> {
        let audience = Arc::default();
        let audiences = &mut lock(&self.0).audiences;
        if audiences.len() == audiences.capacity() {
            audiences.retain(|known| known.strong_count() > 0);
            // Twice the room keeps this sweep rare.
            audiences.reserve(audiences.len());
        }
        audiences.push(Arc::downgrade(&audience));
        audience
    }

    pub fn announce(&self, change: Change) {
        let mut state = lock(&self.0);
        if state.holds == 0 || matches!(change, Change::ResourceUpdated(_)) {
            let audiences: Vec<_> = state.audiences.iter().filter_map(Weak::upgrade).collect();
            drop(state);
            audiences
                .iter()
                .for_each(|audience| audience.announce(&change));
        } else if !state.held.contains(&change) {
            state.held.push(change);
        }
    }

    pub fn hold(&self) -> Hold<'_> {
        lock(&self.0).holds += 1;
        Hold(self)
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.0);
        state.holds -= 1;
        let held = std::mem::take(&mut state.held);
        drop(state);
        held.into_iter().for_each(|change| self.0.announce(change));
    }
}

/// The changes that one session or listener has asked for.
#[derive(Default)]
pub(super) struct Interests {
    lists: Filter,
    /// Each URI in its normal form, and as the client wrote it.
    uris: BTreeMap<String, String>,
}

impl Interests {
    /// The part of `asked` that `is_announced`.
    pub fn new(asked: &Filter, is_announced: impl Fn(&Change) -> bool) -> Result<Self, RpcError> {
        let lists = [Change::Tools, Change::Resources, Change::Prompts];
        let lists = lists
            .into_iter()
            .filter(|list| asked.contains(list) && is_announced(list));
        let mut interests = Self {
            lists: lists.fold(Filter::new(), Filter::with),
            uris: BTreeMap::new(),
        };
        if is_announced(&Change::ResourceUpdated(String::new())) {
            asked.uris.iter().try_for_each(|uri| interests.add(uri))?;
        }
        Ok(interests)
    }

    fn add(&mut self, uri: &str) -> Result<(), RpcError> {
        let normal = normalize_uri(uri);
        if uri.len() > MAX_URI || (self.uris.len() == MAX_URIS && !self.uris.contains_key(&*normal))
        {
            let limit = format!("a subscription holds at most {MAX_URIS} URIs of {MAX_URI} bytes");
            return Err(RpcError::invalid_params(limit));
        }
        self.uris.insert(normal.into_owned(), uri.to_owned());
        Ok(())
    }

    fn to_filter(&self) -> Filter {
        let updates = self.uris.values().cloned().map(Change::ResourceUpdated);
        updates.fold(self.lists.clone(), Filter::with)
    }

    /// The notification for `change`, if it is wanted, with the key under which repeats merge.
    fn notification(&self, change: &Change) -> Option<(&str, &'static str, Value)> {
        let (key, change) = match change {
            Change::ResourceUpdated(uri) => {
                let uri = self.uris.get(&*normalize_uri(uri))?;
                (uri.as_str(), &Change::ResourceUpdated(uri.clone()))
            }
            list if self.lists.contains(list) => ("", list),
            _ => return None,
        };
        let (method, params) = change.to_notification()?;
        Some((key, method, params))
    }
}

/// Who on one connection wants to hear of changes.
#[derive(Default)]
pub(super) struct Audience(Mutex<Members>);

#[derive(Default)]
struct Members {
    session: Option<(Peer, Interests)>,
    listeners: Vec<Listener>,
    dismissed: bool,
}

/// An open `subscriptions/listen` request.
pub(super) struct Listener {
    pub responder: Responder,
    pub hooks: Vec<ReplyHook>,
    pub server_info: String,
    pub interests: Interests,
}

impl Audience {
    fn edit_session<T>(&self, peer: &Peer, edit: impl FnOnce(&mut Interests) -> T) -> T {
        let session = &mut lock(&self.0).session;
        edit(
            &mut session
                .get_or_insert_with(|| (peer.clone(), Interests::default()))
                .1,
        )
    }

    /// A legacy client hears of changes to every list, without asking.
    pub fn open_session(&self, peer: &Peer) {
        self.edit_session(peer, |interests| interests.lists = Filter::lists());
    }

    pub fn subscribe(&self, peer: &Peer, uri: &str) -> Result<(), RpcError> {
        self.edit_session(peer, |interests| interests.add(uri))
    }

    pub fn unsubscribe(&self, peer: &Peer, uri: &str) {
        self.edit_session(peer, |interests| {
            interests.uris.remove(&*normalize_uri(uri))
        });
    }

    pub fn admit(self: &Arc<Self>, listener: Listener) {
        let mut members = lock(&self.0);
        if members.listeners.len() == MAX_LISTENERS {
            drop(members);
            let error =
                RpcError::internal(format!("more than {MAX_LISTENERS} subscriptions at once"));
            return listener.answer(|exchange| exchange.fail(error));
        }
        // This is sent under the lock, so that no change goes out ahead of it.
        let call = listener.responder.context().clone();
        let agreed = json!({"notifications": listener.interests.to_filter()});
        let _ = call.notify(
            "notifications/subscriptions/acknowledged",
            &Tagged::new(&agreed, &call),
        );
        if members.dismissed {
            drop(members);
            return listener.end();
        }
        members.listeners.push(listener);
        drop(members);
        let audience = Arc::downgrade(self);
        call.on_cancel(move || {
            if let Some(audience) = audience.upgrade() {
                let listeners = &mut lock(&audience.0).listeners;
                listeners.retain(|listener| !listener.responder.context().is_cancelled());
            }
        });
    }

    /// Sending fails only if the client is gone.
    fn announce(&self, change: &Change) {
        let members = lock(&self.0);
        if let Some((peer, interests)) = &members.session
            && let Some((key, method, params)) = interests.notification(change)
        {
            let _ = peer.notify_latest(&format!("{method} {key}"), method, &params);
        }
        for listener in &members.listeners {
            if let Some((key, method, params)) = listener.interests.notification(change) {
                let call = listener.responder.context();
                let _ = call.notify_latest(
                    &format!("{method} {key}"),
                    method,
                    &Tagged::new(&params, call),
                );
            }
        }
    }

    /// Ends every subscription gracefully, and any that starts later.
    pub fn dismiss(&self) {
        let mut members = lock(&self.0);
        members.dismissed = true;
        let listeners = std::mem::take(&mut members.listeners);
        drop(members);
        listeners.into_iter().for_each(Listener::end);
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
    fn answer(self, answer: impl FnOnce(&mut Exchange<'_>)) {
        let way = Way::Later(self.responder);
        let mut exchange =
            Exchange::new(way, Method::Other, Revision::V2026_07_28, &self.server_info);
        exchange.hooks = self.hooks;
        answer(&mut exchange);
    }

    /// A server that ends a subscription should answer it, and must also cancel it:
    /// <https://modelcontextprotocol.io/specification/2026-07-28/basic/patterns/cancellation>.
    fn end(self) {
        let call = self.responder.context().clone();
        self.answer(|exchange| drop(exchange.send_object(&Tagged::new(&json!({}), &call))));
        let params = BTreeMap::from([("requestId", call.id())]);
        let _ = call.peer().notify("notifications/cancelled", &params);
    }
}
