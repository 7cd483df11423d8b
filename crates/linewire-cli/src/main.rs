//! The `linewire` command.

#[macro_use]
#[allow(dead_code, unused_imports, unused_macros)]
mod term;

#[allow(dead_code)]
mod exit;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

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
    /// Print a shell's completion script
    Completions {
        /// The shell to write the script for
        shell: clap_complete::Shell,
    },
}

fn run(command: Command) -> Outcome {
    match command {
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

fn main() -> ExitCode {
    let outcome = run(Cli::parse().command);
    exit::finish(outcome)
}
