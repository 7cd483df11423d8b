//! What a handler knows of its call, and can do during it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use linewire::internal::lock;
use linewire::{Error, Id, Kernel, Payload, Peer, Raw};
use serde::Serialize;
use serde_json::Value;

use super::params::severity;
use super::state::{Context, Server};
use crate::revision::{Revision, meta};
use crate::types::{Change, Implementation, decode_lossy, tree};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ProgressParams<'a> {
    progress_token: Id<'a>,
    progress: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    total: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<&'a str>,
}

impl Context {
    /// Reports progress, if the client asked for it and `progress` is greater than last time.
    ///
    /// While the client is not reading, a pooled handler waits here, and an async handler's report
    /// is dropped.
    pub fn progress(&self, progress: f64, total: Option<f64>, message: Option<&str>) {
        let facts = &*self.0;
        let Some(progress_token) = self
            .meta_json(meta::PROGRESS_TOKEN)
            .and_then(|token| token.as_id())
        else {
            return;
        };
        if facts.is_async && !self.peer().is_some_and(Peer::is_writable) {
            return;
        }
        // The lock is held while sending, so that reports from several threads leave in order.
        let mut last = lock(&facts.progress);
        if progress > *last && progress.is_finite() {
            *last = progress;
            let params = ProgressParams {
                progress_token,
                progress,
                total: total.filter(|total| total.is_finite()),
                message: message.filter(|_| facts.revision >= Revision::V2025_03_26),
            };
            // It fails only if nobody is left to tell.
            let _ = self.send("notifications/progress", &params);
        }
    }

    /// Whether the client has cancelled the call or gone away. Its reply will not be sent.
    pub fn is_cancelled(&self) -> bool {
        self.0.call.as_ref().is_some_and(|call| call.is_cancelled())
    }

    /// Sleeps for `timeout` or until the call is cancelled, and says whether it is.
    pub fn wait_cancelled(&self, timeout: Duration) -> bool {
        let Some(call) = &self.0.call else {
            std::thread::sleep(timeout);
            return false;
        };
        call.wait_cancelled(timeout)
    }

    /// Finishes when the call is cancelled.
    pub async fn cancelled(&self) {
        match &self.0.call {
            Some(call) => call.cancelled().await,
            None => std::future::pending().await,
        }
    }

    /// Runs `callback` when the call is cancelled, or at once if it already is. Use it to interrupt
    /// work that cannot poll, such as a query or a subprocess. It runs on the loop, and must not block.
    pub fn on_cancel(&self, callback: impl FnOnce() + Send + 'static) {
        if let Some(call) = &self.0.call {
            call.on_cancel(callback);
        }
    }

    /// The server, for changing what it offers.
    pub fn server(&self) -> &Server {
        &self.0.session.server
    }

    /// The value of this type that was given to [`Server::state`].
    ///
    /// # Panics
    /// If there is none.
    pub fn state<T: Send + Sync + 'static>(&self) -> Arc<T> {
        let state = lock(&self.server().0.values).get_shared();
        state.unwrap_or_else(|| {
            panic!(
                "no `{}` was given to Server::state",
                std::any::type_name::<T>()
            )
        })
    }

    /// This connection's value of this type. It is made on first use, and dropped after the
    /// connection has closed.
    pub fn connection_state<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        lock(&self.0.session.values).get_or_insert_with(Arc::default)
    }

    /// The value of this type that middleware or the transport has attached to the request.
    pub fn extension<T: 'static>(&self) -> Option<&T> {
        self.0.details.as_ref()?.extensions.get()
    }

    /// The request's id.
    pub fn request_id(&self) -> Id<'_> {
        match &self.0.call {
            Some(call) => call.id(),
            None => Id::parse(&self.0.id).expect("the text was copied from an id"),
        }
    }

    /// The revision that this request is in.
    pub fn revision(&self) -> Revision {
        self.0.revision
    }

    /// The URI of the resource that is being read.
    pub fn uri(&self) -> Option<&str> {
        self.0.details.as_ref()?.uri.as_deref()
    }

    /// A member of the request's `_meta`.
    pub fn meta(&self, key: &str) -> Option<Value> {
        tree(self.meta_json(key)?)
    }

    /// The name and version that the client gave for itself. Nothing verifies them.
    pub fn client_info(&self) -> Option<Implementation> {
        self.with_declared("clientInfo", |info| decode_lossy(info?).ok())
    }

    /// The capabilities that the client declared, in this request or in `initialize`.
    pub fn client_capabilities(&self) -> Value {
        self.with_declared("capabilities", |declared| tree(declared?))
            .unwrap_or_default()
    }

    /// The answer to the question that an [`InputRequired`](crate::InputRequired) asked under `key`,
    /// in any earlier round of this call.
    pub fn input(&self, key: &str) -> Option<&Value> {
        self.0.details.as_ref()?.answers.by_key.get(key)?.tree(&[])
    }

    /// The [state](crate::InputRequired::with_state) that the handler gave with its last questions.
    pub fn input_state(&self) -> Option<&str> {
        self.0.details.as_ref()?.answers.state.as_deref()
    }

    /// Sends any notification that belongs to this call. None follows the reply or a cancellation.
    ///
    /// A log message goes out only if the client wants its level, and a change only to the clients
    /// that listen for it.
    ///
    /// # Errors
    /// If the call has ended, or `params` cannot be encoded.
    pub fn notify(&self, method: &str, params: &(impl Serialize + ?Sized)) -> Result<(), Error> {
        let params = Payload::encode(params)?;
        if let Some(change) = Change::from_notification(method, Some(params.as_raw())) {
            self.server().announce(change);
            return Ok(());
        } else if method == "notifications/message" && !self.wants_log(params.as_raw()) {
            return Ok(());
        }
        let progress = self.0.call.is_none().then(|| lock(&self.0.progress));
        if progress.as_deref() == Some(&f64::INFINITY) {
            return Err(Error::Cancelled);
        }
        self.send(method, &params)
    }

    /// The way to send requests to a legacy client. A modern one takes none, and this is `None`;
    /// [`InputRequired`](crate::InputRequired) works for both.
    pub fn legacy_peer(&self) -> Option<&Peer> {
        self.peer().filter(|_| !self.0.revision.is_modern())
    }

    fn peer(&self) -> Option<&Peer> {
        (self.0.call.as_ref().map(|call| call.peer())).or(self.0.session.peer.get())
    }

    fn send(&self, method: &str, params: &impl Serialize) -> Result<(), Error> {
        match &self.0.call {
            Some(call) => call.notify(method, params),
            None => self
                .peer()
                .ok_or(Error::Closed)?
                .clone()
                .nonblocking()
                .notify(method, params),
        }
    }

    /// A modern client gets log messages only for a request that names a level:
    /// <https://modelcontextprotocol.io/specification/2026-07-28/server/utilities/logging>.
    fn wants_log(&self, params: Raw<'_>) -> bool {
        let least = if self.0.revision.is_modern() {
            severity(self.meta_json(meta::LOG_LEVEL))
        } else {
            Some(self.0.session.log_level.load(Ordering::Relaxed))
        };
        let level = severity(params.get("level").ok().flatten());
        least.is_some_and(|least| level.is_none_or(|level| level >= least))
    }

    fn meta_json(&self, key: &str) -> Option<Raw<'_>> {
        Raw::new(&self.0.meta, Kernel::detect()).get(key).ok()?
    }

    /// Lends out what the client declared under `capabilities` or `clientInfo`: in this request if
    /// it is modern, and otherwise in `initialize`.
    pub(super) fn with_declared<T>(
        &self,
        member: &str,
        read: impl FnOnce(Option<Raw<'_>>) -> T,
    ) -> T {
        if self.0.revision.is_modern() {
            let key = if member == "clientInfo" {
                meta::CLIENT_INFO
            } else {
                meta::CAPABILITIES
            };
            return read(self.meta_json(key));
        }
        let introduction = lock(&self.0.session.introduction).clone();
        read(
            introduction
                .as_ref()
                .and_then(|params| params.find(&[member])),
        )
    }

    /// Stops a clone that code on the loop has kept from sending anything after the reply.
    #[inline]
    pub(super) fn end_on_loop(&self) {
        if self.0.call.is_none() && Arc::strong_count(&self.0) > 1 {
            *lock(&self.0.progress) = f64::INFINITY;
        }
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("id", &self.request_id())
            .field("revision", &self.0.revision)
            .finish_non_exhaustive()
    }
}
