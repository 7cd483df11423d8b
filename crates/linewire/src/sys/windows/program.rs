//! Finds the file behind a program's name, and starts it.
//!
//! The standard library adds only `.exe`, and only to a name with no dot, so it misses both `npx`
//! and `python3.12`. Given the path of a batch file, it runs that through `cmd.exe` and escapes the
//! arguments. It refuses those that it cannot escape, which are the ones with a line break.

use std::env;
use std::io;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};

use super::process::ProcessTree;
use crate::sys::spawn::{Environment, Options, Streams};

/// A command that can be started many times.
pub(crate) struct Program {
    pub(crate) command: Command,
    environment: Environment,
}

impl Program {
    pub(crate) fn new(mut command: Command) -> Self {
        Self {
            environment: Environment::of(&mut command),
            command,
        }
    }

    pub(crate) fn spawn(&mut self, options: Options) -> io::Result<(ProcessTree, Streams)> {
        if options.sockets {
            let message = "Windows has only pipes for stdin and stdout";
            return Err(io::Error::new(io::ErrorKind::Unsupported, message));
        }
        self.environment
            .apply(&mut self.command, options.inherit_env);
        let mut resolved = find(&self.command).map(|path| {
            let mut resolved = Command::new(path);
            resolved.args(self.command.get_args());
            if let Some(folder) = self.command.get_current_dir() {
                resolved.current_dir(folder);
            }
            self.environment.apply(&mut resolved, options.inherit_env);
            resolved
        });
        let stderr = if options.inherit_stderr {
            Stdio::inherit()
        } else {
            Stdio::piped()
        };
        ProcessTree::spawn(resolved.as_mut().unwrap_or(&mut self.command), stderr)
    }

    /// Windows has no limit on handles that a program could meet.
    pub(crate) fn limit_behind(_: &io::Error) -> Option<String> {
        None
    }
}

/// The program's path, if the standard library would not find it. Like that library, it searches
/// the command's own `PATH`, then ours, and never the current folder.
fn find(command: &Command) -> Option<PathBuf> {
    let program = Path::new(command.get_program());
    if is_runnable(program) {
        return None;
    }
    let own = command
        .get_envs()
        .find(|(name, _)| name.eq_ignore_ascii_case("PATH"))
        .and_then(|(_, value)| value);
    let mut folders = own.unwrap_or_default().to_owned();
    folders.push(";");
    folders.push(env::var_os("PATH").unwrap_or_default());
    let mut found = which::which_in_all(program, Some(folders), env::current_dir().ok()?).ok()?;
    let path = found.find(|path| is_runnable(path))?;
    if has_extension(&path, "exe") && program.extension().is_none() {
        return None;
    }
    // `cmd.exe` starts in the command's folder, where a relative path would mean another file.
    path::absolute(path).ok()
}

/// `PATHEXT` also lists scripts, such as `.js`, that only a shell can start.
fn is_runnable(path: &Path) -> bool {
    let extensions = ["exe", "com", "bat", "cmd"];
    extensions.iter().any(|known| has_extension(path, known))
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension()
        .is_some_and(|found| found.eq_ignore_ascii_case(extension))
}
