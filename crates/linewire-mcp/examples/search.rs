//! A read-only file search server: `cargo run --example search -- DIRECTORY`.
//!
//! Every path is opened through a `cap_std` handle on the directory, so neither `..`, an absolute
//! path nor a symbolic link leads out of it, even one that is swapped in during a call. What lies
//! in a `.git` folder is neither listed, searched nor read.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use cap_std::fs::Dir;
use linewire_mcp::{
    Context, Failure, Hint, Resource, ResourceContents, ResourceTemplate, Server, Structured, Tool,
};
use regex::RegexBuilder;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_RESULTS: usize = 1000;
const MAX_LINE_CHARS: usize = 300;
/// How much of a long line is shown before a match that its start does not hold.
const LEAD_CHARS: usize = 40;

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// The text to look for. It is not a pattern, and Unicode is not normalized.
    #[schemars(length(min = 1, max = 1000))]
    text: String,
    /// Look only in this directory, relative to the root.
    #[serde(default)]
    under: PathBuf,
    /// Treat upper and lower case as the same.
    #[serde(default)]
    ignore_case: bool,
}

#[derive(Serialize, JsonSchema)]
struct Match {
    /// Relative to the root.
    path: String,
    /// Counted from 1.
    line: usize,
    /// The line, or the part of a long one that has the match.
    text: String,
}

#[derive(Default, Serialize, JsonSchema)]
struct Matches {
    matches: Vec<Match>,
    /// Whether there are more matches than these.
    truncated: bool,
    /// Files and directories that were binary, in another encoding, too large or unreadable.
    skipped: usize,
}

#[derive(Deserialize, JsonSchema)]
struct File {
    /// Relative to the root.
    path: PathBuf,
}

fn search(root: &Dir, args: &Search, cx: &Context) -> Result<Structured<Matches>, Failure> {
    let needle = RegexBuilder::new(&regex::escape(&args.text))
        .case_insensitive(args.ignore_case)
        .build()?;
    let mut found = Matches::default();
    let mut directories = vec![args.under.clone()];
    let mut searched = 0_u32;
    while let Some(directory) = directories.pop() {
        let entries = match list(root, &directory) {
            Ok(entries) => entries,
            Err(cause) if directory == args.under => return Err(format!("under: {cause}").into()),
            Err(_) => {
                found.skipped += 1;
                continue;
            }
        };
        for (path, is_directory) in entries {
            if cx.is_cancelled() {
                return Err("cancelled".into());
            } else if is_directory {
                directories.push(path);
                continue;
            }
            if searched.is_multiple_of(100) {
                cx.progress(searched.into(), None, Some(&shown(&path)));
            }
            searched += 1;
            let Ok(contents) = read(root, &path).and_then(|bytes| decode(&bytes)) else {
                found.skipped += 1;
                continue;
            };
            for (line, text) in (1..).zip(contents.lines().flat_map(|it| it.split('\r'))) {
                let Some(hit) = needle.find(text) else {
                    continue;
                };
                if found.matches.len() == MAX_RESULTS {
                    found.truncated = true;
                    return Ok(Structured(found));
                }
                let end = text[..hit.end()].chars().count();
                let start = if end > MAX_LINE_CHARS {
                    text[..hit.start()]
                        .chars()
                        .count()
                        .saturating_sub(LEAD_CHARS)
                } else {
                    0
                };
                let text = text.chars().skip(start).take(MAX_LINE_CHARS).collect();
                found.matches.push(Match {
                    path: shown(&path),
                    line,
                    text,
                });
            }
        }
    }
    Ok(Structured(found))
}

/// Case is ignored, as the file systems of macOS and Windows ignore it.
fn is_hidden(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git")
}

/// The path with its links resolved, unless it leads into a hidden folder.
fn visible(root: &Dir, path: &Path) -> io::Result<PathBuf> {
    let not_found = || io::Error::new(io::ErrorKind::NotFound, "no such file or directory");
    if path.iter().any(is_hidden) {
        return Err(not_found());
    }
    let resolved = root.canonicalize(Path::new(".").join(path))?;
    if resolved.iter().any(is_hidden) {
        return Err(not_found());
    }
    Ok(resolved)
}

/// The files and directories in `directory`, sorted. Links are left out, so no walk can loop.
fn list(root: &Dir, directory: &Path) -> io::Result<Vec<(PathBuf, bool)>> {
    let mut entries = Vec::new();
    for entry in root.read_dir(visible(root, directory)?)? {
        let entry = entry?;
        let kind = entry.file_type()?;
        if (kind.is_dir() || kind.is_file()) && !is_hidden(&entry.file_name()) {
            entries.push((directory.join(entry.file_name()), kind.is_dir()));
        }
    }
    entries.sort();
    Ok(entries)
}

fn read(root: &Dir, path: &Path) -> io::Result<Vec<u8>> {
    let path = &visible(root, path)?;
    // Opening a named pipe would wait for a writer.
    if !root.metadata(path)?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    let mut bytes = Vec::new();
    root.open(path)?
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other("the file is larger than 4 MiB"));
    }
    Ok(bytes)
}

/// Reads UTF-8, or UTF-16 with a byte order mark.
fn decode(bytes: &[u8]) -> io::Result<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into()),
        _ => Err(io::Error::other(
            "not text in UTF-8, or in UTF-16 with a byte order mark",
        )),
    }
}

fn shown(path: &Path) -> String {
    path.to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}

fn read_resource(root: &Dir, file: &File, cx: &Context) -> io::Result<Option<ResourceContents>> {
    let uri = cx.uri().unwrap_or_default();
    match read(root, &file.path) {
        Ok(bytes) => Ok(Some(match decode(&bytes) {
            Ok(text) => ResourceContents::text(uri, text),
            Err(_) => ResourceContents::bytes(uri, &bytes),
        })),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(cause),
    }
}

fn serve(directory: &Path) -> io::Result<()> {
    let root = Arc::new(Dir::open_ambient_dir(
        directory,
        cap_std::ambient_authority(),
    )?);
    let tool = |name, description| Tool::new(name, description).with_hint(Hint::ReadOnly, true);
    let server = Server::new("search", "1.0.0");

    let dir = Arc::clone(&root);
    server.tool(
        tool("search", "Finds the lines that contain a text"),
        move |args: Search, cx| search(&dir, &args, &cx),
    );
    let dir = Arc::clone(&root);
    server.tool(tool("read", "Reads a text file"), move |file: File, _| {
        decode(&read(&dir, &file.path)?)
    });
    let dir = Arc::clone(&root);
    server.resource_template(
        ResourceTemplate::new("search:///{+path}", "file"),
        move |file: File, cx| read_resource(&dir, &file, &cx),
    );
    server.resource(
        Resource::new("search:///", "top level").with_mime_type("text/plain"),
        move |_| {
            let line =
                |(path, is_dir): (PathBuf, bool)| shown(&path) + if is_dir { "/\n" } else { "\n" };
            list(&root, Path::new("")).map(|all| all.into_iter().map(line).collect::<String>())
        },
    );
    server.serve_stdio()
}

fn main() -> ExitCode {
    let Some(directory) = std::env::args_os().nth(1).map(PathBuf::from) else {
        eprintln!("usage: search DIRECTORY");
        return ExitCode::from(2);
    };
    if let Err(cause) = serve(&directory) {
        eprintln!("search: {}: {cause}", directory.display());
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
