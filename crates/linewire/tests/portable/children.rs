//! Launching a server, calling it, and its end.

use std::io;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use linewire::{Diagnostic, Error, Handler, Launch, LoopThread, Request, Restart};
use linewire_tests::{PATIENCE, wait_until};
use serde_json::{Value, json};

use crate::fixture;
use crate::support::{Quiet, Scratch, close, patient};

const SHORT: Duration = Duration::from_millis(100);

#[test]
fn calls_in_flight_to_several_servers_get_their_own_replies() {
    let (thread, launch) = (
        LoopThread::new().unwrap(),
        patient(fixture::command("server")),
    );
    let children: Vec<_> = (0..3)
        .map(|_| thread.launch(&launch, Quiet).unwrap())
        .collect();
    let params = |n: usize| json!([n, "x".repeat(if n == 500 { 1 << 20 } else { 1024 })]);
    let calls: Vec<_> = (0..1500)
        .map(|n| children[n % 3].peer().request("echo", &params(n)).send())
        .collect();
    for (n, call) in calls.into_iter().enumerate() {
        assert!(call.wait().unwrap().decode::<Value>().unwrap() == params(n));
    }
    // Each ends at the end of its input, so no sibling has inherited that.
    for child in children {
        assert!(close(child).status().unwrap().success());
    }
}

#[test]
fn calls_one_at_a_time_miss_no_wake_up() {
    let child = patient(fixture::command("server")).start(Quiet).unwrap();
    for n in 0..300 {
        assert_eq!(child.peer().call::<[u32; 1]>("echo", &[n]).unwrap(), [n]);
    }
    assert!(close(child).status().unwrap().success());
}

#[test]
fn stderr_is_drained_and_its_tail_kept() {
    let total = Arc::new(AtomicUsize::new(0));
    let counted = total.clone();
    let launch = patient(fixture::command("server"))
        .stderr_tail_limit(10)
        .on_stderr(move |piece| _ = counted.fetch_add(piece.len(), Ordering::Relaxed));
    let child = launch.start(Quiet).unwrap();
    assert_eq!(child.peer().call::<String>("shout", &()).unwrap(), "done");
    assert_eq!(close(child).stderr_tail(), "!".repeat(10));
    assert_eq!(total.load(Ordering::Relaxed), 256 * 1024);
}

/// Holds the loop up while the server dies, so that its last words and its exit come together.
struct Slow;

impl Handler for Slow {
    fn request(&mut self, _: Request<'_>) {
        thread::sleep(3 * SHORT);
    }

    fn diagnostic(&mut self, _: &Diagnostic) {}
}

#[test]
fn a_dead_servers_last_words_arrive_while_a_descendant_holds_its_pipes() {
    // Less than a pipe holds, and far more.
    for count in [20, 600] {
        let scratch = Scratch::new("dying");
        let launch = Launch::new(scratch.command("dying")).shutdown_waits(SHORT, SHORT);
        let child = launch.start(Slow).unwrap();
        let params = |n: usize| json!([n, "x".repeat(500)]);
        let send = |n| child.peer().request("echo", &params(n)).send();
        let calls: Vec<_> = (0..count).map(send).collect();
        let last = child.peer().request("exit", &()).send();
        for (n, call) in calls.into_iter().enumerate() {
            assert_eq!(call.wait().unwrap().decode::<Value>().unwrap(), params(n));
        }
        let Err(Error::Exited(exit)) = last.wait() else {
            panic!("the call did not end in the exit")
        };
        assert_eq!(exit.status().unwrap().code(), Some(3));
        assert!(exit.stderr_tail().ends_with("-last words"), "{exit}");
        close(child);
        wait_until("the descendant's end", || !scratch.is_descendant_alive());
    }
}

#[test]
fn closing_ends_a_tree_that_ignores_the_end_of_its_input() {
    let scratch = Scratch::new("deaf");
    let launch = Launch::new(scratch.command("deaf")).shutdown_waits(SHORT, SHORT);
    let child = launch.start(Quiet).unwrap();
    child.peer().call::<String>("linger", &()).unwrap();
    assert!(scratch.is_descendant_alive());
    assert!(!close(child).status().unwrap().success());
    wait_until("the descendant's end", || !scratch.is_descendant_alive());
}

#[test]
fn a_timeout_and_a_close_get_past_a_stuck_write() {
    let launch = Launch::new(fixture::command("server")).shutdown_waits(SHORT, SHORT);
    let child = launch.start(Quiet).unwrap();
    child.peer().call::<Value>("echo", &[1]).unwrap();
    let stalled = child.peer().request("stall", &()).send();
    let large = child.peer().request("echo", &["x".repeat(2 << 20)]);
    assert!(matches!(
        large.timeout(SHORT).send().wait(),
        Err(Error::Timeout)
    ));
    close(child);
    assert!(matches!(
        stalled.wait(),
        Err(Error::Exited(_) | Error::Closed)
    ));
}

#[test]
fn a_server_that_died_is_started_again() {
    let child = patient(fixture::command("server"))
        .restart(Restart::new(1))
        .start(Quiet)
        .unwrap();
    let death = child.peer().call::<Value>("exit", &());
    assert!(matches!(death, Err(Error::Exited(exit)) if exit.status().unwrap().code() == Some(3)));
    wait_until("an answer", || {
        child.peer().call::<Value>("echo", &[1]).is_ok()
    });
    assert!(close(child).status().unwrap().success());
}

#[test]
fn a_server_outlives_the_thread_that_launched_it() {
    let start = || patient(fixture::command("server")).start(Quiet).unwrap();
    let child = thread::spawn(start).join().unwrap();
    assert_eq!(child.peer().call::<[u8; 1]>("echo", &[1]).unwrap(), [1]);
    assert!(close(child).status().unwrap().success());
}

#[test]
fn a_raw_wire_can_be_read_after_its_process_is_gone() {
    let (wire, process) = patient(fixture::command("server")).start_raw().unwrap();
    let (mut reader, writer) = wire.split();
    drop(writer);
    assert!(
        process
            .wait_gone(PATIENCE)
            .unwrap()
            .status()
            .unwrap()
            .success()
    );
    let mut output = Vec::new();
    wait_until("the end", || {
        io::Read::read_to_end(&mut reader, &mut output).is_ok()
    });
    assert_eq!(output, fixture::BANNER.as_bytes());
}

#[test]
fn a_missing_command_is_named() {
    let error = Launch::new(Command::new("linewire-no-such-server"))
        .start(())
        .unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::NotFound);
    assert!(
        error.to_string().contains("`linewire-no-such-server`"),
        "{error}"
    );
}
