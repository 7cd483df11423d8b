//! Running the binary, and reading what it prints.

use std::process::{Command, Output};

pub use linewire_tests::process::finish;
use linewire_tests::process::piped;
use serde_json::Value;

pub const LINEWIRE: &str = env!("CARGO_BIN_EXE_linewire");

/// The binary with these arguments, and pipes for all three streams.
pub fn linewire(args: &[&str]) -> Command {
    let mut command = Command::new(LINEWIRE);
    command.args(args).env_remove("CLICOLOR_FORCE");
    piped(command)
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

#[cfg(unix)]
pub fn signal(child: &std::process::Child, signal: rustix::process::Signal) {
    linewire_tests::process::signal(child.id(), signal);
}
