//! Compares linewire with its peers in memory, interleaved in one run.

mod report;
mod runner;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use linewire_benches::contenders::Role;
use linewire_benches::corpus::Corpus;
use linewire_core::Kernel;

use report::{Report, Row, ShapeReport};
use runner::{Entry, Field};

/// Times splitting and envelope parsing in memory, beside other JSON libraries.
#[derive(Parser)]
struct Options {
    /// JSON Lines files, or folders of them, to measure as one more shape named "files"
    files: Vec<PathBuf>,
    /// A build of this program with `--features sonic` and target-cpu=native, to run sonic-rs in
    #[arg(long, value_name = "PROGRAM")]
    native: Option<PathBuf>,
    /// Only the shapes whose names start with one of these
    #[arg(long, value_delimiter = ',')]
    shapes: Vec<String>,
    /// Only the contenders whose names start with one of these
    #[arg(long, value_delimiter = ',')]
    contenders: Vec<String>,
    /// The kernel for linewire [default: the fastest]
    #[arg(long, value_parser = kernel)]
    kernel: Option<Kernel>,
    /// About how long to measure, in all
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// Turns that each contender takes on each shape
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Print JSON in place of a table
    #[arg(long)]
    json: bool,
    /// Be the far end of `--native`
    #[arg(long, hide = true)]
    worker: bool,
}

fn kernel(name: &str) -> Result<Kernel, String> {
    let names: Vec<_> = Kernel::available().map(Kernel::name).collect();
    Kernel::from_name(name).ok_or_else(|| format!("this CPU runs {}", names.join(", ")))
}

fn is_chosen(name: &str, prefixes: &[String]) -> bool {
    prefixes.is_empty() || prefixes.iter().any(|prefix| name.starts_with(prefix))
}

fn compare(options: &Options) -> io::Result<Report> {
    let mut corpora = Corpus::standard()?;
    if !options.files.is_empty() {
        corpora.insert(0, Corpus::read("files", &options.files)?);
    }
    corpora.retain(|corpus| is_chosen(&corpus.name, &options.shapes));

    let kernel = options.kernel.unwrap_or_default();
    let mut field = Field::new(kernel, options.native.as_deref())?;
    let mut entries = field.entries();
    entries.retain(|entry| is_chosen(&entry.name, &options.contenders));
    if corpora.is_empty() || entries.is_empty() {
        return Err(io::Error::other("no shape or no contender has such a name"));
    }

    let turns = corpora.len() as f64 * entries.len() as f64 * f64::from(options.rounds);
    let turn = Duration::from_secs(options.seconds.into()).div_f64(turns);
    let measure = |corpus| measure(&mut field, &entries, corpus, options.rounds, turn);
    let shapes = corpora
        .into_iter()
        .map(measure)
        .collect::<io::Result<_>>()?;
    Ok(Report::new(kernel, options.rounds, shapes))
}

fn measure(
    field: &mut Field,
    entries: &[Entry],
    corpus: Corpus,
    rounds: u32,
    turn: Duration,
) -> io::Result<ShapeReport> {
    let bytes = corpus.bytes.len();
    let expected = field.load(corpus.bytes)?;
    let mut speeds = vec![Vec::new(); entries.len()];
    for _ in 0..rounds {
        for (entry, speeds) in entries.iter().zip(&mut speeds) {
            let (found, speed) = field.time(entry, turn)?;
            let agrees = match entry.role {
                Role::Ours | Role::Peer => found == expected,
                Role::StopsEarly => (found.lines, found.ids) == (expected.lines, expected.ids),
                Role::Limit => found.lines == expected.lines,
            };
            if !agrees {
                let (name, shape) = (&entry.name, &corpus.name);
                return Err(io::Error::other(format!(
                    "{name} found {found:?} in {shape}, not {expected:?}"
                )));
            }
            speeds.push(speed);
        }
    }
    Ok(ShapeReport {
        name: corpus.name,
        bytes,
        lines: expected.lines,
        lines_left_out: corpus.left_out,
        contenders: entries.iter().cloned().zip(speeds).map(Row::new).collect(),
    })
}

fn run(options: &Options) -> io::Result<()> {
    if options.worker {
        return runner::serve();
    }
    let report = compare(options)?;
    if options.json {
        writeln!(io::stdout(), "{}", serde_json::to_string_pretty(&report)?)
    } else {
        write!(io::stdout(), "{report}")
    }
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("in-memory: {error}");
            ExitCode::FAILURE
        }
    }
}
