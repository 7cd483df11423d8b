//! Reads either kind of file as a stream of entries, in bounded memory.

use std::io::{self, Read};

use linewire::internal::{Item, LineReader, Refusal};
use linewire_core::Kernel;

use super::problem::{Problem, ProblemKind};
use super::roles::Side;
use crate::limits::LINE_LIMIT;
use crate::recording::{self, Header, Record, Stream};
use crate::term;

/// Where a line stands in the file, and what the file knows about it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub line: u64,
    pub from: Option<Side>,
    pub us: Option<u64>,
}

impl Place {
    /// The place of a line in a file that is no recording.
    pub fn plain(item: &Item<'_>) -> Self {
        Self {
            line: number(item),
            ..Self::default()
        }
    }
}

/// What one line of the file holds.
pub enum Entry<'a> {
    /// The start of a recording.
    Header(Header),
    /// Recorded bytes.
    Bytes(Place, Stream, &'a [u8]),
    /// A record with no bytes.
    Event(&'a Record<'a>),
    /// A line of a recording that is no record.
    Damaged(Problem),
    /// A line of a file that is no recording.
    Plain(Item<'a>),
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

/// Calls `each` for every line. The first object tells the kind of file.
pub fn read(
    mut source: impl Read,
    progress: &indicatif::ProgressBar,
    mut each: impl FnMut(Entry<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let mut reader = line_reader();
    let mut is_recording = None;
    let mut total = 0;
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
            if text.is_empty() {
                continue;
            }
            if is_recording.is_none() && !text.starts_with(b"{") {
                each(Entry::Plain(item))?;
                continue;
            }
            if is_recording.is_none()
                && let Some(header) = header(text)?
            {
                is_recording = Some(true);
                each(Entry::Header(header))?;
                continue;
            }
            // `jq` or `tail` may have left the header out.
            let is_record = || serde_json::from_slice(text).is_ok_and(|r: Record| r.from.is_some());
            if is_recording.is_none() && is_record() {
                is_recording = Some(true);
                each(Entry::Header(Header::default()))?;
            }
            match is_recording.get_or_insert(false) {
                true => record(number(&item), text, is_whole, &mut each)?,
                false => each(Entry::Plain(item))?,
            }
        }
        if length == 0 {
            break;
        }
        total += length as u64;
        progress.set_position(total);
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
    match (record.take_bytes(), record.from) {
        (Err(error), _) => each(damaged(format!("not base64: {error}"))),
        (Ok(bytes), _) if bytes.is_empty() => each(Entry::Event(&record)),
        (Ok(_), None) => each(damaged("not a record: missing field `from`".to_owned())),
        (Ok(bytes), Some(stream)) => {
            let place = Place {
                line,
                from: Side::of(stream),
                us: Some(record.us),
            };
            each(Entry::Bytes(place, stream, &bytes))
        }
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
