//! The command line.

use std::time::Duration;

use linewire_mcp::Revision;

use crate::params;
use crate::target::Target;

const EXAMPLES: &str = "\
Examples:
  linewire call -- python server.py
  linewire call echo text=hello
  linewire call resources/read uri=linewire://note
  linewire call tools/call @params.json --json -- node server.js

With no server named, `linewire serve` is called.";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A method, such as resources/read, or the name of a tool [default: list what the server has]
    pub method: Option<String>,

    /// Its params or arguments: a JSON object, @FILE, - for stdin, or KEY=VALUE pairs
    pub params: Vec<String>,

    /// Print the result, or {"error": ...}, as one line of JSON
    #[arg(long)]
    pub json: bool,

    /// Speak this revision of MCP [default: the newest that the server has]
    #[arg(long, value_name = "DATE", value_parser = params::revision)]
    pub revision: Option<Revision>,

    /// How long to wait for a reply, or for the next report of progress
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = params::timeout)]
    pub timeout: Duration,

    /// Show the server's stderr and notifications as they come
    #[arg(long, short)]
    pub verbose: bool,

    #[command(flatten)]
    pub target: Target,
}
