//! Systems on which nothing is pinned or probed.

use std::time::Duration;

use crate::bench::args::Pin;

/// Where the generator and the servers run.
#[derive(Debug)]
pub struct Placement;

impl Placement {
    /// Leaves it to the scheduler.
    pub fn new(_: Pin) -> Self {
        Self
    }

    /// How the CPUs are shared out in fact.
    pub fn pin(&self) -> Pin {
        Pin::None
    }

    /// Runs `launch`.
    pub fn on_server_cpus<T>(&self, launch: impl FnOnce() -> T) -> T {
        launch()
    }
}

/// A process and its descendants.
#[derive(Debug)]
pub struct Tree;

impl Tree {
    /// The tree under `root`.
    pub fn of(_root: u32) -> Self {
        Self
    }

    /// This process alone.
    pub fn own() -> Self {
        Self
    }

    /// Unknown here.
    pub fn cpu(&self) -> Option<Duration> {
        None
    }

    /// Unknown here.
    pub fn resident_memory(&self) -> Option<u64> {
        None
    }

    /// Unknown here.
    pub fn peak_memory(&self) -> Option<u64> {
        None
    }
}
