//! Reads a test case from a fuzzer's bytes.

const HEADER: usize = 8;
const FINE_READS: usize = 128;
/// ASCII's substitute character, which no JSON text holds.
const REPEAT: u8 = 0x1A;
/// Repeats add nothing past this length.
const LONGEST_STREAM: usize = 96 * 1024;

/// A stream of bytes, a line limit, and the way in which the stream is cut into reads.
///
/// Any bytes are a case, and this layout is stable, so a saved input stays the same test:
///
/// | Bytes | Meaning |
/// |---|---|
/// | 0 | The [`limit`](Self::limit), as a size |
/// | 1 | The [`buffer_size`](Self::buffer_size), as a size |
/// | 2 to 7 | The sizes of the [`reads`](Self::reads), used in turn |
/// | the rest | The [`stream`](Self::stream) |
///
/// As a size, a byte `n` below 192 means `n + 1`, and any other `256 × (n − 191)`. In the stream,
/// `0x1A` and a size repeat the byte before them, up to a stream of 96 KiB, so that a short input
/// can hold a long line. `0x1A 0x1A` is that byte itself.
///
/// ```
/// let case = linewire_fuzz::Case::new(b"\x09\x00\x01\x02\x00\x00\x00\x00ab\x1a\x02\n");
/// assert_eq!(case.limit(), 10);
/// assert_eq!(case.stream(), b"abbbb\n");
/// assert_eq!(Vec::from_iter(case.reads()), [&b"ab"[..], b"bbb", b"\n"]);
/// ```
#[derive(Clone, Debug)]
pub struct Case {
    header: [u8; HEADER],
    stream: Vec<u8>,
}

impl Case {
    /// The case that `data` describes.
    pub fn new(data: &[u8]) -> Self {
        let (header, mut rest) = data.split_first_chunk().unwrap_or((&[0; HEADER], data));
        let mut stream = Vec::new();
        loop {
            rest = match (rest, stream.last()) {
                ([REPEAT, REPEAT, rest @ ..], _) => {
                    stream.push(REPEAT);
                    rest
                }
                ([REPEAT, count, rest @ ..], Some(&byte)) => {
                    let room = LONGEST_STREAM.saturating_sub(stream.len());
                    stream.resize(stream.len() + size(*count).min(room), byte);
                    rest
                }
                ([byte, rest @ ..], _) => {
                    stream.push(*byte);
                    rest
                }
                ([], _) => break,
            };
        }
        Self {
            header: *header,
            stream,
        }
    }

    /// The longest line that the framer is to deliver, from 1 to 16,384 bytes.
    pub fn limit(&self) -> usize {
        size(self.header[0])
    }

    /// A size for the framer's own buffer, if it has such a setting, from 1 to 16,384 bytes.
    pub fn buffer_size(&self) -> usize {
        size(self.header[1])
    }

    /// All of the input.
    pub fn stream(&self) -> &[u8] {
        &self.stream
    }

    /// The stream in pieces, none of them empty. So that a long stream stays quick, each piece
    /// after the first 128 is at least 1/128 of it.
    pub fn reads(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = self.stream();
        let sizes = self.header[2..].iter().map(|&byte| size(byte)).cycle();
        sizes.enumerate().map_while(move |(index, size)| {
            let least = if index < FINE_READS {
                0
            } else {
                self.stream.len() / FINE_READS
            };
            let read = rest.split_off(..size.max(least).min(rest.len()))?;
            (!read.is_empty()).then_some(read)
        })
    }
}

fn size(byte: u8) -> usize {
    match usize::from(byte) {
        small @ ..192 => small + 1,
        large => 256 * (large - 191),
    }
}
