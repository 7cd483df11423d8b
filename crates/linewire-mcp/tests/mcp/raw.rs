//! A client that writes lines by hand, to a server on the test's own thread.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::Instant;

use linewire::{Config, Connection, Handler};
use linewire_mcp::{Revision, Server, Tool};
use serde_json::{Value, json};

use crate::PATIENCE;
use crate::spec::Side;

pub const LEGACY: Revision = Revision::V2025_11_25;
pub const MODERN: Revision = Revision::V2026_07_28;

pub fn tool(name: &str) -> Tool {
    Tool::new(name, "For tests")
}

pub fn error_text(reply: &Value) -> &str {
    assert_eq!(reply["result"]["isError"], true, "{reply}");
    reply["result"]["content"][0]["text"].as_str().unwrap()
}

pub fn text(reply: &Value) -> &str {
    assert_ne!(reply["result"]["isError"], true, "{reply}");
    reply["result"]["content"][0]["text"]
        .as_str()
        .unwrap_or_else(|| panic!("{reply}"))
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

pub struct RawClient<H> {
    connection: Connection,
    handler: H,
    input: VecDeque<u8>,
    output: Vec<u8>,
    /// What `request` puts in `_meta`.
    pub meta: Option<Value>,
    pub transcript: Vec<(Side, Value)>,
    next_id: u64,
}

pub fn modern_meta(capabilities: Value) -> Value {
    json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": capabilities,
    })
}

/// A client that has said nothing yet.
pub fn connect(server: &Server) -> RawClient<impl Handler + use<>> {
    let mut connection = Connection::server(Config::new());
    connection.set_waker(Waker::from(Arc::new(Unpark(thread::current()))));
    RawClient {
        connection,
        handler: server.handler(),
        input: VecDeque::new(),
        output: Vec::new(),
        meta: None,
        transcript: Vec::new(),
        next_id: 1000,
    }
}

/// A client in `revision` that has declared no capabilities.
pub fn open(server: &Server, revision: Revision) -> RawClient<impl Handler + use<>> {
    open_with(server, revision, json!({}))
}

pub fn open_with(
    server: &Server,
    revision: Revision,
    capabilities: Value,
) -> RawClient<impl Handler + use<>> {
    let mut client = connect(server);
    if revision.is_modern() {
        client.meta = Some(modern_meta(capabilities));
    } else {
        let info = json!({"name": "raw", "version": "1"});
        let params = json!({"protocolVersion": revision.name(), "capabilities": capabilities, "clientInfo": info});
        assert_eq!(
            client.call("initialize", params)["result"]["protocolVersion"],
            revision.name()
        );
    }
    client
}

impl<H: Handler> RawClient<H> {
    pub fn send_line(&mut self, line: &str) {
        self.input.extend(line.bytes().chain([b'\n']));
        self.turn();
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.send_line(&message.to_string());
        self.transcript.push((Side::Client, message));
    }

    pub fn request(&mut self, method: &str, mut params: Value) -> u64 {
        for (key, value) in self.meta.iter().flat_map(|meta| meta.as_object().unwrap()) {
            params["_meta"][key] = value.clone();
        }
        self.next_id += 1;
        self.send(json!({"id": self.next_id, "method": method, "params": params}));
        self.next_id
    }

    pub fn cancel(&mut self, id: u64) {
        self.send(json!({"method": "notifications/cancelled", "params": {"requestId": id}}));
    }

    /// Makes a request, whose reply must be the next message.
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.request(method, params);
        let reply = self.receive();
        assert_eq!(reply["id"], id, "{reply}");
        reply
    }

    /// Makes a request with params that need not be valid JSON.
    pub fn call_with_text(&mut self, method: &str, params: &str) -> Value {
        self.send_line(&format!(
            r#"{{"jsonrpc":"2.0","id":7,"method":"{method}","params":{params}}}"#
        ));
        let reply = self.receive();
        assert_eq!(reply["id"], 7, "{reply}");
        reply
    }

    pub fn tool(&mut self, name: &str, arguments: Value) -> Value {
        self.call("tools/call", json!({"name": name, "arguments": arguments}))
    }

    pub fn end_input(&mut self) {
        self.connection.read_from(&mut std::io::empty()).unwrap();
    }

    pub fn receive_line(&mut self) -> String {
        let deadline = Instant::now() + PATIENCE;
        loop {
            self.turn();
            if let Some(end) = self.output.iter().position(|&byte| byte == b'\n') {
                return String::from_utf8(self.output.drain(..=end).collect()).unwrap();
            }
            thread::park_timeout(
                deadline
                    .checked_duration_since(Instant::now())
                    .expect("no message came"),
            );
        }
    }

    pub fn receive(&mut self) -> Value {
        let message: Value = serde_json::from_str(&self.receive_line()).unwrap();
        self.transcript.push((Side::Server, message.clone()));
        message
    }

    /// Checks that the server has written nothing more, by the reply to a request coming next.
    pub fn assert_quiet(&mut self) {
        self.call("prompts/list", json!({}));
    }

    fn turn(&mut self) {
        loop {
            let now = Instant::now();
            self.connection.process(&mut self.handler, now);
            if self.connection.wants_write() {
                self.connection.write_to(&mut self.output).unwrap();
            } else if self.connection.wants_read() && !self.input.is_empty() {
                self.connection.read_from(&mut self.input).unwrap();
            } else if self
                .connection
                .deadline()
                .is_none_or(|deadline| deadline > now)
            {
                return;
            }
        }
    }
}
