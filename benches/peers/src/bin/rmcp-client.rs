//! rmcp's client, for the interop tests and the benchmark.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use linewire_peers::remote::{self, Named, Step};
use linewire_peers::{Failure, client_arguments, rate};
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, GetPromptRequestParams, ProgressNotificationParam,
    ProtocolVersion, ReadResourceRequestParams, ResourceUpdatedNotificationParam,
    SubscribeRequestParams, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, PeerRequestOptions, RunningService};
use rmcp::transport::TokioChildProcess;
use rmcp::{ClientHandler, ClientLifecycleMode, ClientServiceExt, Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;

type Context = NotificationContext<RoleClient>;
type Client = RunningService<RoleClient, Seen>;

/// The notifications that have arrived.
#[derive(Clone, Default)]
struct Seen {
    progress: watch::Sender<Vec<f64>>,
    changes: Arc<Mutex<Vec<Value>>>,
}

impl Seen {
    fn change(&self, method: impl Into<Value>) {
        self.changes.lock().unwrap().push(method.into());
    }
}

impl ClientHandler for Seen {
    async fn on_progress(&self, update: ProgressNotificationParam, _: Context) {
        self.progress.send_modify(|seen| seen.push(update.progress));
    }

    async fn on_resource_updated(&self, _: ResourceUpdatedNotificationParam, _: Context) {
        self.change("notifications/resources/updated");
    }

    async fn on_resource_list_changed(&self, _: Context) {
        self.change("notifications/resources/list_changed");
    }
}

fn params(call: Named) -> CallToolRequestParams {
    CallToolRequestParams::new(call.name).with_arguments(call.arguments)
}

async fn watch(client: &Client, uri: String, modern: bool) -> Result<(), Failure> {
    if !modern {
        #[allow(deprecated, reason = "the legacy era is under test")]
        return Ok(client.subscribe(SubscribeRequestParams::new(uri)).await?);
    }
    let filter = SubscriptionFilter::builder()
        .resources_list_changed()
        .resource_subscription(uri);
    let mut subscription = client.listen(filter.build()).await?;
    let seen = client.service().clone();
    tokio::spawn(async move {
        while let Ok(Some(notification)) = subscription.next().await {
            seen.change(json!(notification)["method"].take());
        }
    });
    Ok(())
}

async fn perform(client: &Client, modern: bool, step: Step) -> Result<Value, Failure> {
    let seen = client.service();
    Ok(match step {
        Step::Tools => json!(client.list_all_tools().await?),
        Step::Resources => json!(client.list_all_resources().await?),
        Step::Prompts => json!(client.list_all_prompts().await?),
        Step::Call(call) => json!(client.call_tool(params(call)).await?),
        Step::Calls(calls) => {
            let start = |call| {
                let peer = client.peer().clone();
                tokio::spawn(async move { peer.call_tool(params(call)).await })
            };
            let mut results = Vec::new();
            for task in calls.into_iter().map(start).collect::<Vec<_>>() {
                results.push(task.await??);
            }
            json!(results)
        }
        Step::Progress(call) => {
            seen.progress.send_replace(Vec::new());
            client.call_tool(params(call)).await?;
            json!(*seen.progress.borrow())
        }
        Step::Cancel(call) => {
            let mut progress = seen.progress.subscribe();
            let request = CallToolRequest::new(params(call)).into();
            let options = PeerRequestOptions::no_options();
            let call = client.send_cancellable_request(request, options).await?;
            progress.changed().await?;
            let was_running = call.rx.is_empty();
            call.cancel(Some("enough".into())).await?;
            json!(was_running)
        }
        Step::Read { uri } => {
            let request = ReadResourceRequestParams::new(uri);
            json!(client.read_resource(request).await?)
        }
        Step::Get(Named { name, arguments }) => {
            let request = GetPromptRequestParams::new(name).with_arguments(arguments);
            json!(client.get_prompt(request).await?)
        }
        Step::Watch { uri } => json!(watch(client, uri, modern).await?),
        Step::Changes => json!(*seen.changes.lock().unwrap()),
    })
}

/// Makes one call after another until `end`.
async fn lane(peer: Peer<RoleClient>, first: usize, end: Instant) -> Result<usize, Failure> {
    let mut calls = 0;
    while Instant::now() < end {
        let Value::Object(arguments) = serde_json::to_value(rate::order(first + calls))? else {
            return Err("an order is no object".into());
        };
        let call = CallToolRequestParams::new("record").with_arguments(arguments);
        let record = peer
            .call_tool(call)
            .await?
            .structured_content
            .unwrap_or_default();
        rate::check(first + calls, &serde_json::from_value(record)?)?;
        calls += 1;
    }
    Ok(calls)
}

async fn lanes(client: &Client, end: Instant) -> Result<usize, Failure> {
    let lanes = (0..rate::DEPTH).map(|first| lane(client.peer().clone(), first, end));
    JoinSet::from_iter(lanes).join_all().await.into_iter().sum()
}

fn code_of(failure: &Failure) -> Option<i64> {
    match failure.downcast_ref()? {
        ServiceError::McpError(error) => Some(error.code.0.into()),
        _ => None,
    }
}

fn main() -> Result<(), Failure> {
    let (mode, server) = client_arguments()?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let lifecycle = match mode.as_str() {
        "auto" | "auto-rate" => ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: None,
        },
        _ => ClientLifecycleMode::Initialize,
    };
    let _entered = runtime.enter();
    let transport = TokioChildProcess::new(tokio::process::Command::from(server))?;
    let client = runtime.block_on(Seen::default().serve_with_lifecycle(transport, lifecycle))?;
    if mode.ends_with("-rate") {
        rate::report(|end| runtime.block_on(lanes(&client, end)))?;
    } else {
        let info = client.peer_info().ok_or("no revision was agreed")?;
        let modern = info.protocol_version == ProtocolVersion::V_2026_07_28;
        let perform = |step| runtime.block_on(perform(&client, modern, step));
        remote::obey(info.protocol_version.as_str(), perform, code_of)?;
    }
    runtime.block_on(client.cancel())?;
    Ok(())
}
