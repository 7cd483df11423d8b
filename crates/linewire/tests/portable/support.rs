//! What the tests share.

use std::env;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{self, Command};

use linewire::{Child, Diagnostic, Exit, Handler, Launch};
use linewire_tests::PATIENCE;
use linewire_tests::server::Server;
use serde_json::{Value, json};

use crate::fixture;

pub fn request(id: usize, method: &str, params: &Value) -> String {
    format!(
        "{}\n",
        json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
    )
}

/// Starts a fixture that serves, and reads the banner of its test harness.
pub fn start(command: Command) -> Server {
    let mut server = Server::spawn(command);
    fixture::BANNER
        .lines()
        .for_each(|line| assert_eq!(server.line(), line));
    server
}

/// A client that says nothing of the test harness's banner.
pub struct Quiet;

impl Handler for Quiet {
    fn diagnostic(&mut self, _: &Diagnostic) {}
}

/// It gives the server all the time that it needs to end by itself.
pub fn patient(command: Command) -> Launch {
    Launch::new(command).shutdown_waits(PATIENCE, PATIENCE)
}

pub fn close(child: Child) -> Exit {
    child.process().stop();
    child
        .process()
        .wait_gone(PATIENCE)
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
