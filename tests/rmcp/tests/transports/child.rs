//! rmcp's client on the child transport.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::{Arc, mpsc};
use std::time::Duration;

#[cfg(target_os = "linux")]
use futures_util::{SinkExt, StreamExt};
use linewire::{Launch, Problem, Process};
use linewire_tests::PATIENCE;
use linewire_tests::process::{self, piped};
use linewire_tests::server::Server;
use linewire_tokio::rmcp::ChildProcess;
use rmcp::model::{CallToolRequestParams, CustomNotification};
use rmcp::service::RunningService;
use rmcp::{Peer, RoleClient, ServiceError, ServiceExt};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::fixture::{FIXTURE, soon};

/// Runs `script`, in which `$0` is the fixture.
fn shell(script: &str) -> Launch {
    let mut command = Command::new("sh");
    command.args(["-c", script, FIXTURE]);
    Launch::new(command)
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
async fn a_banner_is_reported_and_an_oversized_reply_fails_only_its_call() {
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
async fn a_flood_on_stderr_blocks_nothing_and_its_tail_is_kept() {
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
fn stderr_is_passed_on_and_blocks_nothing_when_ours_is_full() {
    let host = |bytes: &str| {
        let mut command = piped(Command::new(FIXTURE));
        command.env("HOST_SHOUT", bytes);
        command
    };
    assert!(Server::spawn(host("20000000")).wait().success());
    assert_eq!(
        process::finish(host("3").spawn().unwrap(), b"").stderr,
        b"eeethe end"
    );
}

#[tokio::test]
async fn a_call_fails_when_the_server_dies_although_its_stdout_stays_open() {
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
async fn close_and_drop_remove_a_tree_that_ignores_eof_and_sigterm() {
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
        assert!(!process::runs(exit.stderr_tail().trim().parse().unwrap()));
        assert!(!process::exists(wrapper), "the wrapper is not reaped");
    }
}

#[tokio::test]
async fn dropping_an_unused_transport_ends_the_server_by_eof() {
    let transport = ChildProcess::launch(&shell("cat").shutdown_waits(PATIENCE, PATIENCE)).unwrap();
    let process = transport.process();
    drop(transport);
    assert_eq!(soon(process.gone()).await.status().unwrap().code(), Some(0));
}

#[test]
fn a_missing_command_is_named() {
    let error = ChildProcess::new(Command::new("no-such-server")).unwrap_err();
    assert!(error.to_string().contains("no-such-server"), "{error}");
}

#[tokio::test]
async fn a_pair_calls_its_child_and_stops_it_when_dropped() {
    let transport = ChildProcess::launch(&shell(r#"exec "$0" pair"#)).unwrap();
    let process = transport.process();
    let client = soon(().serve(transport.client_pair())).await.unwrap();
    let reply = call(&client, "blob", json!({"bytes": 300_000})).await;
    assert_eq!(reply.unwrap().len(), 300_000);
    soon(client.cancel()).await.unwrap();
    assert!(soon(process.gone()).await.status().unwrap().success());
}

#[tokio::test]
async fn a_call_fails_when_the_server_dies_although_messages_go_on_in_both_directions() {
    const CHATTER: &str = r#"while echo '{"jsonrpc":"2.0","method":"noise"}'; do sleep 0.05; done"#;
    for is_pair in [false, true] {
        // The descendant stands for one that left the group: it outlives every wait of the test.
        let script = format!(r#"trap '' TERM; (sleep 1; {CHATTER}) & exec "$0""#);
        let launch = shell(&script).shutdown_waits(PATIENCE, PATIENCE * 2);
        let transport = ChildProcess::launch(&launch).unwrap();
        let group = Pid::from_raw(transport.id().unwrap() as i32).unwrap();
        let client = match is_pair {
            true => soon(().serve(transport.client_pair())).await.unwrap(),
            false => soon(().serve(transport)).await.unwrap(),
        };
        tokio::time::sleep(Duration::from_millis(1100)).await;
        let keep_sending = async {
            loop {
                let noise = CustomNotification::new("noise", None);
                let _ = client.send_notification(noise.into()).await;
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        tokio::select! {
            outcome = call(&client, "exit", json!({})) => drop(outcome.unwrap_err()),
            () = keep_sending => {}
        }
        let _ = kill_process_group(group, Signal::KILL);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn two_hundred_children_need_no_thread_each_and_fit_in_1024_descriptors() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let name = "child::two_hundred_children_need_no_thread_each_and_fit_in_1024_descriptors";
    process::alone(name, || {
        let limit = Rlimit {
            current: Some(1024),
            ..getrlimit(Resource::Nofile)
        };
        setrlimit(Resource::Nofile, limit).unwrap();
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_all().build().unwrap().block_on(async {
            let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"});
            let mut pairs = Vec::new();
            for _ in 0..200 {
                let child = ChildProcess::new(Command::new("cat")).unwrap();
                let (mut sink, mut stream) = child.client_pair::<Value>();
                sink.send(&ping).await.unwrap();
                assert_eq!(soon(stream.next()).await.unwrap(), ping);
                pairs.push((sink, stream));
            }
            assert!(linewire_tests::procfs::threads(std::process::id()) < 10);
        });
    });
}
