//! One request, from its options to its typed result.

use std::collections::HashSet;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use linewire::Payload;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::draft::Draft;
use super::params::{read_result, unreadable};
use super::{Client, Error};
use crate::InputRequired;
use crate::types::Object;

const MAX_PAGES: usize = 10_000;
/// For all pages of one list.
const MAX_LIST_BYTES: usize = 64 << 20;

pub(super) type Reply<T> = Pin<Box<dyn Future<Output = Result<T, Error>> + Send>>;

/// A request that is ready to go. [`wait`](Self::wait) for it, `.await` it, or
/// [`send`](Self::send) it and do either later.
#[must_use = "nothing is sent before `wait`, `send` or `.await`"]
pub struct CallBuilder<'a, T> {
    client: &'a Client,
    draft: Result<Draft, Error>,
    drive: fn(Client, Draft) -> Reply<T>,
}

impl<'a, T: 'static> CallBuilder<'a, T> {
    pub(super) fn new(
        client: &'a Client,
        draft: Result<Draft, Error>,
        drive: fn(Client, Draft) -> Reply<T>,
    ) -> Self {
        Self {
            client,
            draft,
            drive,
        }
    }

    fn edit(mut self, edit: impl FnOnce(&mut Draft)) -> Self {
        if let Ok(draft) = &mut self.draft {
            edit(draft);
        }
        self
    }

    /// How long to wait for the reply or for progress, in place of the connection's
    /// [timeout](linewire::Config::timeout). For a list it holds for each page.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.edit(|draft| draft.timeout = Some(timeout))
    }

    /// How long to wait in all, however much progress comes, in place of the connection's
    /// [`max_timeout`](linewire::Config::max_timeout). For a list it holds for each page.
    pub fn max_timeout(self, max_timeout: Duration) -> Self {
        self.edit(|draft| draft.max_timeout = Some(max_timeout))
    }

    /// Asks for progress, each report of which restarts the [`timeout`](Self::timeout).
    /// `callback` runs on the loop's thread, before the result is delivered, and
    /// must not block.
    pub fn on_progress(self, callback: impl FnMut(Progress) + Send + 'static) -> Self {
        self.edit(|draft| draft.on_progress = Some(Box::new(callback)))
    }

    /// Sets a member of the request's `_meta`.
    pub fn meta(self, key: &str, value: impl Into<Value>) -> Self {
        self.edit(|draft| drop(draft.params.meta.insert(key.to_owned(), value.into())))
    }

    /// Makes this the retry of a request that ended in [`Error::InputRequired`]. Each answer goes
    /// under its question's key.
    ///
    /// ```
    /// # use linewire_mcp::{Client, Error, ToolResult};
    /// # fn deploy(client: &Client) -> Result<ToolResult, Error> {
    /// match client.call_tool("deploy", &()).wait() {
    ///     Err(Error::InputRequired(input)) => {
    ///         let answers = input.requests().map(|(key, _)| (key, serde_json::json!({"action": "decline"})));
    ///         client.call_tool("deploy", &()).answering(&input, answers).wait()
    ///     }
    ///     other => other,
    /// }
    /// # }
    /// ```
    pub fn answering<K: Into<String>>(
        self,
        input: &InputRequired,
        answers: impl IntoIterator<Item = (K, Value)>,
    ) -> Self {
        let answers: Object = answers
            .into_iter()
            .map(|(key, answer)| (key.into(), answer))
            .collect();
        self.edit(|draft| {
            if !answers.is_empty() {
                draft.params.set("inputResponses", answers);
            }
            if let Some(state) = input.state() {
                draft.params.set("requestState", state);
            }
        })
    }

    /// Sends the request and returns at once. While the server is being restarted, the request
    /// waits for the handshake, and keeps its place in the order.
    pub fn send(self) -> Call<T> {
        let reply = match self.draft {
            Ok(draft) => (self.drive)(self.client.clone(), draft),
            Err(error) => Box::pin(async { Err(error) }),
        };
        Call {
            client: self.client.clone(),
            reply,
        }
    }

    /// Sends the request and blocks until it ends.
    pub fn wait(self) -> Result<T, Error> {
        self.client.shared().check_may_block()?;
        self.send().wait()
    }
}

impl<T: 'static> IntoFuture for CallBuilder<'_, T> {
    type Output = Result<T, Error>;
    type IntoFuture = Call<T>;

    fn into_future(self) -> Call<T> {
        self.send()
    }
}

impl<T> fmt::Debug for CallBuilder<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let method = self.draft.as_ref().map(|draft| &draft.method);
        f.debug_struct("CallBuilder")
            .field("method", &method)
            .finish_non_exhaustive()
    }
}

/// A request in flight: a future that runs on any executor. Dropping it cancels the request.
#[must_use = "dropping a request cancels it"]
pub struct Call<T> {
    // Dropped first, so that the cancellation goes out before the client can close.
    reply: Reply<T>,
    client: Client,
}

impl<T> Call<T> {
    /// Blocks until the request ends.
    pub fn wait(mut self) -> Result<T, Error> {
        self.client.shared().check_may_block()?;
        super::wait::block_on(self.reply.as_mut())
    }
}

impl<T> Future for Call<T> {
    type Output = Result<T, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.reply.as_mut().poll(cx)
    }
}

impl<T> fmt::Debug for Call<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").finish_non_exhaustive()
    }
}

/// One report of a request's progress.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Progress {
    progress: f64,
    total: Option<f64>,
    message: Option<String>,
}

impl Progress {
    /// How much is done.
    pub fn progress(&self) -> f64 {
        self.progress
    }

    /// How much there is to do, if that is known.
    pub fn total(&self) -> Option<f64> {
        self.total
    }

    /// What is being done.
    pub fn message(&self) -> Option<&str> {
        self.message.as_deref()
    }
}

/// Sends `draft` now if the server is ready, and else once it is.
fn exchange(client: Client, draft: Draft) -> impl Future<Output = Result<Payload, Error>> {
    let sent = client.shared().send(draft);
    async move {
        let call = match sent {
            Ok(call) => call,
            Err((run, ticket)) => {
                let failure = client.shared().ready_in(run).await.err();
                // A call that did leave has an outcome of its own, whatever became of its run.
                ticket
                    .redeem()
                    .unwrap_or(Err(failure.unwrap_or(Error::CLOSED)))?
            }
        };
        Ok(call.await?)
    }
}

pub(super) fn single<T: DeserializeOwned>(client: Client, draft: Draft) -> Reply<T> {
    let reply = exchange(client, draft);
    Box::pin(async { read_result(&reply.await?) })
}

pub(super) fn contents(client: Client, draft: Draft) -> Reply<Vec<crate::ResourceContents>> {
    #[derive(Deserialize)]
    struct Read {
        contents: Vec<crate::ResourceContents>,
    }
    let reply = single::<Read>(client, draft);
    Box::pin(async { Ok(reply.await?.contents) })
}

/// One page of any of the four lists.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<T> {
    #[serde(
        rename = "tools",
        alias = "resources",
        alias = "resourceTemplates",
        alias = "prompts"
    )]
    entries: Vec<T>,
    next_cursor: Option<String>,
}

pub(super) fn all_pages<T: DeserializeOwned + Send + 'static>(
    client: Client,
    draft: Draft,
) -> Reply<Vec<T>> {
    let (method, params) = (draft.method.clone(), draft.params.clone());
    let (timeout, max_timeout) = (draft.timeout, draft.max_timeout);
    let mut reply = exchange(client.clone(), draft);
    Box::pin(async move {
        let (mut entries, mut cursors, mut bytes) = (Vec::new(), HashSet::new(), 0);
        loop {
            let result = reply.await?;
            bytes += result.text().len();
            let page: Page<T> = read_result(&result)?;
            entries.extend(page.entries);
            let Some(cursor) = page.next_cursor.filter(|cursor| !cursor.is_empty()) else {
                return Ok(entries);
            };
            if !cursors.insert(cursor.clone()) {
                return Err(unreadable("the list repeats a cursor"));
            } else if cursors.len() == MAX_PAGES || bytes > MAX_LIST_BYTES {
                return Err(unreadable(format_args!(
                    "the list runs past {MAX_PAGES} pages or 64 MiB"
                )));
            }
            let draft = Draft::new(method.clone(), params.clone().with("cursor", cursor));
            reply = exchange(
                client.clone(),
                Draft {
                    timeout,
                    max_timeout,
                    ..draft
                },
            );
        }
    })
}
