//! `linewire bench`: a load generator for any stdio MCP server.
//!
//! It must not be what it measures, so it has one thread, patches prebuilt requests
//! ([`workload`]) and checks replies against templates ([`verify`]).

mod args;
mod compare;
mod driver;
mod fault;
mod pace;
mod report;
mod samples;
mod system;
mod table;
mod template;
#[cfg(test)]
mod tests;
mod verify;
mod workload;

use std::ffi::OsString;
use std::path::Path;

pub use args::Args;
use args::Mode;
use compare::{Bench, Contender};
use report::{BenchReport, Scenario};
use system::Placement;

use crate::exit::{Exit, Failure, Outcome};
use crate::interrupt;
use crate::target::Program;
use crate::term::{self, Paint};

/// Runs the command.
pub fn run(args: &Args) -> Outcome {
    let contenders = contenders(args)?;
    let scenarios = scenarios(args);
    let turns = (scenarios.len() * contenders.len()) as u64 * u64::from(args.rounds);
    interrupt::catch();
    let mut bench = Bench {
        args,
        contenders: &contenders,
        placement: Placement::new(args.pin),
        progress: term::progress_bar(Some(turns), "{pos}/{len}"),
        exit: Exit::Success,
    };
    let mut report = BenchReport {
        format: "linewire-bench",
        version: 1,
        linewire: env!("CARGO_PKG_VERSION"),
        protocol: args.protocol.clone(),
        pin: bench.placement.pin(),
        rounds: args.rounds,
        scenarios: Vec::new(),
    };
    for scenario in scenarios {
        let compared = bench.compare(scenario);
        if interrupt::is_raised() {
            return Ok(Exit::Interrupted);
        }
        if !args.json {
            bench.progress.suspend(|| table::print(&compared));
        }
        report.scenarios.push(compared);
        if term::stdout_is_closed() {
            break;
        }
    }
    drop(bench.progress);
    if args.json {
        let json = serde_json::to_string(&report).map_err(Failure::usage)?;
        outln!("{}", term::json(&json));
    } else if bench.exit == Exit::Success {
        outln!("{}", table::LEGEND.dim());
    }
    Ok(bench.exit)
}

fn contenders(args: &Args) -> Result<Vec<Contender>, Failure> {
    let program = args.target.or_reference()?;
    let commands = match program.env {
        Some(_) => vec![program],
        None => Vec::from_iter(
            program
                .words
                .split(|word| word == ":::")
                .map(|words| Program::typed(words.to_vec())),
        ),
    };
    if commands.iter().any(|program| program.words.is_empty()) {
        return Err(Failure::usage("`:::` needs a command on each side"));
    }
    if args.name.len() > commands.len() {
        return Err(Failure::usage(
            "--name has more names than there are commands",
        ));
    }
    let mut names = args.name.iter().cloned();
    let contender = |program: Program| Contender {
        name: names.next().unwrap_or_else(|| short_name(&program.label)),
        program,
    };
    Ok(commands.into_iter().map(contender).collect())
}

/// A command without its folders, cut to fit a table.
fn short_name(command: &[OsString]) -> String {
    let words = command.iter().map(|word| {
        let name = Path::new(word).file_name().unwrap_or(word);
        name.to_string_lossy()
    });
    let name = words.collect::<Vec<_>>().join(" ");
    name.chars().take(32).collect()
}

fn scenarios(args: &Args) -> Vec<Scenario> {
    let mut scenarios = Vec::new();
    for &transport in &args.transport {
        for &mode in &args.mode {
            let scenario = |size| Scenario {
                mode,
                transport,
                size,
            };
            if mode == Mode::StartUp || args.method.is_some() || args.arguments.is_some() {
                scenarios.push(scenario(None));
            } else {
                scenarios.extend(args.size.iter().map(|&size| scenario(Some(size))));
            }
        }
    }
    scenarios
}
