//! Reads how a host starts a server from the host's own configuration file.
//!
//! `file` finds the entries and chooses one, `host` knows how hosts differ, `variables` expands an
//! entry's text, and `entry` makes a command of it.

mod entry;
mod file;
mod host;
mod variables;

use std::path::{self, Path};

pub use self::entry::{Changes, Entry};

/// Reads the entry named `server`, or the file's only one. An error names the file and the cause.
pub fn load(file: &Path, server: Option<&str>) -> Result<Entry, String> {
    let read = || {
        let current = std::env::current_dir().map_err(|error| error.to_string())?;
        let file = path::absolute(file).map_err(|error| error.to_string())?;
        let listed = file::choose(file::read(&file)?, server, &current)?;
        Entry::new(&listed, &current).map_err(|cause| format!("server {:?}: {cause}", listed.name))
    };
    read().map_err(|cause| format!("{}: {cause}", file.display()))
}
