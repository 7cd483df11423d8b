//! JSON, times and revisions from the command line.

use std::io;
use std::time::Duration;

use linewire_mcp::Revision;
use serde_json::value::RawValue;

use crate::exit::Failure;
use crate::{term, text};

/// Parses a time of up to a year, such as `200ms` or `2m`, for clap. A bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let time = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    time.filter(|time| time.as_secs() <= 366 * 86_400)
        .ok_or("expected a time of up to a year, such as 5, 1.5s, 200ms or 2m")
}

/// Parses a [`duration`] that is not zero, for clap.
pub fn timeout(text: &str) -> Result<Duration, &'static str> {
    let time = Some(duration(text)?).filter(|time| !time.is_zero());
    time.ok_or("a timeout must be longer than zero")
}

/// Parses the name of a revision of MCP, for clap.
pub fn revision(name: &str) -> Result<Revision, String> {
    let known: Vec<_> = Revision::ALL.iter().map(|known| known.name()).collect();
    Revision::from_name(name).ok_or_else(|| format!("expected one of {}", known.join(", ")))
}

/// Reads a file, or stdin for `-`, as text.
pub fn read_text(path: &str) -> Result<String, Failure> {
    let read = match path {
        "-" => text::read(io::stdin()),
        _ => text::read_file(path.as_ref()),
    };
    read.map_err(|error| Failure::usage(format!("cannot read {}: {error}", name(path))))
}

fn name(path: &str) -> &str {
    if path == "-" { "stdin" } else { path }
}

/// A JSON object that is given as itself, as `@FILE`, or as `-` for stdin. Its text is kept,
/// so that large numbers and the order of members reach the server as they were written.
pub fn object(argument: &str) -> Result<Box<RawValue>, Failure> {
    let path = argument
        .strip_prefix('@')
        .or((argument == "-").then_some("-"));
    let (origin, text) = match path {
        Some(path) => (name(path), read_text(path)?),
        None => ("the argument", argument.to_owned()),
    };
    match serde_json::from_str::<Box<RawValue>>(&text) {
        Ok(json) if json.get().starts_with('{') => Ok(json),
        Ok(_) => Err(Failure::usage(format!(
            "{origin} is JSON, but not an object"
        ))),
        Err(_) if text.trim().is_empty() => Err(Failure::usage(format!("{origin} is empty"))),
        Err(error) => {
            let line = text.lines().nth(error.line().saturating_sub(1));
            Err(
                Failure::usage(format!("{origin} is not valid JSON: {error}"))
                    .note(term::excerpt(line.unwrap_or_default().trim(), 100)),
            )
        }
    }
}
