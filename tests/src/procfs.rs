//! What Linux tells about a process.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

fn field(status: &Path, name: &str) -> Option<String> {
    let text = fs::read_to_string(status).ok()?;
    let value = text
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    Some(value.trim().to_owned())
}

fn bytes(pid: u32, name: &str) -> usize {
    let value = field(format!("/proc/{pid}/status").as_ref(), name).expect("the process runs");
    value.trim_end_matches(" kB").parse::<usize>().expect(name) * 1024
}

fn entries(pid: u32, folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(format!("/proc/{pid}/{folder}")).expect("the process runs");
    entries.flatten().map(|entry| entry.path()).collect()
}

/// The bytes that it has in memory.
pub fn resident(pid: u32) -> usize {
    bytes(pid, "VmRSS")
}

/// The most bytes that it has had in memory.
pub fn peak_resident(pid: u32) -> usize {
    bytes(pid, "VmHWM")
}

/// How many threads it has.
pub fn threads(pid: u32) -> usize {
    entries(pid, "task").len()
}

/// How many descriptors it has open.
pub fn descriptors(pid: u32) -> usize {
    entries(pid, "fd").len()
}

/// Whether it exists, and is no zombie.
pub fn is_running(pid: u32) -> bool {
    field(format!("/proc/{pid}/status").as_ref(), "State")
        .is_some_and(|state| !state.starts_with(['Z', 'X']))
}

/// Whether all of its threads sleep for the whole of `window`, without waking once.
pub fn sleeps_through(pid: u32, window: Duration) -> bool {
    let look = || -> Option<Vec<String>> {
        let switches = |thread: PathBuf| {
            let status = thread.join("status");
            field(&status, "State").filter(|state| state.starts_with('S'))?;
            field(&status, "voluntary_ctxt_switches")
        };
        entries(pid, "task").into_iter().map(switches).collect()
    };
    look().is_some_and(|before| {
        std::thread::sleep(window);
        look() == Some(before)
    })
}
