//! Hearing of changes, by `subscriptions/listen` or by the legacy notifications.

use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use linewire::{Canceller, Raw};
use serde_json::json;

use super::handshake::Session;
use super::params::{Outgoing, Params};
use super::shared::Shared;
use super::wait::{block_for, block_on};
use super::{Client, Error};
use crate::revision::meta;
use crate::{Change, Filter, lock};

/// Past this many different unread changes, they are replaced by [`Change::Missed`].
const MAX_UNREAD: usize = 1024;
/// How long a server has to accept a subscription.
const ACCEPT_TIMEOUT: Duration = Duration::from_secs(30);

/// A stream of [`Change`]s, from [`Client::listen`]. It is renewed when the server is restarted,
/// and dropping it unsubscribes.
///
/// A change that is still unread is not queued twice. As an [`Iterator`] it blocks, and ends when
/// the subscription does.
pub struct Subscription {
    feed: Arc<Feed>,
    client: Client,
}

impl Subscription {
    pub(super) fn open(client: &Client, filter: Filter) -> Result<Self, Error> {
        let shared = client.shared();
        shared.check_may_block()?;
        let session = block_on(shared.ready())?;
        let feed = Arc::new(Feed {
            filter,
            state: Mutex::default(),
        });
        lock(&shared.subscriptions.0).push(Arc::clone(&feed));
        let subscription = Self {
            feed,
            client: client.clone(),
        };
        subscription.feed.establish(shared, &session)?;
        Ok(subscription)
    }

    /// The next change, for async code. It is cancel-safe.
    ///
    /// # Errors
    /// Once the subscription has ended, with the cause.
    pub async fn recv(&mut self) -> Result<Change, Error> {
        poll_fn(|cx| self.feed.poll(cx, |state| state.unread.pop_front())).await
    }

    /// Blocks until the next change.
    ///
    /// # Errors
    /// [`Error::Timeout`] if none comes in time; once the subscription has ended, the cause.
    pub fn wait(&mut self, timeout: Duration) -> Result<Change, Error> {
        self.client.shared().check_may_block()?;
        block_for(self.recv(), timeout).unwrap_or(Err(Error::Timeout))
    }
}

impl Iterator for Subscription {
    type Item = Change;

    fn next(&mut self) -> Option<Change> {
        self.wait(Duration::MAX).ok()
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let shared = self.client.shared();
        self.feed.end(Error::CLOSED);
        // Held throughout, so that a new subscription to the same URI is sent after this.
        let mut feeds = lock(&shared.subscriptions.0);
        feeds.retain(|feed| !Arc::ptr_eq(feed, &self.feed));
        let Some(session) = shared.latest_session().filter(|s| !s.revision.is_modern()) else {
            return;
        };
        for uri in &self.feed.filter.uris {
            if !feeds.iter().any(|feed| feed.filter.uris.contains(uri)) {
                let _ = shared.during(session.run, |peer| {
                    peer.request("resources/unsubscribe", &json!({"uri": uri}))
                        .on_reply(|_| {})
                });
            }
        }
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription")
            .field("filter", &self.feed.filter)
            .finish_non_exhaustive()
    }
}

/// The side of a subscription that the loop fills.
struct Feed {
    filter: Filter,
    state: Mutex<FeedState>,
}

#[derive(Default)]
struct FeedState {
    /// The id of the `subscriptions/listen` request. The legacy era has none.
    id: Option<u64>,
    canceller: Option<Canceller>,
    acknowledged: bool,
    unread: VecDeque<Change>,
    ended: Option<Error>,
    /// The reader's, and that of a thread that waits for the acknowledgement.
    wakers: Vec<Waker>,
}

impl Feed {
    fn establish(self: &Arc<Self>, shared: &Shared, session: &Session) -> Result<(), Error> {
        let Some(envelope) = &session.envelope else {
            self.update(|state| state.id = None);
            return self.filter.uris.iter().try_for_each(|uri| {
                let params = json!({"uri": uri});
                let send = |peer: &linewire::Peer| {
                    peer.request("resources/subscribe", &params)
                        .timeout(ACCEPT_TIMEOUT)
                        .send()
                };
                Ok(shared.during(session.run, send)?.wait().map(drop)?)
            });
        };
        let params = Params::default().with("notifications", json!(self.filter));
        let params = Outgoing {
            params: &params,
            envelope: Some(envelope),
            progress_token: None,
        };
        let lost = Arc::new(Mutex::new(None));
        let canceller = shared.during(session.run, |peer| {
            let request = peer.request("subscriptions/listen", &params);
            self.update(|state| (state.id, state.acknowledged) = (Some(request.id()), false));
            let (feed, lost) = (Arc::downgrade(self), Arc::clone(&lost));
            let request = request.timeout(Duration::MAX).max_timeout(Duration::MAX);
            request.on_reply(move |outcome| Self::on_reply(&feed, outcome.err(), &lost))
        })?;
        self.update(|state| match state.ended {
            None => state.canceller = Some(canceller),
            Some(_) => canceller.cancel(),
        });
        let settled = |state: &mut FeedState| {
            if state.acknowledged {
                Some(Ok(()))
            } else {
                lock(&lost).take().map(Err)
            }
        };
        block_for(poll_fn(|cx| self.poll(cx, settled)), ACCEPT_TIMEOUT).ok_or(Error::Timeout)??
    }

    /// A server that has exited may be restarted, so that alone does not end the subscription.
    fn on_reply(feed: &Weak<Self>, error: Option<linewire::Error>, lost: &Mutex<Option<Error>>) {
        let Some(feed) = feed.upgrade() else { return };
        match error.map_or(Error::CLOSED, Error::from) {
            exited @ Error::Exited(_) => feed.update(|_| *lock(lost) = Some(exited)),
            error => feed.end(error),
        }
    }

    fn poll<T>(
        &self,
        cx: &Context<'_>,
        take: impl Fn(&mut FeedState) -> Option<T>,
    ) -> Poll<Result<T, Error>> {
        let mut state = lock(&self.state);
        if let Some(value) = take(&mut state) {
            return Poll::Ready(Ok(value));
        } else if let Some(error) = &state.ended {
            return Poll::Ready(Err(error.clone()));
        }
        if !state.wakers.iter().any(|known| known.will_wake(cx.waker())) {
            state.wakers.push(cx.waker().clone());
        }
        Poll::Pending
    }

    fn update(&self, change: impl FnOnce(&mut FeedState)) {
        let mut state = lock(&self.state);
        change(&mut state);
        let wakers = std::mem::take(&mut state.wakers);
        drop(state);
        wakers.into_iter().for_each(Waker::wake);
    }

    fn push(&self, change: Change) {
        self.update(|state| {
            if state.ended.is_some() || state.unread.contains(&change) {
                return;
            }
            let is_huge =
                matches!(&change, Change::ResourceUpdated(uri) if uri.len() > crate::revision::MAX_URI);
            if state.unread.len() < MAX_UNREAD && !is_huge {
                state.unread.push_back(change);
            } else {
                state.unread = [Change::Missed].into();
            }
        });
    }

    fn end(&self, error: Error) {
        self.update(|state| {
            state.ended.get_or_insert(error);
            state.canceller.take().iter().for_each(Canceller::cancel);
        });
    }

    /// A server may report a resource that lies below the one subscribed to.
    fn wants(&self, change: &Change) -> bool {
        let is_below = |uri: &str, parent: &String| {
            uri.strip_prefix(parent.as_str())
                .is_some_and(|rest| parent.ends_with('/') || rest.starts_with(['/', '#', '?']))
        };
        self.filter.contains(change)
            || matches!(change, Change::ResourceUpdated(uri) if self.filter.uris.iter().any(|parent| is_below(uri, parent)))
    }
}

#[derive(Default)]
pub(super) struct Subscriptions(Mutex<Vec<Arc<Feed>>>);

impl Subscriptions {
    fn all(&self) -> Vec<Arc<Feed>> {
        lock(&self.0).clone()
    }

    pub fn deliver(&self, method: &str, params: Option<Raw<'_>>) {
        let number = |raw: Option<Raw<'_>>, key| raw?.get(key).ok()??.as_id()?.as_u64();
        let id = match method {
            "notifications/cancelled" => number(params, "requestId"),
            _ => number(
                params.and_then(|params| params.get("_meta").ok()?),
                meta::SUBSCRIPTION,
            ),
        };
        let change = Change::from_notification(method, params);
        for feed in self.all() {
            let own_id = lock(&feed.state).id;
            let is_addressed = id.is_some() && id == own_id;
            match (&change, method) {
                (Some(change), _) if is_addressed || (own_id.is_none() && feed.wants(change)) => {
                    feed.push(change.clone());
                }
                (_, "notifications/subscriptions/acknowledged") if is_addressed => {
                    feed.update(|state| state.acknowledged = true);
                }
                (_, "notifications/cancelled") if is_addressed => feed.end(Error::CLOSED),
                _ => {}
            }
        }
    }

    /// Sends every subscription to a restarted server.
    pub fn renew(&self, shared: &Shared, session: &Session) {
        let mut feeds = self.all();
        feeds.retain(|feed| lock(&feed.state).ended.is_none());
        for feed in feeds {
            match feed.establish(shared, session) {
                Ok(()) => feed.push(Change::Missed),
                Err(Error::Exited(_)) => return,
                Err(error) => feed.end(error),
            }
        }
    }

    pub fn end_all(&self, error: &Error) {
        self.all().iter().for_each(|feed| feed.end(error.clone()));
    }
}
