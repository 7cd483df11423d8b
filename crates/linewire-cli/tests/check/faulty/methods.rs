//! The test server's MCP methods.

use std::collections::HashMap;
use std::process::exit;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::{error, has, print, respond};

const MODERN: &str = "2026-07-28";

#[derive(Default)]
pub struct Server {
    is_initialized: bool,
    is_discovered: bool,
    /// What cancels each call.
    calls: HashMap<String, Sender<()>>,
}

impl Server {
    pub fn notification(&mut self, method: &str, params: &Value) {
        match method {
            "notifications/initialized" => {}
            "notifications/cancelled" => match self.calls.get(&params["requestId"].to_string()) {
                Some(call) if !has("cancel") => drop(call.send(())),
                None if has("stray-cancel") => exit(1),
                _ => {}
            },
            _ if has("unknown-notice") => respond("null", error(-32601)),
            _ => {}
        }
    }

    pub fn request(&mut self, id: &str, method: &str, params: &Value) {
        if has("handshake") {
            return respond(id, error(-32603));
        }
        let meta = &params["_meta"];
        if let Some(version) = meta["io.modelcontextprotocol/protocolVersion"].as_str() {
            self.is_discovered |= method == "server/discover";
            if has("early-probe") {
                exit(1);
            } else if version != MODERN && !has("unknown-version") {
                let data = json!({"supported": [MODERN], "requested": version});
                return respond(
                    id,
                    Err(json!({"code": -32022, "message": "no", "data": data})),
                );
            } else if meta["io.modelcontextprotocol/clientCapabilities"].is_null()
                && !has("missing-meta")
                || has("no-discover") && !self.is_discovered
            {
                return respond(id, error(-32602));
            } else if has("nothing-unasked") {
                print(r#"{"jsonrpc":"2.0","id":1,"method":"roots/list"}"#);
            }
        }

        let outcome = match method {
            "initialize" => Ok(self.initialize(params)),
            "ping" if has("early-ping") && !self.is_initialized => exit(1),
            "ping" if has("ping") => error(-32601),
            "ping" => Ok(json!({})),
            "server/discover" => Ok(json!({
                "resultType": "complete",
                "supportedVersions": [MODERN],
                "capabilities": {"tools": {}},
                "ttlMs": if has("discover-result") { json!("soon") } else { json!(0) },
                "cacheScope": "public",
            })),
            "tools/list" if has("tool-list") => Ok(json!({"tools": [{"name": "sleep"}]})),
            "tools/list" => {
                Ok(json!({"tools": [{"name": "sleep", "inputSchema": {"type": "object"}}]}))
            }
            "tools/call" if has("dies-on-a-tool-call") => exit(1),
            "tools/call" if params["name"] == "sleep" => return self.sleep(id, params),
            "tools/call" if has("unknown-tool") => Ok(json!({"content": [], "isError": true})),
            "tools/call" => error(-32602),
            _ if has("unknown-method") => error(-32603),
            _ => error(-32601),
        };
        respond(id, outcome);
    }

    fn initialize(&mut self, params: &Value) -> Value {
        self.is_initialized = true;
        let mut result = json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}});
        if has("version-fallback") {
            result["protocolVersion"] = params["protocolVersion"].clone();
        }
        if !has("initialize-result") {
            result["serverInfo"] = json!({"name": "faulty", "version": "1"});
        }
        result
    }

    fn sleep(&mut self, id: &str, params: &Value) {
        let (cancel, cancelled) = mpsc::channel();
        self.calls.insert(id.to_owned(), cancel);
        let step = Duration::from_millis(params["arguments"]["ms"].as_u64().unwrap() / 2);
        let (id, token) = (id.to_owned(), params["_meta"]["progressToken"].clone());
        let call = thread::spawn(move || {
            for done in [1, if has("progress") { 1 } else { 2 }] {
                if cancelled.recv_timeout(step).is_ok() {
                    return;
                }
                if !token.is_null() {
                    let params = json!({"progressToken": token, "progress": done});
                    let method = "notifications/progress";
                    print(
                        &json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string(),
                    );
                }
            }
            let block = json!({"type": "text", "text": "done"});
            respond(
                &id,
                Ok(json!({"content": if has("tool-result") { block } else { json!([block]) }})),
            );
        });
        if has("busy") {
            call.join().unwrap();
        }
    }
}
