//! `linewire bench` on real processes.
#![cfg(unix)]

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

/// An echo server that evaluates its argument in place of its third reply.
const SERVER: &str = r#"
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":%s}]}}\n' "$id" "$text"; }
echo 'a banner'
read -r line; echo '{"jsonrpc":"2.0","id":0,"result":{}}'; read -r line
while read -r line; do
    id=${line##*:}; id=${id%?}
    text=${line#*'"text":'}; text=${text%'}},"jsonrpc"'*}
    if [ "$id" = 1000000002 ]; then eval "$0"; else reply; fi
done"#;

fn command(flags: &str, commands: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_linewire"));
    command.arg("bench").args(flags.split_whitespace());
    command.args(["--pin", "none", "--warm-up", "0", "--"]);
    command.args(commands);
    command
}

/// The exit code and the scenarios.
fn bench(flags: &str, commands: &[&str]) -> (i32, Vec<Value>) {
    let output = command(&format!("--json {flags}"), commands)
        .output()
        .unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["version"], 1);
    let scenarios = report["scenarios"].as_array().unwrap().clone();
    (output.status.code().unwrap(), scenarios)
}

/// The exit code and the result for [`SERVER`].
fn third_reply(flags: &str, script: &str) -> (i32, Value) {
    let flags = format!("--size 40 --rounds 1 {flags}");
    let (code, mut scenarios) = bench(&flags, &["sh", "-c", SERVER, script]);
    (code, scenarios[0]["results"][0].take())
}

fn assert_fails((code, result): (i32, Value), wanted_code: i32, words: &str) {
    assert_eq!(code, wanted_code, "{result}");
    assert!(
        result["error"].as_str().unwrap().contains(words),
        "{result}"
    );
    assert!(result.get("calls_per_second").is_none());
}

#[test]
fn every_mode_size_and_transport_is_measured() {
    let flags = "--mode round-trip,pipelined,fixed-rate --size 0,40,300KiB \
        --transport pipe,socket --calls 4 --rounds 3";
    let (code, scenarios) = bench(flags, &["cat", ":::", "cat", "-u"]);
    assert_eq!((code, scenarios.len()), (0, 18));
    for scenario in scenarios {
        assert_eq!(scenario["results"][1]["name"], "cat -u");
        let result = &scenario["results"][0];
        assert_eq!(result["calls"], 12);
        let median = |figure: &str| result[figure]["median"].as_f64().unwrap();
        let overhead = median("bytes_per_second")
            / median("calls_per_second")
            / 2.0
            / (scenario["size"].as_f64().unwrap() + 105.0);
        assert!((0.95..1.2).contains(&overhead), "{scenario}");
        assert!(median("p50_ns") > 0.0 && result["p99_ns"].is_null());
        if cfg!(target_os = "linux") {
            assert!(result["peak_memory_bytes"].as_u64().unwrap() > 0);
            assert!(result["cpu_ns_per_call"].is_object());
        }
    }
}

#[test]
fn wrong_and_repeated_replies_fail_the_run() {
    for mode in ["--mode round-trip --calls 3", "--mode pipelined --calls 5"] {
        assert_eq!(third_reply(mode, "reply").0, 0);
        assert_fails(third_reply(mode, r#"text='"x"'; reply"#), 1, "wrong text");
        assert_fails(third_reply(mode, "id=7; reply"), 1, "no call");
        assert_fails(third_reply(mode, "printf torn; reply"), 1, "no message");
        assert_fails(third_reply(mode, "reply; reply"), 1, "repeated");
    }
}

#[test]
fn a_reply_repeated_at_shutdown_fails_the_run() {
    let outcome = third_reply("--mode round-trip --calls 3", "reply; read -r line; reply");
    assert_fails(outcome, 1, "repeated");
}

#[test]
fn a_missing_reply_fails_the_run() {
    let outcome = third_reply("--mode pipelined --calls 5 --timeout 3s", ":");
    assert_fails(outcome, 3, "no reply to call 1000000002");
}

#[test]
fn a_death_is_explained_and_the_others_go_on() {
    let dying = ["sh", "-c", SERVER, "echo 'out of luck' >&2; exit 9"];
    let commands = [&dying[..], &[":::", "./absent", ":::", "cat"]].concat();
    let (code, scenarios) = bench("--mode round-trip --size 40 --calls 3", &commands);
    let results = &scenarios[0]["results"];
    assert_fails((code, results[0].clone()), 3, "9; stderr: out of luck");
    assert_fails((code, results[1].clone()), 3, "cannot start `./absent`");
    assert_eq!(results[2]["calls"], 15);
}

#[test]
fn a_stall_counts_against_the_calls_that_it_holds_up() {
    let flags = "--mode fixed-rate --rate 1000 --calls 20 --depth 1";
    let (_, result) = third_reply(flags, "sleep 1; reply");
    assert!(
        result["p50_ns"]["median"].as_f64().unwrap() > 9e8,
        "{result}"
    );
}

#[test]
fn a_servers_text_is_escaped_in_the_table() {
    let server = ["sh", "-c", SERVER, r"printf '\033[2J\n'"];
    let output = command("--size 40 --calls 3", &server).output().unwrap();
    let table = String::from_utf8(output.stdout).unwrap();
    assert!(
        table.contains("failed:") && table.contains("[2J"),
        "{table}"
    );
}

#[test]
fn an_interrupt_leaves_no_process() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("pid");
    let script = r#"echo $$ > "$0.new"; mv "$0.new" "$0"; exec sleep 600"#;
    let mut bench = command("", &["sh", "-c", script, file.to_str().unwrap()]);
    let mut bench = bench.spawn().unwrap();
    let start = Instant::now();
    while !file.exists() && start.elapsed() < Duration::from_secs(60) {
        std::thread::sleep(Duration::from_millis(10));
    }
    let signal = |name: &str, pid: &str| {
        let mut kill = Command::new("sh");
        kill.args(["-c", r#"kill -s "$0" "$1""#, name, pid.trim()]);
        kill.stderr(Stdio::null()).status().unwrap().success()
    };
    let server = std::fs::read_to_string(file).unwrap();
    assert!(signal("0", &server) && signal("INT", &bench.id().to_string()));
    assert_eq!(bench.wait().unwrap().code(), Some(130));
    assert!(!signal("0", &server));
}

#[test]
fn a_real_tool_is_called_with_its_arguments() {
    let serve = [env!("CARGO_BIN_EXE_linewire"), "serve"];
    let run = |flags: &str| {
        let (code, mut scenarios) = bench(
            &format!("--mode pipelined --rounds 1 --calls 2 --tool blob {flags}"),
            &serve,
        );
        (code, scenarios[0]["results"][0].take())
    };
    for protocol in ["2025-11-25", "2026-07-28"] {
        let (code, result) = run(&format!(
            r#"--protocol {protocol} --arguments {{"bytes":9000}}"#
        ));
        let median = |figure: &str| result[figure]["median"].as_f64().unwrap();
        let bytes = median("bytes_per_second") / median("calls_per_second");
        assert!(code == 0 && (9000.0..10_000.0).contains(&bytes), "{result}");
    }
    assert_fails(run(r#"--arguments {"bytes":"many"}"#), 1, "a tool error");
    assert_eq!(
        command("--tool blob --arguments [1]", &serve)
            .output()
            .unwrap()
            .status
            .code(),
        Some(2)
    );
}

#[test]
fn commands_have_ratios_to_the_first_and_only_supported_percentiles() {
    let (_, scenarios) = bench(
        "--mode pipelined --size 40 --rounds 1 --calls 1000",
        &["cat", ":::", "cat"],
    );
    let [first, second] = [0, 1].map(|index| &scenarios[0]["results"][index]);
    let median = |result: &Value, figure: &str| result[figure]["median"].as_f64().unwrap();
    let ratio = median(second, "calls_per_second") / median(first, "calls_per_second");
    assert!((median(second, "calls_per_second_ratio") / ratio - 1.0).abs() < 1e-9);
    assert!(median(first, "p50_ns") <= first["p99_ns"].as_f64().unwrap());
    assert!(first["p999_ns"].is_null());
}
