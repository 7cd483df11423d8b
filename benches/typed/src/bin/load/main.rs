//! Calls one typed tool of a server, checks every reply, and prints what the calls cost as JSON.

#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

mod ledger;
#[cfg(target_os = "linux")]
mod session;

use clap::Parser;
use linewire_typed::Failure;

#[derive(Parser)]
struct Arguments {
    /// record, vector, rows, read, write or compute.
    tool: String,
    /// The protocol's revision.
    #[arg(long, default_value = "2025-11-25", value_parser = ["2025-11-25", "2026-07-28"])]
    revision: String,
    /// The most calls in flight.
    #[arg(long, default_value_t = 256, value_parser = clap::value_parser!(u16).range(1..))]
    depth: u16,
    /// How long to measure, after a warm-up a third as long.
    #[arg(long, default_value_t = 150)]
    milliseconds: u64,
    /// Makes exactly this many calls instead, with no warm-up.
    #[arg(long)]
    calls: Option<usize>,
    /// The server's command.
    #[arg(last = true, required = true)]
    server: Vec<String>,
}

#[cfg(target_os = "linux")]
fn main() -> Result<(), Failure> {
    use std::time::{Duration, Instant};

    let arguments = Arguments::parse();
    let ledger = ledger::Ledger::new(&arguments.tool, &arguments.revision)?;
    let mut session = session::Session::start(&arguments.server, ledger, arguments.depth.into())?;
    let time = Duration::from_millis(arguments.milliseconds);
    let figures = if let Some(calls) = arguments.calls {
        session.run(|sent| calls - sent)?
    } else {
        // The first reply to each different call is checked slowly, so the warm-up makes them all.
        let variants = session.variants();
        session.run(|sent| variants - sent)?;
        let until = |end: Instant| move |_| if Instant::now() < end { usize::MAX } else { 0 };
        session.run(until(Instant::now() + time / 3))?;
        session.run(until(Instant::now() + time))?
    };
    session.finish()?;
    println!("{}", serde_json::to_string(&figures)?);
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn main() -> Result<(), Failure> {
    Err("reading another process's CPU time needs Linux".into())
}
