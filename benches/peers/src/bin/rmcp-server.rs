//! A server on rmcp with the tools of `linewire serve`, for the interop tests.
//!
//! Usage: `rmcp-server stdio|pipes|linewire`, which names the transport.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use linewire_peers::{Failure, NOTE_URI};
use rmcp::handler::server::router::tool::ToolRouter;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{
    GetPromptRequestParams, GetPromptResponse, GetPromptResult, ListPromptsResult,
    ListResourcesResult, PaginatedRequestParams, ProgressNotificationParam, Prompt, PromptArgument,
    PromptMessage, ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, Resource,
    ResourceContents, ResourceUpdatedNotificationParam, Role, ServerCapabilities, ServerConfig,
    SubscribeRequestParams, SubscriptionFilter,
};
use rmcp::schemars::{self, JsonSchema};
use rmcp::service::{RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler, tool, tool_handler, tool_router};
use serde::Deserialize;
use tokio::sync::watch;

const STEP_MS: u16 = 50;

type Context = RequestContext<RoleServer>;

#[derive(Deserialize, JsonSchema)]
struct Text {
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Sleep {
    ms: u32,
}

#[derive(Deserialize, JsonSchema)]
struct Blob {
    bytes: usize,
}

struct Server {
    /// Built once: by default the macro builds it for every call.
    tools: ToolRouter<Self>,
    note: Mutex<String>,
    /// Wakes the modern era's listeners.
    changed: watch::Sender<()>,
    /// Whether a legacy client has subscribed to the note.
    subscribed: AtomicBool,
    cancellations: AtomicU32,
}

#[tool_router]
impl Server {
    #[tool(description = "Returns the text")]
    fn echo(&self, Parameters(Text { text }): Parameters<Text>) -> String {
        text
    }

    #[tool(description = "Returns a text of that length")]
    fn blob(&self, Parameters(Blob { bytes }): Parameters<Blob>) -> String {
        "x".repeat(bytes)
    }

    #[tool(description = "Waits that long")]
    async fn sleep(&self, Parameters(Sleep { ms }): Parameters<Sleep>, context: Context) -> String {
        for done in (0..ms).step_by(STEP_MS.into()) {
            if context.ct.is_cancelled() {
                self.cancellations.fetch_add(1, Ordering::Relaxed);
                break;
            }
            if let Some(token) = context.meta.get_progress_token() {
                let update = ProgressNotificationParam::new(token, done.into());
                let _ = context.peer.notify_progress(update).await;
            }
            tokio::time::sleep(Duration::from_millis(STEP_MS.into())).await;
        }
        format!("slept {ms} ms")
    }

    #[tool(description = "Says how many calls of sleep were cancelled")]
    fn cancelled(&self) -> String {
        self.cancellations.load(Ordering::Relaxed).to_string()
    }

    #[tool(description = "Sets the note")]
    async fn note(&self, Parameters(Text { text }): Parameters<Text>, context: Context) -> String {
        *self.note.lock().unwrap() = text;
        self.changed.send_replace(());
        if self.subscribed.load(Ordering::Relaxed) {
            let update = ResourceUpdatedNotificationParam::new(NOTE_URI);
            let _ = context.peer.notify_resource_updated(update).await;
            let _ = context.peer.notify_resource_list_changed().await;
        }
        "noted".into()
    }
}

#[tool_handler(router = self.tools)]
impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_tools()
            .enable_prompts()
            .enable_resources()
            .enable_resources_subscribe()
            .enable_resources_list_changed();
        ServerConfig::new(capabilities.build())
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        let note = Resource::new(NOTE_URI, "note");
        Ok(ListResourcesResult::with_all_items(vec![note]))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        if request.uri != NOTE_URI {
            return Err(ErrorData::resource_not_found("no such resource", None));
        }
        let note = ResourceContents::text(self.note.lock().unwrap().as_str(), NOTE_URI);
        Ok(ReadResourceResult::new(vec![note]).into())
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListPromptsResult, ErrorData> {
        let arguments = vec![PromptArgument::new("name")];
        let greet = Prompt::new("greet", Some("Asks for a greeting"), Some(arguments));
        Ok(ListPromptsResult::with_all_items(vec![greet]))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        let arguments = request.arguments.unwrap_or_default();
        let name = arguments.get("name").and_then(|name| name.as_str());
        let name = name.ok_or_else(|| ErrorData::invalid_params("name is missing", None))?;
        let message = PromptMessage::new_text(Role::User, format!("Greet {name}."));
        Ok(GetPromptResult::new(vec![message]).into())
    }

    async fn subscribe(&self, to: SubscribeRequestParams, _: Context) -> Result<(), ErrorData> {
        self.subscribed
            .fetch_or(to.uri == NOTE_URI, Ordering::Relaxed);
        Ok(())
    }

    fn accepted_subscription_filter(
        &self,
        wanted: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(wanted.supported_by(&self.get_info().capabilities))
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut changed = self.changed.subscribe();
        // rmcp acknowledges before it calls this, so a change may have come already.
        if !self.note.lock().unwrap().is_empty() {
            changed.mark_changed();
        }
        loop {
            tokio::select! {
                () = context.cancelled() => return Ok(()),
                _ = changed.changed() => {}
            }
            // The sink refuses what the client did not ask for.
            let _ = context.sink().notify_resource_updated(NOTE_URI).await;
            let _ = context.sink().notify_resource_list_changed().await;
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Failure> {
    let server = Server {
        tools: Server::tool_router(),
        note: Mutex::default(),
        changed: watch::Sender::new(()),
        subscribed: AtomicBool::new(false),
        cancellations: AtomicU32::new(0),
    };
    linewire_peers::serve_rmcp(server).await
}
