//! A child's start, and its death.

use std::io::ErrorKind;
use std::process::Command;
use std::time::Duration;

use linewire::Launch;
use linewire_tests::message::result;
use linewire_tests::process::{kill, runs};
use linewire_tests::server::Server;
use linewire_tests::{NEVER, PATIENCE};

use crate::support::host::{Log, Seen, close_cleanly, code, exit_of, launch, say};

#[test]
fn an_exit_at_the_start_fails_calls_with_the_status_and_stderr() {
    let (child, log) = Log::start(&launch(&["log=no \x1b[31mtoken", "exit=3"]));
    for _ in ["while it starts", "when it is gone"] {
        let exit = exit_of(child.peer().call::<()>("work", &()));
        assert_eq!(
            (code(&exit), exit.stderr_tail()),
            (Some(3), "no \x1b[31mtoken\n")
        );
        assert!(
            exit.to_string()
                .ends_with("3); its stderr ends with:\n  no \\u{1b}[31mtoken"),
            "{exit}"
        );
        assert_eq!(child.process().wait_gone(PATIENCE), Some(exit));
    }
    log.expect([Seen::Exited(Some(3), None), Seen::Closed]);
}

/// Checks that of three calls, the first gets its reply and the others the child's exit.
#[track_caller]
fn assert_dies_mid_call(first: &[&str], last_words: &str) {
    let reply = say(result(1, 5));
    let steps = [
        first,
        &[
            "read", "read", "read", &reply, last_words, "log=boom", "exit=3",
        ],
    ]
    .concat();
    let child = launch(&steps)
        .shutdown_waits(NEVER, Duration::from_secs(1))
        .start(())
        .unwrap();
    let [answered, second, third] = [(); 3].map(|()| child.peer().request("work", &()).send());
    for call in [second, third] {
        let exit = exit_of(call.wait());
        assert_eq!((code(&exit), exit.stderr_tail()), (Some(3), "boom\n"));
    }
    assert_eq!(answered.wait().unwrap().text(), "5");
    assert!(child.process().wait_gone(PATIENCE).is_some());
}

#[test]
fn an_exit_mid_call_delivers_what_was_written_and_fails_the_rest() {
    assert_dies_mid_call(&[], "write=");
}

#[test]
fn an_exit_in_the_middle_of_a_reply_fails_that_call_with_the_status_too() {
    assert_dies_mid_call(&[], r#"write={"jsonrpc":"2.0","id":2,"result":"hal"#);
}

#[test]
fn a_grandchild_that_holds_stdout_does_not_hide_the_exit() {
    assert_dies_mid_call(&["spawn=1", "hang"], "write=");
}

#[cfg(unix)]
#[test]
fn a_child_that_closes_stdout_and_lives_on_is_stopped() {
    use crate::support::host::launch_deaf;

    let child = launch_deaf(&["read", "close-stdout", "hang"])
        .start(())
        .unwrap();
    assert_eq!(code(&exit_of(child.peer().call::<()>("work", &()))), None);
}

#[test]
fn a_child_outlives_the_thread_that_started_it() {
    let start = || {
        let child = launch(&["echo"]).start(()).unwrap();
        child.peer().call::<()>("work", &()).unwrap();
        child
    };
    let child = std::thread::spawn(start).join().unwrap();
    linewire_tests::process::wait_until_idle(child.process().id().unwrap());
    assert_eq!(child.peer().call::<[u8; 1]>("echo", &[7]).unwrap(), [7]);
    close_cleanly(child);
}

#[cfg(unix)]
#[test]
fn a_child_sees_eof_when_its_host_is_killed_though_a_sibling_lives() {
    use crate::support::fixture;
    use linewire_tests::process::piped;

    let steps = [
        "launch=2", "drain", "log=eof", "launch=2", "pid", "hang", "hang",
    ];
    let mut host = Server::spawn(piped(fixture(&steps)));
    let sibling = host.stderr.next().unwrap()["pid ".len()..].parse().unwrap();
    host.process.kill().unwrap();
    assert_eq!(host.stderr.next().unwrap(), "eof");
    assert!(runs(sibling));
    kill(sibling);
}

#[test]
fn a_missing_command_or_folder_is_named() {
    let error = Launch::new(Command::new("linewire-no-such-server"))
        .start(())
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert!(
        error.to_string().contains("`linewire-no-such-server`"),
        "{error}"
    );
    let mut command = crate::support::fixture(&["echo"]);
    command.current_dir("no such folder");
    let error = Launch::new(command).start_raw().unwrap_err().to_string();
    assert!(
        error.contains("fixture") && error.contains("`no such folder`"),
        "{error}"
    );
}

#[cfg(unix)]
#[test]
fn a_command_that_is_not_executable_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let error = Launch::new(Command::new(&file)).start(()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::PermissionDenied);
    assert!(
        error.to_string().contains(file.to_str().unwrap()),
        "{error}"
    );
}

#[cfg(unix)]
#[test]
fn a_child_gets_the_command_as_it_is_and_a_process_group_of_its_own() {
    use rustix::process::{Pid, getpgid};

    let mut command = Command::new("/bin/sh");
    let script = r#"printf '%s|' "$1" "$GIVEN" "$CARGO_PKG_NAME" "$PWD" >&2; read line"#;
    command
        .args(["-c", script, "sh", "$(a) 'b"])
        .env_clear()
        .env("GIVEN", "yes")
        .current_dir("/");
    let child = Launch::new(command)
        .shutdown_waits(PATIENCE, PATIENCE)
        .start(())
        .unwrap();
    let pid = Pid::from_raw(child.process().id().unwrap() as i32);
    assert_eq!(getpgid(pid).ok(), pid);
    assert_eq!(child.close().stderr_tail(), "$(a) 'b|yes||/|");
}
