//! Running the binary, and waiting for things.

use std::io::Write;
use std::process::{Child, Command, Output, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

pub const LINEWIRE: &str = env!("CARGO_BIN_EXE_linewire");

/// The binary with these arguments, and pipes for all three streams.
pub fn linewire(args: &[&str]) -> Command {
    let mut command = Command::new(LINEWIRE);
    command.args(args).env_remove("CLICOLOR_FORCE");
    command.stdin(Stdio::piped());
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Feeds a process, closes its stdin, and collects what it writes.
pub fn finish(mut child: Child, input: &[u8]) -> Output {
    let mut stdin = child.stdin.take().unwrap();
    thread::scope(|scope| {
        // It may exit before it has read everything.
        scope.spawn(move || drop(stdin.write_all(input)));
        child.wait_with_output().unwrap()
    })
}

pub fn run(args: &[&str], input: impl AsRef<[u8]>) -> Output {
    finish(linewire(args).spawn().unwrap(), input.as_ref())
}

pub fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

#[track_caller]
pub fn json(output: &Output) -> Value {
    serde_json::from_slice(&output.stdout).unwrap_or_else(|error| panic!("{error}: {output:?}"))
}

#[track_caller]
pub fn assert_contains(bytes: &[u8], wanted: &str) {
    assert!(
        text(bytes).contains(wanted),
        "no {wanted:?} in:\n{}",
        text(bytes)
    );
}

#[track_caller]
#[cfg_attr(not(unix), allow(dead_code))]
pub fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !is_so() {
        assert!(Instant::now() < deadline, "timed out until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

#[cfg(unix)]
pub fn signal(child: &Child, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_child(child), signal).unwrap();
}
