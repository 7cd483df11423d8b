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

#[cfg(unix)]
fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]);
    command
}

#[cfg(unix)]
fn stderr_of(launch: &Launch) -> String {
    let child = launch.start(()).unwrap();
    let exit = child.process().wait_gone(PATIENCE).unwrap();
    exit.stderr_tail().to_owned()
}

/// Cargo sets the two `CARGO_` variables for every test.
#[cfg(unix)]
#[test]
fn a_child_gets_only_the_short_list_and_its_own_variables_unless_it_inherits() {
    let script =
        r#"printf %s "${CARGO_PKG_NAME-no} ${CARGO_PKG_VERSION-no} ${HOME-no} $GIVEN $PATH" >&2"#;
    let mut command = shell(script);
    command
        .env("GIVEN", "yes")
        .env_remove("HOME")
        .env_remove("CARGO_PKG_VERSION");
    let (launch, path) = (Launch::new(command), std::env::var("PATH").unwrap());
    let inherited = stderr_of(&launch.clone().inherit_env());
    assert_eq!(inherited, format!("linewire-tests no no yes {path}"));
    assert_eq!(stderr_of(&launch), format!("no no no yes {path}"));

    let mut command = shell(r#"printf %s "${CARGO_PKG_NAME-no} ${HOME-no}" >&2"#);
    command.env_clear();
    assert_eq!(stderr_of(&Launch::new(command).inherit_env()), "no no");
}

#[cfg(unix)]
#[test]
fn a_child_gets_three_descriptors_unless_it_inherits() {
    use std::os::fd::AsRawFd;

    let name = "life::a_child_gets_three_descriptors_unless_it_inherits";
    linewire_tests::process::alone(name, || {
        let file = tempfile::tempfile().unwrap();
        let open = rustix::io::fcntl_dupfd_cloexec(&file, 70).unwrap();
        rustix::io::fcntl_setfd(&open, rustix::io::FdFlags::empty()).unwrap();
        let number = open.as_raw_fd();
        let script = format!("test -e /dev/fd/{number}; printf $? >&2");
        let launch = Launch::new(shell(&script));
        assert_eq!(stderr_of(&launch), "1");
        assert_eq!(stderr_of(&launch.inherit_env()), "0");
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_child_that_prompts_on_the_hosts_terminal_fails_at_once_and_says_why() {
    use std::os::unix::process::CommandExt;

    let name = "life::a_child_that_prompts_on_the_hosts_terminal_fails_at_once_and_says_why";
    linewire_tests::process::alone(name, || {
        let terminal = linewire_tests::stream::terminal(false);
        rustix::process::setsid().unwrap();
        rustix::process::ioctl_tiocsctty(&terminal.theirs).unwrap();
        // Closing it would hang this process up.
        std::mem::forget(terminal);
        for asks_for_a_group in [false, true] {
            let mut command = shell("read password < /dev/tty");
            if asks_for_a_group {
                command.process_group(0);
            }
            let said = stderr_of(&Launch::new(command));
            assert!(said.contains("/dev/tty"), "{said}");
        }
    });
}

#[cfg(unix)]
#[test]
fn a_child_can_be_given_sockets() {
    let script = "test -S /dev/fd/0 && test -S /dev/fd/1; printf $? >&2";
    assert_eq!(stderr_of(&Launch::new(shell(script))), "1");
    assert_eq!(stderr_of(&Launch::new(shell(script)).sockets(true)), "0");
    let child = launch(&["serve"]).sockets(true).start(()).unwrap();
    assert_eq!(child.peer().call::<[u8; 1]>("echo", &[7]).unwrap(), [7]);
    close_cleanly(child);
}

#[cfg(unix)]
#[test]
fn running_out_of_descriptors_names_the_limit() {
    use rustix::process::{Resource, getrlimit, setrlimit};

    linewire_tests::process::alone("life::running_out_of_descriptors_names_the_limit", || {
        // Each limit runs out at another step of a start.
        for current in 30..38 {
            let mut limit = getrlimit(Resource::Nofile);
            limit.current = Some(current);
            setrlimit(Resource::Nofile, limit).unwrap();
            let mut children = Vec::new();
            let error = loop {
                match launch(&["drain"]).start(()) {
                    Ok(child) => children.push(child),
                    Err(error) => break error.to_string(),
                }
            };
            assert!(
                error.contains(&format!("{current} descriptors open (RLIMIT_NOFILE")),
                "{error}"
            );
            children.into_iter().for_each(close_cleanly);
        }
    });
}
