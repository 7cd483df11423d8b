//! The server and the client, in memory and on real processes.

mod allocation;
mod client;
mod examples;
mod fixture;
mod official;
mod processes;
mod raw;
mod schemas;
mod server;
mod server_calls;
mod server_middleware;
mod server_questions;
mod server_stdio;
mod spec;

use std::time::Duration;

/// How long a test waits for something that is bound to happen.
const PATIENCE: Duration = Duration::from_secs(60);

fn skip(what: &str) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "skipped: {what}");
}
