//! `linewire tap`: stands between a host and its server, and changes nothing.
//!
//! One thread serves each stream with blocking I/O, so a reader that stalls holds up its own
//! writer and nobody else, as it would without us. A line is recorded before it is passed
//! on: a request stands before its reply, and a kill loses no line that a peer has seen.

mod quiet;
mod stray_log;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod sys;

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use linewire::internal::lock;

use self::quiet::{Filter, OpenIds};
use self::stray_log::StrayLog;
use crate::exit::{Exit, Failure, Outcome};
use crate::recording::{self, Header, Recorder, Stream};
use crate::term;

/// The most that one read takes.
const CHUNK: usize = 64 << 10;

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("work").required(true).multiple(true))]
pub struct Args {
    /// Record to this file; if it exists, to FILE-2, FILE-3 and so on
    #[arg(long, value_name = "FILE", group = "work")]
    record: Option<PathBuf>,

    /// Move whatever the server prints on stdout that is no message to stderr
    #[arg(long, group = "work")]
    quiet_stdout: bool,

    /// The server's command and its arguments
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Outcome {
    let cannot_start = |error: io::Error| {
        // The codes that shells and `env` use.
        let code = match error.kind() {
            io::ErrorKind::NotFound => 127,
            _ => 126,
        };
        let program = args.command[0].display();
        Failure::new(Exit::Code(code), format!("cannot start {program}: {error}"))
    };

    let mut watcher = sys::ChildWatcher::new().map_err(cannot_start)?;
    let (mut stdin, mut stdout, mut stderr) = sys::take_stdio().map_err(cannot_start)?;
    let recorder = match &args.record {
        Some(path) => start_recording(path, &args)?,
        None => None,
    };
    let mut child = sys::command(&args.command[0])
        .args(&args.command[1..])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(cannot_start)?;
    let mut to_server = child.stdin.take().expect("piped");
    let mut from_server = watcher.until_exit(child.stdout.take().expect("piped"));
    let mut server_log = watcher.until_exit(child.stderr.take().expect("piped"));

    let tee = |from| Tee(from, recorder.clone());
    let (requests, replies, log) = (
        tee(Stream::Client),
        tee(Stream::Server),
        tee(Stream::Stderr),
    );

    // Each thread closes both of its ends when it returns, which passes EOF and EPIPE on.
    let (pumps, stray_log) = if args.quiet_stdout {
        let ids = Arc::new(OpenIds::default());
        let stray_log = StrayLog::start(stderr).map_err(no_thread)?;
        let filter = Filter::new(Arc::clone(&ids), stdout, stray_log.clone());
        let (filter, shared_log) = (Arc::new(Mutex::new(filter)), stray_log.clone());
        let mut watch = ids.watcher();
        spawn(move || {
            requests.pump(&mut stdin, |chunk| {
                watch(chunk);
                to_server.write_all(chunk)
            });
        })?;
        // A reply that is held back becomes due even if the server writes nothing more.
        let weak = Arc::downgrade(&filter);
        spawn(move || {
            while (weak.upgrade())
                .is_some_and(|it| it.lock().is_ok_and(|mut it| it.feed(b"").is_ok()))
            {
                thread::sleep(Duration::from_millis(250));
            }
        })?;
        let pumps = [
            spawn(move || {
                let filter = || lock(&filter);
                replies.pump(&mut from_server, |chunk| filter().feed(chunk));
                filter().finish();
            })?,
            spawn(move || {
                log.pump(&mut server_log, |chunk| {
                    shared_log.write(chunk);
                    Ok(())
                });
            })?,
        ];
        (pumps, Some(stray_log))
    } else {
        spawn(move || requests.pump(&mut stdin, |chunk| to_server.write_all(chunk)))?;
        let pumps = [
            spawn(move || replies.pump(&mut from_server, |chunk| stdout.write_all(chunk)))?,
            // A host that has closed stderr still gets it recorded.
            spawn(move || log.pump(&mut server_log, |chunk| stderr.write_all(chunk).or(Ok(()))))?,
        ];
        (pumps, None)
    };

    let status = watcher
        .wait(&mut child, recorder.as_deref())
        .map_err(|error| Failure::server(format!("cannot wait for the server: {error}")))?;
    watcher.drain(pumps);
    stray_log.inspect(StrayLog::flush);
    if let Some(recorder) = recorder {
        recorder.exit(status);
    }
    sys::exit_like(status)
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>, Failure> {
    thread::Builder::new().spawn(work).map_err(no_thread)
}

fn no_thread(error: io::Error) -> Failure {
    Failure::new(Exit::Code(126), format!("cannot start a thread: {error}"))
}

/// Creates the recording. A full disk is no reason to keep the server from starting.
fn start_recording(path: &Path, args: &Args) -> Result<Option<Arc<Recorder>>, Failure> {
    let (file, created) = match recording::create(path) {
        Ok(created) => created,
        Err(error) => {
            let message = format!("cannot record to {}: {error}", path.display());
            if let io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded = error.kind() {
                errln!("linewire tap: {}", term::escape(message));
                return Ok(None);
            }
            return Err(Failure::usage(message));
        }
    };
    if created != path {
        let message = format!(
            "{} exists; recording to {}",
            path.display(),
            created.display()
        );
        errln!("linewire tap: {}", term::escape(message));
    }

    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    let header = Header {
        linewire_recording: recording::VERSION,
        started_unix_ms: now.unwrap_or_default().as_millis() as u64,
        command: (args.command.iter())
            .map(|word| word.to_string_lossy().into_owned())
            .collect(),
        quiet_stdout: args.quiet_stdout,
    };
    let recorder = Arc::new(Recorder::new(file, &header));

    // Half a line and then silence is just what somebody debugging a hang needs to see.
    let watched = Arc::clone(&recorder);
    spawn(move || {
        loop {
            thread::sleep(recording::PART_WAIT);
            watched.release(recording::PART_WAIT);
        }
    })?;
    Ok(Some(recorder))
}

/// A stream, and where it is recorded.
struct Tee(Stream, Option<Arc<Recorder>>);

impl Tee {
    /// Records and passes on every chunk, until the source ends or `pass` fails.
    fn pump(&self, source: &mut impl Read, mut pass: impl FnMut(&[u8]) -> io::Result<()>) {
        let Self(from, recorder) = self;
        let mut buffer = vec![0; CHUNK];
        loop {
            let chunk = match source.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Ok(0) | Err(_) => break,
                Ok(length) => &buffer[..length],
            };
            if let Some(recorder) = recorder {
                recorder.bytes(*from, chunk);
            }
            if pass(chunk).is_err() {
                return;
            }
        }
        if let Some(recorder) = recorder {
            recorder.eof(*from);
        }
    }
}
