//! Writes a recording from several threads, one write for each chunk that was read.

use std::ffi::OsString;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use linewire::internal::lock;
use linewire_core::{Encoder, Sink};
use serde::Serialize;

use super::format::{Header, Record, Stream};
use crate::lines::{Lines, clear_buffer};

/// How long a stream may be silent before its unfinished line is recorded as a part.
pub const PART_WAIT: Duration = Duration::from_millis(500);

/// The longest line that is sure to be one record. Escaped, it stays under the readers' limit.
const PART_LIMIT: usize = 8 << 20;

/// Creates a file that only its owner can read, at `path` or else at the first free one of
/// `name-2.ext`, `name-3.ext` and so on.
pub fn create(path: &Path) -> io::Result<(File, PathBuf)> {
    if path.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    let mut options = OpenOptions::new();
    options.write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);

    let mut candidate = path.to_owned();
    let mut number = 1_u64;
    loop {
        match options.open(&candidate) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            opened => return Ok((opened?, candidate)),
        }
        let mut name = OsString::from(path.file_stem().unwrap_or_default());
        name.push(format!("-{number}"));
        if let Some(extension) = path.extension() {
            name.push(".");
            name.push(extension);
        }
        candidate = path.with_file_name(name);
    }
}

/// A recording in progress. After a failed write it warns once and records nothing more.
#[derive(Debug)]
pub struct Recorder {
    started: Instant,
    tracks: [Mutex<Track>; 3],
    output: Mutex<Output>,
    stopped: AtomicBool,
}

/// One stream's state. Each has its own, so that streams are encoded in parallel.
#[derive(Debug)]
struct Track {
    lines: Lines,
    last_read: Duration,
    /// The start of a record, up to its `line`.
    start: Vec<u8>,
    batch: Batch,
}

#[derive(Debug)]
struct Output {
    file: File,
    /// The length of the records that were written whole.
    length: u64,
}

impl Recorder {
    /// Starts a recording in an empty file.
    pub fn new(file: File, header: &Header) -> Self {
        let recorder = Self {
            started: Instant::now(),
            tracks: std::array::from_fn(|_| {
                Mutex::new(Track {
                    lines: Lines::new(PART_LIMIT),
                    last_read: Duration::ZERO,
                    start: Vec::new(),
                    batch: Batch::default(),
                })
            }),
            output: Mutex::new(Output { file, length: 0 }),
            stopped: AtomicBool::new(false),
        };
        recorder.write_one(header);
        recorder
    }

    /// Records the lines that a chunk completes.
    pub fn bytes(&self, from: Stream, chunk: &[u8]) {
        if self.stopped.load(Ordering::Relaxed) {
            return;
        }
        let track = &mut *lock(&self.tracks[from as usize]);
        track.last_read = self.started.elapsed();
        let us = track.last_read.as_micros() as u64;
        // The lines of one chunk share the start of their records, so that is formatted once.
        track.start.clear();
        let name = ["client", "server", "stderr"][from as usize];
        let _ = write!(track.start, r#"{{"us":{us},"from":"{name}","line":"#);
        // The lines after the first lie wholly in this chunk, so one check of UTF-8 serves them all.
        let ends = memchr::memchr(b'\n', chunk).zip(memchr::memrchr(b'\n', chunk));
        let is_rest_text = ends.is_some_and(|(first, last)| is_text(&chunk[first..last]));
        let mut is_checked = false;
        track.lines.feed(chunk, |bytes, ended| {
            match ended && (is_checked || is_text(bytes)) {
                true => track.batch.push_line(&track.start, bytes),
                false => track.batch.push(&Record::of_bytes(us, from, bytes, ended)),
            }
            is_checked = is_rest_text;
        });
        self.write(&mut track.batch);
    }

    /// Records the unfinished line of each stream that has been silent for `silence`.
    pub fn release(&self, silence: Duration) {
        for from in [Stream::Client, Stream::Server, Stream::Stderr] {
            self.release_one(from, silence);
        }
    }

    fn release_one(&self, from: Stream, silence: Duration) {
        let track = &mut *lock(&self.tracks[from as usize]);
        if self.started.elapsed() >= track.last_read + silence {
            let us = track.last_read.as_micros() as u64;
            track.lines.release(|bytes, ended| {
                track.batch.push(&Record::of_bytes(us, from, bytes, ended));
            });
            self.write(&mut track.batch);
        }
    }

    /// Records the end of a stream.
    pub fn eof(&self, from: Stream) {
        self.release_one(from, Duration::ZERO);
        self.write_one(&Record {
            from: Some(from),
            ..self.event("eof")
        });
    }

    /// Records a signal for the server.
    #[cfg(unix)]
    pub fn signal(&self, signal: i32) {
        self.write_one(&Record {
            signal: Some(signal),
            ..self.event("signal")
        });
    }

    /// Records the server's end, and stops, so that our exit cannot tear a later record.
    pub fn exit(&self, status: ExitStatus) {
        self.release(Duration::ZERO);
        self.write_one(&Record {
            code: status.code(),
            #[cfg(unix)]
            signal: std::os::unix::process::ExitStatusExt::signal(&status),
            ..self.event("exit")
        });
        let _no_write_under_way = lock(&self.output);
        self.stopped.store(true, Ordering::Relaxed);
    }

    fn event(&self, name: &'static str) -> Record<'static> {
        Record {
            us: self.started.elapsed().as_micros() as u64,
            event: Some(name.into()),
            ..Record::default()
        }
    }

    fn write_one(&self, value: &impl Serialize) {
        let mut batch = Batch::default();
        batch.push(value);
        self.write(&mut batch);
    }

    fn write(&self, batch: &mut Batch) {
        self.append(&batch.buffer[..std::mem::take(&mut batch.length)]);
        if batch.buffer.len() > 4 << 20 {
            clear_buffer(&mut batch.buffer);
        }
    }

    fn append(&self, records: &[u8]) {
        let mut output = lock(&self.output);
        if self.stopped.load(Ordering::Relaxed) {
            return;
        }
        match output.file.write_all(records) {
            Ok(()) => output.length += records.len() as u64,
            Err(error) => {
                self.stopped.store(true, Ordering::Relaxed);
                // Readers cope with a torn last record, so a failure here does no harm.
                let _ = output.file.set_len(output.length);
                drop(output);
                warn(format!("recording stopped, traffic goes on: {error}"));
            }
        }
    }
}

/// Prints on stderr, but does not wait long for one that nobody reads.
fn warn(text: String) {
    let (printed, done) = mpsc::channel();
    let _ = thread::Builder::new().spawn(move || {
        errln!("linewire tap: {text}");
        let _ = printed.send(());
    });
    let _ = done.recv_timeout(Duration::from_secs(1));
}

fn is_text(bytes: &[u8]) -> bool {
    simdutf8::basic::from_utf8(bytes).is_ok()
}

/// Encoded records that wait for one write.
#[derive(Debug, Default)]
struct Batch {
    /// Stays initialised past `length`, so that reuse costs no zeroing.
    buffer: Vec<u8>,
    length: usize,
    encoder: Encoder,
}

impl Batch {
    fn push(&mut self, value: &impl Serialize) {
        let encoder = self.encoder;
        let pushed = encoder.value(self, value).and_then(|()| self.put(b"\n"));
        pushed.expect("strings and integers always encode, and the sink grows");
    }

    /// Adds the record of a line of UTF-8, given all that stands before the line.
    #[inline]
    fn push_line(&mut self, start: &[u8], line: &[u8]) {
        let encoder = self.encoder;
        self.put(start)
            .and_then(|()| encoder.quoted(self, line))
            .and_then(|()| self.put(b"}\n"))
            .expect("the sink grows");
    }
}

impl Sink for Batch {
    fn position(&self) -> usize {
        self.length
    }

    fn truncate(&mut self, position: usize) {
        self.length = position;
    }

    fn spare(&mut self, want: usize) -> &mut [u8] {
        if self.buffer.len() < self.length + want {
            self.buffer.resize(self.length + want, 0);
        }
        &mut self.buffer[self.length..]
    }

    fn commit(&mut self, n: usize) {
        self.length += n;
    }
}
