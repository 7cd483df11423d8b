//! Puts a release build of `linewire serve` through loads that are too heavy for `cargo test`,
//! with its address space capped at 256 MiB. It needs Linux.
//!
//! ```text
//! endure LINEWIRE [newline|unread|slow|mixed|growth]...
//! ```
//!
//! With no names it runs the first four, and fails if the server does. `growth` is a benchmark:
//! it checks each reply, but only prints the times.

#[cfg(target_os = "linux")]
mod growth;
#[cfg(target_os = "linux")]
mod loads;
#[cfg(target_os = "linux")]
mod mixed;
#[cfg(target_os = "linux")]
mod subject;

use std::process::ExitCode;

#[cfg(target_os = "linux")]
fn main() -> ExitCode {
    use std::path::Path;

    type Run = (&'static str, fn(&Path));
    const RUNS: [Run; 5] = [
        ("newline", loads::no_newline),
        ("unread", loads::unread),
        ("slow", loads::slow_calls),
        ("mixed", mixed::run),
        ("growth", growth::run),
    ];

    let mut arguments = std::env::args_os().skip(1);
    let program = arguments.next().filter(|path| Path::new(path).is_file());
    let named = arguments.map(|wanted| RUNS.iter().find(|(name, _)| wanted == *name));
    let (Some(program), Some(mut runs)) = (program, named.collect::<Option<Vec<_>>>()) else {
        eprintln!("usage: endure PATH/TO/linewire [newline|unread|slow|mixed|growth]...");
        return ExitCode::from(2);
    };
    if runs.is_empty() {
        runs.extend(&RUNS[..4]);
    }
    for (_, run) in runs {
        run(program.as_ref());
    }
    ExitCode::SUCCESS
}

#[cfg(not(target_os = "linux"))]
fn main() -> ExitCode {
    eprintln!("endure reads the server's memory from /proc, and needs Linux");
    ExitCode::from(2)
}
