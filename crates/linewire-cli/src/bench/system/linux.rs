//! CPU affinity, CPU clocks and `/proc`.
#![allow(unsafe_code)]

use std::fs;
use std::mem::MaybeUninit;
use std::time::Duration;

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::bench::args::Pin;

/// Where the generator and the servers run.
#[derive(Debug)]
pub struct Placement {
    pin: Pin,
    generator: CpuSet,
    server: CpuSet,
}

impl Placement {
    /// Shares out the CPUs that this thread may use, and moves it to its own.
    pub fn new(wanted: Pin) -> Self {
        let mut server = sched_getaffinity(None).unwrap_or_default();
        let mut generator = CpuSet::new();
        let mut pin = wanted;
        if let Some(first) = (0..CpuSet::MAX_CPU).find(|&cpu| server.is_set(cpu)) {
            generator.set(first);
            server.unset(first);
        }
        if pin == Pin::None || sched_setaffinity(None, &generator).is_err() {
            pin = Pin::None;
        } else if pin == Pin::Together || server.count() == 0 {
            (pin, server) = (Pin::Together, generator);
        }
        Self {
            pin,
            generator,
            server,
        }
    }

    /// How the CPUs are shared out in fact.
    pub fn pin(&self) -> Pin {
        self.pin
    }

    /// Runs `launch` on the servers' CPUs, which a process started there inherits.
    pub fn on_server_cpus<T>(&self, launch: impl FnOnce() -> T) -> T {
        if self.pin != Pin::Apart {
            return launch();
        }
        let _ = sched_setaffinity(None, &self.server);
        let launched = launch();
        let _ = sched_setaffinity(None, &self.generator);
        launched
    }
}

/// A process and its descendants, so that a server behind a wrapper is counted.
#[derive(Debug)]
pub struct Tree(Vec<u32>);

impl Tree {
    /// The tree under `root`, as it is now.
    pub fn of(root: u32) -> Self {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let parents: Vec<(u32, u64)> = entries
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .filter_map(|pid| Some((pid, status(pid, "PPid:")?)))
            .collect();
        let mut tree = vec![root];
        let mut searched = 0;
        while let Some(&parent) = tree.get(searched) {
            let children = parents
                .iter()
                .filter(|it| it.1 == u64::from(parent) && it.0 != root);
            tree.extend(children.map(|it| it.0));
            searched += 1;
        }
        Self(tree)
    }

    /// This process alone.
    pub fn own() -> Self {
        Self(vec![std::process::id()])
    }

    /// User and system time so far, of all threads.
    pub fn cpu(&self) -> Option<Duration> {
        self.0.iter().map(|&pid| cpu(pid)).sum()
    }

    /// The bytes that are resident.
    pub fn resident_memory(&self) -> Option<u64> {
        self.memory("VmRSS:")
    }

    /// The sum of each process's most resident bytes.
    pub fn peak_memory(&self) -> Option<u64> {
        self.memory("VmHWM:")
    }

    fn memory(&self, field: &str) -> Option<u64> {
        let sizes = self.0.iter().filter_map(|&pid| status(pid, field));
        sizes.map(|kib| kib * 1024).reduce(|sum, size| sum + size)
    }
}

fn status(pid: u32, field: &str) -> Option<u64> {
    let status = fs::read(format!("/proc/{pid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let value = status.lines().find_map(|line| line.strip_prefix(field))?;
    value.split_whitespace().next()?.parse().ok()
}

/// `/proc` counts in ticks of 10 ms; a process's CPU clock counts in nanoseconds.
fn cpu(pid: u32) -> Option<Duration> {
    let pid = pid.try_into().ok()?;
    let mut clock = 0;
    let mut time = MaybeUninit::<libc::timespec>::uninit();
    // SAFETY: both calls only write through their pointer, which is valid for that type, and
    // `time` is read only after `clock_gettime` has filled it.
    let time = unsafe {
        if libc::clock_getcpuclockid(pid, &mut clock) != 0
            || libc::clock_gettime(clock, time.as_mut_ptr()) != 0
        {
            return None;
        }
        time.assume_init()
    };
    Some(Duration::new(
        time.tv_sec.try_into().ok()?,
        time.tv_nsec.try_into().ok()?,
    ))
}
