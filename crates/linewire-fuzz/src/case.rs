//! One test of a framer, from a fuzzer's bytes or from its parts.

use crate::report::bytes_source;

const HEADER: usize = 8;
const FINE_READS: usize = 128;
/// ASCII's substitute character, which no JSON text holds.
const REPEAT: u8 = 0x1A;
/// Repeats add nothing past this length.
const LONGEST_STREAM: usize = 96 * 1024;

/// A stream of bytes, a line limit, and the way in which the stream is cut into reads.
///
/// To [`new`](Self::new), any bytes are a case, and this layout is stable, so a saved input stays the same test:
///
/// | Bytes | Meaning |
/// |---|---|
/// | 0 | The [`limit`](Self::limit), as a size |
/// | 1 | The [`buffer_size`](Self::buffer_size), as a size |
/// | 2 to 7 | The sizes of the [`reads`](Self::reads), used in turn |
/// | the rest | The [`stream`](Self::stream) |
///
/// A size is from 1 to 16,384: a byte `n` below 192 means `n + 1`, and any other `256 × (n − 191)`. In the stream,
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
    limit: usize,
    buffer_size: usize,
    stream: Vec<u8>,
    /// The offsets at which one read ends and the next starts, in order.
    pub(crate) cuts: Vec<usize>,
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
        // So that a long stream stays quick, each read after the first 128 is at least 1/128 of it.
        let sizes = header[2..]
            .iter()
            .map(|&byte| size(byte))
            .cycle()
            .enumerate();
        let cuts = sizes.scan(0, |end, (index, size)| {
            let least = if index < FINE_READS {
                0
            } else {
                stream.len() / FINE_READS
            };
            *end += size.max(least);
            (*end < stream.len()).then_some(*end)
        });
        Self {
            limit: size(header[0]),
            buffer_size: size(header[1]),
            cuts: cuts.collect(),
            stream,
        }
    }

    /// The case in which `stream` is cut into reads at the offsets `cuts`. A failure's report is a
    /// call of this.
    pub fn from_parts(stream: impl Into<Vec<u8>>, limit: usize, cuts: &[usize]) -> Self {
        let (stream, mut cuts) = (stream.into(), cuts.to_vec());
        cuts.retain(|&cut| 0 < cut && cut < stream.len());
        cuts.sort_unstable();
        cuts.dedup();
        Self {
            limit,
            buffer_size: 4096,
            stream,
            cuts,
        }
    }

    /// The longest line that the framer is to deliver, in bytes.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// A size for the framer's own buffer, if it has such a setting, in bytes.
    pub fn buffer_size(&self) -> usize {
        self.buffer_size
    }

    /// All of the input.
    pub fn stream(&self) -> &[u8] {
        &self.stream
    }

    /// The stream in pieces, none of them empty.
    pub fn reads(&self) -> impl Iterator<Item = &[u8]> {
        let starts = std::iter::once(0).chain(self.cuts.iter().copied());
        let ends = self.cuts.iter().copied().chain([self.stream.len()]);
        let reads = starts
            .zip(ends)
            .map(|(start, end)| &self.stream[start..end]);
        reads.filter(|read| !read.is_empty())
    }

    /// Rust source for this case.
    pub(crate) fn to_source(&self) -> String {
        let Self { limit, cuts, .. } = self;
        let stream = bytes_source(&self.stream);
        format!("linewire_fuzz::Case::from_parts({stream}, {limit}, &{cuts:?})")
    }
}

fn size(byte: u8) -> usize {
    match usize::from(byte) {
        small @ ..192 => small + 1,
        large => 256 * (large - 191),
    }
}
