//! Tells the kind of a file, and reads it as a stream of entries, in bounded memory.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use linewire::internal::{Item, LineReader, Refusal};
use linewire_core::Kernel;

use super::entry::{Entry, Place};
use super::log::LogReader;
use super::problem::{CR_ALONE, Problem, ProblemKind};
use super::roles::Side;
use crate::limits::LINE_LIMIT;
use crate::recording::{self, Header, Record, Stream};
use crate::term;

/// How much of a file's start decides its kind.
const HEAD_BYTES: u64 = 1 << 20;
const HEAD_LINES: usize = 2000;

enum Format {
    /// Other text may stand before the first record.
    Recording {
        has_begun: bool,
    },
    Messages,
    Log(LogReader),
}

fn line_reader() -> LineReader {
    LineReader::new(256 << 10, LINE_LIMIT, Kernel::detect())
}

fn number(item: &Item<'_>) -> u64 {
    match item {
        Item::Line(line) => line.number(),
        Item::Refused(refused) => refused.number(),
        _ => 0,
    }
}

/// Why the reader refused a line.
pub fn describe(refusal: Refusal) -> String {
    match refusal {
        Refusal::Utf16 => "the text is UTF-16, not UTF-8".to_owned(),
        _ => format!("the line is over {}", term::bytes(LINE_LIMIT as u64)),
    }
}

fn detect(head: &[u8], is_one_side: bool) -> io::Result<Format> {
    let head = String::from_utf8_lossy(head);
    let lines = head
        .lines()
        .map(str::trim_ascii)
        .filter(|line| !line.is_empty());
    let lines = lines.take(HEAD_LINES);
    if let Some(first) = lines.clone().find(|line| line.starts_with('{')) {
        // `jq` or `tail` may have left the header out.
        let is_record = serde_json::from_str::<Record>(first).is_ok_and(|it| it.is_complete());
        if is_record || first.contains("\"linewire_recording\"") {
            return Ok(Format::Recording { has_begun: false });
        }
    }
    let filter = match lines.clone().next() {
        _ if is_one_side => return Ok(Format::Messages),
        Some("{") => ".",
        Some("[") => "'.[]'",
        _ => {
            return Ok(LogReader::detect(lines.flat_map(|line| line.split('\r')))
                .map_or(Format::Messages, Format::Log));
        }
    };
    Err(io::Error::other(format!(
        "it is indented JSON, but each message must be on one line; `jq -c {filter}` converts it"
    )))
}

/// Calls `each` for what every line holds. A file that `is_one_side` is never taken for a log.
pub fn read(
    source: impl Read,
    is_one_side: bool,
    progress: &indicatif::ProgressBar,
    mut each: impl FnMut(Entry<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    let mut source = decoder
        .utf8_passthru(true)
        .strip_bom(true)
        .build(progress.wrap_read(source));
    let mut head = Vec::new();
    source.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    let mut format = detect(&head, is_one_side)?;
    let (mut source, mut reader) = (head.chain(source), line_reader());
    while !term::stdout_is_closed() {
        let length = match reader.read_from(&mut source) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            read => read?,
        };
        if length == 0 {
            reader.finish();
        }
        while let Some(item) = reader.next_item() {
            let (text, is_whole) = match &item {
                Item::Line(line) => (trim(line.bytes()), line.is_terminated()),
                Item::Refused(refused) => (refused.start(), true),
                _ => continue,
            };
            let place = Place {
                line: number(&item),
                ..Place::default()
            };
            match &mut format {
                _ if text.is_empty() => {}
                Format::Recording { has_begun: true } => {
                    record(place.line, text, is_whole, &mut each)?
                }
                Format::Recording { has_begun } if text.starts_with(b"{") => {
                    *has_begun = true;
                    let header = header(text)?;
                    each(Entry::Header(header.clone().unwrap_or_default()))?;
                    if header.is_none() {
                        record(place.line, text, is_whole, &mut each)?;
                    }
                }
                Format::Log(log) => {
                    let mut outcome = Ok(());
                    for line in String::from_utf8_lossy(text).split_terminator('\r') {
                        log.line(place.line, line, &mut |entry| outcome = each(entry));
                    }
                    outcome?;
                }
                _ => each(Entry::Line(place, item))?,
            }
        }
        if length == 0 {
            break;
        }
    }
    Ok(())
}

fn trim(line: &[u8]) -> &[u8] {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    line.trim_ascii()
}

/// The header that a line holds, if it holds one.
fn header(text: &[u8]) -> io::Result<Option<Header>> {
    #[derive(serde::Deserialize)]
    struct Marker {
        linewire_recording: serde_json::Value,
    }
    // serde would also read a struct from an array.
    let version = match serde_json::from_slice::<Marker>(text) {
        Ok(marker) if text.starts_with(b"{") => marker.linewire_recording.as_u64(),
        _ => return Ok(None),
    };
    if let Some(version) = version.filter(|&version| version > recording::VERSION) {
        return Err(io::Error::other(format!(
            "it is a recording of version {version}, which needs a newer linewire"
        )));
    }
    serde_json::from_slice(text)
        .map(Some)
        .map_err(|error| io::Error::other(format!("the recording's header is not valid: {error}")))
}

fn record(
    line: u64,
    text: &[u8],
    is_whole: bool,
    each: &mut impl FnMut(Entry<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let damaged = |cause| Entry::Damaged(Problem::new(line, ProblemKind::BadRecord, cause, text));
    let mut record: Record = match serde_json::from_slice(text) {
        Ok(record) => record,
        Err(error) if error.is_eof() && !is_whole => {
            return each(damaged("the recording ends inside a record".to_owned()));
        }
        Err(_) if text.contains(&b'\r') => return each(damaged(CR_ALONE.to_owned())),
        Err(_) if header(text)?.is_some() => {
            return each(damaged("a second recording starts here".to_owned()));
        }
        Err(error) => {
            // Its "at line 1 column 5" would contradict our line number.
            let error = error.to_string();
            let (cause, _) = error.rsplit_once(" at line ").unwrap_or((&error, ""));
            return each(damaged(format!("not a record: {cause}")));
        }
    };
    let place = Place {
        line,
        from: record.from.and_then(Side::of),
        us: Some(record.us),
        server: None,
    };
    match (record.take_bytes(), record.from) {
        (Err(error), _) => each(damaged(format!("not base64: {error}"))),
        (Ok(bytes), _) if bytes.is_empty() => each(Entry::Event(place, &record)),
        (Ok(_), None) => each(damaged("not a record: missing field `from`".to_owned())),
        (Ok(bytes), Some(stream)) => each(Entry::Bytes(place, stream, &bytes)),
    }
}

/// Puts a recording's two message streams together again, each as its receiver read it.
pub struct Streams([(LineReader, Place); 2]);

impl Default for Streams {
    fn default() -> Self {
        Self(std::array::from_fn(|_| (line_reader(), Place::default())))
    }
}

impl Streams {
    /// Calls `each` for the lines that `bytes` completes.
    pub fn feed(
        &mut self,
        place: Place,
        from: Stream,
        mut bytes: &[u8],
        mut each: impl FnMut(Place, Item<'_>),
    ) {
        let (reader, last) = &mut self.0[usize::from(from == Stream::Server)];
        *last = place;
        while !bytes.is_empty() && reader.read_from(&mut bytes).is_ok() {
            while let Some(item) = reader.next_item() {
                each(place, item);
            }
        }
    }

    /// Calls `each` for the last lines, if they have no LF.
    pub fn finish(self, mut each: impl FnMut(Place, Item<'_>)) {
        for (mut reader, last) in self.0 {
            reader.finish();
            while let Some(item) = reader.next_item() {
                each(last, item);
            }
        }
    }
}
