//! Close stdin, wait, SIGTERM, wait, SIGKILL, on the whole tree.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::{Duration, Instant};

use linewire::{EventLoop, Exit, Launch};
use linewire_tests::process::{exists, runs};
use linewire_tests::{NEVER, PATIENCE, wait_until};

use crate::support::FIXTURE;
use crate::support::host::{close, close_cleanly, code, exit_of, launch, pids};

const SOON: Duration = Duration::from_millis(100);
const STUBBORN: [&str; 5] = ["survive-term", "pid", "drain", "log=eof", "hang"];

/// The fixture as the child of a shell.
fn wrapped(steps: &[&str]) -> Launch {
    let mut command = Command::new("sh");
    command
        .args(["-c", r#""$@"; exit"#, "sh", FIXTURE])
        .args(steps);
    Launch::new(command)
}

fn signal(exit: &Exit) -> Option<i32> {
    exit.status()?.signal()
}

#[test]
fn close_returns_as_soon_as_a_sound_server_has_left() {
    let child = wrapped(&["serve"])
        .shutdown_waits(NEVER, NEVER)
        .start(())
        .unwrap();
    let id = child.process().id().unwrap();
    close_cleanly(child);
    assert!(!exists(id));
}

#[test]
fn a_tree_that_ignores_eof_gets_sigterm_after_the_first_wait() {
    let child = wrapped(&["pid", "hang"])
        .shutdown_waits(SOON, PATIENCE / 4)
        .start(())
        .unwrap();
    let (inner, start) = (pids(&child, 1)[0], Instant::now());
    assert_eq!(signal(&close(child)), Some(libc::SIGTERM));
    assert!(start.elapsed() >= SOON && !runs(inner));
}

#[test]
fn a_server_that_ignores_sigterm_too_gets_each_step_in_turn() {
    let child = launch(&STUBBORN)
        .shutdown_waits(10 * SOON, 10 * SOON)
        .start(())
        .unwrap();
    let (id, start) = (pids(&child, 1)[0], Instant::now());
    let exit = close(child);
    assert_eq!(exit.stderr_tail(), format!("pid {id}\neof\nTERM\n"));
    assert_eq!(signal(&exit), Some(libc::SIGKILL));
    assert!(start.elapsed() >= 20 * SOON && !exists(id));
}

#[test]
fn close_kills_what_outlives_its_wrapper() {
    let child = wrapped(&STUBBORN)
        .shutdown_waits(SOON, SOON)
        .start(())
        .unwrap();
    let (wrapper, inner) = (child.process().id().unwrap(), pids(&child, 1)[0]);
    assert_eq!(signal(&close(child)), Some(libc::SIGTERM));
    assert!(!exists(wrapper) && !runs(inner));
}

#[test]
fn drop_stops_the_tree_without_waiting() {
    let child = wrapped(&STUBBORN)
        .shutdown_waits(SOON, SOON)
        .start(())
        .unwrap();
    let (wrapper, inner) = (child.process().id().unwrap(), pids(&child, 1)[0]);
    drop(child);
    wait_until("the tree to go", || !exists(wrapper) && !runs(inner));

    let child = launch(&["pid", "hang"]).start(()).unwrap();
    let id = pids(&child, 1)[0];
    drop(child);
    assert!(runs(id));
    linewire_tests::process::kill(id);
    wait_until("the child to be reaped", || !exists(id));
}

#[test]
fn what_a_server_leaves_behind_at_its_exit_is_removed() {
    let steps = ["spawn=3", "survive-term", "pid", "hang", "read", "exit=3"];
    let child = launch(&steps)
        .shutdown_waits(NEVER, SOON)
        .start(())
        .unwrap();
    let orphan = pids(&child, 1)[0];
    assert_eq!(
        code(&exit_of(child.peer().call::<()>("work", &()))),
        Some(3)
    );
    child.process().wait_gone(PATIENCE).unwrap();
    assert!(!runs(orphan));
}

#[test]
fn what_a_server_leaves_behind_is_removed_at_once_also_if_the_pipes_closed_before_the_exit() {
    let steps = ["close-stdout", "spawn=1", "hang", "drain", "exit=3"];
    let child = launch(&steps)
        .shutdown_waits(NEVER, SOON)
        .start(())
        .unwrap();
    assert_eq!(code(&child.process().wait_gone(PATIENCE).unwrap()), Some(3));
}

#[test]
fn a_descendant_may_outlast_its_parent_within_the_first_wait() {
    let steps = ["spawn=3", "drain", "sleep=100", "log=saved", "drain"];
    let child = launch(&steps)
        .shutdown_waits(PATIENCE / 4, SOON)
        .start(())
        .unwrap();
    child.process().stop();
    assert_eq!(code(&child.process().wait_gone(PATIENCE).unwrap()), Some(0));
    assert_eq!(child.process().stderr_tail(), "saved\n");
}

#[test]
fn a_raw_process_is_stopped_in_the_same_way() {
    let (wire, process) = wrapped(&STUBBORN)
        .shutdown_waits(SOON, SOON)
        .start_raw()
        .unwrap();
    wait_until("its start", || process.stderr_tail().ends_with('\n'));
    let inner = process.stderr_tail()["pid ".len()..]
        .trim()
        .parse()
        .unwrap();
    drop(wire);
    process.stop();
    assert_eq!(
        signal(&process.wait_gone(PATIENCE).unwrap()),
        Some(libc::SIGTERM)
    );
    assert!(!runs(inner));
}

#[test]
fn a_loop_that_is_dropped_takes_its_children_along() {
    let mut event_loop = EventLoop::new().unwrap();
    let child = event_loop.launch(&launch(&["hang"]), ()).unwrap();
    let (id, call) = (
        child.process().id().unwrap(),
        child.peer().request("work", &()).send(),
    );
    drop(event_loop);
    assert!(call.wait().is_err());
    wait_until("the child to be reaped", || !exists(id));
    assert_eq!(close(child).status(), None);
}

/// A host that is process 1 of a container inherits orphans in the same way.
#[cfg(target_os = "linux")]
#[test]
fn a_host_that_inherits_orphans_is_left_no_zombie() {
    linewire_tests::process::alone(
        "shutdown::a_host_that_inherits_orphans_is_left_no_zombie",
        || {
            rustix::process::set_child_subreaper(Some(rustix::process::getpid())).unwrap();
            let child = wrapped(&STUBBORN)
                .shutdown_waits(SOON, SOON)
                .start(())
                .unwrap();
            let inner = pids(&child, 1)[0];
            close(child);
            assert!(!exists(inner));
        },
    );
}
