//! `linewire check`: a conformance and robustness suite for any stdio server.

mod link;
mod report;
mod runner;
mod session;
mod suite;
mod transcript;
mod watch;

use std::cell::RefCell;
use std::ffi::OsString;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::Value;

use self::report::Report;
use self::runner::Runner;
use self::suite::Check;
use crate::exit::{Exit, Failure, Outcome};
use crate::term;
use crate::{interrupt, params};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Also check calls of this tool. It is called up to four times
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,

    /// The tool's arguments: a JSON object, @FILE, or - for stdin
    #[arg(long, value_name = "JSON", requires = "tool")]
    arguments: Option<String>,

    /// Check one era only [default: both, with the common checks in the newer one]
    #[arg(long)]
    era: Option<Era>,

    /// Run only these checks
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    only: Vec<String>,

    /// Leave these checks out
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    skip: Vec<String>,

    /// Exit with 1 for fragility too, not only for a breach of the specification
    #[arg(long)]
    strict: bool,

    /// How long to wait for a reply. Start-up, large lines and tools get four times this
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = params::timeout)]
    timeout: Duration,

    /// List the checks and run none
    #[arg(long)]
    list: bool,

    /// Print the report as JSON
    #[arg(long)]
    json: bool,

    /// The server's command and its arguments
    #[arg(last = true, required_unless_present = "list", value_name = "CMD")]
    command: Vec<OsString>,
}

/// MCP with a handshake, or without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
enum Era {
    /// Revisions 2024-11-05 to 2025-11-25, which start with `initialize`
    Legacy,
    /// Revision 2026-07-28
    Modern,
}

/// What every session needs to know.
#[derive(Debug)]
struct Setup {
    command: Vec<OsString>,
    timeout: Duration,
    /// The params of the `tools/call` that the user allows.
    tool_call: Option<Value>,
}

/// How a check came out, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Pass,
    Skip,
    /// The server trips on what no conforming client sends, or ignores a recommendation.
    Fragile,
    /// The server breaks a requirement of MCP or JSON-RPC.
    Breach,
}

/// Why a check did not pass.
#[derive(Clone, Debug)]
struct Finding {
    text: String,
    /// The check's own verdict applies if that is milder.
    at_most: Verdict,
}

impl Finding {
    fn new(text: impl Into<String>) -> Self {
        Self::at_most(Verdict::Breach, text)
    }

    fn at_most(at_most: Verdict, text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            at_most,
        }
    }
}

fn select(args: &Args) -> Result<Vec<&'static Check>, Failure> {
    let mut named = args.only.iter().chain(&args.skip);
    if let Some(unknown) = named.find(|name| suite::all().all(|check| check.name != *name)) {
        return Err(Failure::usage(format!("there is no check named {unknown}"))
            .note("`linewire check --list` names them all"));
    }
    let is_in = |names: &[String], check: &Check| names.iter().any(|name| name == check.name);
    Ok(suite::all()
        .filter(|check| args.only.is_empty() || is_in(&args.only, check))
        .filter(|check| !is_in(&args.skip, check))
        .collect())
}

fn tool_call(args: &Args) -> Result<Option<Value>, Failure> {
    let Some(name) = &args.tool else {
        return Ok(None);
    };
    let arguments = params::object(args.arguments.as_deref().unwrap_or("{}"))?;
    let arguments: Value = serde_json::from_str(arguments.get())
        .map_err(|error| Failure::usage(format!("cannot use these arguments: {error}")))?;
    Ok(Some(
        serde_json::json!({"name": name, "arguments": arguments}),
    ))
}

pub fn run(args: Args) -> Outcome {
    let checks = select(&args)?;
    if args.list {
        report::list(&checks, args.json);
        return Ok(Exit::Success);
    }
    let setup = Setup {
        tool_call: tool_call(&args)?,
        command: args.command,
        timeout: args.timeout,
    };

    interrupt::catch();
    let began = Instant::now();
    let progress = term::progress_bar(Some(checks.len() as u64), "{pos}/{len}");
    progress.set_message("starting the server");
    let watch = RefCell::default();
    let mut runner = Runner::survey(&setup, &watch, args.era)?;
    let mut report = progress.suspend(|| Report::new(runner.server(), args.json, began));
    for check in checks {
        progress.set_message(check.name);
        let result = runner.run(check);
        if interrupt::is_raised() {
            return Err(Failure::interrupted());
        }
        progress.suspend(|| report.add(check, result));
        progress.inc(1);
    }
    progress.finish_and_clear();

    Ok(match report.finish() {
        Verdict::Breach => Exit::Fault,
        Verdict::Fragile if args.strict => Exit::Fault,
        _ => Exit::Success,
    })
}
