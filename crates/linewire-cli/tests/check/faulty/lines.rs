//! The test server's framing, and its checks of envelopes.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read};
use std::process::exit;
use std::thread;
use std::time::Duration;

use serde_json::Value;
use serde_json::value::RawValue;

use super::methods::{self, Methods};
use super::output::{FAULT, error, has, print, respond};

pub fn serve(fault: &str) {
    FAULT.get_or_init(|| fault.to_owned());
    if has("dies-at-once") {
        eprintln!("no API key");
        exit(2);
    }
    if has("slow-start") {
        thread::sleep(Duration::from_secs(3));
    }
    let lock = fault.strip_prefix("lock=");
    if lock.is_some_and(|path| std::fs::create_dir(path).is_err()) {
        exit(1);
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

    let mut input = BufReader::with_capacity(1 << 16, Input);
    let mut server = Methods::default();
    let mut unflushed = Vec::new();
    while let Some(line) = read_line(&mut input) {
        if has("no-flush") {
            unflushed.push(line);
        } else if has("eof-replies") {
            // Still at work when the input ends.
            thread::spawn(move || {
                thread::sleep(Duration::from_millis(700));
                take_line(&mut Methods::default(), &line);
            });
        } else {
            take_line(&mut server, &line);
        }
    }
    unflushed
        .iter()
        .for_each(|line| take_line(&mut server, line));
    if let Some(path) = lock {
        thread::sleep(Duration::from_millis(100));
        std::fs::remove_dir(path).unwrap();
    }
    while has("eof-exit") {
        thread::park();
    }
}

/// Stdin, with the fault of decoding each read by itself.
struct Input;

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = io::stdin().read(buffer)?;
        let error = str::from_utf8(&buffer[..length]).err();
        if has("dies-of-a-cut-character") && error.is_some_and(|it| it.error_len().is_none()) {
            exit(1);
        }
        Ok(length)
    }
}

fn read_line(input: &mut BufReader<Input>) -> Option<Vec<u8>> {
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

fn take_line(server: &mut Methods, line: &[u8]) {
    let text = match str::from_utf8(line) {
        // As if each read were decoded by itself.
        _ if has("split-line") => line.iter().map(|&byte| char::from(byte)).collect(),
        Ok(text) => text.to_owned(),
        Err(_) if has("invalid-utf8") => String::from_utf8_lossy(line).into_owned(),
        Err(_) if has("dies-of-bad-bytes") => exit(1),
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

fn take_text(server: &mut Methods, text: &str) {
    type Members = HashMap<String, Box<RawValue>>;
    if has("deep-nesting") && text.contains(&"[".repeat(1000)) || has("junk-line") && text == "oops"
    {
        exit(1);
    }
    let is_unreadable = has("member-order") && text.starts_with("{ ")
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
        _ if has("late-parse-error") => return methods::respond_late(-32700),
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
