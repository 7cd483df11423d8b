//! What the tests share.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{self, Command};
use std::time::{Duration, Instant};
use std::{env, thread};

use linewire::{Child, Diagnostic, Exit, Handler, Launch};
use serde_json::{Value, json};

use crate::fixture;

/// Longer than anything takes on a busy machine, and shorter than a stuck fixture sleeps.
pub const DEADLINE: Duration = Duration::from_secs(60);

pub fn request(id: usize, method: &str, params: &Value) -> String {
    format!(
        "{}\n",
        json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
    )
}

pub fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < DEADLINE, "never came about: {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// A client that says nothing of the test harness's banner.
pub struct Quiet;

impl Handler for Quiet {
    fn diagnostic(&mut self, _: &Diagnostic) {}
}

/// It gives the server all the time that it needs to end by itself.
pub fn patient(command: Command) -> Launch {
    Launch::new(command).shutdown_waits(DEADLINE, DEADLINE)
}

pub fn close(child: Child) -> Exit {
    child.process().stop();
    child
        .process()
        .wait_gone(DEADLINE)
        .expect("the tree is still there")
}

/// A folder that is removed with it.
pub struct Scratch(pub PathBuf);

impl Scratch {
    pub fn new(name: &str) -> Self {
        let folder = env::temp_dir().join(format!("linewire {name} {}", process::id()));
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir(&folder).unwrap();
        Self(folder)
    }

    /// A fixture whose descendant holds a lifeline in this folder.
    pub fn command(&self, role: &str) -> Command {
        let mut command = fixture::command(role);
        command.env(fixture::LIFELINE, self.0.join("lifeline"));
        command
    }

    pub fn is_descendant_alive(&self) -> bool {
        let lifeline = File::open(self.0.join("lifeline")).unwrap();
        lifeline.try_lock().is_err()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
