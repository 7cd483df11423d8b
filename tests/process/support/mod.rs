//! Starts the fixture, as a server that a test talks to or as the child of a client.

pub mod host;

use std::ffi::OsStr;
use std::process::Command;

use linewire_tests::process::piped;
use linewire_tests::server::Server;

pub const FIXTURE: &str = env!("CARGO_BIN_EXE_fixture");

/// The setting for a server that must not sit out its grace period.
pub const ENDLESS_GRACE: &str = "grace=3600000";

pub fn fixture(arguments: &[impl AsRef<OsStr>]) -> Command {
    let mut command = Command::new(FIXTURE);
    command.args(arguments).env("RUST_BACKTRACE", "0");
    command
}

/// The command for the fixture's server, on pipes.
pub fn serve(settings: &[&str]) -> Command {
    piped(fixture(&[&["serve"], settings].concat()))
}

pub fn start(settings: &[&str]) -> Server {
    Server::spawn(serve(settings))
}

pub fn on_each_stream(settings: &[&str]) -> impl Iterator<Item = Server> {
    Server::on_each_stream(move || serve(settings))
}
