//! The command line.

use std::time::Duration;

use bytesize::ByteSize;
use clap::{ValueEnum, value_parser};
use serde::Serialize;

use crate::json;
use crate::params::{self, duration};
use crate::target::Target;

/// The largest text. Its request stays under the engine's default line limit.
const MAX_SIZE: ByteSize = ByteSize::mib(48);

const EXAMPLES: &str = "\
Several commands are separated by `:::`. With none, `linewire serve` is measured.

Examples:
  linewire bench
  linewire bench --size 40,4KiB,1MiB -- node server.js
  linewire bench --name old,new,limit -- ./old ::: ./new ::: cat
  linewire bench --mode fixed-rate --rate 5000 -- python server.py
  linewire bench --tool search --arguments @query.json -- python server.py
  linewire bench --method tools/list -- python server.py";

/// The arguments of `linewire bench`.
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What to measure
    #[arg(long, value_delimiter = ',', default_value = "round-trip,pipelined")]
    pub mode: Vec<Mode>,
    /// Bytes of text to echo, such as 40, 4KiB or 1MiB
    #[arg(long, value_delimiter = ',', default_value = "40,4KiB", value_parser = size)]
    pub size: Vec<usize>,
    /// What the server's stdin and stdout are
    #[arg(long, value_delimiter = ',', default_value = "pipe")]
    pub transport: Vec<Transport>,
    /// Calls a second in the mode fixed-rate
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(1..))]
    pub rate: u32,
    /// Most calls in flight; fewer where they would pass 8 MiB
    #[arg(long, default_value_t = 1024, value_parser = value_parser!(u32).range(1..=1 << 20))]
    pub depth: u32,

    /// Rounds; in each, every command has one turn
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..=10_000))]
    pub rounds: u32,
    /// Length of a turn
    #[arg(long, default_value = "200ms", value_parser = duration)]
    pub time: Duration,
    /// Calls in a turn, instead of a time
    #[arg(long, conflicts_with = "time", value_parser = value_parser!(u32).range(1..))]
    pub calls: Option<u32>,
    /// Load before the first turn, not measured
    #[arg(long, default_value = "200ms", value_parser = duration)]
    pub warm_up: Duration,
    /// Idle time before resident memory is read
    #[arg(long, default_value = "0s", value_parser = duration)]
    pub settle: Duration,
    /// Longest wait for a reply
    #[arg(long, default_value = "30s", value_parser = duration)]
    pub timeout: Duration,
    /// Which CPUs the generator and the server get (Linux)
    #[arg(long, default_value = "apart")]
    pub pin: Pin,

    /// The tool to call. Without --arguments it must echo a text
    #[arg(long, default_value = "echo")]
    pub tool: String,
    /// Call the tool with these arguments: a JSON object, @FILE, or - for stdin
    #[arg(long, value_name = "JSON", requires = "tool", conflicts_with_all = ["size", "argument", "prefix", "method"], value_parser = arguments)]
    pub arguments: Option<String>,
    /// The tool's argument that takes the text
    #[arg(long, default_value = "text")]
    pub argument: String,
    /// What the tool puts before the text
    #[arg(long, default_value = "", hide_default_value = true)]
    pub prefix: String,
    /// Send this request instead; any valid result that is no tool error is right
    #[arg(long, conflicts_with_all = ["size", "tool", "argument", "prefix"])]
    pub method: Option<String>,
    /// The params of --method, a JSON object
    #[arg(long, requires = "method", value_parser = object)]
    pub params: Option<serde_json::Map<String, serde_json::Value>>,
    /// The protocol revision to speak
    #[arg(long, default_value = "2025-11-25")]
    pub protocol: String,

    /// Names for the commands, in their order
    #[arg(long, value_delimiter = ',')]
    pub name: Vec<String>,
    /// Print JSON instead of tables
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub target: Target,
}

/// How calls are sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// One call at a time
    RoundTrip,
    /// As many calls as the server takes, up to --depth in flight
    Pipelined,
    /// --rate calls a second, with latency counted from when each was due
    FixedRate,
    /// A fresh process each turn, timed until its first reply
    StartUp,
}

/// What the server's stdin and stdout are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Transport {
    /// Pipes, as Python and Rust hosts give
    Pipe,
    /// Unix sockets, as Node hosts give
    Socket,
}

/// How the CPUs that this process may use are shared out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Pin {
    /// The first for the generator, the rest for the server
    Apart,
    /// The first for both
    Together,
    /// Leave it to the scheduler
    None,
}

fn size(text: &str) -> Result<usize, &'static str> {
    let size = text.parse().ok().filter(|size| *size <= MAX_SIZE);
    size.map(|ByteSize(bytes)| bytes as usize)
        .ok_or("expected a size up to 48MiB, such as 40, 4KiB or 1.5MiB")
}

/// The arguments on one line, with their order and digits kept.
fn arguments(text: &str) -> Result<String, String> {
    let object = params::object(text).map_err(|failure| failure.message().to_owned())?;
    Ok(json::tokens(object.get()).collect())
}

fn object(text: &str) -> serde_json::Result<serde_json::Map<String, serde_json::Value>> {
    serde_json::from_str(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_take_units_and_refuse_nonsense() {
        assert_eq!(size("40"), Ok(40));
        assert_eq!(size("1.5 mib"), Ok(3 << 19));
        assert_eq!(duration("250ms"), Ok(Duration::from_millis(250)));
        assert_eq!(duration("2"), Ok(Duration::from_secs(2)));
        for bad in ["", "-1", "NaN", "inf", "1e99", "4 parsecs", "KiB", "4é"] {
            assert!(size(bad).is_err() && duration(bad).is_err(), "{bad}");
        }
    }
}
