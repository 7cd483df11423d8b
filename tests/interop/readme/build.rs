//! Cuts the first block of Rust out of the README.

use std::{env, fs, path::Path};

const README: &str = "../../../README.md";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed={README}");
    let readme = fs::read_to_string(README)?;
    let block = readme.split("```").find_map(|it| it.strip_prefix("rust"));
    let file = Path::new(&env::var("OUT_DIR")?).join("server.rs");
    Ok(fs::write(file, block.ok_or("the README has no Rust")?)?)
}
