//! Passes messages between one connection to the server and rmcp's handle to the client.

use std::collections::HashMap;

use linewire_mcp::internal::Router;
use rmcp::model::{RequestId, ServerNotification, ServerRequest};
use rmcp::service::PeerRequestOptions;
use rmcp::{ErrorData, Peer, RoleServer, ServiceError};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::memory::MemoryConnection;

pub(crate) type Outcome<T> = Result<T, ErrorData>;

/// Travels with a `subscriptions/listen` request, and is signalled once the server has subscribed.
#[derive(Clone)]
pub(crate) struct Subscribing(pub(crate) mpsc::Sender<()>);

pub(crate) struct Relay {
    pub(crate) server: MemoryConnection,
    client: Peer<RoleServer>,
    /// Takes the client's answers and notifications from other tasks to the server.
    pub(crate) sender: mpsc::Sender<Value>,
    receiver: mpsc::Receiver<Value>,
    /// The server's open requests to the client, by the server's id. Removing one cancels it.
    questions: HashMap<RequestId, DropGuard>,
    pub(crate) subscribing: Option<Subscribing>,
    /// Whether rmcp is waiting for the reply to `initialize`, and sends nothing until it has it.
    pub(crate) is_in_handshake: bool,
}

impl Relay {
    pub(crate) fn new(router: Router, client: Peer<RoleServer>) -> Self {
        let (sender, receiver) = mpsc::channel(1);
        Self {
            server: MemoryConnection::new(router),
            client,
            sender,
            receiver,
            questions: HashMap::new(),
            subscribing: None,
            is_in_handshake: false,
        }
    }

    /// Relays until the server sends a reply. rmcp puts what a request's task sends on that
    /// request's stream, so a call has to be relayed by its own task.
    pub(crate) async fn reply(&mut self) -> Outcome<Value> {
        loop {
            let line = tokio::select! {
                line = self.server.receive() => line,
                Some(message) = self.receiver.recv() => {
                    if message["method"].is_null() {
                        self.questions.remove(&typed(message["id"].clone())?);
                    }
                    self.server.send(&message);
                    continue;
                }
            };
            let line = line.ok_or_else(|| internal("the server closed the connection"))?;
            let mut message: Value = serde_json::from_slice(&line).map_err(unfit)?;
            match (
                message.get("method"),
                message.get("id"),
                message.get("error"),
            ) {
                (Some(_), Some(id), _) => self.ask(typed(id.clone())?, typed(message)?).await?,
                (Some(_), None, _) => self.notify(typed(message)?).await,
                (None, _, Some(error)) => return Err(typed(error.clone())?),
                (None, _, None) => return Ok(message["result"].take()),
            }
        }
    }

    async fn notify(&mut self, notification: ServerNotification) {
        match notification {
            // rmcp has sent an acknowledgement of its own.
            ServerNotification::SubscriptionsAcknowledgedNotification(_) => {
                self.subscribing.take().map(|it| it.0.try_send(()));
            }
            ServerNotification::CancelledNotification(cancelled) => {
                cancelled
                    .params
                    .request_id
                    .map(|id| self.questions.remove(&id));
            }
            _ if self.is_in_handshake => {
                let client = self.client.clone();
                tokio::spawn(async move { client.send_notification(notification).await });
            }
            // It fails only when the client has gone, or has cancelled the call.
            _ => drop(self.client.send_notification(notification).await),
        }
    }

    async fn ask(&mut self, id: RequestId, request: ServerRequest) -> Outcome<()> {
        let sent = self
            .client
            .send_cancellable_request(request, PeerRequestOptions::no_options());
        let mut handle = sent.await.map_err(as_error_data)?;
        let (cancellation, sender) = (CancellationToken::new(), self.sender.clone());
        self.questions
            .insert(id.clone(), cancellation.clone().drop_guard());
        tokio::spawn(async move {
            let Some(answer) = cancellation.run_until_cancelled(&mut handle.rx).await else {
                return drop(handle.cancel(None).await);
            };
            let response = match answer.unwrap_or(Err(ServiceError::TransportClosed)) {
                Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
                Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": as_error_data(error)}),
            };
            let _ = sender.send(response).await;
        });
        Ok(())
    }
}

pub(crate) fn typed<T: DeserializeOwned>(json: Value) -> Outcome<T> {
    serde_json::from_value(json).map_err(unfit)
}

pub(crate) fn internal(text: impl ToString) -> ErrorData {
    ErrorData::internal_error(text.to_string(), None)
}

fn unfit(error: serde_json::Error) -> ErrorData {
    internal(format!(
        "rmcp's types cannot hold the server's message: {error}"
    ))
}

fn as_error_data(error: ServiceError) -> ErrorData {
    match error {
        ServiceError::McpError(error) => error,
        other => internal(other),
    }
}
