//! Finds the batch file behind a name such as `npx`, which std looks for only as an `.exe`.
//!
//! Given the batch file's path, std runs it through `cmd.exe` and escapes the arguments for that.
//! It refuses those that it cannot escape: the ones with a line break.

use std::env;
use std::ffi::OsStr;
use std::path::{self, Path, PathBuf};
use std::process::Command;

/// In the order in which the shell tries them in each folder.
const EXTENSIONS: [&str; 3] = ["exe", "bat", "cmd"];

/// The same command with the path of a batch file as its program, if that is what it names.
pub(super) fn resolve(command: &mut Command) -> Option<Command> {
    let script = find(command).filter(|path| !has_extension(path, "exe"))?;
    // `cmd.exe` starts in the command's folder, where a relative path would mean another file.
    let mut shim = Command::new(path::absolute(script).ok()?);
    shim.args(command.get_args());
    if let Some(folder) = command.get_current_dir() {
        shim.current_dir(folder);
    }
    if is_environment_cleared(command) {
        shim.env_clear();
    }
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => shim.env(name, value),
            None => shim.env_remove(name),
        };
    }
    Some(shim)
}

/// Like std, it searches the command's own `PATH`, then ours, and never the current folder.
fn find(command: &Command) -> Option<PathBuf> {
    let program = Path::new(command.get_program());
    if EXTENSIONS.iter().any(|known| has_extension(program, known)) {
        return None;
    }
    if program.file_name()? != program {
        return complete(program);
    }
    let own = command
        .get_envs()
        .find(|(name, _)| name.eq_ignore_ascii_case("PATH"))
        .and_then(|(_, value)| value);
    let ours = env::var_os("PATH");
    own.into_iter()
        .chain(ours.as_deref())
        .flat_map(env::split_paths)
        .filter(|folder| !folder.as_os_str().is_empty())
        .find_map(|folder| complete(&folder.join(program)))
}

fn complete(stem: &Path) -> Option<PathBuf> {
    let with = |extension| {
        let mut path = stem.as_os_str().to_owned();
        path.extend([OsStr::new("."), OsStr::new(extension)]);
        PathBuf::from(path)
    };
    // Links are not followed, since those to Store apps cannot be.
    let exists = |path: &PathBuf| path.symlink_metadata().is_ok_and(|found| !found.is_dir());
    EXTENSIONS.into_iter().map(with).find(exists)
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension()
        .is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// Stable Rust has no getter for this, but a removal is listed only while there is an inherited
/// environment to remove from. Without it, a shim would see the secrets that were cleared away.
fn is_environment_cleared(command: &mut Command) -> bool {
    const PROBE: &str = "LINEWIRE_NO_SUCH_VARIABLE";
    let mut changes = command.env_remove(PROBE).get_envs();
    !changes.any(|(name, _)| name == PROBE)
}
