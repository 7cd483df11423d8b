//! Naive serde: `BufRead::lines`, `serde_json::Value`, a `json!` reply, and one write a reply.

use std::io::{self, BufRead, Write};

use linewire_typed::{Failure, tools};
use serde::Serialize;
use serde_json::{Value, from_value, json};

fn text(text: String) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

fn structured(value: impl Serialize) -> Result<Value, Failure> {
    let mut result = text(serde_json::to_string(&value)?);
    result["structuredContent"] = serde_json::to_value(value)?;
    Ok(result)
}

fn call(mut params: Value) -> Result<Value, Failure> {
    let arguments = params["arguments"].take();
    let mut result = match params["name"].as_str().unwrap_or_default() {
        "record" => structured(tools::record(from_value(arguments)?))?,
        "vector" => structured(tools::vector(from_value(arguments)?))?,
        "rows" => structured(tools::rows(from_value(arguments)?))?,
        "read" => text(tools::read(from_value(arguments)?)),
        "write" => text(tools::write(from_value(arguments)?)),
        "echo" => text(tools::echo(from_value(arguments)?)),
        _ => return Err("no such tool".into()),
    };
    if params["_meta"]["io.modelcontextprotocol/protocolVersion"] == "2026-07-28" {
        result["resultType"] = json!("complete");
        result["_meta"] = json!({"io.modelcontextprotocol/serverInfo": server_info()});
    }
    Ok(result)
}

fn server_info() -> Value {
    json!({"name": "naive", "version": "1.0.0"})
}

fn main() -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    for line in io::stdin().lock().lines() {
        let mut request: Value = serde_json::from_str(&line?)?;
        let params = request["params"].take();
        let Some(id) = request.get("id") else {
            continue;
        };
        let outcome = match request["method"].as_str() {
            Some("tools/call") => call(params),
            Some("initialize") => Ok(json!({
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}},
                "serverInfo": server_info(),
            })),
            _ => Err("no such method".into()),
        };
        let mut reply = json!({"jsonrpc": "2.0", "id": id});
        match outcome {
            Ok(result) => reply["result"] = result,
            Err(error) => reply["error"] = json!({"code": -32602, "message": error.to_string()}),
        }
        let mut bytes = serde_json::to_vec(&reply)?;
        bytes.push(b'\n');
        stdout.write_all(&bytes)?;
    }
    Ok(())
}
