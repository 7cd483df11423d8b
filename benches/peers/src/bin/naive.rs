//! The naive serde baseline as an MCP server with one tool, `echo`: `BufRead::lines`,
//! `serde_json::Value`, a `json!` reply, and one write a reply.

use std::io::{self, BufRead, Write};

use serde_json::{Value, json};

fn failure(id: &Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

fn answer(line: &str) -> Option<Value> {
    let Ok(request) = serde_json::from_str::<Value>(line) else {
        return Some(failure(&Value::Null, -32700, "Parse error"));
    };
    let (id, params) = (request.get("id")?, &request["params"]);
    Some(match request["method"].as_str()? {
        "tools/call" => match params["arguments"]["text"].as_str() {
            Some(text) if params["name"] == "echo" => json!({
                "jsonrpc": "2.0",
                "id": id,
                "result": {"content": [{"type": "text", "text": text}]},
            }),
            _ => failure(id, -32602, "Invalid params"),
        },
        "initialize" => json!({"jsonrpc": "2.0", "id": id, "result": {
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "naive", "version": "1.0.0"},
        }}),
        "tools/list" => json!({"jsonrpc": "2.0", "id": id, "result": {"tools": [{
            "name": "echo",
            "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}},
        }]}}),
        "ping" => json!({"jsonrpc": "2.0", "id": id, "result": {}}),
        _ => failure(id, -32601, "Method not found"),
    })
}

fn main() -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    for line in io::stdin().lock().lines() {
        if let Some(reply) = answer(&line?) {
            let mut bytes = serde_json::to_vec(&reply)?;
            bytes.push(b'\n');
            stdout.write_all(&bytes)?;
        }
    }
    Ok(())
}
