//! `linewire inspect`: what a recording, a log or a file of messages holds.

mod calls;
mod conversation;
mod entry;
mod input;
mod label;
mod log;
mod problem;
mod report;
mod roles;
mod size;
mod summary;
mod tally;
mod timeline;

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;

use indicatif::ProgressBar;

use self::entry::Entry;
use self::problem::Problem;
use self::report::InspectReport;
use self::roles::Side;
use self::summary::Summary;
use self::tally::Tally;
use crate::exit::{Exit, Failure, Outcome};
use crate::recording::Stream;
use crate::term;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A recording made by `tap`, a host's log, or a file with one message a line; - for stdin
    file: PathBuf,

    /// Print a line for each call, with stderr in between
    #[arg(long)]
    timeline: bool,

    /// Who wrote a file of plain JSON Lines [default: judged by each message]
    #[arg(long, value_name = "SIDE")]
    from: Option<Side>,

    /// Write one stream of a recording to stdout, byte for byte, instead of a report
    #[arg(long, value_name = "STREAM", conflicts_with_all = ["json", "from", "timeline"])]
    extract: Option<Stream>,

    /// Print the report as JSON, or with --timeline each of its lines
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    let name = match args.file.to_str() {
        Some("-") => "stdin".to_owned(),
        _ => args.file.display().to_string(),
    };
    let cannot_read = |error| Failure::usage(format!("cannot read {name}: {error}"));
    let (source, length) = open(&args).map_err(cannot_read)?;
    let progress = term::progress_bar(length, "{binary_bytes}");
    match args.extract {
        Some(stream) => extract(source, stream, &progress).map_err(cannot_read),
        None => conclude(
            &name,
            &summarize(source, &args, &progress).map_err(cannot_read)?,
        ),
    }
}

fn conclude(name: &str, summary: &Summary) -> Outcome {
    match summary.messages {
        _ if !summary.is_clean() => Ok(Exit::Fault),
        1.. => Ok(Exit::Success),
        0 if summary.is_log => Err(Failure::usage(format!(
            "{name} is a program's log, and holds no whole messages"
        ))
        .note("to record them, put `linewire tap --record FILE --` before the server's command")),
        0 => Err(Failure::usage(format!("{name} holds no messages"))),
    }
}

fn open(args: &Args) -> io::Result<(Box<dyn Read>, Option<u64>)> {
    if args.file.as_os_str() == "-" {
        return Ok((Box::new(io::stdin()), None));
    }
    let file = File::open(&args.file)?;
    let metadata = file.metadata()?;
    Ok((Box::new(file), metadata.is_file().then_some(metadata.len())))
}

fn summarize(source: impl Read, args: &Args, progress: &ProgressBar) -> io::Result<Summary> {
    // Problems and rows are printed as they are found, so that their number costs no memory.
    let mut report = InspectReport::new(args.json, args.timeline, progress.clone());
    let mut tally = Tally::new(args.from, &mut report);
    let mut streams = input::Streams::default();
    input::read(source, args.from.is_some(), progress, |entry| {
        match entry {
            Entry::Header(_) if args.from.is_some() => {
                return Err(io::Error::other(
                    "it is a recording, which knows its senders; leave out --from",
                ));
            }
            Entry::Header(header) => tally.header(header),
            Entry::Line(place, item) => tally.item(place, item),
            Entry::Quoted(place, text) => tally.quoted(place, text),
            Entry::Shortened(place, text) => tally.shortened(place, text),
            Entry::LogText(place, text) => tally.log_text(place, text),
            Entry::Bytes(place, Stream::Stderr, bytes) => tally.stderr(place, bytes),
            Entry::Bytes(place, from, bytes) => {
                streams.feed(place, from, bytes, |place, item| tally.item(place, item));
            }
            Entry::Event(place, record) => tally.event(place, record),
            Entry::Damaged(problem) => tally.problem(problem, None),
        }
        Ok(())
    })?;
    streams.finish(|place, item| tally.item(place, item));

    let summary = tally.finish();
    report.finish(&summary);
    Ok(summary)
}

fn extract(source: impl Read, wanted: Stream, progress: &ProgressBar) -> io::Result<Exit> {
    let is_terminal = io::stdout().is_terminal();
    if is_terminal {
        progress.finish_and_clear();
    }
    let mut exit = Exit::Success;
    input::read(source, true, progress, |entry| {
        match entry {
            Entry::Bytes(_, from, bytes) if from == wanted && is_terminal => {
                match bytes.strip_suffix(b"\n") {
                    Some(line) => outln!("{}", term::escape(line)),
                    None => out!("{}", term::escape(bytes)),
                }
            }
            Entry::Bytes(_, from, bytes) if from == wanted => term::write_raw(bytes.to_vec()),
            Entry::Line(..) => return Err(io::Error::other("--extract needs a recording")),
            Entry::Damaged(Problem { line, cause, .. }) => {
                progress.suspend(|| errln!("line {line}: {}", term::escape(cause)));
                exit = Exit::Fault;
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok(exit)
}
