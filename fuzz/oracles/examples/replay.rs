//! Runs saved inputs through one target with no fuzzer: `replay TARGET FILE_OR_FOLDER...`.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use linewire_oracles::{Oracle, TARGETS};

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args_os().skip(1);
    let name = arguments.next().unwrap_or_default();
    let Some((_, oracle)) = TARGETS.into_iter().find(|(known, _)| name == *known) else {
        let names = TARGETS.map(|(name, _)| name).join("|");
        return Err(format!("usage: replay {names} FILE_OR_FOLDER...").into());
    };
    let mut count = 0;
    for path in arguments.map(PathBuf::from) {
        count += replay(oracle, &path).map_err(|error| format!("{}: {error}", path.display()))?;
    }
    println!("{count} inputs passed");
    Ok(())
}

fn replay(oracle: Oracle, path: &Path) -> Result<usize, Box<dyn Error>> {
    if path.is_dir() {
        return fs::read_dir(path)?
            .map(|entry| replay(oracle, &entry?.path()))
            .sum();
    }
    let data = fs::read(path)?;
    std::panic::catch_unwind(|| oracle(&data)).map_err(|_| format!("{} failed", path.display()))?;
    Ok(1)
}
