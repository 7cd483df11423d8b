//! The same call gets the same answer over either transport.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

const CALL: &str = concat!(
    r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"count","#,
    r#""arguments":{"text":"To be, or not to be"},"_meta":{"#,
    r#""io.modelcontextprotocol/protocolVersion":"2026-07-28","#,
    r#""io.modelcontextprotocol/clientCapabilities":{}}}}"#,
);
const ANSWER: &str = r#""commonest":[["be",2],["to",2],["not",1],["or",1]]"#;

struct Server(Child);

impl Server {
    fn start(arguments: &[&str]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_word-count"));
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        Self(command.args(arguments).spawn().unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn first_line(source: impl Read) -> String {
    BufReader::new(source).lines().next().unwrap().unwrap()
}

fn post(address: &str, headers: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    stream
        .set_read_timeout(Some(Duration::from_secs(60)))
        .unwrap();
    let request = format!(
        "POST /mcp HTTP/1.1\r\n{headers}\r\nConnection: close\r\nContent-Type: application/json\r\n\
         Accept: application/json, text/event-stream\r\nMCP-Protocol-Version: 2026-07-28\r\n\
         Mcp-Method: tools/call\r\nMcp-Name: count\r\nContent-Length: {}\r\n\r\n{CALL}",
        CALL.len()
    );
    stream.write_all(request.as_bytes()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn over_stdio() {
    let mut server = Server::start(&[]);
    writeln!(server.0.stdin.take().unwrap(), "{CALL}").unwrap();
    let reply = first_line(server.0.stdout.take().unwrap());
    assert!(reply.contains(ANSWER), "{reply}");
    assert!(server.0.wait().unwrap().success());
}

#[test]
fn over_http_for_local_programs_only() {
    let mut server = Server::start(&["--http", "0"]);
    let banner = first_line(server.0.stderr.as_mut().unwrap());
    let address = banner
        .trim_start_matches("listening on http://")
        .trim_end_matches("/mcp");
    assert!(address.starts_with("127.0.0.1:"), "{banner}");

    let response = post(address, &format!("Host: {address}"));
    assert!(
        response.starts_with("HTTP/1.1 200") && response.contains(ANSWER),
        "{response}"
    );
    for headers in [
        "Host: other.example",
        &format!("Host: {address}\r\nOrigin: https://other.example"),
    ] {
        let response = post(address, headers);
        assert!(response.starts_with("HTTP/1.1 403"), "{response}");
    }
}
