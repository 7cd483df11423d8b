//! The test server's fault, and what it writes.

use std::io::{self, Write};
use std::process::exit;
use std::sync::OnceLock;

use serde_json::{Value, json};

pub static FAULT: OnceLock<String> = OnceLock::new();

pub fn fault() -> &'static str {
    FAULT.get().map_or("", String::as_str)
}

pub fn has(fault: &str) -> bool {
    self::fault() == fault
}

pub fn print(line: &str) {
    let written = io::stdout()
        .lock()
        .write_all(format!("{line}\n").as_bytes());
    if written.is_err() && !has("closed-stdout") {
        exit(1);
    }
}

/// Answers the request with this id, which is JSON.
pub fn respond(id: &str, outcome: Result<Value, Value>) {
    let id = match id.parse::<f64>() {
        Ok(number) if has("large-id") => &number.to_string(),
        _ => id,
    };
    let (key, value) = outcome.map_or_else(|error| ("error", error), |value| ("result", value));
    let extra = if has("null-error") && value == json!({}) {
        r#","error":null"#
    } else {
        ""
    };
    let line = format!(r#"{{"jsonrpc":"2.0","id":{id},"{key}":{value}{extra}}}"#);
    print(&line);
    if has("one-reply") {
        print(&line);
    }
}

pub fn error(code: i64) -> Result<Value, Value> {
    match has("valid-messages") {
        true => Err(json!({"code": code})),
        false => Err(json!({"code": code, "message": "no"})),
    }
}

pub fn notify(method: &str, params: Value) {
    print(&json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
}
