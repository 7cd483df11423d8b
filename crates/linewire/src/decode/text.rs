//! Reads tokens from JSON that has been validated, so it checks no grammar itself.

use std::mem;

use super::MAX_DEPTH;
use super::source::Token;
use crate::reader::release;

pub(super) struct Text<'a, 't> {
    text: &'t str,
    at: usize,
    depth: usize,
    too_deep: bool,
    lossy: bool,
    /// The decoder's arena, until the first string needs it.
    unused_arena: Option<&'a mut Vec<u8>>,
    /// The arena's free part. No string grows when unescaped, so the text's length is enough.
    arena: &'a mut [u8],
}

impl<'a, 't> Text<'a, 't> {
    #[inline]
    pub(super) fn new(text: &'t str, arena: &'a mut Vec<u8>, lossy: bool) -> Self {
        Self {
            text,
            at: 0,
            depth: 0,
            too_deep: false,
            lossy,
            unused_arena: Some(arena),
            arena: &mut [],
        }
    }

    #[inline]
    pub(super) fn was_too_deep(&self) -> bool {
        self.too_deep
    }

    /// Moves to the next token or closing bracket, and returns its first byte, or 0 at the end.
    pub(super) fn peek(&mut self) -> u8 {
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(b' ' | b'\t' | b'\r' | b'\n' | b',' | b':') => self.at += 1,
                byte => return byte.copied().unwrap_or(0),
            }
        }
    }

    /// Consumes a closing bracket, if one comes next.
    pub(super) fn close(&mut self) -> bool {
        match self.peek() {
            b']' | b'}' => {
                self.at += 1;
                self.depth = self.depth.saturating_sub(1);
                true
            }
            byte => byte == 0,
        }
    }

    fn open(&mut self) {
        self.at += 1;
        self.depth += 1;
        self.too_deep |= self.depth > MAX_DEPTH;
    }

    pub(super) fn next(&mut self) -> Token<'a, 't> {
        match self.peek() {
            b'"' => self.string(),
            b'[' => {
                self.open();
                Token::Array(None)
            }
            b'{' => {
                self.open();
                Token::Object(None)
            }
            _ => match self.atom() {
                "null" => Token::Null,
                "true" => Token::Bool(true),
                "false" => Token::Bool(false),
                text => number(text),
            },
        }
    }

    fn atom(&mut self) -> &'t str {
        let rest = &self.text[self.at..];
        let len = rest
            .bytes()
            .position(|byte| byte <= b' ' || matches!(byte, b',' | b']' | b'}'));
        let atom = &rest[..len.unwrap_or(rest.len())];
        self.at += atom.len();
        atom
    }

    fn skip_token(&mut self) {
        match self.peek() {
            b'[' | b'{' => self.open(),
            b'"' => {
                let bytes = self.text.as_bytes();
                self.at += 1;
                loop {
                    self.at += plain_run(&bytes[self.at..]) + 1;
                    if bytes[self.at - 1] == b'"' {
                        break;
                    }
                    self.at += 1;
                }
            }
            _ => {
                self.atom();
            }
        }
    }

    /// Skips `count` tokens, and the brackets that close among them and after them.
    pub(super) fn skip_tokens(&mut self, count: usize) {
        for _ in 0..count {
            self.skip_token();
            while self.depth > 0 && self.peek() != 0 && self.close() {}
        }
    }

    pub(super) fn skip_value(&mut self) {
        let depth = self.depth;
        self.skip_token();
        while self.depth > depth && self.peek() != 0 {
            if !self.close() {
                self.skip_token();
            }
        }
    }

    pub(super) fn raw_value(&mut self) -> &'a str {
        self.peek();
        let start = self.at;
        self.skip_value();
        let raw = &self.text.as_bytes()[start..self.at];
        self.free_arena()[..raw.len()].copy_from_slice(raw);
        self.keep(raw.len())
    }

    fn string(&mut self) -> Token<'a, 't> {
        let mut rest = &self.text.as_bytes()[self.at + 1..];
        let out = self.free_arena();
        let (mut len, mut damaged) = (0, false);
        loop {
            let run = copy_plain_run(rest, &mut out[len..]);
            len += run;
            if rest[run] == b'"' {
                rest = &rest[run + 1..];
                break;
            }
            let (character, width) = unescape(&rest[run..]);
            damaged |= character.is_none();
            len += character
                .unwrap_or(char::REPLACEMENT_CHARACTER)
                .encode_utf8(&mut out[len..])
                .len();
            rest = &rest[run + width..];
        }
        self.at = self.text.len() - rest.len();
        let text = self.keep(len);
        if damaged && !self.lossy {
            Token::Damaged(text)
        } else {
            Token::Str(text)
        }
    }

    fn free_arena(&mut self) -> &mut [u8] {
        if let Some(arena) = self.unused_arena.take() {
            if arena.len() < self.text.len() {
                // Fresh zeroed memory costs nothing until it is written.
                release(arena);
                *arena = vec![0; self.text.len() + self.text.len() / 4];
            }
            self.arena = arena;
        }
        self.arena
    }

    /// Gives away the first `len` bytes of the arena's free part.
    fn keep(&mut self, len: usize) -> &'a str {
        let (kept, free) = mem::take(&mut self.arena).split_at_mut(len);
        self.arena = free;
        simdutf8::basic::from_utf8(kept).expect("only whole characters are put in the arena")
    }
}

/// The number of bytes before the next quote or backslash.
fn plain_run(bytes: &[u8]) -> usize {
    memchr::memchr2(b'"', b'\\', bytes).expect("a validated string has its closing quote")
}

/// Copies the [`plain_run`] of `bytes`, and perhaps a little more, and returns its length. Between
/// the escapes of source code, whole words are quicker than a call to search and one to copy.
#[inline]
fn copy_plain_run(bytes: &[u8], out: &mut [u8]) -> usize {
    const WORDS: usize = 8;
    let splat = |byte| u64::from_le_bytes([byte; 8]);
    let words = bytes.as_chunks::<8>().0.iter().zip(out.as_chunks_mut().0);
    for (index, (word, room)) in words.take(WORDS).enumerate() {
        *room = *word;
        // The lowest byte that is marked is the first that equals `byte`.
        let marks = |byte| {
            let difference = u64::from_le_bytes(*word) ^ splat(byte);
            difference.wrapping_sub(splat(1)) & !difference & splat(0x80)
        };
        let stops = marks(b'"') | marks(b'\\');
        if stops != 0 {
            return 8 * index + stops.trailing_zeros() as usize / 8;
        }
    }
    let run = plain_run(bytes);
    out[..run].copy_from_slice(&bytes[..run]);
    run
}

/// Reads the escape at the front of `bytes`: its character, or `None` for a lone surrogate, and
/// its width.
fn unescape(bytes: &[u8]) -> (Option<char>, usize) {
    let character = match bytes[1] {
        b'b' => '\x08',
        b'f' => '\x0C',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        b'u' => {
            let units = [bytes, &bytes[6..]].into_iter().map_while(code_unit);
            let character = char::decode_utf16(units).next().and_then(Result::ok);
            return (character, 6 * character.map_or(1, char::len_utf16));
        }
        other => char::from(other),
    };
    (Some(character), 2)
}

fn code_unit(bytes: &[u8]) -> Option<u16> {
    let digits = bytes.strip_prefix(b"\\u")?.get(..4)?;
    digits.iter().try_fold(0, |unit, &digit| {
        Some(unit << 4 | char::from(digit).to_digit(16)? as u16)
    })
}

/// Reads a JSON number.
pub(super) fn number<'a>(text: &str) -> Token<'a, '_> {
    if text == "-0" || text.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E')) {
        let value = text.parse().ok().filter(|value: &f64| value.is_finite());
        value.map_or(Token::HugeNumber(text), Token::Float)
    } else if text.starts_with('-') {
        text.parse().map_or(Token::BigInteger(text), Token::Signed)
    } else {
        text.parse()
            .map_or(Token::BigInteger(text), Token::Unsigned)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copying_by_words_finds_the_plain_run() {
        for filler in (0..=u8::MAX).filter(|byte| !b"\"\\".contains(byte)) {
            for (run, stop, slack) in (0..80).flat_map(|run| [(run, b'"', 0), (run, b'\\', 9)]) {
                let bytes = [vec![filler; run], vec![stop], vec![b'#'; slack]].concat();
                let mut out = vec![!filler; run + slack];
                assert_eq!(copy_plain_run(&bytes, &mut out), plain_run(&bytes));
                assert_eq!(out[..run], bytes[..run]);
            }
        }
    }
}
