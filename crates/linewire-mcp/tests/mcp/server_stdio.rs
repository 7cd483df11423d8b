//! `serve_stdio` under load, in a real process. The server is this test binary, run again.

use std::process::Command;
use std::time::Duration;

use linewire_mcp::{Client, Failure, Server};
use linewire_tests::message::{cancel, request};
use linewire_tests::process::piped;
use linewire_tests::server::Server as Served;
use serde_json::json;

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

fn start() -> Served {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--exact", "server_stdio::child", "--ignored", "--nocapture"])
        .env(IS_CHILD, "1");
    let mut served = Served::spawn(piped(command));
    served.output.find(|line| line == "serving");
    served
}

fn call(id: usize, name: &str) -> String {
    request(
        id,
        "tools/call",
        json!({"name": name, "_meta": {"progressToken": id}}),
    )
}

#[test]
fn every_piped_call_is_served_before_the_server_ends() {
    let mut served = start();
    let sender = served.send_meanwhile((0..20_000).map(|id| call(id, "nap")));
    let closer = std::thread::spawn(|| drop(sender.join().unwrap()));
    let replies = (0..20_000).map(|_| served.json());
    let results = replies.filter(|reply| reply["result"].is_object());
    let mut ids = Vec::from_iter(results.map(|reply| reply["id"].as_u64()));
    ids.sort_unstable();
    assert!(ids.into_iter().eq((0..20_000).map(Some)));
    closer.join().unwrap();
    served.finish_quietly();
}

#[test]
fn blocked_tools_hold_up_neither_the_loop_nor_the_calls_behind_them() {
    let mut served = start();
    for round in 0..10 {
        served.send([call(100 + round, "block"), call(round, "numbers")]);
        assert_eq!(served.json()["id"], round);
        served.send([call(200 + round, "block")]);
        served.send([request(round, "ping", "{}")]);
        assert_eq!(served.json()["id"], round);
    }
}

#[test]
fn a_panic_costs_its_call_alone_while_nobody_reads_stderr() {
    let mut served = start();
    for (id, name) in ["panic", "panic-twice"].repeat(40).into_iter().enumerate() {
        served.send([call(id, name)]);
        assert_eq!(served.json()["error"]["code"], -32603, "{name}");
    }
    served.send([call(1, "numbers")]);
    assert!(served.json()["result"].is_object());
}

#[test]
fn the_server_waits_for_a_cancelled_tool_to_clean_up() {
    let mut served = start();
    served.send([call(1, "clean-up")]);
    assert_eq!(served.json()["method"], "notifications/progress");
    served.send([cancel(1)]);
    served.finish_quietly();
    assert!(served.stderr.any(|line| line == "cleaned up"));
}

#[cfg(unix)]
#[test]
fn sigterm_answers_running_calls_and_ends_with_success() {
    let mut served = start();
    served.send([call(1, "clean-up")]);
    served.json();
    linewire_tests::process::signal(served.process.id(), linewire_tests::process::Signal::TERM);
    assert_eq!(served.json()["id"], 1);
    assert!(served.wait().success());
}

#[test]
fn repeated_changes_merge_for_a_slow_reader_and_none_goes_unannounced() {
    let mut served = start();
    served.send([request(
        1,
        "initialize",
        r#"{"protocolVersion":"2025-11-25"}"#,
    )]);
    served.send([request(
        2,
        "resources/subscribe",
        r#"{"uri":"test://text"}"#,
    )]);
    served.send([call(3, "churn")]);
    assert!(served.stderr.any(|line| line == "churned"));
    let rest = served.finish().concat();
    let updates = rest.matches("notifications/resources/updated").count();
    assert!((1..50_000).contains(&updates), "{updates}");
    assert_eq!(rest.matches("notifications/tools/list_changed").count(), 1);
}

#[cfg(unix)]
#[test]
fn the_stderr_of_a_server_that_a_tool_called_stays_out_of_the_result() {
    let mut served = start();
    served.send([call(1, "delegate")]);
    let rest = served.finish().concat();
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
        served.send((0..300).map(|id| call(id, name)));
        std::thread::sleep(Duration::from_millis(300));
        assert_eq!(served.output.by_ref().take(300).count(), 300);
        linewire_tests::process::assert_peak_below(served.process.id(), 128);
        served.finish();
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_dense_member_takes_at_most_four_times_its_line() {
    use linewire_tests::procfs::peak_resident;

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
        served.send([call(0, "numbers")]);
        served.json();
        let before = peak_resident(served.process.id());
        let line = request(1, method, params.replace(r#""DENSE""#, &dense));
        served.send([&line]);
        assert!(served.json()["result"].is_object(), "{params:.80}");
        let grown = peak_resident(served.process.id()) - before;
        assert!(
            grown <= 4 * line.len(),
            "{params:.80}: {grown} for {}",
            line.len()
        );
        served.finish();
    }
}
