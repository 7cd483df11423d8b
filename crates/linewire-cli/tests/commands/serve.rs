//! The reference server's tools, and its memory under a client that asks for too much.

use std::process::Command;
use std::sync::mpsc;

use linewire::Launch;
use linewire_mcp::{Change, Client, Filter, Revision};
use linewire_tests::PATIENCE;
use serde_json::json;

use crate::support::LINEWIRE;

fn both_eras() -> [Client; 2] {
    let mut command = Command::new(LINEWIRE);
    command.args(["serve", "--busy-poll", "10"]);
    let launch = Launch::new(command);
    [Revision::V2025_06_18, Revision::V2026_07_28].map(|revision| {
        Client::builder("test", "1")
            .revisions(&[revision])
            .launch(&launch)
            .unwrap()
    })
}

#[test]
fn echo_and_blob_give_what_was_asked_for() {
    for client in both_eras() {
        for (tool, text) in [
            ("echo", "a\n\"\\ é\u{0}"),
            ("echo", ""),
            ("echo_pooled", "\t字"),
        ] {
            assert_eq!(
                client
                    .call_tool(tool, &json!({"text": text}))
                    .wait()
                    .unwrap()
                    .text(),
                text
            );
        }
        let blob = |bytes: i64| {
            client
                .call_tool("blob", &json!({"bytes": bytes}))
                .wait()
                .unwrap()
        };
        for bytes in [0, 1, 3328, 300_000] {
            let expected: String = ('a'..='z').cycle().take(bytes as usize).collect();
            assert_eq!(blob(bytes).text(), expected);
        }
        for bytes in [-1, (32 << 20) + 1] {
            assert!(blob(bytes).is_error() && blob(bytes).text().contains("bytes"));
        }
        assert!(client.close().unwrap().status().unwrap().success());
    }
}

#[test]
fn sleepers_report_progress_and_delay_nothing() {
    for client in both_eras() {
        let sleep = |ms: u64| client.call_tool("sleep", &json!({"ms": ms}));
        let _sleepers = Vec::from_iter((0..200).map(|_| sleep(u64::MAX).send()));
        let (report, reports) = mpsc::channel();
        let result = sleep(50)
            .on_progress(move |p| report.send(p.progress()).unwrap())
            .wait();
        assert_eq!(result.unwrap().text(), "slept 50 ms");
        let reports = Vec::from_iter(reports.try_iter());
        assert!(
            reports.is_sorted_by(|a, b| a < b) && reports.last() == Some(&50.0),
            "{reports:?}"
        );
    }
}

#[test]
fn the_note_announces_every_kind_of_change() {
    for client in both_eras() {
        let updated = Change::ResourceUpdated("linewire://note".into());
        let mut changes = client
            .listen(Filter::lists().with(updated.clone()))
            .unwrap();
        client
            .call_tool("note", &json!({"text": "new"}))
            .wait()
            .unwrap();
        for change in [updated, Change::Resources, Change::Prompts, Change::Tools] {
            assert_eq!(changes.wait(PATIENCE).unwrap(), change);
        }
        assert_eq!(
            client.read_resource("linewire://note").wait().unwrap()[0].as_text(),
            Some("new")
        );
        let prompt = client
            .get_prompt("greet", &json!({"name": "Ada"}))
            .wait()
            .unwrap();
        assert!(
            prompt.messages()[0]
                .content()
                .as_text()
                .unwrap()
                .contains("Ada")
        );
    }
}

/// Every call is written before any reply is read. The replies add up to more than the cap, and the
/// sleepers start every thread that the server has. glibc would reserve 64 MiB of address space for
/// each thread's arena, so it is told to use one.
#[cfg(target_os = "linux")]
#[test]
fn survives_a_256_mib_address_space() {
    use linewire_tests::process::piped;
    use linewire_tests::server::Server;

    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -v 262144 && exec "$0" serve"#, LINEWIRE]);
    shell.env("MALLOC_ARENA_MAX", "1");
    let mut server = Server::spawn(piped(shell));
    let calls = [
        ("sleep", json!({"ms": 1}), 100),
        ("blob", json!({"bytes": 32 << 20}), 9),
    ];
    for (name, arguments, count) in calls {
        for n in 0..count {
            let params = json!({"name": name, "arguments": arguments});
            let call = json!({"jsonrpc": "2.0", "id": format!("{name}{n}"), "method": "tools/call", "params": params});
            server.send([call.to_string()]);
        }
    }
    let lines = server.output.by_ref().take(109);
    assert_eq!(lines.filter(|line| line.len() > 32 << 20).count(), 9);
    server.finish_quietly();
}
