//! What starting a process involves on every platform.

use std::env;
use std::ffi::{OsStr, OsString};
use std::process::Command;

use super::end::{WireReader, WireWriter};

/// The variables that a server gets from its host. They are `DEFAULT_INHERITED_ENV_VARS` of the
/// official TypeScript and Python SDKs together, whose lists differ a little on Windows.
#[cfg(unix)]
const INHERITED: &[&str] = &["HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"];
#[cfg(windows)]
const INHERITED: &[&str] = &[
    "APPDATA",
    "HOMEDRIVE",
    "HOMEPATH",
    "LOCALAPPDATA",
    "PATH",
    "PATHEXT",
    "PROCESSOR_ARCHITECTURE",
    "PROGRAMFILES",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "TEMP",
    "USERNAME",
    "USERPROFILE",
];

/// How one process is started.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Options {
    /// It gets all of our variables, and the descriptors that are not marked close-on-exec.
    pub(crate) inherit_env: bool,
    pub(crate) inherit_stderr: bool,
    pub(crate) sockets: bool,
}

/// Our ends of a process's streams. On its stdout and stderr, `WouldBlock` means that the pipe is
/// empty: no thread holds bytes that are still to come.
pub(crate) struct Streams {
    pub(crate) stdin: WireWriter,
    pub(crate) stdout: WireReader,
    pub(crate) stderr: Option<WireReader>,
}

/// What the user has said about a command's environment.
pub(super) struct Environment {
    is_cleared: bool,
    changes: Vec<(OsString, Option<OsString>)>,
}

impl Environment {
    pub(super) fn of(command: &mut Command) -> Self {
        let owned = |(name, value): (&OsStr, Option<&OsStr>)| (name.into(), value.map(Into::into));
        let changes = command.get_envs().map(owned).collect();
        // Stable Rust has no getter for `env_clear`, but a removal is listed only while there is an
        // inherited environment to remove from.
        const PROBE: &str = "LINEWIRE_NO_SUCH_VARIABLE";
        let mut listed = command.env_remove(PROBE).get_envs();
        Self {
            is_cleared: !listed.any(|(name, _)| name == PROBE),
            changes,
        }
    }

    /// Gives `command` its whole environment.
    pub(super) fn apply(&self, command: &mut Command, inherit_all: bool) {
        command.env_clear();
        if !self.is_cleared && inherit_all {
            command.envs(env::vars_os());
        } else if !self.is_cleared {
            let ours = INHERITED
                .iter()
                .filter_map(|name| Some((name, env::var_os(name)?)));
            // Such a value is an exported shell function, which the SDKs leave out too.
            command.envs(ours.filter(|(_, value)| !value.as_encoded_bytes().starts_with(b"()")));
        }
        for (name, value) in &self.changes {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }
}
