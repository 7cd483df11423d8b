//! Escapes text for the inside of a JSON string.

use super::Positions;
use super::string::find_special;
use crate::simd::{BLOCK, Kernel, Simd, Task};

/// The longest escape, `\u001f`.
const LONGEST: usize = 6;

/// Output room that one block of input needs on the fast path, which writes whole blocks.
pub(crate) const BLOCK_ROOM: usize = BLOCK * LONGEST + BLOCK;

#[inline(always)]
fn is_needed(byte: u8) -> bool {
    byte < b' ' || byte == b'"' || byte == b'\\'
}

/// Whether `text` is at most 32 bytes long and needs no escape. It has no loop, so that for a
/// constant, such as a field's name, the compiler works out the answer.
#[inline(always)]
pub(crate) fn is_short_and_plain(text: &[u8]) -> bool {
    let len = text.len();
    if let (Some(&front), Some(&back)) = (text.first_chunk(), text.last_chunk()) {
        len <= 32
            && is_plain_word(front)
            && is_plain_word(back)
            && (len <= 16
                || is_plain_word(word(&text[8..])) && is_plain_word(word(&text[len - 16..])))
    } else if let (Some(&[a, b, c, d]), Some(&[e, f, g, h])) =
        (text.first_chunk(), text.last_chunk())
    {
        is_plain_word([a, b, c, d, e, f, g, h])
    } else {
        len == 0 || !(is_needed(text[0]) || is_needed(text[len / 2]) || is_needed(text[len - 1]))
    }
}

#[inline(always)]
fn word(bytes: &[u8]) -> [u8; 8] {
    bytes.first_chunk().copied().unwrap_or_default()
}

#[inline(always)]
fn is_plain_word(bytes: [u8; 8]) -> bool {
    let splat = |byte| u64::from_ne_bytes([byte; 8]);
    let word = u64::from_ne_bytes(bytes);
    // An ASCII byte gets its top bit from a subtraction only if it, or a lower byte, borrows.
    let borrows = word.wrapping_sub(splat(b' '))
        | (word ^ splat(b'"')).wrapping_sub(splat(1))
        | (word ^ splat(b'\\')).wrapping_sub(splat(1));
    borrows & !word & splat(0x80) == 0
}

/// For each byte that needs one: its escape, padded, with the length in the last place.
static ESCAPES: [[u8; 8]; 128] = {
    const HEX: &[u8; 16] = b"0123456789abcdef";
    let mut table = [[0; 8]; 128];
    let mut byte = 0;
    while byte < table.len() {
        let letter = match byte as u8 {
            0x08 => b'b',
            0x0C => b'f',
            b'\n' => b'n',
            b'\r' => b'r',
            b'\t' => b't',
            b'"' | b'\\' => byte as u8,
            _ => b'u',
        };
        let len = if letter == b'u' { LONGEST as u8 } else { 2 };
        table[byte] = [
            b'\\',
            letter,
            b'0',
            b'0',
            HEX[byte >> 4],
            HEX[byte & 15],
            0,
            len,
        ];
        byte += 1;
    }
    table
};

/// Escapes as much of `text` as fits in `output`. Returns the bytes read and the bytes written.
pub(crate) fn escape(kernel: Kernel, text: &[u8], output: &mut [u8]) -> (usize, usize) {
    if output.len() < BLOCK_ROOM {
        return escape_plainly(text, output);
    }
    kernel.run(Escape { text, output })
}

fn escape_plainly(text: &[u8], output: &mut [u8]) -> (usize, usize) {
    let mut written = 0;
    for (read, byte) in text.iter().enumerate() {
        let bytes = if is_needed(*byte) {
            let escape = &ESCAPES[usize::from(*byte)];
            &escape[..usize::from(escape[7])]
        } else {
            core::slice::from_ref(byte)
        };
        let Some(room) = output.get_mut(written..written + bytes.len()) else {
            return (read, written);
        };
        room.copy_from_slice(bytes);
        written += bytes.len();
    }
    (text.len(), written)
}

struct Escape<'a> {
    text: &'a [u8],
    output: &'a mut [u8],
}

impl Task for Escape<'_> {
    type Output = (usize, usize);

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> (usize, usize) {
        let Self { text, output } = self;
        let (mut rest, mut written) = (text, 0);
        while !rest.is_empty() {
            let Some(room) = output[written..].first_chunk_mut::<BLOCK_ROOM>() else {
                break;
            };
            let len = rest.len().min(BLOCK);
            let block = simd.load_front(rest);
            let special = simd.mask(find_special(simd, block));
            store(simd, block, room);
            // Each escape is followed by a fresh copy of the text after it.
            let mut growth = 0;
            for at in Positions(special & (u64::MAX >> (BLOCK - len))) {
                let escape = &ESCAPES[usize::from(rest[at] & 0x7F)];
                room[at + growth..][..8].copy_from_slice(escape);
                growth += usize::from(escape[7]) - 1;
                store(
                    simd,
                    simd.load_front(&rest[at + 1..]),
                    &mut room[at + 1 + growth..],
                );
            }
            rest = &rest[len..];
            written += len + growth;
        }
        (text.len() - rest.len(), written)
    }
}

#[inline(always)]
fn store<S: Simd>(simd: S, block: S::Block, room: &mut [u8]) {
    let room = room
        .first_chunk_mut()
        .expect("BLOCK_ROOM covers the worst case");
    simd.store(block, room);
}
