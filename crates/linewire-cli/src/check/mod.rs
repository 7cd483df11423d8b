//! `linewire check`: a conformance and robustness suite for any stdio server.

mod args;
mod baseline;
mod finding;
mod fuzz;
mod report;
mod runner;
mod suite;
mod tested;
mod transcript;
mod watch;

use std::time::Instant;

use serde_json::{Value, json};

pub use self::args::Args;
use self::baseline::Baseline;
use self::report::CheckReport;
use self::runner::Runner;
use self::suite::{Check, Test};
use crate::exit::{Exit, Failure, Outcome};
use crate::{interrupt, params, term};

fn select(args: &Args) -> Result<Vec<&'static Check>, Failure> {
    let mut named = args.only.iter().chain(&args.skip);
    if let Some(unknown) = named.find(|name| suite::all().all(|check| check.name != *name)) {
        return Err(Failure::usage(format!("there is no check named {unknown}"))
            .note("`linewire check --list` names them all"));
    }
    let is_in = |names: &[String], check: &Check| names.iter().any(|name| name == check.name);
    Ok(suite::all()
        .filter(|_| !args.fuzz && args.replay.is_none())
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
    Ok(Some(json!({"name": name, "arguments": arguments})))
}

pub fn run(args: &Args) -> Outcome {
    let mut checks = select(args)?;
    if args.list {
        report::list(&checks, args.json);
        return Ok(Exit::Success);
    }
    let program = args.target.resolve()?.ok_or_else(|| {
        Failure::usage("name a server: give its command after --, or use --config")
    })?;
    let tool_call = tool_call(args)?;
    let baseline = args.baseline.as_deref().map(Baseline::read).transpose()?;
    let replay = args.replay.as_deref().map(fuzz::load).transpose()?;

    interrupt::catch();
    let began = Instant::now();
    let progress = term::progress_bar(Some(checks.len().max(1) as u64), "{pos}/{len}");
    progress.set_message("starting the server");
    let mut runner = Runner::survey(args, program, tool_call.as_ref())?;
    runner.find_tool()?;
    if runner.identity.era.is_none() {
        // A failed handshake is reported whichever checks were chosen.
        checks.retain(|check| !matches!(check.test, Test::Handshake));
        checks.splice(
            ..0,
            suite::all().filter(|check| matches!(check.test, Test::Handshake)),
        );
    }
    let mut report = progress.suspend(|| CheckReport::new(args, &runner.identity, baseline, began));
    runner.run_legacy_part(&checks)?;
    for check in checks {
        progress.set_message(check.name);
        let judgement = runner.run(check)?;
        runner::check_interrupt()?;
        progress.suspend(|| report.add(check, judgement));
        progress.inc(1);
    }
    if let Some(era) = runner
        .identity
        .era
        .filter(|_| args.fuzz || replay.is_some())
    {
        let judgement = fuzz::run(&mut runner, era, replay, &progress)?;
        progress.suspend(|| report.add(&fuzz::CHECK, judgement));
    }
    drop((runner, progress));
    report.finish()
}
