//! The handshake and restarts, on real processes. The server is this test binary, run again.

use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use linewire::{Event, Handler, Launch, Request, Restart, RpcError};
use linewire_mcp::{Change, Client, Error, Filter, Revision, Tool};
use linewire_tests::message::{notification, request};
use linewire_tests::process::piped;
use linewire_tests::server::Server;
use serde_json::{Value, json};

use crate::{PATIENCE, fixture, raw};

const MANNER: &str = "LINEWIRE_TEST_MANNER";
const LOG: &str = "LINEWIRE_TEST_LOG";

/// Our server, but for what it does on the probe. It notes each method in a file.
struct Mannered<H> {
    inner: H,
    manner: String,
    log: std::fs::File,
}

impl<H: Handler> Handler for Mannered<H> {
    fn request(&mut self, request: Request<'_>) {
        self.log
            .write_all(format!("{} ", request.method()).as_bytes())
            .unwrap();
        match (request.method(), self.manner.as_str()) {
            ("server/discover", "ignores") => request.defer(std::mem::forget),
            ("server/discover", "refuses") => {
                request.fail(RpcError::invalid_params("not initialized"))
            }
            ("server/discover", "refuses-then-dies") => {
                self.manner = "always-dies".into();
                request.fail(RpcError::method_not_found());
            }
            ("server/discover", "dies") | (_, "always-dies") => {
                eprintln!("cannot go on");
                std::process::exit(3);
            }
            _ => self.inner.request(request),
        }
    }

    fn event(&mut self, event: Event<'_>) {
        self.inner.event(event);
    }
}

#[test]
#[ignore = "the server that the other tests here start"]
fn child() {
    let (Ok(manner), Some(log)) = (std::env::var(MANNER), std::env::var_os(LOG)) else {
        return;
    };
    let server = fixture::server()
        .tool(Tool::new("crash", ""), |(), _| -> String {
            std::process::exit(4)
        })
        .tool(Tool::new("touch", ""), |(), cx| {
            cx.server().resource_updated("test://text")
        });
    let log = std::fs::File::options().append(true).open(log).unwrap();
    // The harness has printed a banner, perhaps with no newline.
    std::io::stdout().write_all(b"\n").unwrap();
    linewire::serve_stdio(Mannered {
        inner: server.handler(),
        manner,
        log,
    })
    .unwrap();
    std::process::exit(0);
}

fn command(manner: &str, log: &Path) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--exact", "processes::child", "--ignored", "--nocapture"])
        .env(MANNER, manner)
        .env(LOG, log);
    command
}

struct Run {
    client: Result<Client, Error>,
    log: tempfile::NamedTempFile,
}

impl Run {
    fn new(manner: &str, restart: Option<Restart>) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let patience = if manner == "ignores" {
            Duration::from_millis(50)
        } else {
            PATIENCE
        };
        let builder = Client::builder("test", "1")
            .probe_timeout(patience)
            .on_diagnostic(|_| {});
        Self {
            client: builder.launch(&Launch::new(command(manner, log.path())).restart(restart)),
            log,
        }
    }

    fn methods(&self) -> String {
        std::fs::read_to_string(self.log.path())
            .unwrap()
            .trim_end()
            .to_owned()
    }
}

fn restart() -> Option<Restart> {
    Some(Restart::new(5).backoff(Duration::from_millis(20), Duration::from_millis(20)))
}

#[test]
fn requests_before_initialize_are_answered() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut server = Server::spawn(piped(command("sound", log.path())));
    let meta = raw::modern_meta(json!({}));
    for (method, params, pointer, expected) in [
        (
            "tools/call",
            json!({"_meta": meta, "name": "echo", "arguments": {"text": "hi"}}),
            "/result/content/0/text",
            json!("hi"),
        ),
        (
            "server/discover",
            json!({"_meta": meta}),
            "/result/supportedVersions",
            json!(["2026-07-28"]),
        ),
        ("server/discover", json!({}), "/error/code", json!(-32602)),
        ("ping", json!({}), "/result", json!({})),
        (
            "logging/setLevel",
            json!({"level": "debug"}),
            "/result",
            json!({}),
        ),
        (
            "logging/setLevel",
            json!({"level": "loud"}),
            "/error/code",
            json!(-32602),
        ),
        (
            "initialize",
            json!({"protocolVersion": "2025-06-18"}),
            "/result/protocolVersion",
            json!("2025-06-18"),
        ),
    ] {
        server.send([
            notification("notifications/unknown", "{}"),
            request(json!(method), method, params),
        ]);
        // The test harness prints a banner before the server starts.
        let reply = server
            .output
            .find_map(|line| serde_json::from_str::<Value>(&line).ok());
        let reply = reply.unwrap();
        assert_eq!(
            (&reply["id"], reply.pointer(pointer)),
            (&json!(method), Some(&expected)),
            "{reply}"
        );
    }
    server.finish_quietly();
}

#[test]
fn a_server_that_ignores_refuses_or_dies_on_the_probe_is_initialized() {
    for (manner, policy, methods) in [
        ("sound", None, "server/discover tools/call"),
        ("ignores", None, "server/discover initialize tools/call"),
        ("refuses", None, "server/discover initialize tools/call"),
        ("dies", None, "server/discover initialize tools/call"),
        ("dies", restart(), "server/discover initialize tools/call"),
        (
            "refuses-then-dies",
            None,
            "server/discover initialize initialize tools/call",
        ),
    ] {
        let run = Run::new(manner, policy);
        let client = run.client.as_ref().unwrap();
        assert_eq!(client.revision().is_modern(), manner == "sound");
        assert_eq!(
            client
                .call_tool("echo", &json!({"text": manner}))
                .wait()
                .unwrap()
                .text(),
            manner
        );
        assert_eq!(run.methods(), methods, "{manner}");
        assert!(client.close().unwrap().status().is_some());
    }
}

#[test]
fn a_server_that_always_dies_fails_the_launch_with_its_last_words() {
    for policy in [None, restart()] {
        let Err(Error::Exited(exit)) = Run::new("always-dies", policy).client else {
            panic!()
        };
        assert_eq!(exit.status().unwrap().code(), Some(3));
        assert!(exit.stderr_tail().contains("cannot go on"));
    }
    let missing =
        Client::builder("test", "1").launch(&Launch::new(Command::new("no-such-mcp-server")));
    assert!(
        matches!(missing, Err(error @ Error::Io(_)) if error.to_string().contains("no-such-mcp-server"))
    );
}

#[test]
fn a_restart_repeats_the_handshake_and_the_subscriptions() {
    for (manner, revision, again) in [
        (
            "sound",
            Revision::V2026_07_28,
            "server/discover subscriptions/listen",
        ),
        (
            "dies",
            Revision::V2025_11_25,
            "initialize resources/subscribe",
        ),
    ] {
        let run = Run::new(manner, restart());
        let client = run.client.as_ref().unwrap();
        let updated = Change::ResourceUpdated("test://text".into());
        let mut changes = client.listen(Filter::new().with(updated.clone())).unwrap();
        let first = client.process().unwrap().id();
        assert!(matches!(
            client.call_tool("crash", &()).wait(),
            Err(Error::Exited(_))
        ));

        client.call_tool("touch", &()).wait().unwrap();
        assert_eq!(
            [
                changes.wait(PATIENCE).unwrap(),
                changes.wait(PATIENCE).unwrap()
            ],
            [Change::Missed, updated]
        );
        assert!(
            run.methods()
                .ends_with(&format!("tools/call {again} tools/call")),
            "{}",
            run.methods()
        );
        assert_eq!(client.revision(), revision);
        assert_ne!(client.process().unwrap().id(), first);
    }
}

#[test]
fn requests_made_during_a_restart_leave_in_order_though_nobody_waits() {
    let backoff = Duration::from_millis(300);
    let run = Run::new("sound", Some(Restart::new(1).backoff(backoff, backoff)));
    let client = run.client.as_ref().unwrap();
    client.call_tool("crash", &()).wait().unwrap_err();

    let tools = client.list_tools().send();
    drop(client.list_resources().send());
    let prompts = client.list_prompts().send();
    let began = std::time::Instant::now();
    while !run.methods().ends_with("prompts/list") {
        assert!(began.elapsed() < PATIENCE, "{}", run.methods());
        std::thread::sleep(Duration::from_millis(5));
    }
    // Only on a machine that stalls for the whole backoff does the withdrawn one leave.
    let methods = run.methods().replace(" resources/list", "");
    assert!(methods.ends_with("server/discover tools/list prompts/list"));
    assert!(!prompts.wait().unwrap().is_empty());

    // Its reply is kept although that run has ended too.
    client.call_tool("crash", &()).wait().unwrap_err();
    assert!(!tools.wait().unwrap().is_empty());
    assert!(matches!(client.list_tools().wait(), Err(Error::Exited(_))));
}

#[test]
fn without_a_restart_a_crash_ends_everything() {
    let run = Run::new("sound", None);
    let client = run.client.unwrap();
    let mut changes = client.listen(Filter::lists()).unwrap();
    assert!(matches!(
        client.call_tool("crash", &()).wait(),
        Err(Error::Exited(_))
    ));
    assert!(matches!(client.list_tools().wait(), Err(Error::Exited(_))));
    assert!(matches!(changes.wait(PATIENCE), Err(Error::Exited(_))));
}
