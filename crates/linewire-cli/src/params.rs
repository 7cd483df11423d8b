//! JSON and durations from the command line.

use std::fs::File;
use std::io::{self, Read};
use std::time::Duration;

use serde_json::value::RawValue;

use crate::exit::Failure;
use crate::term;

/// The largest file that is read: what a line holds by default.
const FILE_LIMIT: u64 = 64 << 20;

/// Parses a positive number of seconds, for clap.
pub fn seconds(text: &str) -> Result<Duration, String> {
    match text.strip_suffix('s').unwrap_or(text).parse::<f64>() {
        Ok(seconds @ 0.001..=1e7) => Ok(Duration::from_secs_f64(seconds)),
        _ => Err("expected a number of seconds from 0.001 to 10000000".to_owned()),
    }
}

/// Reads a file, or stdin for `-`, as text: UTF-8, or UTF-16 with a byte order mark, which
/// is what Windows PowerShell's `>` writes.
pub fn read_text(path: &str) -> Result<String, Failure> {
    let read = || {
        let source: Box<dyn Read> = match path {
            "-" => Box::new(io::stdin()),
            _ => Box::new(File::open(path)?),
        };
        let mut bytes = Vec::new();
        if source.take(FILE_LIMIT + 1).read_to_end(&mut bytes)? as u64 > FILE_LIMIT {
            let limit = term::bytes(FILE_LIMIT);
            return Err(io::Error::other(format!("it is over {limit}")));
        }
        decode(bytes).map_err(io::Error::other)
    };
    read().map_err(|error| Failure::usage(format!("cannot read {}: {error}", name(path))))
}

fn name(path: &str) -> &str {
    if path == "-" { "stdin" } else { path }
}

fn decode(bytes: Vec<u8>) -> Result<String, String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = bytes.as_chunks();
        let text = String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>());
        (text.ok().filter(|_| odd.is_empty())).ok_or_else(|| "it is damaged UTF-16".to_owned())
    };
    match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => match str::from_utf8(rest) {
            Ok(text) => Ok(text.to_owned()),
            Err(error) => {
                let line = 1 + memchr::memchr_iter(b'\n', &rest[..error.valid_up_to()]).count();
                Err(format!("line {line} is not UTF-8; save it as UTF-8"))
            }
        },
    }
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
        Ok(_) => Err(Failure::usage(format!("{origin} is JSON, but no object"))),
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
