//! A small MCP server of both eras that shares no code with linewire, and has one fault at a
//! time. This file frames lines and checks envelopes; [`methods`] serves them.

mod methods;

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::exit;
use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use serde_json::value::RawValue;
use serde_json::{Value, json};

static FAULT: OnceLock<String> = OnceLock::new();

fn has(fault: &str) -> bool {
    FAULT.get().is_some_and(|chosen| chosen == fault)
}

fn print(line: &str) {
    let written = io::stdout()
        .lock()
        .write_all(format!("{line}\n").as_bytes());
    if written.is_err() && !has("closed-stdout") {
        exit(1);
    }
}

/// Answers the request with this id, which is JSON.
fn respond(id: &str, outcome: Result<Value, Value>) {
    let id = match id.parse::<f64>() {
        Ok(number) if has("large-id") => &number.to_string(),
        _ => id,
    };
    let (key, value) = outcome.map_or_else(|error| ("error", error), |value| ("result", value));
    let line = format!(r#"{{"jsonrpc":"2.0","id":{id},"{key}":{value}}}"#);
    print(&line);
    if has("one-reply") {
        print(&line);
    }
}

fn error(code: i64) -> Result<Value, Value> {
    match has("valid-messages") {
        true => Err(json!({"code": code})),
        false => Err(json!({"code": code, "message": "no"})),
    }
}

pub fn serve(fault: &str) {
    FAULT.get_or_init(|| fault.to_owned());
    if has("dies-at-once") {
        eprintln!("no API key");
        exit(2);
    }
    if has("only-messages") {
        print("Server started");
    }
    #[cfg(unix)]
    {
        use std::os::unix::fs::FileTypeExt;
        if has("sigterm") {
            signal_hook::flag::register(signal_hook::consts::SIGTERM, std::sync::Arc::default())
                .unwrap();
        }
        if has("sockets")
            && std::fs::metadata("/dev/stdin")
                .unwrap()
                .file_type()
                .is_socket()
        {
            exit(1);
        }
    }

    let mut input = BufReader::with_capacity(1 << 16, io::stdin());
    let mut server = methods::Server::default();
    while let Some(line) = read_line(&mut input) {
        if has("eof-replies") {
            // Still at work when the input ends.
            thread::spawn(move || {
                thread::sleep(Duration::from_millis(700));
                take_line(&mut methods::Server::default(), &line);
            });
        } else {
            take_line(&mut server, &line);
        }
    }
    while has("eof-exit") {
        thread::park();
    }
}

fn read_line(input: &mut BufReader<io::Stdin>) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    let limit = if has("large-line") { 1 << 20 } else { 8 << 20 };
    input.take(limit).read_until(b'\n', &mut line).ok()?;
    if line.len() as u64 == limit {
        if has("large-line") || has("oversized-line") {
            exit(1);
        }
        // The id is the last member of the lines that are this long.
        let (mut before, mut tail) = (Vec::new(), line);
        while !tail.ends_with(b"\n") {
            before = std::mem::take(&mut tail);
            input
                .take(limit)
                .read_until(b'\n', &mut tail)
                .ok()
                .filter(|n| *n > 0)?;
        }
        let end = [&before[before.len().saturating_sub(64)..], &tail].concat();
        let end = String::from_utf8_lossy(&end[end.len() - 64..]).into_owned();
        respond(end.rsplit([':', '}']).nth(1)?, error(-32600));
        return Some(Vec::new());
    }
    if has("joined-lines") && line.ends_with(b"}}}\n") {
        input.consume(input.buffer().len());
    }
    if has("pipeline") && input.buffer().len() > 4096 {
        // Sheds load without a word.
        return Some(Vec::new());
    }
    if has("content-length") && line.starts_with(b"Content-Length") {
        input.read_exact(&mut [0; 4000]).ok()?;
    }
    let is_whole = line.pop_if(|last| *last == b'\n').is_some();
    (is_whole || !line.is_empty() && !has("last-line")).then_some(line)
}

fn take_line(server: &mut methods::Server, line: &[u8]) {
    let text = match str::from_utf8(line) {
        // As if each read were decoded by itself.
        _ if has("split-line") => line.iter().map(|&byte| char::from(byte)).collect(),
        Ok(text) => text.to_owned(),
        Err(_) if has("invalid-utf8") => String::from_utf8_lossy(line).into_owned(),
        Err(_) => return respond("null", error(-32700)),
    };
    let text = if has("bom") {
        &text
    } else {
        text.trim_start_matches('\u{feff}')
    };
    if has("crlf") && text.ends_with('\r') || has("blank-lines") && text.is_empty() {
        return respond("null", error(-32700));
    }
    let pieces = text.split(|c| c == '\u{2028}' && has("line-separators"));
    for piece in pieces.filter(|piece| !piece.trim().is_empty()) {
        take_text(server, piece);
    }
}

fn take_text(server: &mut methods::Server, text: &str) {
    type Members = HashMap<String, Box<RawValue>>;
    if has("deep-nesting") && text.contains(&"[".repeat(1000)) || has("junk-line") && text == "oops"
    {
        exit(1);
    }
    let is_unreadable = has("member-order") && !text.starts_with(r#"{"jsonrpc""#)
        || has("escapes") && !text.contains(r#""id""#)
        || has("lone-surrogate") && serde_json::from_str::<Value>(text).is_err();
    let parsed = serde_json::from_str::<Members>(text).or_else(|error| match () {
        () if has("torn-line") => serde_json::from_str(&format!("{text}}}")),
        () if has("glued-lines") => {
            let mut values = serde_json::Deserializer::from_str(text).into_iter();
            values.next().unwrap()
        }
        () => Err(error),
    });
    let members = match parsed {
        Ok(members) if !is_unreadable => members,
        _ if text.starts_with('[') && has("batch") || has("parse-error") => return,
        _ if text.starts_with('[') => return respond("null", error(-32600)),
        _ => return respond("null", error(-32700)),
    };

    let member = |name| members.get(name).map(|value| RawValue::get(value));
    let method = member("method").map(serde_json::from_str::<String>);
    let id =
        member("id").filter(|id| !(has("ids") && *id == "0" || has("null-id") && *id == "null"));
    let is_valid = member("jsonrpc") == Some(r#""2.0""#)
        && id != Some("null")
        && !(has("extra-member") && member("traceparent").is_some())
        && !(has("null-params") && member("params") == Some("null"));
    let params = serde_json::from_str(member("params").unwrap_or("null"));
    match (method, id, params) {
        (None, ..) if !has("stray-response") => {}
        (Some(Ok(method)), None, Ok(params)) => server.notification(&method, &params),
        (Some(Ok(method)), Some(id), Ok(params)) if is_valid => {
            server.request(id, &method, &params)
        }
        _ if has("invalid-request") => {}
        _ => respond(id.unwrap_or("null"), error(-32600)),
    }
}
