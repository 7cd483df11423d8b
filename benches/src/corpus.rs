//! Named inputs: the generated shapes, the recordings, and any JSON Lines files.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::contenders;
use crate::shapes::{IdPlace, Shape};

/// Lines that every contender is given.
#[derive(Debug)]
pub struct Corpus {
    /// The name in reports.
    pub name: String,
    /// The lines, each with its LF.
    pub bytes: Vec<u8>,
    /// How many lines were left out because a contender cannot parse them.
    pub left_out: usize,
}

impl Corpus {
    /// Each shape with the id first and last, and `real` if there are recordings in `data/`.
    pub fn standard() -> io::Result<Vec<Self>> {
        let mut all = Vec::new();
        let recordings = Path::new(env!("CARGO_MANIFEST_DIR")).join("data");
        if recordings.is_dir() {
            all.push(Self::read("real", &[recordings])?);
        }
        for shape in Shape::ALL {
            for (place, suffix) in [(IdPlace::First, "first"), (IdPlace::Last, "last")] {
                let name = format!("{}-id-{suffix}", shape.name());
                all.push(Self {
                    name,
                    bytes: shape.lines(place).into_bytes(),
                    left_out: 0,
                });
            }
        }
        Ok(all)
    }

    /// The lines of these files, and of the `.jsonl` files in these folders.
    pub fn read(name: &str, paths: &[PathBuf]) -> io::Result<Self> {
        let mut corpus = Self {
            name: name.into(),
            bytes: Vec::new(),
            left_out: 0,
        };
        for path in paths {
            let named = |error: io::Error| {
                io::Error::new(error.kind(), format!("{}: {error}", path.display()))
            };
            for file in files(path).map_err(named)? {
                corpus.add(&fs::read(file).map_err(named)?);
            }
        }
        if corpus.bytes.is_empty() {
            return Err(io::Error::other(format!(
                "{name}: no line is a JSON-RPC message in UTF-8"
            )));
        }
        Ok(corpus)
    }

    fn add(&mut self, text: &[u8]) {
        let text = text.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(text);
        let lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
        for line in lines.filter(|line| !line.is_empty()) {
            let line = [line, b"\n"].concat();
            if contenders::all_parse(&line) {
                self.bytes.extend(line);
            } else {
                self.left_out += 1;
            }
        }
    }
}

fn files(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = fs::read_dir(path)?
        .map(|entry| Ok(entry?.path()))
        .collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| {
        file.extension()
            .is_some_and(|extension| extension == "jsonl")
    });
    files.sort();
    Ok(files)
}
