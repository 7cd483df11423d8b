//! What the official suite and clients, which `tests/conformance/run` starts, cannot see.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use linewire_tests::PATIENCE;
use linewire_tests::message::request;
use linewire_tests::process::piped;
use linewire_tests::server::Server;
use serde_json::{Value, json};

const KEY: &str = "the key that all replicas share.";

fn start(arguments: &[&str], key: &str) -> Server {
    let mut command = piped(Command::new(env!("CARGO_BIN_EXE_everything")));
    command.args(arguments).env("EVERYTHING_STATE_KEY", key);
    Server::spawn(command)
}

fn call(id: u32, mut params: Value) -> String {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
    });
    request(id, "tools/call", params)
}

struct Replica {
    _process: Server,
    address: String,
}

impl Replica {
    fn start(key: &str) -> Self {
        let mut process = start(&["--http", "0"], key);
        let banner = process.stderr.next().unwrap();
        let address = banner
            .trim_start_matches("listening on http://")
            .trim_end_matches("/mcp");
        assert!(address.starts_with("127.0.0.1:"), "{banner}");
        Self {
            _process: process,
            address: address.into(),
        }
    }

    /// HTTP/1.0 has no chunks, so the message is one line of the response.
    fn call(&self, params: &Value) -> Value {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let (name, body) = (params["name"].as_str().unwrap(), call(1, params.clone()));
        let request = format!(
            "POST /mcp HTTP/1.0\r\nHost: {}\r\nUser-Agent: tester\r\n\
             Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n\
             MCP-Protocol-Version: 2026-07-28\r\nMcp-Method: tools/call\r\nMcp-Name: {name}\r\n\
             Content-Length: {}\r\n\r\n{body}",
            self.address,
            body.len()
        );
        stream.write_all(request.as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        let message = response
            .lines()
            .find_map(|line| line.strip_prefix("data: ")?.parse().ok());
        message.unwrap_or_else(|| panic!("no message in {response}"))
    }
}

#[test]
fn the_span_follows_a_call_to_the_pool_and_to_the_runtime() {
    let mut server = start(&[], KEY);
    for (id, tool, event) in [(7, "whoami", "asks who it is"), (8, "wait", "waits")] {
        server.send([call(id, json!({"name": tool}))]);
        let line = server.stderr.next().unwrap();
        let span = format!(r#"request{{method="tools/call" id="{id}"}}"#);
        assert!(line.contains(&span) && line.contains(event), "{line}");
    }
}

#[test]
fn two_processes_answer_one_client_in_turn_even_within_a_call() {
    let replicas = [Replica::start(KEY), Replica::start(KEY)];
    let mut turns = replicas.iter().cycle();
    for calls_in_all in [1, 1, 2, 2] {
        let reply = turns.next().unwrap().call(&json!({"name": "whoami"}));
        let caller = &reply["result"]["structuredContent"];
        assert_eq!(caller["calls_in_all"], calls_in_all, "{reply}");
        assert_eq!(caller["arrival"], "HTTP from tester");
    }

    let mut params = json!({"name": "test_input_required_result_multi_round"});
    for (key, content) in [
        ("step1", json!({"name": "Ada"})),
        ("step2", json!({"color": "red"})),
    ] {
        let reply = turns.next().unwrap().call(&params);
        assert!(reply["result"]["inputRequests"][key].is_object(), "{reply}");
        params["requestState"] = reply["result"]["requestState"].clone();
        params["inputResponses"] = json!({key: {"action": "accept", "content": content}});
    }
    let reply = turns.next().unwrap().call(&params);
    assert_eq!(reply["result"]["content"][0]["text"], "Ada likes red.");
    let stranger = Replica::start(&KEY.to_uppercase());
    assert_eq!(stranger.call(&params)["error"]["code"], -32602);
}

#[test]
fn a_wrong_argument_or_key_is_explained() {
    for (arguments, key, words) in [
        (&["--http", "70000"][..], KEY, "PORT"),
        (&["--other"], KEY, "usage"),
        (&[], "short", "32 bytes"),
    ] {
        let mut server = start(arguments, key);
        assert!(server.stderr.next().unwrap().contains(words));
        assert_eq!(server.wait().code(), Some(1));
    }
}

#[test]
fn a_server_on_stdio_alone_builds_none_of_the_http_crates() {
    let http_crates_of = |package| {
        let mut tree = Command::new(env!("CARGO"));
        tree.args([
            "tree",
            "--locked",
            "--all-features",
            "--edges=no-dev",
            "--prefix=none",
            "-p",
            package,
        ]);
        let output = tree.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let tree = String::from_utf8(output.stdout).unwrap();
        let crates = [
            "axum",
            "http",
            "hyper",
            "rmcp",
            "tokio",
            "tower-service",
            "tracing",
        ];
        crates.map(|name| tree.contains(&format!("\n{name} v")))
    };
    assert_eq!(http_crates_of("linewire-mcp"), [false; 7]);
    assert_eq!(http_crates_of("everything-example"), [true; 7]);
}
