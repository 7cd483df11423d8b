//! Which server a command starts, and how.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use linewire::Launch;

use crate::exit::Failure;

/// The options that name a server.
#[derive(Debug, clap::Args)]
pub struct Target {
    /// The server's command and its arguments
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

/// A server's command line, and the surroundings that it starts in.
#[derive(Clone, Debug)]
pub struct Program {
    /// The program and its arguments. It is never empty.
    pub words: Vec<OsString>,
    /// The whole environment. Without one the server gets ours, as it would from a shell.
    pub env: Option<Vec<(OsString, OsString)>>,
    pub cwd: Option<PathBuf>,
}

impl Target {
    /// The server that the user has named, if any.
    pub fn resolve(&self) -> Result<Option<Program>, Failure> {
        Ok((!self.command.is_empty()).then(|| Program::typed(self.command.clone())))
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
        if let Some(env) = &self.env {
            command.env_clear().envs(env.iter().cloned());
        }
        Launch::new(command).inherit_env()
    }
}
