//! Escapes text for the inside of a JSON string.

use super::mask::{Positions, find_special};
use crate::simd::{BLOCK, Kernel, Simd, Task, narrow};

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
    let is_plain = |bytes| narrow::first_special_in_words(bytes) == 16;
    match (text.first_chunk(), text.last_chunk()) {
        (Some(&front), Some(&back)) => text.len() <= 32 && is_plain(front) && is_plain(back),
        _ => is_plain(copy_tiny(text, &mut [0; 16])),
    }
}

/// The longest text that [`copy_short_and_plain`] takes.
pub(crate) const SHORT: usize = 96;

/// Copies `text` to the start of `room`, and says whether it is short and needs no escape.
#[inline(always)]
pub(crate) fn copy_short_and_plain(text: &[u8], room: &mut [u8; SHORT + 1]) -> bool {
    let Some(&last) = text.last_chunk::<16>() else {
        return narrow::first_special(copy_tiny(text, room)) == 16;
    };
    if text.len() > SHORT {
        return false;
    }
    for (&chunk, room) in text.as_chunks().0.iter().zip(room.as_chunks_mut().0) {
        *room = chunk;
        if narrow::first_special(chunk) < 16 {
            return false;
        }
    }
    room[text.len() - 16..text.len()].copy_from_slice(&last);
    narrow::first_special(last) == 16
}

/// Copies less than 16 bytes as two pieces that may overlap: `abcdef` as `abcd` and `cdef`.
/// Returns 16 bytes that hold each byte of `text`, and otherwise only spaces.
#[inline(always)]
fn copy_tiny(text: &[u8], room: &mut [u8]) -> [u8; 16] {
    let len = text.len();
    let spaces = u64::from_le_bytes([b' '; 8]);
    let (low, high) = if let (Some(front), Some(back)) = (text.first_chunk(), text.last_chunk()) {
        room[..8].copy_from_slice(front);
        room[len - 8..len].copy_from_slice(back);
        (u64::from_le_bytes(*front), u64::from_le_bytes(*back))
    } else if let (Some(front), Some(back)) = (text.first_chunk(), text.last_chunk()) {
        room[..4].copy_from_slice(front);
        room[len - 4..len].copy_from_slice(back);
        (
            u64::from(u32::from_le_bytes(*front)) | u64::from(u32::from_le_bytes(*back)) << 32,
            spaces,
        )
    } else if len > 0 {
        let (a, b, c) = (text[0], text[len / 2], text[len - 1]);
        (room[0], room[len / 2], room[len - 1]) = (a, b, c);
        (
            u64::from(a) | u64::from(b) << 8 | u64::from(c) << 16 | spaces << 24,
            spaces,
        )
    } else {
        (spaces, spaces)
    };
    (u128::from(low) | u128::from(high) << 64).to_le_bytes()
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
            let live = u64::MAX >> (BLOCK - len);
            let special = special & live;
            let lettered = simd.xor_lowest(block, TO_LETTERS);
            written += len;
            if special == 0 {
                simd.store_front(block, room);
            } else if S::HAS_SHUFFLE && simd.below(lettered, b' ') & live == 0 {
                // This has no branch, so text that is full of quotes takes no longer than any other.
                let room = room
                    .first_chunk_mut()
                    .expect("a block's room holds two blocks");
                simd.store_with_backslashes(lettered, special, room);
                written += special.count_ones() as usize;
            } else {
                written += escape_singly(simd, rest, special, room);
            }
            rest = &rest[len..];
        }
        (text.len() - rest.len(), written)
    }
}

/// What turns a control character that has a short escape into its letter, by XOR.
const TO_LETTERS: [u8; 16] = {
    let mut table = [0; 16];
    let mut byte = 0;
    while byte < table.len() {
        if ESCAPES[byte][1] != b'u' {
            table[byte] = ESCAPES[byte][1] ^ byte as u8;
        }
        byte += 1;
    }
    table
};

/// Writes the first block of `text`, and follows each escape with a fresh copy of the text after
/// it. Returns how many bytes the escapes added.
///
/// ```text
/// text      a"b␛c        ␛ is the escape character
/// special   .1.1.
/// first     a\"b␛c
/// second    a\"b\u001bc
/// ```
#[inline(always)]
fn escape_singly<S: Simd>(
    simd: S,
    text: &[u8],
    special: u64,
    room: &mut [u8; BLOCK_ROOM],
) -> usize {
    simd.store_front(simd.load_front(text), room);
    let mut growth = 0;
    for at in Positions(special) {
        let escape = &ESCAPES[usize::from(text[at] & 0x7F)];
        room[at + growth..][..8].copy_from_slice(escape);
        growth += usize::from(escape[7]) - 1;
        simd.store_front(
            simd.load_front(&text[at + 1..]),
            &mut room[at + 1 + growth..],
        );
    }
    growth
}
