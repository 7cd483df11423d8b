//! linewire's MCP client, for the interop tests and the benchmark.

use std::collections::VecDeque;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use linewire_mcp::linewire::Launch;
use linewire_mcp::{Change, Client, Error, Filter, Revision, Subscription};
use linewire_peers::remote::{self, Named, Step};
use linewire_peers::{Failure, client_arguments, rate};
use serde_json::{Value, json};

/// On a loaded machine an interpreter takes many seconds to start or to exit.
const PATIENCE: Duration = Duration::from_secs(20);

struct Session {
    client: Client,
    subscription: Option<Subscription>,
    changes: Vec<&'static str>,
}

impl Session {
    fn perform(&mut self, step: Step) -> Result<Value, Failure> {
        let client = &self.client;
        let call = |call: &Named| client.call_tool(&call.name, &call.arguments);
        let (sender, progress) = mpsc::channel();
        let watched = |named| {
            call(named).on_progress(move |update| {
                let _ = sender.send(update.progress());
            })
        };
        Ok(match &step {
            Step::Tools => json!(client.list_tools().wait()?),
            Step::Resources => json!(client.list_resources().wait()?),
            Step::Prompts => json!(client.list_prompts().wait()?),
            Step::Call(named) => json!(call(named).wait()?),
            Step::Calls(calls) => {
                let pending: Vec<_> = calls.iter().map(|named| call(named).send()).collect();
                let results = pending.into_iter().map(|pending| pending.wait());
                json!(results.collect::<Result<Vec<_>, _>>()?)
            }
            Step::Progress(named) => {
                watched(named).wait()?;
                json!(Vec::from_iter(progress.try_iter()))
            }
            Step::Cancel(named) => {
                let pending = watched(named).send();
                let was_running = progress.recv().is_ok();
                drop(pending);
                json!(was_running)
            }
            Step::Read { uri } => json!({"contents": client.read_resource(uri).wait()?}),
            Step::Get(named) => json!(client.get_prompt(&named.name, &named.arguments).wait()?),
            Step::Watch { uri } => {
                let filter = Filter::new().with(Change::Resources);
                let subscription =
                    client.listen(filter.with(Change::ResourceUpdated(uri.clone())))?;
                self.subscription = Some(subscription);
                Value::Null
            }
            Step::Changes => self.changes()?,
        })
    }

    fn changes(&mut self) -> Result<Value, Failure> {
        while let Some(subscription) = &mut self.subscription {
            self.changes.push(match subscription.wait(Duration::ZERO) {
                Ok(Change::ResourceUpdated(_)) => "notifications/resources/updated",
                Ok(Change::Resources) => "notifications/resources/list_changed",
                Ok(other) => return Err(format!("a change not asked for: {other:?}").into()),
                Err(Error::Timeout) => break,
                Err(error) => return Err(error.into()),
            });
        }
        Ok(json!(self.changes))
    }
}

/// Keeps the window of calls full until `end`.
fn pipeline(client: &Client, end: Instant) -> Result<usize, Failure> {
    let mut window = VecDeque::new();
    let mut calls = 0;
    loop {
        while window.len() < rate::DEPTH && Instant::now() < end {
            window.push_back((calls, client.call_tool("record", rate::order(calls)).send()));
            calls += 1;
        }
        let Some((number, pending)) = window.pop_front() else {
            return Ok(calls);
        };
        rate::check(number, &pending.wait()?.structured_as()?)?;
    }
}

fn code_of(failure: &Failure) -> Option<i64> {
    match failure.downcast_ref()? {
        Error::Rpc(error) => Some(error.code()),
        _ => None,
    }
}

fn main() -> Result<(), Failure> {
    let (mode, server) = client_arguments()?;
    let revisions = Revision::ALL.iter().copied();
    let revisions =
        Vec::from_iter(revisions.filter(|it| mode.starts_with("auto") || !it.is_modern()));
    let builder = Client::builder("linewire-client", "1.0.0").revisions(&revisions);
    let launch = Launch::new(server).shutdown_waits(PATIENCE, PATIENCE);
    let client = builder.probe_timeout(PATIENCE).launch(&launch)?;
    if mode.ends_with("-rate") {
        rate::report(|end| pipeline(&client, end))?;
    } else {
        let mut session = Session {
            client: client.clone(),
            subscription: None,
            changes: Vec::new(),
        };
        remote::obey(client.revision().name(), |it| session.perform(it), code_of)?;
    }
    client.close();
    Ok(())
}
