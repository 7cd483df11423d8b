//! A server that is a function from each message to the lines that follow it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::mpsc::{self, Receiver};

use linewire::{Config, Wire};
use linewire_mcp::{Client, ClientBuilder, Error, Revision};
use serde_json::{Value, json};

use crate::PATIENCE;

pub const MODERN: Revision = Revision::V2026_07_28;
pub const LEGACY: Revision = Revision::V2025_11_25;

/// The line that answers `request` with the JSON text `result`.
pub fn reply(request: &Value, result: impl std::fmt::Display) -> String {
    format!(
        "{{\"jsonrpc\":\"2.0\",\"id\":{},\"result\":{result}}}\n",
        request["id"]
    )
}

pub fn unknown_method(request: &Value) -> String {
    let error = json!({"code": -32601, "message": "Method not found"});
    format!(
        "{}\n",
        json!({"jsonrpc": "2.0", "id": request["id"], "error": error})
    )
}

/// The answer to a message of the handshake, in either era.
pub fn greet(message: &Value, capabilities: &str) -> Option<String> {
    let revisions = match message["method"].as_str()? {
        "server/discover" => r#""supportedVersions":["2026-07-28"]"#,
        "initialize" => r#""protocolVersion":"2025-11-25""#,
        "notifications/initialized" => return Some(String::new()),
        _ => return None,
    };
    Some(reply(
        message,
        format!(r#"{{{revisions},"capabilities":{capabilities}}}"#),
    ))
}

pub fn serve(input: impl Read, mut output: impl Write, mut script: impl FnMut(&Value) -> String) {
    for line in BufReader::new(input).lines().map_while(Result::ok) {
        let lines = script(&serde_json::from_str(&line).unwrap());
        if output
            .write_all(lines.as_bytes())
            .and_then(|()| output.flush())
            .is_err()
        {
            return;
        }
    }
}

pub fn builder(revision: Revision) -> ClientBuilder {
    Client::builder("test", "1")
        .revisions(&[revision])
        .probe_timeout(PATIENCE)
}

pub struct Scripted {
    pub client: Client,
    diagnostics: Receiver<String>,
}

impl Scripted {
    /// `script` gets the handshake too.
    pub fn connect(
        builder: ClientBuilder,
        script: impl FnMut(&Value) -> String + Send + 'static,
    ) -> Result<Self, Error> {
        let ((server_in, client_out), (client_in, server_out)) = (io::pipe()?, io::pipe()?);
        std::thread::spawn(move || serve(server_in, server_out, script));
        let (sender, diagnostics) = mpsc::channel();
        let builder = builder.on_diagnostic(move |report| drop(sender.send(report.to_string())));
        let client = builder.connect(Wire::from_blocking(client_in, client_out)?, Config::new())?;
        Ok(Self {
            client,
            diagnostics,
        })
    }

    pub fn declaring(
        revision: Revision,
        capabilities: &'static str,
        mut script: impl FnMut(&Value) -> String + Send + 'static,
    ) -> Self {
        let script =
            move |message: &Value| greet(message, capabilities).unwrap_or_else(|| script(message));
        Self::connect(builder(revision), script).unwrap()
    }

    pub fn new(revision: Revision, script: impl FnMut(&Value) -> String + Send + 'static) -> Self {
        Self::declaring(revision, "{}", script)
    }

    /// A modern server that gives this JSON text as every result.
    pub fn answering(result: impl Into<String>) -> Self {
        let result = result.into();
        Self::new(MODERN, move |request| reply(request, &result))
    }

    /// Takes the diagnostics so far, one on each line.
    pub fn diagnostics(&self) -> String {
        Vec::from_iter(self.diagnostics.try_iter()).join("\n")
    }
}

#[track_caller]
pub fn assert_contains(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{text:?} lacks {part:?}");
}
