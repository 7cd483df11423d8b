//! The test server's MCP methods.

use std::collections::HashMap;
use std::process::exit;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::output::{error, has, notify, print, respond};
use super::results::{MODERN, result};

const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";

#[derive(Default)]
pub struct Methods {
    is_initialized: bool,
    is_discovered: bool,
    requests: usize,
    /// What cancels each call.
    calls: HashMap<String, Sender<()>>,
}

/// Answers without an id, a good while after later requests have been answered.
pub fn respond_late(code: i64) {
    thread::spawn(move || {
        thread::sleep(Duration::from_millis(400));
        respond("null", error(code));
    });
}

impl Methods {
    pub fn notification(&mut self, method: &str, params: &Value) {
        match method {
            "notifications/initialized" if has("dies-after-initialize") => exit(1),
            "notifications/initialized" if has("undeclared-request") => {
                print(r#"{"jsonrpc":"2.0","id":1,"method":"roots/list"}"#);
            }
            "notifications/initialized" if has("undeclared-change") => {
                notify("notifications/prompts/list_changed", json!({}));
            }
            "notifications/initialized" if has("unsubscribed-update") => {
                notify(
                    "notifications/resources/updated",
                    json!({"uri": "test://a"}),
                );
            }
            "notifications/initialized" if has("bad-log-level") => {
                notify(
                    "notifications/message",
                    json!({"level": "trace", "data": 1}),
                );
            }
            "notifications/initialized" if has("flood") => flood(),
            "notifications/initialized" => {}
            "notifications/cancelled" => match self.calls.get(&params["requestId"].to_string()) {
                Some(call) if !has("cancel") => drop(call.send(())),
                None if has("stray-cancel") => respond("null", error(-32600)),
                _ => {}
            },
            _ if has("unknown-notice") => respond("null", error(-32601)),
            _ if has("late-notice") => respond_late(-32601),
            _ => {}
        }
    }

    pub fn request(&mut self, id: &str, method: &str, params: &Value) {
        self.requests += 1;
        if has("handshake") {
            return respond(id, error(-32603));
        } else if has("dies-by-itself") && self.requests > 3 {
            exit(1);
        }
        let version = params["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str();
        if let Some(version) = version {
            self.is_discovered |= method == "server/discover";
            if has("early-probe") {
                exit(1);
            } else if has("ignores-the-probe") {
                return;
            } else if version != MODERN && !has("unknown-version") {
                let data = json!({"supported": [MODERN], "requested": version});
                return respond(
                    id,
                    Err(json!({"code": -32022, "message": "no", "data": data})),
                );
            } else if params["_meta"][CAPABILITIES].is_null() && !has("missing-meta")
                || has("no-discover") && !self.is_discovered
            {
                return respond(id, error(-32602));
            } else if has("nothing-unasked") {
                print(r#"{"jsonrpc":"2.0","id":1,"method":"roots/list"}"#);
            } else if has("unsubscribed-change") {
                notify("notifications/tools/list_changed", json!({}));
            }
        }

        let Some(mut result) = result(method, params, version.is_some()) else {
            return match method {
                "subscriptions/listen" => self.listen(id, params),
                _ => respond(
                    id,
                    error(if has("unknown-method") {
                        -32603
                    } else {
                        -32601
                    }),
                ),
            };
        };
        let outcome = match method {
            // A fault that is a method's name makes the server not know that method.
            _ if has(method) => error(-32601),
            "initialize" => {
                self.is_initialized = true;
                if has("version-fallback") || has("batch") {
                    result["protocolVersion"] = params["protocolVersion"].clone();
                }
                Ok(result)
            }
            "ping" if has("early-ping") && !self.is_initialized => exit(1),
            "tools/call" if has("dies-on-a-tool-call") => exit(1),
            "tools/call" if params["name"] == "ask" => ask(params, result),
            "tools/call" if params["name"] != "sleep" && !has("unknown-tool") => error(-32602),
            "tools/call" if params["arguments"]["ms"].is_u64() => {
                return self.sleep(id, params, result);
            }
            "tools/call" => Ok(json!({"resultType": "complete", "content": [], "isError": true})),
            _ => Ok(result),
        };
        respond(id, outcome);
    }

    fn listen(&mut self, id: &str, params: &Value) {
        self.calls.insert(id.to_owned(), mpsc::channel().0);
        let id: Value = serde_json::from_str(if has("listen") { "0" } else { id }).unwrap();
        let meta = json!({"io.modelcontextprotocol/subscriptionId": id});
        let acknowledgement = json!({"_meta": meta, "notifications": params["notifications"]});
        notify("notifications/subscriptions/acknowledged", acknowledgement);
        let kind = if has("unfiltered-change") {
            "prompts"
        } else {
            "tools"
        };
        notify(
            &format!("notifications/{kind}/list_changed"),
            json!({"_meta": meta}),
        );
    }

    fn sleep(&mut self, id: &str, params: &Value, result: Value) {
        let (cancel, cancelled) = mpsc::channel();
        self.calls.insert(id.to_owned(), cancel);
        let step = Duration::from_millis(params["arguments"]["ms"].as_u64().unwrap() / 2);
        let (id, token) = (id.to_owned(), params["_meta"]["progressToken"].clone());
        let call = thread::spawn(move || {
            let mut is_cancelled = false;
            for done in [1, if has("progress") { 1 } else { 2 }] {
                is_cancelled |= cancelled.recv_timeout(step).is_ok();
                if is_cancelled && !has("progress-after-cancel") {
                    return;
                } else if !token.is_null() {
                    notify(
                        "notifications/progress",
                        json!({"progressToken": token, "progress": done}),
                    );
                }
            }
            if !is_cancelled {
                respond(&id, Ok(result));
            }
        });
        if has("busy") {
            call.join().unwrap();
        }
    }
}

/// A tool that asks one question. Only the second round shows a fault in its result.
fn ask(params: &Value, result: Value) -> Result<Value, Value> {
    if params["requestState"] == "asked" && params["inputResponses"]["sure"]["action"] == "decline"
    {
        return Ok(result);
    }
    if params["_meta"][CAPABILITIES]["elicitation"].is_null() && !has("input-required") {
        let data = json!({"requiredCapabilities": {"elicitation": {}}});
        return Err(json!({"code": -32021, "message": "no", "data": data}));
    }
    let form = json!({"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}});
    let requests = json!({"sure": {"method": "elicitation/create", "params": form}});
    Ok(match has("empty-question") {
        true => json!({"resultType": "input_required"}),
        false => {
            json!({"resultType": "input_required", "requestState": "asked", "inputRequests": requests})
        }
    })
}

/// Sends 300 MiB of requests and notifications, and reads nothing meanwhile.
fn flood() {
    let text = "x".repeat(512 << 10);
    for _ in 0..300 {
        print(&format!(
            r#"{{"jsonrpc":"2.0","id":"{text}","method":"ping"}}"#
        ));
        print(&format!(
            r#"{{"jsonrpc":"2.0","method":"notifications/message","params":{{"level":"info","data":"{text}"}}}}"#
        ));
    }
}
