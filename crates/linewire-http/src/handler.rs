//! rmcp's handler. It gives each request to the server as JSON, on a connection of its own.

use std::sync::{Mutex, MutexGuard};

use http::request::Parts;
use linewire_mcp::internal::Router;
use linewire_mcp::linewire::internal::lock;
use linewire_mcp::{Extensions, Server};
use rmcp::model::{self, CustomNotification, CustomRequest, CustomResult, InputRequiredResult};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::relay::{Outcome, Relay, Subscribing, internal, typed};

type Context = RequestContext<RoleServer>;

/// rmcp makes one for each session, for each stateless request, and for each [`get_tool`].
///
/// [`get_tool`]: ServerHandler::get_tool
pub(crate) struct Handler {
    server: Server,
    session: Mutex<Option<Session>>,
}

/// What is left of `initialize`. Its connection stays open, for the messages that belong to no call.
struct Session {
    /// What the server knows of the client. Each later request gets a branch of it.
    router: Router,
    notifications: mpsc::Sender<Value>,
    _close_connection: DropGuard,
}

impl Handler {
    pub(crate) fn new(server: Server) -> Self {
        Self {
            server,
            session: Mutex::default(),
        }
    }

    fn session(&self) -> MutexGuard<'_, Option<Session>> {
        lock(&self.session)
    }

    async fn open_session(&self, params: impl Serialize, cx: &Context) -> Outcome<Value> {
        let mut relay = Relay::new(self.server.handler_with(extensions(cx)), cx.peer.clone());
        relay.is_in_handshake = true;
        let result = call(&mut relay, "initialize", json!(params), cx).await?;
        relay.is_in_handshake = false;
        let closed = CancellationToken::new();
        *self.session() = Some(Session {
            router: relay.server.router.branch(Extensions::default()),
            notifications: relay.sender.clone(),
            _close_connection: closed.clone().drop_guard(),
        });
        tokio::spawn(async move { closed.run_until_cancelled(relay.reply()).await });
        Ok(result)
    }

    async fn request<T: DeserializeOwned>(
        &self,
        method: &str,
        params: impl Serialize,
        cx: Context,
    ) -> Outcome<T> {
        // With sessions turned off, an older client's revision is known only from a header.
        let lacks_handshake = self.session().is_none() && cx.meta.protocol_version().is_none();
        if lacks_handshake && let Some(client) = cx.peer.peer_info() {
            self.open_session(&*client, &cx).await?;
        }
        let router = match &*self.session() {
            Some(session) => session.router.branch(extensions(&cx)),
            None => self.server.handler_with(extensions(&cx)),
        };
        let mut relay = Relay::new(router, cx.peer.clone());
        let parts = cx.extensions.get::<Parts>();
        relay.subscribing = parts.and_then(|parts| parts.extensions.get::<Subscribing>().cloned());
        typed(call(&mut relay, method, json!(params), &cx).await?)
    }

    /// Serves a method whose result may be a question for the client.
    async fn request_or_ask<Complete: DeserializeOwned, Response>(
        &self,
        method: &str,
        params: impl Serialize,
        cx: Context,
    ) -> Outcome<Response>
    where
        Response: From<Complete> + From<InputRequiredResult>,
    {
        let result: Value = self.request(method, params, cx).await?;
        if result["resultType"] == "input_required" {
            typed::<InputRequiredResult>(result).map(Response::from)
        } else {
            typed::<Complete>(result).map(Response::from)
        }
    }

    async fn request_empty(
        &self,
        method: &str,
        params: impl Serialize,
        cx: Context,
    ) -> Outcome<()> {
        self.request::<Value>(method, params, cx).await.map(drop)
    }

    async fn notify(&self, method: &str, params: Value, cx: NotificationContext<RoleServer>) {
        let notifications = self.session().as_ref().map(|it| it.notifications.clone());
        if let Some(notifications) = notifications {
            // It fails only when the session has ended.
            let _ = notifications
                .send(message(method, params, json!(cx.meta)))
                .await;
        }
    }
}

/// The head of the HTTP request, for middleware and handlers.
fn extensions(cx: &Context) -> Extensions {
    let mut extensions = Extensions::default();
    if let Some(mut parts) = cx.extensions.get::<Parts>().cloned() {
        // A copy that middleware kept would hold the response back for ever.
        parts.extensions.remove::<Subscribing>();
        extensions.insert(parts);
    }
    extensions
}

async fn call(relay: &mut Relay, method: &str, params: Value, cx: &Context) -> Outcome<Value> {
    let mut request = message(method, params, json!(cx.meta));
    request["id"] = json!(cx.id);
    relay.server.send(&request);
    let reply = cx.ct.run_until_cancelled(relay.reply()).await;
    reply.unwrap_or_else(|| Err(internal("the request was cancelled")))
}

/// rmcp takes `_meta` out of the params, and this puts it back.
fn message(method: &str, mut params: Value, meta: Value) -> Value {
    if meta != json!({}) && (params.is_null() || params.is_object()) {
        params["_meta"] = meta;
    }
    let mut message = json!({"jsonrpc": "2.0", "method": method});
    if !params.is_null() {
        message["params"] = params;
    }
    message
}

/// Writes each method of `ServerHandler` that only passes its params on.
macro_rules! pass_on {
    ($($name:ident($params:ty) -> $result:ty = $call:ident $(::<$complete:ty>)? ($method:literal);)*) => {$(
        async fn $name(&self, params: $params, cx: Context) -> Outcome<$result> {
            self.$call$(::<$complete, _>)?($method, params, cx).await
        }
    )*};
}

type Page = Option<model::PaginatedRequestParams>;

#[allow(
    deprecated,
    reason = "older clients still use logging and `resources/subscribe`"
)]
impl ServerHandler for Handler {
    pass_on! {
        complete(model::CompleteRequestParams) -> model::CompleteResult
            = request("completion/complete");
        list_prompts(Page) -> model::ListPromptsResult = request("prompts/list");
        list_resources(Page) -> model::ListResourcesResult = request("resources/list");
        list_resource_templates(Page) -> model::ListResourceTemplatesResult
            = request("resources/templates/list");
        list_tools(Page) -> model::ListToolsResult = request("tools/list");
        call_tool(model::CallToolRequestParams) -> model::CallToolResponse
            = request_or_ask::<model::CallToolResult>("tools/call");
        get_prompt(model::GetPromptRequestParams) -> model::GetPromptResponse
            = request_or_ask::<model::GetPromptResult>("prompts/get");
        read_resource(model::ReadResourceRequestParams) -> model::ReadResourceResponse
            = request_or_ask::<model::ReadResourceResult>("resources/read");
        set_level(model::SetLevelRequestParams) -> () = request_empty("logging/setLevel");
        subscribe(model::SubscribeRequestParams) -> () = request_empty("resources/subscribe");
        unsubscribe(model::UnsubscribeRequestParams) -> () = request_empty("resources/unsubscribe");
    }

    async fn initialize(
        &self,
        params: model::InitializeRequestParams,
        cx: Context,
    ) -> Outcome<model::InitializeResult> {
        cx.peer.set_peer_info(params.clone());
        typed(self.open_session(params, &cx).await?)
    }

    async fn discover(&self, cx: Context) -> Outcome<model::DiscoverResult> {
        let mut result: model::DiscoverResult = self.request("server/discover", (), cx).await?;
        // rmcp refuses an unknown revision itself, and the two lists have to agree.
        result.supported_versions = self.supported_protocol_versions().into_owned();
        Ok(result)
    }

    async fn ping(&self, cx: Context) -> Outcome<()> {
        self.request_empty("ping", (), cx).await
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        cx: Context,
    ) -> Outcome<CustomResult> {
        // An `initialize` that rmcp could not read opens no session, and must not change one.
        if request.method == "initialize" {
            return Err(ErrorData::method_not_found::<model::InitializeResultMethod>());
        }
        self.request(&request.method, request.params, cx).await
    }

    fn accepted_subscription_filter(
        &self,
        requested: &model::SubscriptionFilter,
    ) -> Option<model::SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Outcome<()> {
        let params = json!({"notifications": subscription.accepted()});
        let cx = subscription.request_context().clone();
        self.request_empty("subscriptions/listen", params, cx).await
    }

    /// rmcp narrows a subscription to the capabilities that this names.
    fn get_info(&self) -> model::ServerConfig {
        let mut described = self.server.describe();
        let mut info =
            model::ServerConfig::new(typed(described["capabilities"].take()).unwrap_or_default());
        info.server_info = typed(described["serverInfo"].take()).unwrap_or_default();
        info
    }

    /// rmcp checks the `Mcp-Param-*` headers against this tool's input schema.
    fn get_tool(&self, name: &str) -> Option<model::Tool> {
        // Only the schema is converted, so that no other member can switch the check off.
        let schema = self
            .server
            .find_tool(name)?
            .input_schema()?
            .as_object()?
            .clone();
        Some(model::Tool::new(name.to_owned(), "", schema))
    }

    async fn on_initialized(&self, cx: NotificationContext<RoleServer>) {
        self.notify("notifications/initialized", Value::Null, cx)
            .await;
    }

    async fn on_roots_list_changed(&self, cx: NotificationContext<RoleServer>) {
        self.notify("notifications/roots/list_changed", Value::Null, cx)
            .await;
    }

    async fn on_custom_notification(
        &self,
        notification: CustomNotification,
        cx: NotificationContext<RoleServer>,
    ) {
        let params = notification.params.unwrap_or_default();
        self.notify(&notification.method, params, cx).await;
    }
}
