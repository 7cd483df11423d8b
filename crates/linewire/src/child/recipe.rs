//! The settings of a [`Launch`](crate::Launch).

use std::io;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::restart::Restart;
use crate::Config;
use crate::diagnostic::Escaped;
use crate::sync::unpoisoned;
use crate::sys::spawn::{Options, Streams};
use crate::sys::{ProcessTree, Program};

pub(super) type OnStderr = Arc<Mutex<dyn FnMut(&[u8]) + Send>>;

#[derive(Clone)]
pub(super) struct Recipe {
    program: Arc<Mutex<Program>>,
    pub(super) options: Options,
    pub(super) config: Config,
    pub(super) on_stderr: Option<OnStderr>,
    pub(super) tail_limit: usize,
    pub(super) restart: Option<Restart>,
    pub(super) exit_wait: Duration,
    pub(super) terminate_wait: Duration,
}

impl Recipe {
    pub(super) fn new(command: Command) -> Self {
        Self {
            program: Arc::new(Mutex::new(Program::new(command))),
            options: Options::default(),
            config: Config::new(),
            on_stderr: None,
            tail_limit: 8 * 1024,
            restart: None,
            exit_wait: Duration::from_secs(2),
            terminate_wait: Duration::from_secs(2),
        }
    }

    pub(super) fn spawn(&self) -> io::Result<(ProcessTree, Streams)> {
        let spawned = unpoisoned(self.program.lock()).spawn(self.options);
        spawned.map_err(|error| self.explain(&error))
    }

    /// The OS says "not found" alike for the program and for the folder, and names neither.
    pub(super) fn explain(&self, error: &io::Error) -> io::Error {
        let command = &unpoisoned(self.program.lock()).command;
        let program = Escaped(command.get_program().as_encoded_bytes());
        let mut message = match command.get_current_dir() {
            Some(folder) => {
                let folder = Escaped(folder.as_os_str().as_encoded_bytes());
                format!("cannot start `{program}` in `{folder}`: {error}")
            }
            None => format!("cannot start `{program}`: {error}"),
        };
        if let Some(limit) = Program::limit_behind(error) {
            message = format!("{message}; {limit}");
        }
        io::Error::new(error.kind(), message)
    }
}
