//! Named inputs: the generated shapes, the recordings, and any JSON Lines files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::value::RawValue;

use crate::findings::Expected;
use crate::shapes::{IdPlace, Shape};

/// How many bytes follow the last line, for parsers that read past the end of theirs.
pub(crate) const PADDING: usize = 64;

/// Lines that every contender is given. No contender has a say in which they are.
#[derive(Debug)]
pub(crate) struct Input {
    pub name: String,
    /// The lines, each with its LF, and then the padding.
    pub bytes: Vec<u8>,
    pub expected: Vec<Expected>,
    /// Each line that is no JSON-RPC message, with the reason.
    pub left_out: Vec<String>,
}

impl Input {
    /// The recordings, and each shape with the id first and last.
    pub fn standard() -> io::Result<Vec<Self>> {
        let recordings = Path::new(env!("CARGO_MANIFEST_DIR")).join("data");
        let mut all = vec![Self::read("real", &[recordings])?];
        for shape in Shape::ALL {
            for (place, suffix) in [(IdPlace::First, "first"), (IdPlace::Last, "last")] {
                let name = format!("{}-id-{suffix}", shape.name());
                all.push(Self::new(
                    &name,
                    [(name.clone(), shape.lines(place).into_bytes())],
                ));
            }
        }
        Ok(all)
    }

    /// The lines of these files, and of the `.jsonl` files in these folders.
    pub fn read(name: &str, paths: &[PathBuf]) -> io::Result<Self> {
        let mut texts = Vec::new();
        for path in paths {
            let named = |error| io::Error::other(format!("{}: {error}", path.display()));
            for file in files(path).map_err(named)? {
                texts.push((file.display().to_string(), fs::read(file).map_err(named)?));
            }
        }
        Ok(Self::new(name, texts))
    }

    /// The lines of texts, each of which comes with the name of its file.
    pub fn new(name: &str, texts: impl IntoIterator<Item = (String, Vec<u8>)>) -> Self {
        let (mut bytes, mut expected, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
        for (file, text) in texts {
            let text = text.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&text);
            let lines = (1..).zip(text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii));
            for (number, line) in lines.filter(|(_, line)| !line.is_empty()) {
                let place = format!("{file}, line {number}");
                match members(line) {
                    Ok(members) => {
                        bytes.extend([line, b"\n"].concat());
                        expected.push(Expected { place, members });
                    }
                    Err(reason) => left_out.push(format!("{place}: {reason}")),
                }
            }
        }
        bytes.extend([0; PADDING]);
        Self {
            name: name.into(),
            bytes,
            expected,
            left_out,
        }
    }

    /// The size of the lines.
    pub fn len(&self) -> usize {
        self.bytes.len() - PADDING
    }
}

/// The JSON text of a line's id, method and payload, or why it has none.
fn members(line: &[u8]) -> Result<[Option<String>; 3], String> {
    let line = str::from_utf8(line).map_err(|_| "it is not UTF-8")?;
    if serde_json::from_str::<Vec<&RawValue>>(line).is_ok() {
        return Err("it is a batch, and the work is one message a line".into());
    }
    let object: BTreeMap<String, &RawValue> =
        serde_json::from_str(line).map_err(|error| format!("it is not a JSON object: {error}"))?;
    let get = |key: &str| object.get(key).map(|value| value.get());
    let outcome = get("result").or(get("error"));
    match (get("jsonrpc"), get("id"), get("method"), outcome) {
        (version, ..) if version != Some(r#""2.0""#) => {
            Err(r#"it is JSON, but not JSON-RPC: it lacks "jsonrpc":"2.0""#.into())
        }
        (_, _, None, None) => Err("it has no method, result or error".into()),
        (_, Some("null"), Some(_), _) => {
            Err("it is a request whose id is null, which MCP forbids".into())
        }
        (_, id, method, _) => {
            Ok([id, method, outcome.or(get("params"))].map(|it| it.map(str::to_owned)))
        }
    }
}

fn files(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
    let mut files = entries.collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|it| it == "jsonl"));
    files.sort();
    Ok(files)
}
