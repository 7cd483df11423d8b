//! Runs `linewire check`, and reads its report.

use std::process::{Command, Output};

use serde_json::Value;

pub const LINEWIRE: &str = env!("CARGO_BIN_EXE_linewire");

/// The command of the test server, which is this binary.
pub fn faulty(fault: &str) -> [String; 3] {
    let this = std::env::current_exe().unwrap();
    [this.to_str().unwrap(), "--serve", fault].map(String::from)
}

/// `flags` are separated by spaces.
pub fn command(flags: &str, server: &[impl AsRef<str>]) -> Command {
    let mut command = Command::new(LINEWIRE);
    command
        .arg("check")
        .args(flags.split_whitespace())
        .arg("--");
    command
        .args(server.iter().map(AsRef::as_ref))
        .env_remove("CLICOLOR_FORCE");
    command
}

pub fn check(flags: &str, fault: &str) -> Output {
    command(flags, &faulty(fault)).output().unwrap()
}

pub fn report(output: &Output) -> Value {
    serde_json::from_slice(&output.stdout).unwrap_or_else(|error| panic!("{error}: {output:?}"))
}

pub fn row(output: &Output, name: &str) -> Value {
    let report = report(output);
    let mut rows = report["checks"].as_array().unwrap().iter();
    rows.find(|row| row["name"] == name).unwrap().clone()
}

/// The command must have ended with this code, and printed these words on either stream.
#[track_caller]
pub fn assert_ends(output: &Output, code: i32, words: &str) {
    let text = String::from_utf8([&output.stdout[..], &output.stderr].concat()).unwrap();
    assert!(
        output.status.code() == Some(code) && text.contains(words),
        "{}\n{text}",
        output.status
    );
}
