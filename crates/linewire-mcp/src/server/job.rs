//! A request that is served off the loop, from its start to its reply.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::Poll;

use linewire::{DecodeError, Kernel, Payload, Raw, Responder, RpcError};
use serde::de::DeserializeOwned;
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value, json};

use super::context::{Answers, Facts};
use super::era::{Uncached, quote, string};
use super::reply::Reason;
use super::{Context, Failure, Server, Task};
use crate::revision::{code, meta};
use crate::types::{Members, Object, Shaped};
use crate::{Revision, ToolResult};

type Outcome = Result<Output, Failure>;
type Running = Pin<Box<dyn Future<Output = Outcome> + Send>>;
type Handler<T> = Arc<dyn Fn(Arguments<'_>, Context) -> Result<T, Failure> + Send + Sync>;

/// A handler's result.
pub(super) struct Output {
    /// What a raw handler wrote. It wins over a member of the same name below.
    pub verbatim: Members,
    pub members: Object,
}

impl From<Object> for Output {
    fn from(members: Object) -> Self {
        Self {
            verbatim: Members::new(),
            members,
        }
    }
}

impl Serialize for Output {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut map = to.serialize_map(None)?;
        for (key, value) in &self.verbatim {
            map.serialize_entry(key, value)?;
        }
        for (key, value) in &self.members {
            if !self.verbatim.iter().any(|(taken, _)| taken == key) {
                map.serialize_entry(key, value)?;
            }
        }
        map.end()
    }
}

#[derive(Clone)]
pub(super) enum Run {
    Blocking(Handler<Output>),
    Async(Handler<Running>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Tool,
    Prompt,
    Read,
    Method { cacheable: bool },
}

/// What a handler decodes: the `arguments` of a tool or prompt, or a method's whole params.
#[derive(Clone, Copy)]
pub(super) struct Arguments<'a> {
    pub raw: Raw<'a>,
    responder: &'a Responder,
}

impl<'a> Arguments<'a> {
    pub fn replace(self, raw: Raw<'a>) -> Self {
        Self { raw, ..self }
    }

    pub fn decode<T: DeserializeOwned>(self) -> Result<T, DecodeError> {
        self.responder.decode_part(self.raw)
    }
}

pub(super) struct Job {
    pub server: Server,
    pub revision: Revision,
    session_capabilities: Arc<Value>,
    kind: Kind,
    run: Run,
    progress: Arc<Mutex<f64>>,
    /// What a legacy client answered before this run, and how many times it has been asked.
    pub answers: Option<Answers>,
    pub rounds: u8,
}

impl Job {
    pub fn new(
        server: Server,
        revision: Revision,
        session_capabilities: Arc<Value>,
        kind: Kind,
        run: Run,
    ) -> Self {
        let progress = Arc::new(Mutex::new(f64::NEG_INFINITY));
        Self {
            server,
            revision,
            session_capabilities,
            kind,
            run,
            progress,
            answers: None,
            rounds: 0,
        }
    }

    /// Hands the job to a thread or a runtime. If it is cancelled before its turn, it never runs.
    pub fn start(mut self, responder: Responder) {
        let server = self.server.clone();
        match self.run.clone() {
            Run::Blocking(handler) => server.0.pool.run(move || {
                if !responder.context().is_cancelled() {
                    match self.prepare(&responder) {
                        Ok((arguments, cx)) => {
                            let outcome = handler(arguments, cx.clone());
                            self.finish(responder, &cx, outcome);
                        }
                        Err(error) => responder.fail(error),
                    }
                }
            }),
            Run::Async(handler) => {
                let task: Task = Box::pin(self.run_async(responder.nonblocking(), handler));
                match &server.catalog().spawn {
                    Some(spawn) => spawn(task),
                    None => server.0.pool.spawn(task),
                }
            }
        }
    }

    async fn run_async(mut self, responder: Responder, handler: Handler<Running>) {
        let call = responder.context().clone();
        let mut cancelled = pin!(call.cancelled());
        let mut work = pin!(async {
            let (running, cx) = match self.prepare(&responder) {
                Ok((arguments, cx)) => (handler(arguments, cx.clone()), cx),
                Err(error) => return responder.fail(error),
            };
            let outcome = async { running?.await }.await;
            call.peer().writable().await;
            self.finish(responder, &cx, outcome);
        });
        poll_fn(|cx| match cancelled.as_mut().poll(cx) {
            Poll::Ready(()) => Poll::Ready(()),
            Poll::Pending => work.as_mut().poll(cx),
        })
        .await;
    }

    fn prepare<'a>(
        &mut self,
        responder: &'a Responder,
    ) -> Result<(Arguments<'a>, Context), RpcError> {
        let empty = Raw::new("{}", Kernel::portable());
        let params = responder.params().map_or(empty, Payload::as_raw);
        let keys = [
            "arguments",
            "_meta",
            "uri",
            "inputResponses",
            "requestState",
        ];
        let members = if params.is_object() {
            params.get_many(keys)?
        } else {
            [None; 5]
        };
        let [arguments, meta, uri, responses, state] =
            members.map(|m| m.filter(|raw| !raw.is_null()));
        let answers = match self.answers.take() {
            Some(answers) => answers,
            None => Answers {
                responses: responses
                    .map(|raw| responder.decode_part(raw))
                    .transpose()?
                    .unwrap_or_default(),
                state: state.map(|raw| responder.decode_part(raw)).transpose()?,
            },
        };
        let cx = Context(Arc::new(Facts {
            server: self.server.clone(),
            call: responder.context().clone(),
            revision: self.revision,
            is_async: matches!(self.run, Run::Async(_)),
            meta: meta.map(Payload::from),
            uri: string(uri).map(Into::into),
            answers,
            session_capabilities: Arc::clone(&self.session_capabilities),
            progress: Arc::clone(&self.progress),
        }));
        let raw = match self.kind {
            Kind::Method { .. } => params,
            _ => arguments.unwrap_or(empty),
        };
        Ok((Arguments { raw, responder }, cx))
    }

    fn finish(self, responder: Responder, cx: &Context, outcome: Outcome) {
        match outcome.map_err(|failure| *failure.0) {
            Ok(result) => self.reply(responder, result),
            Err(Reason::Text(text)) => self.fail(responder, text),
            Err(Reason::Rpc(error)) => responder.fail(error),
            Err(Reason::Input(input)) => self.ask(responder, &input, &cx.client_capabilities()),
            Err(Reason::ResourceNotFound) => {
                let modern = self.revision.is_modern();
                let code = if modern {
                    RpcError::INVALID_PARAMS
                } else {
                    code::LEGACY_RESOURCE_NOT_FOUND
                };
                let uri = cx.uri().unwrap_or_default();
                let error = RpcError::new(code, format!("Resource not found: {}", quote(uri)));
                responder.fail(error.with_data(&json!({"uri": uri})));
            }
        }
    }

    fn reply(self, responder: Responder, output: Output) {
        let Output {
            verbatim,
            members: mut result,
        } = output;
        if self.revision.is_modern()
            && matches!(self.kind, Kind::Read | Kind::Method { cacheable: true })
        {
            let Uncached {
                ttl_ms,
                cache_scope,
                ..
            } = Uncached::new(());
            result.entry("ttlMs").or_insert(ttl_ms.into());
            result.entry("cacheScope").or_insert(cache_scope.into());
        }
        let members = completed(result, self.revision, &self.server);
        responder.reply(&Output { verbatim, members });
    }

    pub fn fail(self, responder: Responder, text: String) {
        if self.kind == Kind::Tool {
            let result = ToolResult::error(text).shape(self.revision);
            self.reply(responder, result.into());
        } else {
            responder.fail(RpcError::internal(text));
        }
    }
}

/// Adds the members that every modern result has, where they are lacking.
pub(super) fn completed(mut result: Object, revision: Revision, server: &Server) -> Object {
    if revision.is_modern() {
        result.entry("resultType").or_insert("complete".into());
        if let Value::Object(meta) = result.entry("_meta").or_insert_with(|| json!({})) {
            meta.entry(meta::SERVER_INFO)
                .or_insert_with(|| Server::brief_info(&server.0.info));
        }
    }
    result
}
