//! Starts the fixture server, and writes its messages.

use std::process::Command;

use linewire_tests::PATIENCE;
use linewire_tests::process::piped;
use linewire_tests::server::Server;
use serde_json::{Value, json};

pub const FIXTURE: &str = env!("CARGO_BIN_EXE_rmcp-fixture");
/// The forms of the transport in which linewire does the framing.
pub const FORMS: [&str; 2] = ["rmcp-3", "pair"];
pub const HANDSHAKE: [&str; 2] = [
    concat!(
        r#"{"jsonrpc":"2.0","id":"hello","method":"initialize","params":{"protocolVersion":"#,
        r#""2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"0"}}}"#,
    ),
    r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#,
];

pub fn command(form: &str) -> Command {
    let mut command = piped(Command::new(FIXTURE));
    command.arg(form);
    command
}

pub fn greeted(mut server: Server) -> Server {
    server.send(HANDSHAKE);
    assert_eq!(server.json()["id"], "hello");
    server
}

/// The fixture in each of the [`FORMS`], past its handshake.
pub fn servers(environment: &[(&str, &str)]) -> impl Iterator<Item = Server> {
    FORMS.into_iter().map(|form| {
        let mut command = command(form);
        command.envs(environment.iter().copied());
        greeted(Server::spawn(command))
    })
}

/// A `tools/call` without its LF, with the id last.
pub fn call(id: u64, name: &str, arguments: Value) -> String {
    let params = json!({"name": name, "arguments": arguments, "_meta": {"progressToken": id}});
    format!(r#"{{"jsonrpc":"2.0","method":"tools/call","params":{params},"id":{id}}}"#)
}

pub fn text_of(reply: &Value) -> &str {
    reply["result"]["content"][0]["text"]
        .as_str()
        .unwrap_or_else(|| panic!("no text: {reply}"))
}

#[track_caller]
pub fn expect_on_stderr(server: &mut Server, words: &str) {
    let line = server.stderr.next().expect("a line on stderr");
    assert!(line.contains(words), "{line}");
}

pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future)
        .await
        .expect("it took too long")
}
