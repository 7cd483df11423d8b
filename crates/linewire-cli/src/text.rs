//! Reads text that a person has saved with an editor or a shell.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::limits::LINE_LIMIT;
use crate::term;

/// Reads UTF-8, or UTF-16 with a byte order mark, which is what Windows PowerShell's `>` writes.
pub fn read(source: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    if source.take(LINE_LIMIT as u64 + 1).read_to_end(&mut bytes)? > LINE_LIMIT {
        let limit = term::bytes(LINE_LIMIT as u64);
        return Err(io::Error::other(format!("it is over {limit}")));
    }
    let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    match text.find(|c| c == '\0' || (is_damaged && c == char::REPLACEMENT_CHARACTER)) {
        None => Ok(text.into_owned()),
        Some(offset) => {
            let (line, encoding) = (line_at(&text, offset), encoding.name());
            Err(io::Error::other(format!(
                "line {line} is not {encoding}; save it as UTF-8"
            )))
        }
    }
}

pub fn read_file(path: &Path) -> io::Result<String> {
    read(File::open(path)?)
}

pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text
        .bytes()
        .take(offset)
        .filter(|&byte| byte == b'\n')
        .count()
}
