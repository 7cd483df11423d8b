//! The `linewire` command.

#[macro_use]
mod term;

mod bench;
mod call;
mod check;
mod config;
mod exit;
mod handshake;
mod inspect;
mod interrupt;
mod json;
mod judge;
mod limits;
mod lines;
mod pages;
mod params;
mod recording;
mod serve;
mod server_process;
mod tap;
mod target;
mod text;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::exit::{Exit, Outcome};

/// Serve, call, tap, inspect, check and benchmark MCP stdio servers.
#[derive(Debug, Parser)]
#[command(name = "linewire", version, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Run the reference MCP server on stdio
    Serve(serve::Args),
    /// Start a server, call a tool or a method, and print the result
    Call(call::Args),
    /// Stand in front of a server: record its traffic, or keep its prints off the wire
    Tap(tap::Args),
    /// Summarize a recording or a file of messages, and find its faults
    Inspect(inspect::Args),
    /// Measure any server's latency, throughput, CPU and memory
    Bench(Box<bench::Args>),
    /// Test a server for conformance and robustness
    Check(Box<check::Args>),
    /// Print a shell's completion script
    Completions {
        /// The shell to write the script for
        shell: clap_complete::Shell,
    },
}

fn run(command: Command) -> Outcome {
    match command {
        Command::Serve(args) => serve::run(&args),
        Command::Call(args) => call::run(&args),
        Command::Tap(args) => tap::run(args),
        Command::Inspect(args) => inspect::run(args),
        Command::Bench(args) => bench::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Completions { shell } => completions(shell),
    }
}

fn completions(shell: clap_complete::Shell) -> Outcome {
    // The generator panics on a failed write, so it never gets stdout itself.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "linewire", &mut script);
    out!("{}", String::from_utf8_lossy(&script));
    Ok(Exit::Success)
}

fn command() -> Command {
    let kernel = linewire_core::Kernel::detect();
    let version = format!("{} ({kernel} kernel)", env!("CARGO_PKG_VERSION"));
    let matches = Cli::command().version(&*version.leak()).get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    cli.command
}

fn main() -> ExitCode {
    exit::finish(run(command()))
}
