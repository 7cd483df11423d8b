//! rmcp's client on the child transport.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use linewire::{Launch, Problem, Process};
use linewire_tokio::rmcp::ChildProcess;
use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::{Peer, RoleClient, ServiceError, ServiceExt};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::harness::{FIXTURE, PATIENCE};

/// Runs `script`, in which `$0` is the fixture.
fn shell(script: &str) -> Launch {
    let mut command = Command::new("sh");
    command.args(["-c", script, FIXTURE]);
    Launch::new(command)
}

async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future)
        .await
        .expect("it took too long")
}

async fn connect(transport: ChildProcess) -> (RunningService<RoleClient, ()>, Arc<Process>) {
    let process = transport.process();
    (soon(().serve(transport)).await.unwrap(), process)
}

async fn call(
    peer: &Peer<RoleClient>,
    name: &'static str,
    arguments: Value,
) -> Result<String, ServiceError> {
    let call =
        CallToolRequestParams::new(name).with_arguments(serde_json::from_value(arguments).unwrap());
    let result = soon(peer.call_tool(call)).await?;
    Ok(result.content[0].as_text().unwrap().text.clone())
}

/// Whether the process exists and is no zombie, whose reaping may be up to init.
fn is_running(id: &str) -> bool {
    match std::fs::read_to_string(format!("/proc/{id}/stat")) {
        Ok(stat) => !stat.contains(") Z"),
        Err(_) if cfg!(target_os = "linux") => false,
        Err(_) => Command::new("kill")
            .args(["-0", id])
            .output()
            .unwrap()
            .status
            .success(),
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn many_calls_at_once_each_get_their_own_reply() {
    let (client, process) =
        connect(ChildProcess::new(tokio::process::Command::new(FIXTURE)).unwrap()).await;
    let calls = (0..2000).map(|number| {
        let peer = client.peer().clone();
        async move {
            let text = format!("{number:1024}");
            assert_eq!(
                call(&peer, "echo", json!({"text": text})).await.unwrap(),
                text
            );
        }
    });
    JoinSet::from_iter(calls).join_all().await;
    soon(client.cancel()).await.unwrap();
    assert_eq!(
        process
            .wait_gone(Duration::ZERO)
            .unwrap()
            .status()
            .unwrap()
            .code(),
        Some(0)
    );
}

#[tokio::test]
async fn c1_f6_a_banner_is_reported_and_an_oversized_reply_fails_only_its_call() {
    let (sender, problems) = mpsc::channel();
    let transport = ChildProcess::launch(&shell(r#"echo Welcome; exec "$0""#)).unwrap();
    let transport = transport
        .line_limit(10_000)
        .on_diagnostic(move |seen| sender.send(seen.problem()).unwrap());
    let (client, process) = connect(transport).await;

    let error = call(&client, "blob", json!({"bytes": 200_000}))
        .await
        .unwrap_err();
    assert!(error.to_string().contains("limit of 10000"), "{error}");
    assert_eq!(
        call(&client, "blob", json!({"bytes": 2})).await.unwrap(),
        "xx"
    );
    soon(client.cancel()).await.unwrap();

    let problems = Vec::from_iter(problems.try_iter());
    assert!(matches!(
        problems[..],
        [Problem::Invalid(_), Problem::LineTooLong(10_000)]
    ));
    // The server would have reported an answer to its banner.
    assert_eq!(process.stderr_tail(), "");
}

#[tokio::test]
async fn c3_a_flood_on_stderr_blocks_nothing_and_its_tail_is_kept() {
    let (client, process) = connect(ChildProcess::launch(&shell(r#"exec "$0""#)).unwrap()).await;
    assert_eq!(
        call(&client, "shout", json!({"bytes": 256 << 10}))
            .await
            .unwrap(),
        "shouted"
    );
    soon(client.cancel()).await.unwrap();
    let tail = process.stderr_tail();
    assert!(tail.ends_with("eethe end") && tail.len() <= 8 << 10);
}

#[test]
fn c3_stderr_is_passed_on_and_blocks_nothing_when_ours_is_full() {
    use std::io::Read;

    let host =
        |bytes: &str| crate::harness::Process::fixture(|command| command.env("HOST_SHOUT", bytes));
    assert_eq!(host("20000000").exit_code(), Some(0));

    let mut host = host("3");
    let mut stderr = String::new();
    host.0
        .stderr
        .take()
        .unwrap()
        .read_to_string(&mut stderr)
        .unwrap();
    assert_eq!(stderr, "eeethe end");
}

#[tokio::test]
async fn c5_a_call_fails_when_the_server_dies_although_its_stdout_stays_open() {
    let launch = shell(r#"trap '' TERM; sleep 600 & exec "$0""#)
        .shutdown_waits(PATIENCE, Duration::from_secs(5));
    let (client, process) = connect(ChildProcess::launch(&launch).unwrap()).await;
    call(&client, "exit", json!({})).await.unwrap_err();
    assert!(
        process.wait_gone(Duration::ZERO).is_none(),
        "the call waited for the holder of stdout"
    );
    assert_eq!(soon(process.gone()).await.status().unwrap().code(), Some(3));
}

#[tokio::test]
async fn c6_close_and_drop_remove_a_tree_that_ignores_eof_and_sigterm() {
    for close in [true, false] {
        let wait = Duration::from_millis(100);
        let launch = shell(r#"trap '' TERM; sleep 600 & echo $! >&2; "$0"; wait"#)
            .shutdown_waits(wait, wait);
        let (client, process) = connect(ChildProcess::launch(&launch).unwrap()).await;
        let wrapper = process.id().unwrap();
        let exit = if close {
            soon(client.cancel()).await.unwrap();
            process
                .wait_gone(Duration::ZERO)
                .expect("close waits for the tree")
        } else {
            drop(client);
            soon(process.gone()).await
        };
        assert_eq!(exit.status().unwrap().signal(), Some(9));
        assert!(!is_running(
            &exit
                .stderr_tail()
                .trim()
                .parse::<u32>()
                .unwrap()
                .to_string()
        ));
        let wrapper = rustix::process::Pid::from_raw(wrapper as i32).unwrap();
        assert!(
            rustix::process::test_kill_process(wrapper).is_err(),
            "the wrapper is not reaped"
        );
    }
}

#[tokio::test]
async fn c6_dropping_an_unused_transport_ends_the_server_by_eof() {
    let transport = ChildProcess::launch(&shell("cat").shutdown_waits(PATIENCE, PATIENCE)).unwrap();
    let process = transport.process();
    drop(transport);
    assert_eq!(soon(process.gone()).await.status().unwrap().code(), Some(0));
}

#[test]
fn c13_a_missing_command_is_named() {
    let error = ChildProcess::new(Command::new("no-such-server")).unwrap_err();
    assert!(error.to_string().contains("no-such-server"), "{error}");
}
