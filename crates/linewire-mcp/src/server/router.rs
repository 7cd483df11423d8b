//! One connection's side of a server: it takes each request from the engine to its handler.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use linewire::{Event, Handler, Id, Notification, Payload, Request, RpcError};

use super::audience::Audience;
use super::builtin::Builtin;
use super::exchange::{Exchange, Way, no_arguments};
use super::extensions::Extensions;
use super::failure::{Failure, malformed};
use super::inline::InlineCall;
use super::job::{Chore, Job, Turn, Workers};
use super::middleware::{Hooks, Incoming, run_wrapped};
use super::params::{Method, Params, ParamsReader};
use super::plan::{Plan, read_answers};
use super::state::{Context, Details, Facts, Run, Server, Session};
use crate::revision::Revision;

/// The most bytes of an id and a `_meta` that stay allocated between calls on the loop.
const KEPT_TEXT: usize = 4096;

/// The engine's handler for one connection to a [`Server`].
pub struct Router {
    session: Arc<Session>,
    audience: Arc<Audience>,
    reader: ParamsReader,
    /// What the transport attaches to each request.
    attached: Option<Extensions>,
    pool: Workers,
    /// The calls of this read, which go to the pool together.
    batch: Vec<Chore>,
    /// Whether `dispatched` has been called. A user's handler that wraps this one may not pass that
    /// call on, and then each call has to go to the pool by itself.
    is_batching: bool,
    /// The context of the last call on the loop, to be filled again.
    spare: Option<Context>,
}

impl Handler for Router {
    #[inline]
    fn request(&mut self, request: Request<'_>) {
        let params = match self.reader.read(request.method(), request.params()) {
            Ok(params) => params,
            Err(error) => return request.fail(error),
        };
        let offers = self.session.server.catalog();
        if offers.middleware.is_empty() && self.attached.is_none() {
            let mut details = None;
            let plan = Plan::find(&offers, request.method(), &params, &mut details);
            drop(offers);
            self.serve(request, &params, plan, details, None);
        } else {
            drop(offers);
            self.intercept(request, &params);
        }
    }

    #[inline]
    fn dispatched(&mut self) {
        self.is_batching = true;
        self.submit_batch();
    }

    fn notification(&mut self, notification: Notification<'_>) {
        let handler = self
            .session
            .server
            .catalog()
            .notifications
            .get(notification.method())
            .cloned();
        let Some(handler) = handler else { return };
        match notification.params().map(|params| params.validate()) {
            Some(Err(error)) => {
                linewire::internal::log(&format_args!("a notification was dropped: {error}"))
            }
            _ => handler(notification),
        }
    }

    fn event(&mut self, event: Event<'_>) {
        match event {
            Event::Started { peer, .. } => {
                peer.set_dialect(Revision::V2026_07_28.dialect());
                self.session.peer.get_or_init(|| peer.clone());
            }
            Event::InputEnded | Event::Closed { .. } => self.audience.dismiss(),
            _ => {}
        }
    }
}

impl Router {
    pub(super) fn new(server: &Server, pool: Workers, attached: Option<Extensions>) -> Self {
        let session = Session {
            server: server.clone(),
            peer: OnceLock::new(),
            introduction: Arc::default(),
            log_level: Arc::default(),
            values: Arc::default(),
        };
        Self::of(session, server.0.announcer.join(), pool, attached)
    }

    /// A handler for another connection to the same client, which attaches `extensions` to each
    /// request. Over HTTP, every request of a session has a connection of its own.
    pub fn branch(&self, extensions: Extensions) -> Self {
        let session = Session {
            peer: OnceLock::new(),
            ..Session::clone(&self.session)
        };
        let (audience, pool) = (Arc::clone(&self.audience), Arc::clone(&self.pool));
        let mut branch = Self::of(session, audience, pool, Some(extensions));
        branch.reader.agreed = self.reader.agreed;
        branch
    }

    fn of(
        session: Session,
        audience: Arc<Audience>,
        pool: Workers,
        attached: Option<Extensions>,
    ) -> Self {
        Self {
            session: Arc::new(session),
            audience,
            reader: ParamsReader::new(),
            attached,
            pool,
            batch: Vec::new(),
            is_batching: false,
            spare: None,
        }
    }

    #[inline]
    fn submit_batch(&mut self) {
        if !self.batch.is_empty() {
            self.pool.submit(self.batch.drain(..));
        }
    }

    /// Passes the request through the middleware, and routes what comes out.
    #[inline(never)]
    fn intercept(&mut self, request: Request<'_>, params: &Params<'_>) {
        if let Some(Err(error)) = params.arguments.map(|arguments| arguments.validate()) {
            return request.fail(malformed(error));
        }
        let mut details = Box::<Details>::default();
        details.extensions = self.attached.clone().unwrap_or_default();
        let method = request.method();
        let mut incoming = Incoming::new(method, params.all, details.extensions.clone());
        let chain = self.session.server.catalog().middleware.clone();
        let cx = self.context_on_loop(request.id(), params, Some(details.clone()));
        let passed = run_wrapped(&mut [], || {
            chain.iter().try_for_each(|next| next(&mut incoming, &cx))
        });
        cx.end_on_loop();

        (details.extensions, details.principal) = (incoming.extensions, incoming.principal);
        let (changed, hooks) = (incoming.changed_params, incoming.hooks);
        details.params.clone_from(&changed);
        let all = changed.as_ref().map(Payload::as_raw).or(params.all);
        let passed = passed.unwrap_or_else(|| Err(Failure::panicked()));
        match passed.and_then(|()| Ok(self.reader.read(method, all)?)) {
            Ok(params) => {
                let mut details = Some(details);
                let plan = Plan::find(
                    &self.session.server.catalog(),
                    method,
                    &params,
                    &mut details,
                );
                self.serve(request, &params, plan, details, Some(Box::new(hooks)));
            }
            Err(failure) => exchange(request, params, &self.session.server, hooks).fail(failure),
        }
    }

    #[inline(always)]
    fn serve<'a>(
        &mut self,
        request: Request<'a>,
        params: &Params<'a>,
        mut plan: Result<Option<Plan>, RpcError>,
        mut details: Option<Box<Details>>,
        hooks: Option<Box<Hooks>>,
    ) {
        if params.has_others && params.revision.is_modern() && plan.is_ok() {
            plan = read_answers(&self.session.server, params, &mut details).and(plan);
        }
        let unbox = |hooks: Option<Box<Hooks>>| hooks.map_or_else(Hooks::default, |hooks| *hooks);
        let plan = match plan {
            Ok(Some(plan)) => plan,
            other => return self.serve_without_handler(request, params, other.err(), unbox(hooks)),
        };
        match &plan.entry.handler.run {
            Run::Borrowing(handler) => {
                let server = &self.session.server;
                let arguments = params.arguments.unwrap_or_else(no_arguments);
                let call = &mut InlineCall::new(
                    plan.exchange(Way::Now(request), None, server, None),
                    arguments,
                );
                let Some(mut hooks) = hooks else {
                    return handler(call, server);
                };
                call.exchange.hooks = hooks.on_reply;
                run_wrapped(&mut hooks.around, || handler(call, server));
            }
            Run::OnLoop(handler) => {
                let cx = self.context_on_loop(request.id(), params, details);
                let turn = Turn {
                    plan: &plan,
                    cx: &cx,
                    pool: &self.pool,
                };
                turn.run(handler, Way::Now(request), params.all, unbox(hooks));
                let is_small =
                    cx.0.id.len() + cx.0.meta.len() <= KEPT_TEXT && cx.0.details.is_none();
                self.spare = is_small.then_some(cx);
            }
            Run::Pooled(_) | Run::Async(_) => {
                let session = Arc::clone(&self.session);
                let job = move |responder| Job {
                    responder,
                    session,
                    plan,
                    details,
                    hooks,
                };
                match request.try_defer() {
                    Ok(responder) if self.is_batching => {
                        self.batch.extend(job(responder).start(&self.pool))
                    }
                    Ok(responder) => self.pool.submit(job(responder).start(&self.pool)),
                    Err(request) => {
                        // Earlier calls stay ahead of this one, which waits for a running one to end.
                        self.submit_batch();
                        let pool = Arc::clone(&self.pool);
                        request.defer(move |responder| pool.submit(job(responder).start(&pool)));
                    }
                }
            }
        }
    }

    #[inline(never)]
    fn serve_without_handler<'a>(
        &mut self,
        request: Request<'a>,
        params: &Params<'a>,
        error: Option<RpcError>,
        mut hooks: Hooks,
    ) {
        let (method, mut around) = (request.method(), std::mem::take(&mut hooks.around));
        let mut exchange = exchange(request, params, &self.session.server, hooks);
        if let Some(error) = error {
            // A request that is not JSON is answered as such, whatever else is wrong with it.
            let arguments = params
                .arguments
                .filter(|_| params.method == Method::CallTool);
            let fault = arguments.and_then(|arguments| arguments.validate().err());
            return exchange.fail(fault.map_or(error, malformed));
        }
        let builtin = Builtin {
            session: &self.session,
            audience: &self.audience,
            reader: &mut self.reader,
            params,
            exchange,
        };
        run_wrapped(&mut around, || builtin.serve(method));
    }

    /// A context for code that runs on the loop. It allocates nothing unless a handler has kept the
    /// last one.
    #[inline(always)]
    fn context_on_loop(
        &mut self,
        id: Id<'_>,
        params: &Params<'_>,
        details: Option<Box<Details>>,
    ) -> Context {
        let mut spare = self.spare.take();
        loop {
            let mut cx = spare.take().unwrap_or_else(|| self.new_context());
            if let Some(facts) = Arc::get_mut(&mut cx.0) {
                facts.id.clear();
                facts.id.push_str(id.text());
                facts.meta.clear();
                facts
                    .meta
                    .push_str(params.meta.map_or("", |meta| meta.text()));
                facts.progress = Mutex::new(f64::NEG_INFINITY);
                (facts.revision, facts.details) = (params.revision, details);
                return cx;
            }
        }
    }

    #[cold]
    fn new_context(&self) -> Context {
        Context(Arc::new(Facts {
            session: Arc::clone(&self.session),
            revision: Revision::NEWEST_LEGACY,
            call: None,
            is_async: false,
            id: String::new(),
            meta: String::new(),
            progress: Mutex::default(),
            details: None,
        }))
    }
}

impl fmt::Debug for Router {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Router").finish_non_exhaustive()
    }
}

fn exchange<'a>(
    request: Request<'a>,
    params: &Params<'_>,
    server: &'a Server,
    hooks: Hooks,
) -> Exchange<'a> {
    let mut exchange = Exchange::new(
        Way::Now(request),
        params.method,
        params.revision,
        &server.0.brief_info,
    );
    exchange.hooks = hooks.on_reply;
    exchange
}
