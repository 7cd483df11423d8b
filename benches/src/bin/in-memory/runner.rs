//! Times contenders in this process, or in a second build of this program while this one waits.

use std::hint::black_box;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use linewire_benches::contenders::{self, Contender, Role, Tally};
use linewire_core::Kernel;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A contender, and where it runs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub role: Role,
    pub validates: bool,
    pub checks: String,
    pub native: bool,
}

#[derive(Serialize, Deserialize)]
enum Order {
    Load(String),
    Time(Entry, Duration),
}

/// All contenders, and the input that they are on.
pub struct Field {
    local: Vec<Contender>,
    worker: Option<Worker>,
    input: Vec<u8>,
}

impl Field {
    pub fn new(kernel: Kernel, native: Option<&Path>) -> io::Result<Self> {
        let worker = native.map(Worker::start).transpose()?;
        Ok(Self {
            local: contenders::all(kernel),
            worker,
            input: Vec::new(),
        })
    }

    /// Those that want a native build are entered only from one.
    pub fn entries(&self) -> Vec<Entry> {
        let remote = self.worker.iter().flat_map(|worker| worker.entries.clone());
        self.local_entries(false)
            .into_iter()
            .chain(remote)
            .collect()
    }

    fn local_entries(&self, native: bool) -> Vec<Entry> {
        let chosen = self
            .local
            .iter()
            .filter(|contender| contender.wants_native == native);
        let entry = |contender: &Contender| Entry {
            name: contender.name.into(),
            role: contender.role,
            validates: contender.validates,
            checks: contender.checks.into(),
            native,
        };
        chosen.map(entry).collect()
    }

    /// Sets the input, and returns what the first contender finds in it.
    pub fn load(&mut self, input: Vec<u8>) -> io::Result<Tally> {
        if let Some(worker) = &mut self.worker {
            let text = String::from_utf8(input.clone()).map_err(io::Error::other)?;
            worker.ask::<Tally>(&Order::Load(text))?;
        }
        self.input = input;
        (self.local[0].pass)(&mut self.input)
            .ok_or_else(|| io::Error::other("the input does not parse"))
    }

    /// What `entry` finds, and its bytes a second over about `turn`, after a pass to warm up.
    pub fn time(&mut self, entry: &Entry, turn: Duration) -> io::Result<(Tally, f64)> {
        if let Some(worker) = self.worker.as_mut().filter(|_| entry.native) {
            return worker.ask(&Order::Time(entry.clone(), turn));
        }
        let failed = || io::Error::other(format!("{} cannot parse the input", entry.name));
        let mut local = self.local.iter_mut();
        let contender = local
            .find(|contender| contender.name == entry.name)
            .ok_or_else(failed)?;
        let tally = (contender.pass)(&mut self.input).ok_or_else(failed)?;
        let (start, mut bytes) = (Instant::now(), 0);
        loop {
            black_box((contender.pass)(black_box(&mut self.input)));
            bytes += self.input.len();
            let elapsed = start.elapsed();
            if elapsed > turn {
                return Ok((tally, bytes as f64 / elapsed.as_secs_f64()));
            }
        }
    }
}

struct Worker {
    process: Child,
    orders: ChildStdin,
    answers: BufReader<ChildStdout>,
    entries: Vec<Entry>,
}

impl Worker {
    fn start(program: &Path) -> io::Result<Self> {
        let named = |error| io::Error::other(format!("{}: {error}", program.display()));
        let mut command = Command::new(program);
        command
            .arg("--worker")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut process = command.spawn().map_err(named)?;
        let orders = process.stdin.take().expect("stdin is piped");
        let answers = BufReader::new(process.stdout.take().expect("stdout is piped"));
        let mut worker = Self {
            process,
            orders,
            answers,
            entries: Vec::new(),
        };
        worker.entries = worker.answer().map_err(named)?;
        if worker.entries.is_empty() {
            return Err(named(io::Error::other("built without `--features sonic`")));
        }
        Ok(worker)
    }

    fn ask<T: DeserializeOwned>(&mut self, order: &Order) -> io::Result<T> {
        send(&mut self.orders, order)?;
        self.answer()
    }

    fn answer<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = String::new();
        self.answers.read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Both fail only if it has gone already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn send(to: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    writeln!(to, "{}", serde_json::to_string(value)?)
}

/// The worker's side.
pub fn serve() -> io::Result<()> {
    let mut field = Field::new(Kernel::detect(), None)?;
    let out = &mut io::stdout();
    send(out, &field.local_entries(true))?;
    for line in io::stdin().lines() {
        match serde_json::from_str(&line?)? {
            Order::Load(text) => send(out, &field.load(text.into_bytes())?)?,
            Order::Time(entry, turn) => send(out, &field.time(&entry, turn)?)?,
        }
    }
    Ok(())
}
