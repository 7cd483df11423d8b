//! Which lines are refused, and what is learnt of one while it is dropped.

use linewire_core::{IdScanner, Kernel};

use super::item::Refusal;

pub(super) const BOM: &[u8] = b"\xEF\xBB\xBF";
/// The most bytes of a line that the limit does not count: a BOM and a CR.
pub(super) const UNCOUNTED: usize = BOM.len() + 1;
/// How much of a refused line is kept for its diagnostic.
pub(super) const START_LEN: usize = 128;

/// What is remembered of the line being dropped.
pub(super) struct RefusedLine {
    pub(super) scanner: IdScanner,
    pub(super) start: [u8; START_LEN],
    pub(super) length: u64,
    pub(super) little_endian: bool,
}

impl RefusedLine {
    pub(super) fn begin(&mut self, start: &[u8], little_endian: bool, kernel: Kernel) {
        self.scanner = IdScanner::new(kernel);
        self.start[..start.len()].copy_from_slice(start);
        self.length = 0;
        self.little_endian = little_endian;
    }

    pub(super) fn pass(&mut self, bytes: &[u8], reason: Refusal) {
        if reason == Refusal::TooLong {
            self.scanner.feed(bytes);
        }
        self.length += bytes.len() as u64;
    }
}

/// The length that the limit applies to. It never falls as more of a line arrives.
pub(super) fn counted_len(line: &[u8]) -> usize {
    if BOM.starts_with(line) {
        return 0;
    }
    let line = line.strip_prefix(BOM).unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line).len()
}

/// If a line that starts with `head` is UTF-16, whether it is little-endian.
pub(super) fn utf16_order(head: &[u8]) -> Option<bool> {
    match head {
        [0xFF, 0xFE, ..] | [b'\t' | b'\r' | b' '..=b'~', 0, ..] => Some(true),
        [0xFE, 0xFF, ..] | [0, b'\t' | b'\r' | b' '..=b'~', ..] => Some(false),
        _ => None,
    }
}
