//! The core's `Splitter` and the engine's `LineReader`, for any bytes, cuts, ring size and limit.

use linewire::internal::{Item, LineReader, Refusal};
use linewire_core::{IdScanner, Intent, Kernel, Piece, Splitter, Storage};
use linewire_fuzz::{Case, Frame, Framer, Rules};

use crate::choices::Choices;

const BOM: &[u8] = "\u{FEFF}".as_bytes();

/// Checks one input, which is a [`Case`].
pub fn run(data: &[u8]) {
    let case = Case::new(data);
    // A long stream through a tiny ring is slow, and no different from a shorter one.
    let size = case.buffer_size().max(case.stream().len() / 256);
    let limit = case.limit();
    case.check(Joined::new(vec![0; size], limit), Rules::new())
        .unwrap();
    case.check(Joined::new(Rotating::new(size), limit), Rules::new())
        .unwrap();

    let kernel = Choices::new(data).kernel();
    let expected = model(case.stream(), limit);
    check_reader(LineReader::new(size, limit, kernel), &case, &expected);
}

/// A `Splitter` whose partial pieces are joined.
struct Joined<S: Storage> {
    splitter: Splitter<S>,
    capacity: usize,
    limit: usize,
    line: Vec<u8>,
}

impl<S: Storage> Joined<S> {
    fn new(storage: S, limit: usize) -> Self {
        Self {
            capacity: storage.capacity(),
            splitter: Splitter::new(storage),
            limit,
            line: Vec::new(),
        }
    }

    fn end_line(&mut self) -> Frame {
        let line = std::mem::take(&mut self.line);
        if line.len() > self.limit {
            Frame::TooLong
        } else {
            Frame::Line(line)
        }
    }
}

impl<S: Storage> Framer for Joined<S> {
    fn feed(&mut self, mut bytes: &[u8], frames: &mut Vec<Frame>) {
        while !bytes.is_empty() {
            let spare = self.splitter.spare();
            assert!(!spare.is_empty(), "a drained ring has no room");
            let read = bytes.split_off(..spare.len().min(bytes.len())).unwrap();
            spare[..read.len()].copy_from_slice(read);
            self.splitter.commit(read.len());
            while let Some(piece) = self.splitter.next_piece() {
                let (Piece::Line(part) | Piece::Partial(part)) = piece;
                // One byte past the limit is enough to know that the line is too long.
                let room = self.limit.saturating_add(1) - self.line.len();
                self.line.extend_from_slice(&part[..part.len().min(room)]);
                match piece {
                    Piece::Line(_) => frames.push(self.end_line()),
                    Piece::Partial(_) => {
                        assert_eq!(part.len(), self.capacity, "cut with room left")
                    }
                }
            }
        }
    }

    fn finish(&mut self, frames: &mut Vec<Frame>) {
        self.line.extend_from_slice(self.splitter.take_rest());
        assert!(self.splitter.pending().is_empty());
        frames.push(self.end_line());
    }
}

/// Mirrored storage of any size, where a real mapping is whole pages. It rotates one buffer so
/// that the last window that was written ends at its end; all pending bytes lie before that.
struct Rotating {
    bytes: Vec<u8>,
    /// The offset in the ring of `bytes[0]`.
    origin: usize,
}

impl Rotating {
    fn new(size: usize) -> Self {
        Self {
            bytes: vec![0; size],
            origin: 0,
        }
    }

    fn locate(&self, start: usize) -> usize {
        assert!(start <= self.capacity(), "a window starts past the ring");
        (start + self.capacity() - self.origin) % self.capacity()
    }
}

impl Storage for Rotating {
    fn capacity(&self) -> usize {
        self.bytes.len()
    }

    fn is_mirrored(&self) -> bool {
        true
    }

    fn window(&self, start: usize, len: usize) -> &[u8] {
        &self.bytes[self.locate(start)..][..len]
    }

    fn window_mut(&mut self, start: usize, len: usize) -> &mut [u8] {
        let (size, end) = (self.capacity(), self.locate(start) + len);
        self.bytes.rotate_left(end % size);
        self.origin = (start + len) % size;
        &mut self.bytes[size - len..]
    }
}

/// One line of the stream, and what the reader should make of it.
#[derive(Debug)]
struct Expected<'a> {
    bytes: &'a [u8],
    offset: usize,
    terminated: bool,
    refusal: Option<Refusal>,
    /// How much of the stream shows that it is refused.
    evident_at: usize,
}

fn model(stream: &[u8], limit: usize) -> Vec<Expected<'_>> {
    let mut lines = Vec::new();
    let (mut offset, mut nul_due) = (0, false);
    loop {
        // The LF of a UTF-16LE line has a second half.
        offset += usize::from(nul_due && stream.get(offset) == Some(&0));
        if offset == stream.len() {
            return lines;
        }
        let end = memchr::memchr(b'\n', &stream[offset..]).map(|at| offset + at);
        let (bytes, terminated) = (&stream[offset..end.unwrap_or(stream.len())], end.is_some());
        let is_text = |byte: u8| matches!(byte, b'\t' | b'\r' | b' '..=b'~');
        let (little_endian, big_endian) = match *bytes {
            [a, b, ..] => (
                [a, b] == [0xFF, 0xFE] || is_text(a) && b == 0,
                [a, b] == [0xFE, 0xFF] || a == 0 && is_text(b),
            ),
            _ => (false, false),
        };
        let bom = if bytes.starts_with(BOM) || BOM.starts_with(bytes) {
            BOM.len()
        } else {
            0
        };
        let counted = bytes
            .strip_suffix(b"\r")
            .unwrap_or(bytes)
            .len()
            .saturating_sub(bom);
        let (refusal, evident_at) = if little_endian || big_endian {
            (Some(Refusal::Utf16), offset + 2)
        } else {
            (
                (counted > limit).then_some(Refusal::TooLong),
                offset + limit + BOM.len() + 2,
            )
        };
        nul_due = little_endian || nul_due && bytes.is_empty();
        lines.push(Expected {
            bytes,
            offset,
            terminated,
            refusal,
            evident_at,
        });
        offset += bytes.len() + usize::from(terminated);
    }
}

fn check_reader(mut reader: LineReader, case: &Case, lines: &[Expected<'_>]) {
    let mut audit = Audit {
        lines,
        done: 0,
        refused: false,
        held: None,
    };
    let mut fed = 0;
    for mut read in case.reads() {
        fed += read.len();
        while !read.is_empty() {
            assert_ne!(reader.read_from(&mut read).unwrap(), 0);
            audit.drain(&mut reader);
        }
        if let Some(line) = lines.get(audit.done) {
            assert!(fed <= line.offset + line.bytes.len(), "late: {line:?}");
            let refusal_due = line.refusal.is_some() && fed >= line.evident_at;
            assert!(audit.refused || !refusal_due, "refused late: {line:?}");
        }
        if fed % 3 == 0 {
            reader.trim();
            assert!(!reader.has_spare_memory());
        }
    }
    reader.finish();
    audit.drain(&mut reader);
    assert_eq!(audit.done, lines.len(), "lines were lost");
}

struct Audit<'a> {
    lines: &'a [Expected<'a>],
    done: usize,
    /// The line in hand has been refused, and not yet dropped.
    refused: bool,
    /// A large line that was kept past its item, and what it must still hold.
    held: Option<(bytes::Bytes, &'a [u8])>,
}

impl Audit<'_> {
    fn drain(&mut self, reader: &mut LineReader) {
        while let Some(item) = reader.next_item() {
            let want = self.lines.get(self.done).expect("a line was invented");
            let place = (self.done as u64 + 1, want.offset as u64);
            if let Some((kept, bytes)) = self.held.take() {
                assert!(kept == bytes, "a kept line was overwritten");
            }
            match item {
                Item::Line(line) => {
                    assert_eq!((want.refusal, line.bytes()), (None, want.bytes));
                    assert_eq!((line.number(), line.offset()), place);
                    assert_eq!(line.is_terminated(), want.terminated);
                    let shared = line.shared().filter(|_| want.bytes.len().is_multiple_of(2));
                    self.held = shared.map(|shared| (shared.slice_ref(line.bytes()), want.bytes));
                }
                Item::Refused(refused) => {
                    assert_eq!(
                        (Some(refused.reason()), self.refused),
                        (want.refusal, false)
                    );
                    assert_eq!((refused.number(), refused.offset()), place);
                    assert!(want.bytes.starts_with(refused.start()));
                    self.refused = true;
                    continue;
                }
                Item::Dropped(dropped) => {
                    assert_eq!((Some(dropped.reason()), self.refused), (want.refusal, true));
                    assert_eq!(dropped.length(), want.bytes.len() as u64);
                    // The envelope target holds the scanner itself to serde_json.
                    let mut scanner = IdScanner::new(Kernel::portable());
                    scanner.feed(want.bytes);
                    let found = (dropped.intent(), dropped.id());
                    match dropped.reason() {
                        Refusal::TooLong => assert_eq!(found, (scanner.intent(), scanner.id())),
                        _ => assert_eq!(found, (Intent::Unknown, None)),
                    }
                }
            }
            (self.done, self.refused) = (self.done + 1, false);
        }
    }
}
