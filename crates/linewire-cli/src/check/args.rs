//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use linewire_mcp::Revision;
use serde::Serialize;

use crate::params;
use crate::target::Target;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Also check calls of this tool. It is called about six times
    #[arg(long, value_name = "NAME")]
    pub tool: Option<String>,

    /// The tool's arguments: a JSON object, @FILE, or - for stdin
    #[arg(long, value_name = "JSON", requires = "tool")]
    pub arguments: Option<String>,

    /// Check one era only [default: both, with the common checks in the newer one]
    #[arg(long)]
    pub era: Option<Era>,

    /// Offer the server this revision of MCP alone
    #[arg(long, value_name = "DATE", value_parser = params::revision, conflicts_with = "era")]
    pub revision: Option<Revision>,

    /// Run only these checks
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub only: Vec<String>,

    /// Leave these checks out
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub skip: Vec<String>,

    /// Exit with 1 for fragility too, not only for a breach of the specification
    #[arg(long)]
    pub strict: bool,

    /// Expect the findings in this file: fail on any other, and name those that are gone
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<String>,

    /// Write the findings to this file, for --baseline
    #[arg(long, value_name = "FILE", conflicts_with = "baseline")]
    pub write_baseline: Option<PathBuf>,

    /// Instead of the checks, send random streams of good and bad lines
    #[arg(long, conflicts_with_all = ["only", "skip", "list", "replay"])]
    pub fuzz: bool,

    /// Instead of the checks, send a stream that --fuzz has saved
    #[arg(long, value_name = "FILE", conflicts_with_all = ["only", "skip", "list"])]
    pub replay: Option<String>,

    /// The seed of the first stream
    #[arg(long, default_value_t = 1, requires = "fuzz")]
    pub seed: u64,

    /// How many streams to send, each to a new process
    #[arg(long, default_value_t = 20, requires = "fuzz", value_parser = clap::value_parser!(u64).range(1..))]
    pub streams: u64,

    /// Where to save a stream that fails; if the file exists, as FILE-2, FILE-3 and so on
    #[arg(
        long,
        value_name = "FILE",
        default_value = "linewire-fuzz.jsonl",
        requires = "fuzz"
    )]
    pub save: PathBuf,

    /// How long to wait for a reply. Large lines and tools get four times this
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = params::timeout)]
    pub timeout: Duration,

    /// How long to wait for the first reply of each new process
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = params::timeout)]
    pub start_timeout: Duration,

    /// List the checks and run none
    #[arg(long)]
    pub list: bool,

    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,

    #[command(flatten)]
    pub target: Target,
}

/// MCP with a handshake, or without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Era {
    /// Revisions 2024-11-05 to 2025-11-25, which start with `initialize`
    Legacy,
    /// Revision 2026-07-28
    Modern,
}

impl Args {
    /// Whether the user lets this era be checked.
    pub fn allows(&self, era: Era) -> bool {
        self.era.is_none_or(|only| only == era)
            && (self.revision).is_none_or(|only| only.is_modern() == (era == Era::Modern))
    }

    /// The revision that the server is offered in this era.
    pub fn offer(&self, era: Era) -> Revision {
        match (self.revision.filter(|_| self.allows(era)), era) {
            (Some(chosen), _) => chosen,
            (None, Era::Legacy) => Revision::V2025_11_25,
            (None, Era::Modern) => Revision::V2026_07_28,
        }
    }

    /// How long a large line or a tool may take.
    pub fn long_timeout(&self) -> Duration {
        self.timeout * 4
    }

    /// How long a server that has answered a later request may still answer an earlier line.
    pub fn late_timeout(&self) -> Duration {
        self.timeout / 3
    }
}
