//! The server and the client, in memory and on real processes.

mod allocation;
mod arguments;
mod client;
// An emulated target has no compiler to run.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod compiler_errors;
mod examples;
mod fixture;
mod listed_types;
mod listings;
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

use linewire_tests::PATIENCE;
