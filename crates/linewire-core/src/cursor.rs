//! Walks one level of an object or array: checks that level's grammar and skips what is nested.

use crate::code_points::token_spells;
use crate::scan::skip::Skip;
use crate::scan::{grammar, string};
use crate::simd::{Kernel, Simd, Task};
use crate::syntax::{self, Fault, JsonError, MAX_DEPTH};

/// The scans that a walk needs, from inside a kernel or by a call into one.
pub(crate) trait Scanner: Copy {
    fn string_end(self, bytes: &[u8], start: usize) -> Option<(usize, bool)>;

    /// The length of what follows an opening bracket, with the bracket that closes it.
    fn skip_inside(self, inside: &[u8]) -> Option<usize>;
}

impl<S: Simd> Scanner for S {
    #[inline(always)]
    fn string_end(self, bytes: &[u8], start: usize) -> Option<(usize, bool)> {
        string::checked_end(self, bytes, start)
    }

    #[inline(always)]
    fn skip_inside(self, inside: &[u8]) -> Option<usize> {
        Skip::container().advance(self, inside, &mut ())
    }
}

impl Scanner for Kernel {
    fn string_end(self, bytes: &[u8], start: usize) -> Option<(usize, bool)> {
        self.run(StringEnd(bytes, start))
    }

    fn skip_inside(self, inside: &[u8]) -> Option<usize> {
        Skip::container().resume(self, inside)
    }
}

struct StringEnd<'a>(&'a [u8], usize);

impl Task for StringEnd<'_> {
    type Output = Option<(usize, bool)>;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Self::Output {
        simd.string_end(self.0, self.1)
    }
}

struct ContainerLen<'a>(&'a [u8]);

impl Task for ContainerLen<'_> {
    type Output = Option<usize>;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Option<usize> {
        grammar::container_len(simd, self.0, &mut ())
    }
}

/// Checks all of the value that starts at `start`, and returns the offset after it.
///
/// # Errors
/// If it is malformed, or nests deeper than `max_depth`, which is at most [`MAX_DEPTH`].
pub fn checked_end(
    kernel: Kernel,
    bytes: &[u8],
    start: usize,
    max_depth: usize,
) -> Result<usize, JsonError> {
    if !matches!(bytes.get(start), Some(b'{' | b'[')) {
        return Ok(Cursor::new(bytes, start).value(kernel)?.end);
    }
    if max_depth >= grammar::MAX_DEPTH
        && let Some(len) = kernel.run(ContainerLen(&bytes[start..]))
    {
        return Ok(start + len);
    }
    syntax::value_end(bytes, start, max_depth)
}

/// Checks that `bytes` are exactly one value.
pub(crate) fn validate(kernel: Kernel, bytes: &[u8]) -> Result<(), JsonError> {
    Cursor::new(bytes, checked_end(kernel, bytes, 0, MAX_DEPTH)?).finish()
}

/// What has been checked of a value, so that nothing is checked twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(usize)] // See `Choice`.
pub(crate) enum Known {
    Nothing,
    Valid,
    PlainString,
    EscapedString,
}

/// Where a key or a value lies, and what the walk learned of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub(crate) start: usize,
    pub(crate) end: usize,
    pub(crate) known: Known,
}

impl Token {
    #[inline(always)]
    pub(crate) fn bytes(self, source: &[u8]) -> &[u8] {
        &source[self.start..self.end]
    }

    /// Whether this is a string that means `text`.
    #[inline(always)]
    pub(crate) fn spells(self, source: &[u8], text: &str) -> bool {
        match self.known {
            Known::PlainString => {
                self.end - self.start == text.len() + 2
                    && source[self.start + 1..self.end - 1] == *text.as_bytes()
            }
            Known::EscapedString => token_spells(self.bytes(source), text),
            Known::Nothing | Known::Valid => false,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cursor<'a> {
    bytes: &'a [u8],
    pub(crate) at: usize,
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub(crate) fn new(bytes: &'a [u8], at: usize) -> Self {
        Self { bytes, at }
    }

    #[inline(always)]
    pub(crate) fn source(&self) -> &'a [u8] {
        self.bytes
    }

    /// Moves to the next byte that is no whitespace, and returns it.
    #[inline(always)]
    pub(crate) fn peek(&mut self) -> Option<u8> {
        loop {
            let byte = *self.bytes.get(self.at)?;
            if byte > b' ' || !syntax::is_space(byte) {
                return Some(byte);
            }
            self.at += 1;
        }
    }

    #[inline(always)]
    pub(crate) fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        if found {
            self.at += 1;
        }
        found
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8) -> Result<(), JsonError> {
        if self.eat(byte) {
            Ok(())
        } else {
            Err(JsonError::unexpected(self.bytes, self.at))
        }
    }

    /// After a value: whether a comma follows, as against `closer`.
    #[inline(always)]
    pub(crate) fn has_more(&mut self, closer: u8) -> Result<bool, JsonError> {
        if self.eat(b',') {
            return Ok(true);
        }
        self.expect(closer).map(|()| false)
    }

    /// Checks that only whitespace is left.
    #[inline(always)]
    pub(crate) fn finish(&mut self) -> Result<(), JsonError> {
        match self.peek() {
            None => Ok(()),
            Some(_) => Err(Fault::Unexpected.at(self.at)),
        }
    }

    /// Reads a key and its colon.
    #[inline(always)]
    pub(crate) fn key(&mut self, scanner: impl Scanner) -> Result<Token, JsonError> {
        if self.peek() != Some(b'"') {
            return Err(JsonError::unexpected(self.bytes, self.at));
        }
        let key = self.string(scanner)?;
        self.expect(b':')?;
        Ok(key)
    }

    #[inline(always)]
    pub(crate) fn value(&mut self, scanner: impl Scanner) -> Result<Token, JsonError> {
        match self.peek() {
            Some(b'"') => self.string(scanner),
            Some(b'{' | b'[') => match scanner.skip_inside(&self.bytes[self.at + 1..]) {
                Some(len) => Ok(self.take(self.at + 1 + len, Known::Nothing)),
                None => Err(Fault::Truncated.at(self.bytes.len())),
            },
            _ => Ok(self.take(syntax::scalar_end(self.bytes, self.at)?, Known::Valid)),
        }
    }

    /// Takes a short string with no escapes, if one comes next. That is quicker than a scan.
    /// `text` is the source.
    #[inline(always)]
    pub(crate) fn short_string(&mut self, text: &str) -> Option<Token> {
        if self.bytes.get(self.at) != Some(&b'"') {
            return None;
        }
        let inside = string::tiny_string(text, self.at)?;
        Some(self.take(self.at + inside.len() + 2, Known::PlainString))
    }

    /// As [`key`](Self::key), with a try at a short one first.
    #[inline(always)]
    pub(crate) fn likely_short_key(
        &mut self,
        text: &str,
        scanner: impl Scanner,
    ) -> Result<Token, JsonError> {
        match self.short_string(text) {
            Some(key) => self.expect(b':').map(|()| key),
            None => self.key(scanner),
        }
    }

    #[inline(always)]
    fn string(&mut self, scanner: impl Scanner) -> Result<Token, JsonError> {
        let (end, has_escapes) = match scanner.string_end(self.bytes, self.at) {
            Some(found) => found,
            None => syntax::string_end(self.bytes, self.at)?,
        };
        let known = if has_escapes {
            Known::EscapedString
        } else {
            Known::PlainString
        };
        Ok(self.take(end, known))
    }

    #[inline(always)]
    fn take(&mut self, end: usize, known: Known) -> Token {
        let start = core::mem::replace(&mut self.at, end);
        Token { start, end, known }
    }
}
