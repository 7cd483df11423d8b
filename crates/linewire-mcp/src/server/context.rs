//! What a handler knows of its call, and can do during it.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use linewire::{CallContext, Payload, Peer};
use serde::Serialize;
use serde_json::Value;

use super::Server;
use crate::revision::meta;
use crate::types::Object;
use crate::{Revision, lock};

/// A handler's view of its call: progress, cancellation, and what the client said beside the
/// arguments. It is cheap to clone, and can go to other threads.
///
/// ```
/// use linewire_mcp::Context;
///
/// fn crunch(_: (), cx: Context) -> &'static str {
///     for step in 1..=100 {
///         if cx.is_cancelled() {
///             break;
///         }
///         cx.progress(step.into(), Some(100.0), None);
///     }
///     "done"
/// }
/// ```
#[derive(Clone)]
pub struct Context(pub(super) Arc<Facts>);

pub(super) struct Facts {
    pub server: Server,
    pub call: CallContext,
    pub revision: Revision,
    pub is_async: bool,
    pub meta: Option<Payload>,
    pub uri: Option<String>,
    pub answers: Answers,
    pub session_capabilities: Arc<Value>,
    /// The last progress sent. Runs of a handler for one request share it.
    pub progress: Arc<Mutex<f64>>,
}

/// The client's answers to an [`InputRequired`](crate::InputRequired).
#[derive(Default)]
pub(super) struct Answers {
    pub responses: Object,
    pub state: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ProgressParams<'a> {
    progress_token: linewire::Id<'a>,
    progress: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    total: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<&'a str>,
}

impl Context {
    /// Reports progress, if the client asked for it and `progress` is greater than last time.
    ///
    /// While the client is not reading, a pooled handler waits here, and an async tool's report is
    /// dropped.
    pub fn progress(&self, progress: f64, total: Option<f64>, message: Option<&str>) {
        let facts = &*self.0;
        let token = facts
            .meta
            .as_ref()
            .and_then(|m| m.as_raw().get(meta::PROGRESS_TOKEN).ok()?);
        let Some(progress_token) = token.and_then(|token| token.as_id()) else {
            return;
        };
        if facts.is_async && !self.peer().is_writable() {
            return;
        }
        // Held while sending, so that reports from several threads leave in order.
        let mut last = lock(&facts.progress);
        if progress > *last && progress.is_finite() {
            *last = progress;
            let total = total.filter(|total| total.is_finite());
            let message = message.filter(|_| facts.revision >= Revision::V2025_03_26);
            let params = ProgressParams {
                progress_token,
                progress,
                total,
                message,
            };
            // It fails only if nobody is left to tell.
            let _ = self.notify("notifications/progress", &params);
        }
    }

    /// Whether the client has cancelled the call or gone away. Its reply will not be sent.
    pub fn is_cancelled(&self) -> bool {
        self.0.call.is_cancelled()
    }

    /// Sleeps for `timeout` or until the call is cancelled, and says whether it is.
    pub fn wait_cancelled(&self, timeout: Duration) -> bool {
        self.0.call.wait_cancelled(timeout)
    }

    /// Finishes when the call is cancelled.
    pub async fn cancelled(&self) {
        self.0.call.cancelled().await;
    }

    /// The server, for changing what it offers.
    pub fn server(&self) -> &Server {
        &self.0.server
    }

    /// The revision that this request is in.
    pub fn revision(&self) -> Revision {
        self.0.revision
    }

    /// The URI of the resource that is being read.
    pub fn uri(&self) -> Option<&str> {
        self.0.uri.as_deref()
    }

    /// A member of the request's `_meta`.
    pub fn meta(&self, key: &str) -> Option<Value> {
        Payload::from(self.0.meta.as_ref()?.as_raw().get(key).ok()??)
            .decode()
            .ok()
    }

    /// The capabilities that the client declared, in this request or in `initialize`.
    pub fn client_capabilities(&self) -> Value {
        if self.0.revision.is_modern() {
            self.meta(meta::CAPABILITIES).unwrap_or_default()
        } else {
            Value::clone(&self.0.session_capabilities)
        }
    }

    /// The answer to the question that an [`InputRequired`](crate::InputRequired) asked under `key`.
    pub fn input(&self, key: &str) -> Option<&Value> {
        self.0.answers.responses.get(key)
    }

    /// The [state](crate::InputRequired::with_state) that came back with the answers.
    pub fn input_state(&self) -> Option<&str> {
        self.0.answers.state.as_deref()
    }

    /// Sends any notification that belongs to this call. None follows the reply or a cancellation.
    ///
    /// # Errors
    /// If the call has ended, or `params` cannot be encoded.
    pub fn notify(
        &self,
        method: &str,
        params: &(impl Serialize + ?Sized),
    ) -> Result<(), linewire::Error> {
        self.0.call.notify(method, params)
    }

    /// The way to send requests to a legacy client. A modern one takes none, and this is `None`;
    /// [`InputRequired`](crate::InputRequired) works for both.
    pub fn legacy_peer(&self) -> Option<&Peer> {
        (!self.0.revision.is_modern()).then(|| self.peer())
    }

    fn peer(&self) -> &Peer {
        self.0.call.peer()
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut context = f.debug_struct("Context");
        context
            .field("id", &self.0.call.id())
            .field("revision", &self.0.revision)
            .finish_non_exhaustive()
    }
}
