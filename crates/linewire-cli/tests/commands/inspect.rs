use std::path::Path;

use serde_json::{Value, json};

use crate::support::*;

/// Made by the first release. Never change it: every release must read it.
const VERSION_1: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/fixtures/recording-v1.jsonl"
);

pub fn inspect(file: impl AsRef<[u8]>) -> Value {
    json(&run(&["inspect", "--json", "-"], file))
}

pub fn request(id: impl Into<Value>, method: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method})
}

pub fn result(id: impl Into<Value>) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "result": {}})
}

pub fn recording(records: impl IntoIterator<Item = (u64, &'static str, Value)>) -> String {
    let records = records.into_iter().map(|(us, from, message)| {
        format!(
            "{}\n",
            json!({"us": us, "from": from, "line": message.to_string()})
        )
    });
    "{\"linewire_recording\":1}\n".to_owned() + &records.collect::<String>()
}

/// Each problem's line and kind.
pub fn problems(report: &Value) -> Vec<(u64, &str)> {
    let problems = report["problems"].as_array().unwrap().iter();
    problems
        .map(|p| (p["line"].as_u64().unwrap(), p["kind"].as_str().unwrap()))
        .collect()
}

#[test]
fn a_version_1_recording_opens() {
    let output = run(&["inspect", "--json", VERSION_1], "");
    let report = json(&output);
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(report["messages"], 6);
    assert_eq!(report["answered"], 2);
    assert_eq!(report["unanswered_calls"][0]["method"], "tools/call");
    assert_eq!(report["bad_lines"], 2);
    assert_eq!(report["recording"]["exit_code"], 3);

    let server = run(&["inspect", VERSION_1, "--extract", "server"], "").stdout;
    let replies = b"caf\xe9 started\n\
        {\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\r\n\
        {\"jsonrpc\":\"2.0\",\"id\":\"b\",\"result\":{\"tools\":[]}}\n\
        \xe4\xb8";
    assert_eq!(server, replies);
}

#[test]
fn a_newer_or_torn_recording_is_explained() {
    let output = run(&["inspect", "-"], "{\"linewire_recording\":2}\n");
    assert_eq!(output.status.code(), Some(2));
    assert_contains(&output.stderr, "version 2");
    for header in ["1.0", "\"1\"", "1,\"command\":7"] {
        let output = run(
            &["inspect", "-"],
            format!("{{\"linewire_recording\":{header}}}\n"),
        );
        assert_eq!(output.status.code(), Some(2));
        assert_contains(&output.stderr, "header is not valid");
    }

    let whole = recording([(1, "client", request(1, "ping")), (2, "server", result(1))]);
    let report = inspect(&whole[..whole.len() - 9]);
    assert_eq!(report["messages"], 1);
    assert_eq!(
        report["problems"][0]["cause"],
        "the recording ends inside a record"
    );
}

#[test]
fn a_recording_is_known_behind_a_comment_and_without_its_header() {
    let whole = recording([(1, "client", request(1, "ping")), (3, "server", result(1))]);
    let commented = inspect(format!("// from Monday\n{whole}"));
    assert_eq!(problems(&commented), [(1, "bad_line")]);
    for report in [commented, inspect(whole.split_once('\n').unwrap().1)] {
        assert_eq!(report["latency"]["max_us"], 2);
    }
}

#[test]
fn latencies_have_percentiles_and_a_histogram() {
    let calls = (1..=100).flat_map(|n| {
        let start = n * 10_000;
        [
            (start, "client", request(n, "ping")),
            (start + 10 * n, "server", result(n)),
        ]
    });
    let report = inspect(recording(calls));
    let expected =
        json!({"calls": 100, "p50_us": 500, "p90_us": 900, "p99_us": 990, "max_us": 1000});
    assert_eq!(report["latency"], expected);
    assert_eq!(report["latency_by_method"]["ping"], expected);
    let buckets = report["histogram"].as_array().unwrap();
    let calls: Vec<_> = buckets.iter().map(|bucket| &bucket["calls"]).collect();
    assert_eq!(calls, [1, 1, 3, 5, 10, 30, 50]);
    assert_eq!(buckets[0]["up_to_us"], 10);
}

#[test]
fn replies_are_matched_by_side_and_by_the_value_of_the_id() {
    let cancel =
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 3}});
    let report = inspect(recording([
        (0, "client", request(1, "tools/call")),
        (0, "server", request(1, "roots/list")),
        (0, "client", result(1)),
        (0, "client", request(2, "ping")),
        (0, "server", result("2")),
        (0, "server", result(2.0)),
        (0, "client", request(3, "tools/call")),
        (0, "client", cancel),
        (0, "client", request(4, "subscriptions/listen")),
    ]));
    assert_eq!(problems(&report), [(6, "mismatch")]);
    assert_eq!(
        (&report["answered"], &report["cancelled"]),
        (&json!(2), &json!(1))
    );
    let call = json!({"line": 2, "from": "client", "id": "1", "method": "tools/call"});
    assert_eq!(report["unanswered_calls"], json!([call]));
}

#[test]
fn directions_follow_the_era() {
    let mut modern = request(1, "tools/list");
    modern["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
    let session = |first| {
        inspect(recording([
            (0, "client", first),
            (0, "server", request(1, "roots/list")),
            (0, "client", result(1)),
            (0, "server", request(2, "tools/call")),
        ]))
    };
    let wrong = |line| (line, "wrong_direction");
    assert_eq!(problems(&session(request(1, "initialize"))), [wrong(5)]);
    assert_eq!(problems(&session(modern)), [wrong(3), wrong(4), wrong(5)]);

    let plain = run(
        &["inspect", "--json", "--from", "server", "-"],
        request(1, "tools/call").to_string(),
    );
    assert_eq!(problems(&json(&plain)), [wrong(1)]);
}

#[test]
fn a_plain_file_has_unanswered_calls_only_if_it_has_both_directions() {
    let calls = format!("{}\n{}\n", request(1, "ping"), request(2, "ping"));
    assert_eq!(inspect(&calls)["unanswered"], 0);
    assert_eq!(
        inspect(format!("{calls}{}", result(1)))["unanswered_calls"][0]["id"],
        "2"
    );
}

#[test]
fn each_bad_line_has_its_number_and_cause() {
    let ping = request(1, "ping").to_string();
    let lines = [
        &ping,
        "",
        "oops",
        &ping[..20],
        &ping.repeat(2),
        r#"{"id":1,"method":"a"}"#,
    ];
    let report = inspect([lines.join("\n").as_bytes(), b"\n{\"a\":\"\xff\"}"].concat());
    let found = report["problems"].as_array().unwrap();
    let expected = [
        (3, "not JSON"),
        (4, "middle"),
        (5, "two messages"),
        (6, "2.0"),
        (7, "UTF-8"),
    ];
    assert_eq!(found.len(), expected.len());
    for (problem, (line, cause)) in found.iter().zip(expected) {
        assert_eq!(problem["line"], line);
        assert_contains(problem["cause"].as_str().unwrap().as_bytes(), cause);
    }
    assert_eq!(report["messages"], 2);
}

#[test]
fn a_peers_text_is_escaped() {
    let method = "\x1b[2J\u{9b}\u{202e}";
    let file = format!(
        "{method}\n{}\n{}\n{}\n",
        request(method, method),
        request(1, "a"),
        result(1)
    );
    for flags in [&[][..], &["--json"]] {
        let output = run(&[&["inspect", "-"], flags].concat(), &file);
        assert_contains(&output.stdout, "[2J");
        assert!(!text(&output.stdout).contains(['\x1b', '\u{9b}', '\u{202e}']));
    }
}

#[test]
fn a_closed_stdout_ends_it_quietly() {
    let mut child = linewire(&["inspect", "-"]).spawn().unwrap();
    drop(child.stdout.take());
    let output = finish(child, "oops\n".repeat(100_000).as_bytes());
    assert_eq!((text(&output.stderr), output.status.code()), ("", Some(1)));
}

#[test]
fn open_calls_and_methods_are_bounded() {
    let calls =
        (0..100_010).map(|n| format!("{{\"jsonrpc\":\"2.0\",\"id\":{n},\"method\":\"m{n}\"}}\n"));
    let report = inspect(calls.collect::<String>() + &result(100_009).to_string());
    assert_eq!(
        (&report["unanswered"], &report["not_followed"]),
        (&json!(99_999), &json!(10))
    );
    assert_eq!(report["rows"].as_array().unwrap().len(), 258);
}

/// A message with its members sorted the other way, spaces between tokens, and only ASCII.
fn respell(line: &str) -> String {
    type Members<'a> = std::collections::BTreeMap<&'a str, &'a serde_json::value::RawValue>;
    let members: Members = serde_json::from_str(line).unwrap();
    let members = members
        .iter()
        .rev()
        .map(|(key, value)| format!("\"{key}\" :\t{value}"));
    let spaced = format!(" {{ {} }} ", members.collect::<Vec<_>>().join(" , "));
    let escape = |unit| match unit {
        ..128 => char::from(unit as u8).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    spaced.encode_utf16().map(escape).collect()
}

/// The report without the line numbers of cancelled calls, which blank lines change.
fn figures(file: impl AsRef<[u8]>) -> Value {
    let mut report = inspect(file);
    for call in report["abandoned_calls"].as_array_mut().unwrap() {
        call["line"].take();
    }
    report
}

fn assert_same_however_saved(file: &str) {
    let expected = figures(file);
    assert_eq!(expected["messages"], file.lines().count());
    assert_eq!(expected["problems"], json!([]));
    for saved in [
        file.replace('\n', "\r\n"),
        format!("\u{feff}{file}"),
        format!("\n{}", file.replace('\n', "\n \n\n")),
        file.trim_end().to_owned(),
        file.lines().map(|line| respell(line) + "\n").collect(),
    ] {
        assert_eq!(figures(saved), expected);
    }

    let old_mac = inspect(file.replace('\n', "\r"));
    assert_contains(
        old_mac["problems"][0]["cause"].to_string().as_bytes(),
        "CR alone",
    );

    let utf16 = format!("\u{feff}{file}");
    let utf16: Vec<u8> = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(figures(utf16), expected);
}

#[test]
fn the_figures_are_the_same_however_a_file_is_saved() {
    let call = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"text":"é 世\n😀"}}"#;
    let file = format!("{call}\n{}\n", result(1));
    assert_eq!(inspect(&file)["bytes"], file.len() - 2);
    assert_same_however_saved(&file);
}

#[test]
#[ignore = "needs ../shared"]
fn shared_traffic_gives_the_same_figures_however_it_is_saved() {
    let traffic = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/traffic");
    let entries = traffic.read_dir().unwrap();
    for path in entries.map(|entry| entry.unwrap().path()) {
        if path
            .extension()
            .is_some_and(|extension| extension == "jsonl")
        {
            let file = std::fs::read_to_string(&path).unwrap();
            assert_same_however_saved(&file);

            // Each holds one side, and colliding ids must not make it look like two.
            let side = path
                .file_stem()
                .unwrap()
                .to_str()
                .unwrap()
                .rsplit('.')
                .next();
            assert_eq!(inspect(&file)["answered"], 0, "{path:?}");
            let named = run(&["inspect", "--json", "--from", side.unwrap(), "-"], &file);
            assert_eq!(problems(&json(&named)), [], "{path:?}");
        }
    }
}

#[test]
fn a_file_without_messages_is_not_a_success() {
    for file in ["", "\n \n", "{\"linewire_recording\":1}\n"] {
        let output = run(&["inspect", "-"], file);
        assert_eq!(output.status.code(), Some(2));
        assert_contains(&output.stderr, "no messages");
    }
}

#[test]
fn results_are_judged_by_the_agreed_revision_and_the_listed_schema() {
    let answer = |result| json!({"jsonrpc": "2.0", "id": 1, "result": result});
    let info = json!({"name": "a", "version": "1"});
    let schema = json!({"type": "object", "required": ["sum"]});
    let tool = json!({"name": "add up", "inputSchema": schema, "outputSchema": schema});
    let mut call = request(1, "tools/call");
    call["params"] = json!({"name": "add up"});
    let session = |revision| {
        inspect(recording([
            (0, "client", request(1, "initialize")),
            (
                0,
                "server",
                answer(
                    json!({"protocolVersion": revision, "capabilities": {}, "serverInfo": info}),
                ),
            ),
            (0, "client", request(1, "tools/list")),
            (0, "server", answer(json!({"tools": [tool]}))),
            (0, "client", call.clone()),
            (
                0,
                "server",
                answer(json!({"content": [], "structuredContent": {}})),
            ),
        ]))
    };
    assert_eq!(problems(&session("2025-03-26")), []);
    let report = session("2025-06-18");
    assert_eq!(problems(&report), [(7, "bad_result")]);
    assert_contains(
        report["problems"][0]["cause"].to_string().as_bytes(),
        "`sum`",
    );
    assert_contains(report["warnings"].to_string().as_bytes(), "1 to 128");
}

/// Each member of the batch is a problem, and none of them may be kept.
#[cfg(target_os = "linux")]
#[test]
fn a_huge_batch_takes_memory_in_proportion_to_its_line() {
    use std::io::{BufRead, BufReader, Write};

    let member = r#"{"jsonrpc":"2.0","method":"roots/list"}"#;
    let line = format!("[{}]\n", vec![member; 150_000].join(","));
    let mut child = linewire(&["inspect", "--from", "client", "-"])
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    // The first mebibyte is read before anything is printed.
    stdin
        .write_all(format!("oops\n{}", " \n".repeat(1 << 19)).as_bytes())
        .unwrap();
    assert_eq!(lines.by_ref().take(2).count(), 2);
    let before = linewire_tests::procfs::peak_resident(child.id());
    stdin.write_all(line.as_bytes()).unwrap();
    assert_eq!(lines.by_ref().take(2000).count(), 2000);
    let growth = linewire_tests::procfs::peak_resident(child.id()) - before;
    assert!(growth < 3 * line.len(), "{growth}");
    child.kill().unwrap();
    child.wait().unwrap();
}
