//! A small agent for version 1 of the Agent Client Protocol, which editors use to run coding agents.
//!
//! It asks for permission, and then says the prompt back a word at a time. A client can stop that
//! in both of the protocol's ways: `session/cancel` for the turn, or `$/cancel_request` for the
//! request. See <https://agentclientprotocol.com/protocol/v1/prompt-turn> and
//! <https://agentclientprotocol.com/protocol/v1/cancellation>.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{io, thread};

use linewire::{CallContext, Config, Dialect, Error, Handler, Notification, Request, RpcError};
use serde::Deserialize;
use serde_json::{Value, json};

const PAUSE_BETWEEN_WORDS: Duration = Duration::from_millis(20);

fn main() -> io::Result<()> {
    let dialect = Dialect::new()
        .cancellation("$/cancel_request", "requestId")
        .answer_cancelled(-32800)
        .without_progress();
    // A person may take any time over a request for permission.
    let config = Config::new()
        .dialect(dialect)
        .timeout(Duration::MAX)
        .max_timeout(Duration::MAX);
    linewire::serve_stdio_with(config, Agent::default())
}

#[derive(Default)]
struct Agent {
    /// For each session, whether its latest turn has been cancelled.
    sessions: HashMap<String, Arc<AtomicBool>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Prompt {
    session_id: String,
    prompt: Vec<Block>,
}

#[derive(Deserialize)]
struct Block {
    text: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Cancel {
    session_id: String,
}

impl Handler for Agent {
    fn request(&mut self, mut request: Request<'_>) {
        match request.method() {
            "initialize" => request.reply(&json!({"protocolVersion": 1, "agentCapabilities": {}})),
            "session/new" => {
                let id = format!("session-{}", self.sessions.len() + 1);
                request.reply(&json!({"sessionId": id}));
                self.sessions.insert(id, Arc::default());
            }
            "session/prompt" => match request.decode() {
                Ok(prompt) => self.start_turn(request, prompt),
                Err(error) => request.fail(error),
            },
            _ => request.fail(RpcError::method_not_found()),
        }
    }

    fn notification(&mut self, mut notification: Notification<'_>) {
        if notification.method() == "session/cancel"
            && let Ok(Cancel { session_id }) = notification.decode()
            && let Some(is_cancelled) = self.sessions.get(&session_id)
        {
            is_cancelled.store(true, Relaxed);
        }
    }
}

impl Agent {
    fn start_turn(&mut self, request: Request<'_>, prompt: Prompt) {
        let Some(latest) = self.sessions.get_mut(&prompt.session_id) else {
            return request.fail(RpcError::invalid_params("there is no such session"));
        };
        *latest = Arc::default();
        let is_cancelled = latest.clone();
        request.defer(|responder| {
            thread::spawn(
                move || match take_turn(responder.context(), &prompt, &is_cancelled) {
                    // The dialect answers a cancelled request with -32800 if nothing else does.
                    _ if responder.context().is_cancelled() => drop(responder),
                    // The protocol asks for this reason even if the cancellation has caused an error.
                    _ if is_cancelled.load(Relaxed) => {
                        responder.reply(&json!({"stopReason": "cancelled"}))
                    }
                    Ok(()) => responder.reply(&json!({"stopReason": "end_turn"})),
                    Err(error) => responder.fail(RpcError::internal(error.to_string())),
                },
            );
        });
    }
}

fn take_turn(call: &CallContext, prompt: &Prompt, is_cancelled: &AtomicBool) -> Result<(), Error> {
    if !may_repeat(call, &prompt.session_id)? {
        return Ok(());
    }
    let texts = prompt
        .prompt
        .iter()
        .filter_map(|block| block.text.as_deref());
    for word in texts.flat_map(|text| text.split_inclusive(' ')) {
        if call.wait_cancelled(PAUSE_BETWEEN_WORDS) || is_cancelled.load(Relaxed) {
            break;
        }
        let content = json!({"type": "text", "text": word});
        let update = json!({"sessionUpdate": "agent_message_chunk", "content": content});
        call.notify(
            "session/update",
            &json!({"sessionId": prompt.session_id, "update": update}),
        )?;
    }
    Ok(())
}

fn may_repeat(call: &CallContext, session_id: &str) -> Result<bool, Error> {
    let question = json!({
        "sessionId": session_id,
        "toolCall": {"toolCallId": call.id().text(), "title": "Repeat the prompt"},
        "options": [
            {"optionId": "allow", "name": "Allow", "kind": "allow_once"},
            {"optionId": "reject", "name": "Reject", "kind": "reject_once"},
        ],
    });
    let answer = call
        .peer()
        .request("session/request_permission", &question)
        .send();
    let canceller = answer.canceller();
    call.on_cancel(move || canceller.cancel());
    let answer: Value = answer.wait()?.decode()?;
    Ok(answer["outcome"]["optionId"] == "allow")
}
