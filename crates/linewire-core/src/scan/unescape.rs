//! Checks a string, finds its end and undoes its escapes, all in one pass.

#![allow(unsafe_code)]

use super::mask::{Escapes, find_special};
use crate::simd::{BLOCK, Kernel, Simd, Task};
use crate::syntax::{self, Fault, JsonError};

/// A block, the longest escape that can start in it (a surrogate pair), and a block after that.
const WINDOW: usize = BLOCK + 12 + BLOCK;

/// The room that [`unescape`] needs beyond the string's own length, since it writes whole blocks.
pub const UNESCAPE_SLACK: usize = WINDOW;

/// A string that [`unescape`] has read.
#[derive(Debug)]
pub struct Unescaped<'o> {
    /// What the string means, with U+FFFD for each lone surrogate.
    pub text: &'o str,
    /// Whether it had a lone surrogate.
    pub has_lone_surrogate: bool,
    /// The offset after its closing quote.
    pub end: usize,
    /// The part of the output that `text` does not use.
    pub unused: &'o mut [u8],
}

/// Reads the string whose opening quote is at `start` into `output`.
///
/// # Errors
/// If the string is malformed.
///
/// # Panics
/// If `output` is not [`UNESCAPE_SLACK`] bytes longer than the string.
pub fn unescape<'o>(
    kernel: Kernel,
    json: &str,
    start: usize,
    output: &'o mut [u8],
) -> Result<Unescaped<'o>, JsonError> {
    let input = &json.as_bytes()[start + 1..];
    let Some(progress) = kernel.run(Unescape { input, output }) else {
        let fault = syntax::string_end(json.as_bytes(), start).err();
        return Err(fault.unwrap_or(Fault::BadString.at(start)));
    };
    let (text, unused) = output.split_at_mut(progress.written);
    debug_assert!(core::str::from_utf8(text).is_ok());
    Ok(Unescaped {
        // SAFETY: `input` is UTF-8. `text` is its bytes up to a quote, with escapes, which are
        // ASCII, replaced by whole characters.
        text: unsafe { core::str::from_utf8_unchecked(text) },
        has_lone_surrogate: progress.has_lone_surrogate,
        end: start + 1 + progress.read,
        unused,
    })
}

/// Copies `text` to the front of `output`. Returns the copy and the rest of `output`.
///
/// # Panics
/// If `output` is too short.
#[inline]
pub fn copy_text<'o>(text: &str, output: &'o mut [u8]) -> (&'o str, &'o mut [u8]) {
    let (copy, unused) = output.split_at_mut(text.len());
    copy.copy_from_slice(text.as_bytes());
    // SAFETY: these are exactly the bytes of `text`.
    (unsafe { core::str::from_utf8_unchecked(copy) }, unused)
}

#[derive(Default)]
struct Progress {
    read: usize,
    written: usize,
    has_lone_surrogate: bool,
}

struct Unescape<'a> {
    input: &'a [u8],
    output: &'a mut [u8],
}

impl Task for Unescape<'_> {
    type Output = Option<Progress>;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Option<Progress> {
        let mut progress = Progress::default();
        // The last bytes are read from a copy. Its zeros are control characters, so a string
        // with no closing quote is refused there.
        let mut padded;
        loop {
            if S::HAS_SHUFFLE {
                cross_usual_blocks(simd, self.input, self.output, &mut progress);
            }
            let rest = &self.input[progress.read..];
            let window = match rest.first_chunk() {
                Some(window) => window,
                None => {
                    padded = [0; WINDOW];
                    padded[..rest.len()].copy_from_slice(rest);
                    &padded
                }
            };
            let room = self.output[progress.written..].first_chunk_mut();
            let room = room.expect("the output has room for the string and the slack");
            if step(simd, window, room, &mut progress)? {
                return Some(progress);
            }
        }
    }
}

/// Reads on while blocks hold no closing quote, and no escapes but `\"`, `\\`, `\n`, `\r` and
/// `\t`. No branch depends on where those are. It stops before an escape, never inside one.
///
/// ```text
/// block     a\nb\"c\\t
/// escaped   ..1..1..1.
/// letters   ..1.......     each becomes the character that it stands for
/// kept      1.11.11.11
/// written   a⏎b"c\t
/// ```
#[inline(always)]
fn cross_usual_blocks<S: Simd>(simd: S, input: &[u8], output: &mut [u8], progress: &mut Progress) {
    const MEANINGS: [u8; 16] = {
        let mut table = [0; 16];
        table[b'n' as usize % 16] = b'\n';
        table[b'r' as usize % 16] = b'\r';
        table[b't' as usize % 16] = b'\t';
        table
    };
    let mut escapes = Escapes::default();
    let (mut read, mut written) = (progress.read, progress.written);
    for block in input[read..].as_chunks().0 {
        let block = simd.load(block);
        let (quotes, backslashes) = (simd.equal(block, b'"'), simd.equal(block, b'\\'));
        let mut after = escapes;
        let escaped = after.follow(backslashes);
        let letters = escaped & !(quotes | backslashes);
        let usual = simd.either(simd.find_equal(block, b'n'), simd.find_equal(block, b't'));
        let usual = simd.mask(simd.either(usual, simd.find_equal(block, b'r')));
        let stops = quotes & !escaped | letters & !usual | simd.below(block, b' ');
        let Some(room) = output[written..].first_chunk_mut().filter(|_| stops == 0) else {
            break;
        };
        let kept = escaped | !backslashes;
        simd.store_kept(simd.replace_marked(block, letters, MEANINGS), kept, room);
        (read, written, escapes) = (read + BLOCK, written + kept.count_ones() as usize, after);
    }
    (progress.read, progress.written) = (read - escapes.carry as usize, written);
}

/// Reads the first block of `window`, and says whether the string ends there.
///
/// The block is copied whole. Each escape is then overwritten by its character, and that is
/// followed by a fresh copy of the text after the escape:
///
/// ```text
/// window    a\nb\"c",
/// special   .1..11.1.
/// first     a⏎b\"c",     the bits of the escape are cleared, so its quote does not end the string
/// second    a⏎b"c",
/// ```
#[inline(always)]
fn step<S: Simd>(
    simd: S,
    window: &[u8; WINDOW],
    room: &mut [u8; WINDOW],
    progress: &mut Progress,
) -> Option<bool> {
    let block = simd.load_front(window);
    simd.store_front(block, room);
    let mut special = simd.mask(find_special(simd, block));
    // How far the output has fallen behind the input, and where the next block starts.
    let (mut saved, mut next) = (0, BLOCK);
    while special != 0 {
        let at = special.trailing_zeros() as usize;
        // The remainder changes nothing, and shows the compiler that `to` is within `room`.
        let to = (at - saved) % BLOCK;
        if window[at] != b'\\' {
            progress.read += at + 1;
            progress.written += to;
            return (window[at] == b'"').then_some(true);
        }
        let (width, len) = match syntax::short_escape(window[at + 1]) {
            Some(byte) => {
                room[to] = byte;
                simd.store_front(simd.load_front(&window[at + 2..]), &mut room[to + 1..]);
                special &= !3 << at;
                (2, 1)
            }
            None => {
                let (code_point, width) = syntax::read_escape(&window[at..])?;
                let character = char::from_u32(code_point);
                progress.has_lone_surrogate |= character.is_none();
                let character = character.unwrap_or(char::REPLACEMENT_CHARACTER);
                let len = character.encode_utf8(&mut room[to..]).len();
                simd.store_front(
                    simd.load_front(&window[at + width..]),
                    &mut room[to + len..],
                );
                special &= u64::MAX << width << at;
                (width, len)
            }
        };
        saved += width - len;
        next = (at + width).max(BLOCK);
    }
    progress.read += next;
    progress.written += next - saved;
    Some(false)
}
