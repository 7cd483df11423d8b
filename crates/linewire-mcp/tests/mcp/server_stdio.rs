//! `serve_stdio` under load, in a real process. The server is this test binary, run again.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Duration;

use linewire_mcp::{Client, Failure, Server};
use serde_json::{Value, json};

use crate::raw::tool;
use crate::{PATIENCE, fixture};

const IS_CHILD: &str = "LINEWIRE_TEST_SERVES_STDIO";

struct PanicsWhenDropped;

impl Drop for PanicsWhenDropped {
    fn drop(&mut self) {
        panic!("dropped");
    }
}

fn server() -> Server {
    fixture::server()
        .tool(tool("nap"), |(), _| {
            std::thread::sleep(Duration::from_millis(2))
        })
        .tool(tool("block"), |(), cx| _ = cx.wait_cancelled(PATIENCE))
        .tool(tool("large"), |(), _| "x".repeat(1 << 20))
        .async_tool(tool("large-async"), |(), _| async { "x".repeat(1 << 20) })
        .tool(tool("panic"), |(), _| -> String {
            panic!("{}", "loud ".repeat(100_000))
        })
        .tool(tool("panic-twice"), |(), _| -> String {
            std::panic::panic_any(PanicsWhenDropped)
        })
        .tool(tool("clean-up"), |(), cx| {
            cx.progress(0.0, None, None);
            cx.wait_cancelled(PATIENCE);
            std::thread::sleep(Duration::from_millis(200));
            eprintln!("cleaned up");
        })
        .tool(tool("churn"), |(), cx| {
            (0..50_000).for_each(|_| cx.server().resource_updated("test://text"));
            cx.server().tool(tool("added"), |(), _| ());
            eprintln!("churned");
        })
        .tool(tool("delegate"), |(), _| -> Result<String, Failure> {
            let mut dying = Command::new("sh");
            dying.args(["-c", "echo token-123 >&2; exit 3"]);
            Ok(Client::builder("inner", "1")
                .launch(&linewire::Launch::new(dying))?
                .revision()
                .to_string())
        })
}

#[test]
#[ignore = "the server that the other tests here start"]
fn child() {
    if std::env::var_os(IS_CHILD).is_some() {
        // The harness has printed a banner, perhaps with no newline.
        println!("\nserving");
        std::process::exit(server().serve_stdio().map_or(1, |()| 0));
    }
}

struct Served {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

fn start() -> Served {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--exact", "server_stdio::child", "--ignored", "--nocapture"])
        .env(IS_CHILD, "1");
    let mut process = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let input = process.stdin.take().unwrap();
    let mut output = BufReader::new(process.stdout.take().unwrap());
    output
        .by_ref()
        .lines()
        .find(|line| line.as_ref().unwrap() == "serving");
    Served {
        process,
        input,
        output,
    }
}

fn request(id: usize, method: &str, params: &str) -> String {
    format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"method\":\"{method}\",\"params\":{params}}}\n")
}

fn call(id: usize, name: &str) -> String {
    request(
        id,
        "tools/call",
        &json!({"name": name, "_meta": {"progressToken": id}}).to_string(),
    )
}

impl Served {
    fn send(&mut self, lines: &str) {
        self.input.write_all(lines.as_bytes()).unwrap();
    }

    fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    #[cfg(target_os = "linux")]
    fn peak_memory(&self) -> usize {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        let kib = status
            .split_once("VmHWM:")
            .unwrap()
            .1
            .split_whitespace()
            .next();
        kib.unwrap().parse::<usize>().unwrap() << 10
    }

    /// Closes stdin, and returns the rest of stdout and all of stderr.
    fn finish(mut self) -> (String, String) {
        drop(self.input);
        let mut rest = String::new();
        self.output.read_to_string(&mut rest).unwrap();
        let ended = self.process.wait_with_output().unwrap();
        assert!(ended.status.success(), "{}", ended.status);
        (rest, String::from_utf8_lossy(&ended.stderr).into())
    }
}

#[test]
fn every_piped_call_is_served_before_the_server_ends() {
    let Served {
        mut process,
        mut input,
        output,
    } = start();
    let lines = String::from_iter((0..20_000).map(|id| call(id, "nap")));
    let writer = std::thread::spawn(move || input.write_all(lines.as_bytes()));
    let replies = output
        .lines()
        .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let mut served = Vec::from_iter(
        replies
            .filter(|reply| reply["result"].is_object())
            .map(|reply| reply["id"].as_u64()),
    );
    served.sort_unstable();
    assert!(served.into_iter().eq((0..20_000).map(Some)));
    writer.join().unwrap().unwrap();
    assert!(process.wait().unwrap().success());
}

#[test]
fn blocked_tools_hold_up_neither_the_loop_nor_the_calls_behind_them() {
    let mut served = start();
    for round in 0..10 {
        served.send(&(call(100 + round, "block") + &call(round, "numbers")));
        assert_eq!(served.receive()["id"], round);
        served.send(&call(200 + round, "block"));
        served.send(&request(round, "ping", "{}"));
        assert_eq!(served.receive()["id"], round);
    }
    served.process.kill().unwrap();
    served.process.wait().unwrap();
}

#[test]
fn a_panic_costs_its_call_alone_while_nobody_reads_stderr() {
    let mut served = start();
    for (id, name) in ["panic", "panic-twice"].repeat(40).into_iter().enumerate() {
        served.send(&call(id, name));
        assert_eq!(served.receive()["error"]["code"], -32603, "{name}");
    }
    served.send(&call(1, "numbers"));
    assert!(served.receive()["result"].is_object());
    served.process.kill().unwrap();
    served.process.wait().unwrap();
}

#[test]
fn the_server_waits_for_a_cancelled_tool_to_clean_up() {
    let mut served = start();
    served.send(&call(1, "clean-up"));
    assert_eq!(served.receive()["method"], "notifications/progress");
    served.send("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/cancelled\",\"params\":{\"requestId\":1}}\n");
    let (rest, stderr) = served.finish();
    assert!(
        rest.is_empty() && stderr.contains("cleaned up"),
        "{rest} {stderr}"
    );
}

#[cfg(unix)]
#[test]
fn sigterm_answers_running_calls_and_ends_with_success() {
    let mut served = start();
    served.send(&call(1, "clean-up"));
    served.receive();
    let pid = served.process.id().to_string();
    let sent = Command::new("sh")
        .args(["-c", "kill -TERM $0", &pid])
        .status();
    assert!(sent.unwrap().success());
    assert_eq!(served.receive()["id"], 1);
    assert!(served.process.wait().unwrap().success());
}

#[test]
fn repeated_changes_merge_for_a_slow_reader_and_none_goes_unannounced() {
    let mut served = start();
    served.send(&request(
        1,
        "initialize",
        r#"{"protocolVersion":"2025-11-25"}"#,
    ));
    served.send(&request(
        2,
        "resources/subscribe",
        r#"{"uri":"test://text"}"#,
    ));
    served.send(&call(3, "churn"));
    let stderr = BufReader::new(served.process.stderr.as_mut().unwrap());
    assert!(stderr.lines().any(|line| line.unwrap() == "churned"));
    let (rest, _) = served.finish();
    let updates = rest.matches("notifications/resources/updated").count();
    assert!((1..50_000).contains(&updates), "{updates}");
    assert_eq!(rest.matches("notifications/tools/list_changed").count(), 1);
}

#[cfg(unix)]
#[test]
fn the_stderr_of_a_server_that_a_tool_called_stays_out_of_the_result() {
    let mut served = start();
    served.send(&call(1, "delegate"));
    let (rest, _) = served.finish();
    assert!(
        rest.contains(r#""isError":true"#) && !rest.contains("token-123"),
        "{rest}"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn large_results_wait_for_the_reader_in_bounded_memory() {
    for name in ["large", "large-async"] {
        let mut served = start();
        served.send(&String::from_iter((0..300).map(|id| call(id, name))));
        std::thread::sleep(Duration::from_millis(300));
        assert_eq!(served.output.by_ref().split(b'\n').take(300).count(), 300);
        assert!(
            served.peak_memory() < 128 << 20,
            "{name}: {}",
            served.peak_memory()
        );
        served.finish();
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_dense_member_takes_at_most_four_times_its_line() {
    use crate::raw::modern_meta;

    let dense = format!("[{}[0]]", "[0],".repeat(2 << 20));
    let unknown = String::from_iter((0..600_000).map(|n| format!(r#""k{n}":"v","#)));
    let meta = modern_meta(json!({"roots": {}, "experimental": "DENSE"})).to_string();
    let small_meta = modern_meta(json!({"roots": {}}));
    for (method, params) in [
        (
            "initialize",
            r#"{"protocolVersion":"2025-11-25","capabilities":{"experimental":"DENSE"}}"#.into(),
        ),
        ("tools/call", format!(r#"{{"name":"ask","_meta":{meta}}}"#)),
        (
            "tools/call",
            format!(
                r#"{{"name":"ask","_meta":{small_meta},"inputResponses":{{"roots":{{"roots":"DENSE"}}}}}}"#
            ),
        ),
        (
            "tools/call",
            r#"{"name":"first","arguments":{"corners":[],"other":"DENSE"}}"#.into(),
        ),
        (
            "prompts/get",
            format!(r#"{{"name":"repeat","arguments":{{{unknown}"word":"w"}}}}"#),
        ),
    ] {
        let mut served = start();
        served.send(&call(0, "numbers"));
        served.receive();
        let before = served.peak_memory();
        let line = request(1, method, &params.replace(r#""DENSE""#, &dense));
        served.send(&line);
        assert!(served.receive()["result"].is_object(), "{params:.80}");
        let grown = served.peak_memory() - before;
        assert!(
            grown <= 4 * line.len(),
            "{params:.80}: {grown} for {}",
            line.len()
        );
        served.finish();
    }
}
