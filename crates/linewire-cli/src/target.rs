//! Which server a command starts, and how.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use linewire::Launch;

use crate::config;
use crate::exit::Failure;

/// The options that name a server.
#[derive(Debug, clap::Args)]
pub struct Target {
    /// Start the server as a host does, from the host's configuration file
    #[arg(long, value_name = "FILE", conflicts_with = "command")]
    config: Option<PathBuf>,
    /// Which of the file's servers, if it has several
    #[arg(
        long,
        value_name = "NAME",
        requires = "config",
        conflicts_with = "command"
    )]
    server: Option<String>,
    /// The server's command and its arguments
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

/// A server's command line, and the surroundings that it starts in.
#[derive(Clone, Debug)]
pub struct Program {
    /// The program and its arguments. It is never empty.
    pub words: Vec<OsString>,
    /// What a report calls it. The words of a host's entry may hold secrets, so it has its name.
    pub label: Vec<OsString>,
    /// The changes to the small environment that hosts give a server. With `None` the server gets
    /// our whole environment, as it would from a shell.
    pub env: Option<config::Changes>,
    pub cwd: Option<PathBuf>,
}

impl Target {
    /// The server that the user has named, if any.
    pub fn resolve(&self) -> Result<Option<Program>, Failure> {
        let Some(file) = &self.config else {
            return Ok((!self.command.is_empty()).then(|| Program::typed(self.command.clone())));
        };
        let entry = config::load(file, self.server.as_deref()).map_err(Failure::usage)?;
        if let Some(warning) = entry.warning {
            errln!("warning: {warning}");
        }
        Ok(Some(Program {
            words: entry.words,
            label: vec![entry.name.into()],
            env: Some(entry.env),
            cwd: entry.cwd,
        }))
    }

    /// The server that the user has named, or else `linewire serve`.
    pub fn or_reference(&self) -> Result<Program, Failure> {
        if let Some(program) = self.resolve()? {
            return Ok(program);
        }
        let this = std::env::current_exe().map_err(Failure::usage)?;
        Ok(Program::typed(vec![this.into(), "serve".into()]))
    }
}

impl Program {
    /// A command that the user has typed.
    pub fn typed(words: Vec<OsString>) -> Self {
        Self {
            label: words.clone(),
            words,
            env: None,
            cwd: None,
        }
    }

    pub fn launch(&self) -> Launch {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]);
        if let Some(cwd) = &self.cwd {
            command.current_dir(cwd);
        }
        let Some(changes) = &self.env else {
            return Launch::new(command).inherit_env();
        };
        for (name, value) in changes {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Launch::new(command)
    }
}
