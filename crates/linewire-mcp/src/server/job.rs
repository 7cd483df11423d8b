//! Runs a handler, on the loop or off it, and puts its questions to the client.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use linewire::internal::lock;
use linewire::{Payload, Raw, Responder, RpcError};
use serde_json::json;

use super::exchange::{Exchange, Given, Way, no_arguments, part_of};
use super::executor::Woken;
use super::failure::{Failure, Reason};
use super::middleware::{Hooks, run_wrapped};
use super::plan::Plan;
use super::pool::{Pool, Work};
use super::seal::Binding;
use super::state::{Blocking, Context, Details, Facts, Run, Session};
use crate::revision::code;
use crate::types::{InputRequest, InputRequired, Shaped, Unaskable};

/// How often a handler may ask a legacy client for input within one request.
const MAX_ROUNDS: u8 = 32;
/// How long a legacy client has to answer a question, which may wait for a person.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(600);

/// What the pool does: run a blocking handler, or poll an async one.
pub(super) enum Chore {
    Run(Job),
    Poll(Woken),
}

pub(super) type Workers = Arc<Pool<Chore>>;

impl Work for Chore {
    fn run(self, pool: &Workers) -> usize {
        match self {
            Self::Run(job) => job.run(pool),
            Self::Poll(task) => {
                task.poll();
                0
            }
        }
    }
}

/// A call that is answered later, with all that its handler needs.
pub(super) struct Job {
    pub responder: Responder,
    pub session: Arc<Session>,
    pub plan: Plan,
    pub details: Option<Box<Details>>,
    pub hooks: Option<Box<Hooks>>,
}

impl Job {
    /// Starts the job, or gives what the pool must do for it. This is called on the loop.
    #[inline]
    pub fn start(self, pool: &Workers) -> Option<Chore> {
        match self.plan.entry.handler.run {
            Run::Pooled(_) => Some(Chore::Run(self)),
            Run::Async(_) => self.spawn(pool),
            Run::OnLoop(_) | Run::Borrowing(_) => {
                self.run(pool);
                None
            }
        }
    }

    /// Takes the job apart to run it. If it was cancelled while it waited, it never runs.
    #[inline(always)]
    fn open(self) -> Option<(Responder, Plan, Context, Hooks)> {
        let call = self.responder.context();
        if call.is_cancelled() {
            return None;
        }
        let params = changed_params(self.details.as_deref()).or(self.responder.raw_params());
        let facts = Facts {
            session: self.session,
            revision: self.plan.revision,
            call: Some(call.clone()),
            is_async: matches!(self.plan.entry.handler.run, Run::Async(_)),
            id: String::new(),
            meta: part_of(params, &self.plan.meta)
                .map_or_else(String::new, |meta| meta.text().into()),
            progress: Mutex::new(
                self.details
                    .as_ref()
                    .and_then(|it| it.progress)
                    .unwrap_or(f64::NEG_INFINITY),
            ),
            details: self.details,
        };
        let hooks = self.hooks.map_or_else(Hooks::default, |hooks| *hooks);
        Some((self.responder, self.plan, Context(Arc::new(facts)), hooks))
    }

    fn run(self, pool: &Workers) -> usize {
        let Some((responder, plan, cx, hooks)) = self.open() else {
            return 0;
        };
        let (Run::Pooled(handler) | Run::OnLoop(handler)) = &plan.entry.handler.run else {
            return 0;
        };
        let turn = Turn {
            plan: &plan,
            cx: &cx,
            pool,
        };
        turn.run(
            handler,
            Way::Later(responder),
            changed_params(cx.0.details.as_deref()),
            hooks,
        )
    }

    #[inline(never)]
    fn spawn(mut self, pool: &Workers) -> Option<Chore> {
        let spawn = self.session.server.catalog().spawn.clone();
        self.responder = self.responder.nonblocking();
        let task = Box::pin(self.run_async(Arc::clone(pool)));
        if let Some(spawn) = spawn {
            spawn(task);
            return None;
        }
        let pool = Arc::clone(pool);
        Some(Chore::Poll(Woken::new(task, move |task| {
            pool.submit([Chore::Poll(task)])
        })))
    }

    async fn run_async(self, pool: Workers) {
        let Some((responder, plan, cx, mut hooks)) = self.open() else {
            return;
        };
        let Run::Async(start) = &plan.entry.handler.run else {
            return;
        };
        let turn = Turn {
            plan: &plan,
            cx: &cx,
            pool: &pool,
        };
        let call = responder.context().clone();
        let params = changed_params(cx.0.details.as_deref());
        let mut exchange = turn.exchange(Way::Later(responder), params, &mut hooks);
        let mut cancelled = pin!(call.cancelled());
        let mut running = None;
        let outcome = poll_fn(|task| {
            if cancelled.as_mut().poll(task).is_ready() {
                return Poll::Ready(None);
            }
            // While the client is not reading, no future is polled, so no results pile up.
            std::task::ready!(pin!(call.peer().writable()).poll(task));
            let step = run_wrapped(&mut hooks.around, || {
                let future = match &mut running {
                    Some(future) => future,
                    unstarted => {
                        unstarted.insert(turn.check_offered().and_then(|()| start(&exchange, &cx))?)
                    }
                };
                future
                    .as_mut()
                    .poll(task)
                    .map(|finish| finish(&mut exchange))
            });
            step.unwrap_or_else(|| Poll::Ready(Err(Failure::panicked())))
                .map(Some)
        })
        .await;
        // The future's cleanup ends before the call does, which a server that is closing waits for.
        drop(running);
        if let Some(Err(failure)) = outcome {
            turn.fail(exchange, failure, params, hooks);
        }
    }

    /// Sends a legacy client the questions one at a time, holding no thread, and then runs the
    /// handler again.
    fn ask(mut self, mut questions: std::vec::IntoIter<(String, InputRequest)>, pool: Workers) {
        let Some((key, question)) = questions.next() else {
            return pool.submit(self.start(&pool));
        };
        let call = self.responder.context().clone();
        if call.is_cancelled() {
            return;
        }
        let request = call
            .peer()
            .request(question.method(), &question.params_json());
        let canceller = request.timeout(ANSWER_TIMEOUT).on_reply(move |answer| {
            let answers = &mut self.details.get_or_insert_default().answers;
            match answer
                .map_err(|error| error.to_string())
                .and_then(|raw| answers.record(&key, raw))
            {
                Ok(()) => self.ask(questions, pool),
                Err(cause) => self.fail(format!("{} failed: {cause}", question.method())),
            }
        });
        call.on_cancel(move || canceller.cancel());
    }

    fn fail(self, text: String) {
        let way = Way::Later(self.responder);
        let mut exchange = self.plan.exchange(way, None, &self.session.server, None);
        exchange.hooks = self.hooks.map_or_else(Vec::new, |hooks| hooks.on_reply);
        exchange.fail(text);
    }
}

#[inline]
fn changed_params(details: Option<&Details>) -> Option<Raw<'_>> {
    details?.params.as_ref().map(Payload::as_raw)
}

/// One run of a handler. A call has several if its handler asks the client for input.
pub(super) struct Turn<'a> {
    pub plan: &'a Plan,
    pub cx: &'a Context,
    pub pool: &'a Workers,
}

impl<'a> Turn<'a> {
    /// Runs a blocking handler, and returns the size of its result. `params` is as for
    /// [`Plan::exchange`].
    #[inline(always)]
    pub fn run(
        &self,
        handler: &Blocking,
        way: Way<'a>,
        params: Option<Raw<'a>>,
        mut hooks: Hooks,
    ) -> usize {
        let mut exchange = self.exchange(way, params, &mut hooks);
        let outcome = run_wrapped(&mut hooks.around, || {
            self.check_offered()?;
            handler(&mut exchange, self.cx)
        });
        let written = exchange.written;
        if let Err(failure) = outcome.unwrap_or_else(|| Err(Failure::panicked())) {
            self.fail(exchange, failure, params, hooks);
        }
        written
    }

    #[inline(always)]
    fn exchange(&self, way: Way<'a>, params: Option<Raw<'a>>, hooks: &mut Hooks) -> Exchange<'a> {
        let facts = &*self.cx.0;
        let mut exchange =
            self.plan
                .exchange(way, params, &facts.session.server, facts.details.as_deref());
        exchange.hooks = std::mem::take(&mut hooks.on_reply);
        exchange
    }

    #[inline]
    fn check_offered(&self) -> Result<(), Failure> {
        if self.plan.entry.is_removed() {
            let text = "The server stopped offering this while the call waited, and it never ran";
            return Err(RpcError::invalid_params(text).into());
        }
        Ok(())
    }

    #[cold]
    fn fail(
        &self,
        mut exchange: Exchange<'_>,
        failure: Failure,
        params: Option<Raw<'_>>,
        hooks: Hooks,
    ) {
        let Reason::Input(input) = *failure.0 else {
            return exchange.fail(failure);
        };
        let input = match self.check_questions(input) {
            Ok(input) => input,
            Err(failure) => return exchange.fail(failure),
        };
        let mut details = self.cx.0.details.clone().unwrap_or_default();
        details.answers = details.answers.before(&input);
        if self.plan.revision.is_modern() {
            let own = match &exchange.way {
                Some(Way::Later(responder)) => responder.raw_params(),
                _ => None,
            };
            match self.seal(&details, params.or(own)) {
                Ok(state) => send_questions(&input.with_state(state), &mut exchange),
                Err(cause) => exchange.fail(RpcError::internal(cause)),
            }
        } else if details.rounds == MAX_ROUNDS {
            exchange.fail(format!(
                "the handler asked for input more than {MAX_ROUNDS} times"
            ));
        } else {
            details.rounds += 1;
            details.progress = Some(*lock(&self.cx.0.progress)).filter(|last| last.is_finite());
            let questions = Vec::from_iter(
                input
                    .requests()
                    .map(|(key, it)| (key.to_owned(), it.clone())),
            );
            let (session, plan, pool) = (
                Arc::clone(&self.cx.0.session),
                self.plan.clone(),
                Arc::clone(self.pool),
            );
            exchange.defer(move |responder, on_reply| {
                let job = Job {
                    responder,
                    session,
                    plan,
                    details: Some(details),
                    hooks: Some(Box::new(Hooks { on_reply, ..hooks })),
                };
                job.ask(questions.into_iter(), pool);
            });
        }
    }

    /// A client is asked only what it has declared that it can answer:
    /// <https://modelcontextprotocol.io/specification/2026-07-28/basic/patterns/mrtr>.
    fn check_questions(&self, input: InputRequired) -> Result<InputRequired, Failure> {
        let revision = self.plan.revision;
        let asked = self.cx.with_declared("capabilities", |declared| {
            input.for_client(revision, declared.unwrap_or_else(no_arguments))
        });
        asked.map_err(|refusal| match refusal {
            Unaskable::Invalid(sentence) => RpcError::internal(sentence).into(),
            Unaskable::Undeclared { sentence, required } if revision.is_modern() => {
                let error = RpcError::new(code::MISSING_CAPABILITY, sentence);
                error
                    .with_data(&json!({"requiredCapabilities": required}))
                    .into()
            }
            Unaskable::Undeclared { sentence, .. } => sentence.into(),
        })
    }

    fn seal(&self, details: &Details, params: Option<Raw<'_>>) -> Result<String, String> {
        let method = (self.plan.method.name_if_it_may_ask())
            .ok_or("only a tool, a prompt or a resource can ask this client for input")?;
        let key = self.cx.0.session.server.sealing_key()?;
        details
            .answers
            .seal(&key, &Binding::new(method, &details.principal, params))
    }
}

fn send_questions(input: &InputRequired, exchange: &mut Exchange<'_>) {
    let given = Given {
        meta: None,
        result_type: true,
        ttl: true,
        cache_scope: true,
    };
    let revision = exchange.revision;
    exchange.send(given, |out| {
        out.member("resultType", "input_required")?;
        input.write_members(revision, out)
    });
}
