//! The loop's side of subscriptions, by `subscriptions/listen` or by the legacy notifications.
//!
//! See <https://modelcontextprotocol.io/specification/2026-07-28/basic/patterns/subscriptions>.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use linewire::internal::lock;
use linewire::{Canceller, Peer, Raw, RpcError};
use serde_json::json;

use super::draft::Draft;
use super::error::Error;
use super::runs::{Runs, Session};
use super::settings::Settings;
use super::wait::block_for;
use crate::revision::{MAX_URI, meta};
use crate::types::{Change, Filter, JsonText};

/// Past this many different unread changes, they are replaced by [`Change::Missed`].
const MAX_UNREAD: usize = 1024;
/// How long a server has to accept a subscription.
const ACCEPT_TIMEOUT: Duration = Duration::from_secs(30);

/// The changes of one subscription, from the loop to their reader.
pub(super) struct Feed {
    pub filter: Filter,
    state: Mutex<FeedState>,
}

#[derive(Default)]
struct FeedState {
    source: Source,
    canceller: Option<Canceller>,
    /// The part of the filter that the server's capabilities promise.
    declared: Filter,
    accepted: Filter,
    /// The answer to `subscriptions/listen`, until `establish` takes it.
    answer: Option<Result<(), Error>>,
    unread: VecDeque<Change>,
    ended: Option<Error>,
    /// The reader's, and that of a thread that waits for the answer.
    wakers: Vec<Waker>,
}

/// Which notifications belong to a feed.
#[derive(Clone, Copy, Default, PartialEq)]
enum Source {
    #[default]
    Nothing,
    /// All that match its filter.
    Legacy,
    /// Those that carry the id of its `subscriptions/listen` request.
    Listen { id: u64, is_acknowledged: bool },
}

impl Source {
    fn id(self) -> Option<u64> {
        match self {
            Self::Listen { id, .. } => Some(id),
            _ => None,
        }
    }
}

impl Feed {
    /// Subscribes to this run of the server, and blocks until it has accepted.
    pub fn establish(self: &Arc<Self>, runs: &Runs, session: &Session) -> Result<(), Error> {
        let capabilities = session.agreement.capabilities.as_ref();
        let declared = self.filter.declared_in(capabilities.map(JsonText::raw));
        self.update(|state| state.declared = declared.clone());
        let (outcome, promises_nothing) = match &session.modern_meta {
            Some(_) => (self.listen(runs, session), declared == Filter::new()),
            None => {
                let promises_nothing = declared.uris.is_empty();
                self.update(|state| (state.source, state.accepted) = (Source::Legacy, declared));
                (self.subscribe(runs, session.run), promises_nothing)
            }
        };
        match outcome {
            // A server with nothing to report need not know the method.
            Err(Error::Rpc(error))
                if promises_nothing && error.code() == RpcError::METHOD_NOT_FOUND =>
            {
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn subscribe(&self, runs: &Runs, run: u32) -> Result<(), Error> {
        for uri in &self.filter.uris {
            let params = json!({"uri": uri});
            let send = |peer: &Peer| {
                peer.request("resources/subscribe", &params)
                    .timeout(ACCEPT_TIMEOUT)
                    .send()
            };
            runs.during(run, send)?.wait()?;
            lock(&self.state).accepted.uris.insert(uri.clone());
        }
        Ok(())
    }

    fn listen(self: &Arc<Self>, runs: &Runs, session: &Session) -> Result<(), Error> {
        let draft = Draft::new("subscriptions/listen", |params| {
            params.member("notifications", &self.filter)
        });
        let draft = draft.map_err(Error::unencodable)?;
        let canceller = runs.during(session.run, |peer| {
            let request = draft.request(peer, session.modern_meta.as_ref());
            let (feed, id) = (Arc::downgrade(self), request.id());
            self.update(|state| {
                state.source = Source::Listen {
                    id,
                    is_acknowledged: false,
                };
                (state.answer, state.accepted) = (None, Filter::new());
            });
            let request = request.timeout(Duration::MAX).max_timeout(Duration::MAX);
            request.on_reply(move |reply| {
                if let Some(feed) = feed.upgrade() {
                    feed.close_stream(id, reply.err().map(Error::from));
                }
            })
        })?;
        self.update(|state| match state.ended {
            None => state.canceller = Some(canceller),
            Some(_) => canceller.cancel(),
        });
        let answer = poll_fn(|cx| self.poll(cx, |state| state.answer.take()));
        block_for(answer, ACCEPT_TIMEOUT).ok_or(Error::Timeout)??
    }

    /// Takes the end of the request `id`, which the server may end with no error.
    fn close_stream(&self, id: u64, error: Option<Error>) {
        self.update(|state| {
            if state.source.id() != Some(id) {
                return;
            }
            match (std::mem::take(&mut state.source), error) {
                (
                    Source::Listen {
                        is_acknowledged: false,
                        ..
                    },
                    error,
                ) => {
                    let cause = "the server ended the subscription without acknowledging it";
                    state.answer = Some(Err(error.unwrap_or(Error::Protocol(cause.into()))));
                }
                // A server that has exited may be restarted, and the subscription renewed.
                (_, Some(Error::Exited(_))) => {}
                (_, error) => state.end(error.unwrap_or(Error::CLOSED)),
            }
        });
    }

    fn acknowledge(&self, id: u64, honoured: Option<Raw<'_>>, settings: &Settings) {
        let accepted = self.filter.honoured_in(honoured);
        let refused = lock(&self.state).declared.without(&accepted);
        if refused != Filter::new() {
            settings.report(format_args!(
                "the server acknowledged a subscription without {}, though its capabilities promise that",
                json!(refused)
            ));
        }
        self.update(|state| {
            state.source = Source::Listen {
                id,
                is_acknowledged: true,
            };
            (state.answer, state.accepted) = (Some(Ok(())), accepted);
        });
    }

    pub fn accepted(&self) -> Filter {
        lock(&self.state).accepted.clone()
    }

    pub fn poll_change(&self, cx: &Context<'_>) -> Poll<Result<Change, Error>> {
        self.poll(cx, |state| state.unread.pop_front())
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
            let is_huge = matches!(&change, Change::ResourceUpdated(uri) if uri.len() > MAX_URI);
            if state.unread.len() < MAX_UNREAD && !is_huge {
                state.unread.push_back(change);
            } else {
                state.unread = [Change::Missed].into();
            }
        });
    }

    fn end(&self, error: Error) {
        self.update(|state| state.end(error));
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

impl FeedState {
    fn end(&mut self, error: Error) {
        self.ended.get_or_insert(error);
        self.detach();
    }

    fn detach(&mut self) {
        self.source = Source::Nothing;
        self.canceller.take().iter().for_each(Canceller::cancel);
    }
}

/// The feeds of all of a client's subscriptions.
#[derive(Default)]
pub(super) struct Feeds(Mutex<Vec<Arc<Feed>>>);

impl Feeds {
    fn all(&self) -> Vec<Arc<Feed>> {
        lock(&self.0).clone()
    }

    pub fn add(&self, filter: Filter) -> Arc<Feed> {
        let feed = Arc::new(Feed {
            filter,
            state: Mutex::default(),
        });
        lock(&self.0).push(Arc::clone(&feed));
        feed
    }

    /// Ends `feed`, and unsubscribes from what no other feed wants.
    pub fn remove(&self, feed: &Arc<Feed>, runs: &Runs) {
        feed.end(Error::CLOSED);
        // The lock is held throughout, so that a new subscription to the same URI is sent after this.
        let mut feeds = lock(&self.0);
        feeds.retain(|other| !Arc::ptr_eq(other, feed));
        let Some(session) = runs.latest_session().filter(|s| s.modern_meta.is_none()) else {
            return;
        };
        for uri in feed.accepted().uris {
            if !feeds.iter().any(|other| other.filter.uris.contains(&uri)) {
                let _ = runs.during(session.run, |peer| {
                    peer.request("resources/unsubscribe", &json!({"uri": uri}))
                        .on_reply(|_| {})
                });
            }
        }
    }

    pub fn deliver(&self, method: &str, params: Option<Raw<'_>>, settings: &Settings) {
        let member = |key| params?.get(key).ok()?;
        let id = match method {
            "notifications/cancelled" => member("requestId"),
            _ => member("_meta").and_then(|members| members.get(meta::SUBSCRIPTION).ok()?),
        };
        let id = id.and_then(|id| id.as_id()?.as_u64());
        let change = Change::from_notification(method, params);
        for feed in self.all() {
            let source = lock(&feed.state).source;
            match (id.filter(|_| id == source.id()), &change, method) {
                (Some(_), Some(change), _) => feed.push(change.clone()),
                (None, Some(change), _) if source == Source::Legacy && feed.wants(change) => {
                    feed.push(change.clone());
                }
                (Some(id), _, "notifications/subscriptions/acknowledged") => {
                    feed.acknowledge(id, member("notifications"), settings);
                }
                (Some(id), _, "notifications/cancelled") => feed.close_stream(id, None),
                _ => {}
            }
        }
    }

    /// Leaves the present run, whose orderly shutdown would else end every subscription.
    pub fn detach_all(&self) {
        for feed in self.all() {
            feed.update(|state| {
                if let Source::Listen {
                    is_acknowledged: true,
                    ..
                } = state.source
                {
                    state.detach();
                }
            });
        }
    }

    /// Sends every subscription to a restarted server.
    pub fn renew(&self, runs: &Runs, session: &Session) {
        let mut feeds = self.all();
        feeds.retain(|feed| lock(&feed.state).ended.is_none());
        for feed in feeds {
            match feed.establish(runs, session) {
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
