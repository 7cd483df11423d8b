//! Checks and reads a payload's tokens, front to back.
//!
//! The first fault in the grammar is kept, and moves the reader to the end of the text. So every
//! later read fails too, and the fault is reported even if a type has swallowed its error.

use linewire_core::internal::{self, Numeral};
use linewire_core::{JsonError, Raw};
use serde::de::{Error as _, Expected, Unexpected};

use super::arena::Arena;
use super::error::{DecodeError, MAX_DEPTH, Result};
use super::number;
use super::repeats::SeenKeys;

/// A string that has been read. `'a` is the decoded value's lifetime, and `'t` the payload's.
#[derive(Clone, Copy)]
pub(super) enum Text<'a, 't> {
    /// It has no escapes, and lies in the payload.
    Plain(&'t str),
    /// It lies in the arena.
    Unescaped(&'a str),
    /// As `Unescaped`, with lone surrogates replaced, which the user has not allowed.
    Damaged(&'a str),
}

impl Text<'_, '_> {
    /// The text, even if it is damaged.
    #[inline(always)]
    pub(super) fn lossy(&self) -> &str {
        match *self {
            Self::Plain(text) => text,
            Self::Unescaped(text) | Self::Damaged(text) => text,
        }
    }

    #[inline(always)]
    pub(super) fn exact(&self) -> Result<&str> {
        match self {
            Self::Damaged(_) => Err(DecodeError::lone_surrogate()),
            _ => Ok(self.lossy()),
        }
    }
}

pub(super) struct Reader<'a, 't> {
    payload: Raw<'t>,
    /// The payload's text again, if it lives as long as the decoded value.
    lasting: Option<&'a str>,
    at: usize,
    depth: usize,
    fault: Option<DecodeError>,
    pub(super) arena: Arena<'a>,
    pub(super) keys: &'a mut SeenKeys,
    lossy: bool,
    /// Whether a number such as `3.0` went to a type that takes any value.
    pub(super) saw_whole_float: bool,
    /// Whether such a number is handed over as an integer.
    pub(super) prefers_integers: bool,
    /// How many numbers past the range of `f32` serde has copied, and after how many of them the
    /// others are [marked](super::narrowing).
    pub(super) large_floats: u32,
    pub(super) unmarked_floats: u32,
}

impl<'a, 't> Reader<'a, 't> {
    #[inline]
    pub(super) fn new(
        payload: Raw<'t>,
        lasting: Option<&'a str>,
        arena: Arena<'a>,
        keys: &'a mut SeenKeys,
        lossy: bool,
    ) -> Self {
        Self {
            payload,
            lasting,
            at: 0,
            depth: 0,
            fault: None,
            arena,
            keys,
            lossy,
            saw_whole_float: false,
            prefers_integers: false,
            large_floats: 0,
            unmarked_floats: u32::MAX,
        }
    }

    /// Goes back to the start.
    #[cold]
    pub(super) fn restart(&mut self) {
        (self.at, self.large_floats) = (0, 0);
    }

    #[inline(always)]
    fn bytes(&self) -> &'t [u8] {
        self.payload.text().as_bytes()
    }

    #[inline(always)]
    pub(super) fn offset(&self) -> usize {
        self.at
    }

    /// Whether no object or array is open.
    #[inline]
    pub(super) fn is_at_top(&self) -> bool {
        self.depth == 0
    }

    /// Moves to the next byte that is no whitespace and returns it, or 0 at the end.
    #[inline(always)]
    pub(super) fn peek(&mut self) -> u8 {
        match self.bytes().get(self.at) {
            Some(&byte) if byte > b' ' => byte,
            _ => self.peek_past_spaces(),
        }
    }

    #[inline(never)]
    fn peek_past_spaces(&mut self) -> u8 {
        let rest = &self.bytes()[self.at..];
        self.at += rest
            .iter()
            .take_while(|&&byte| internal::is_space(byte))
            .count();
        self.bytes().get(self.at).copied().unwrap_or(0)
    }

    #[cold]
    fn fail(&mut self, fault: DecodeError) -> DecodeError {
        self.at = self.bytes().len();
        self.fault.get_or_insert(fault).clone()
    }

    #[cold]
    fn malformed(&mut self, cause: JsonError) -> DecodeError {
        self.fail(DecodeError::malformed(cause))
    }

    #[cold]
    #[inline(never)]
    fn unexpected(&mut self) -> DecodeError {
        self.malformed(JsonError::unexpected(self.bytes(), self.at))
    }

    /// Checks that nothing is left, and that there has been no fault.
    #[inline]
    pub(super) fn finish(&mut self) -> Result<()> {
        if self.at < self.bytes().len() {
            self.peek();
            return Err(self.unexpected());
        }
        self.fault.take().map_or(Ok(()), Err)
    }

    /// Lends the next value to `read`, and skips it if `read` does not touch it.
    #[inline(always)]
    pub(super) fn value<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.peek();
        let start = self.at;
        let value = read(self);
        if self.at == start {
            // A fault is kept, and ends the next read.
            let _ = self.skip();
        }
        value.map_err(|error| self.locate(error, start))
    }

    #[cold]
    fn locate(&self, error: DecodeError, start: usize) -> DecodeError {
        let text = self.payload.text().get(start..self.at).unwrap_or_default();
        error.located_in(Raw::new(text, self.payload.kernel()))
    }

    /// Checks the next value, and returns its text.
    #[inline(never)]
    pub(super) fn skip(&mut self) -> Result<&'t str> {
        self.peek();
        let start = self.at;
        let end = internal::checked_end(
            self.payload.kernel(),
            self.bytes(),
            start,
            MAX_DEPTH - self.depth,
        );
        self.at = end.map_err(|cause| self.malformed(cause))?;
        Ok(&self.payload.text()[start..self.at])
    }

    /// Skips a value of the wrong type, and returns the error for it.
    #[cold]
    #[inline(never)]
    pub(super) fn mismatch(&mut self, expected: &dyn Expected) -> DecodeError {
        let wrong = |found: Unexpected<'_>| DecodeError::invalid_type(found, expected);
        let error = match self.peek() {
            b'"' => self
                .string()
                .map(|text| wrong(Unexpected::Str(text.lossy()))),
            b'[' => self.skip().map(|_| wrong(Unexpected::Seq)),
            b'{' => self.skip().map(|_| wrong(Unexpected::Map)),
            b'n' => self.skip().map(|_| wrong(Unexpected::Unit)),
            letter @ (b't' | b'f') => self.skip().map(|_| wrong(Unexpected::Bool(letter == b't'))),
            _ => self.number().map(|number| wrong(number::describe(number))),
        };
        error.unwrap_or_else(|fault| fault).located()
    }

    /// Reads `word`, which is `null`, `true` or `false`.
    #[inline(always)]
    pub(super) fn literal(&mut self, word: &str) -> Result<()> {
        if self.bytes()[self.at..].starts_with(word.as_bytes()) {
            self.at += word.len();
            Ok(())
        } else {
            self.skip().map(drop)
        }
    }

    pub(super) fn number(&mut self) -> Result<Numeral<'t>> {
        let number = Numeral::read(self.bytes(), self.at).map_err(|cause| self.malformed(cause))?;
        self.at += number.width();
        Ok(number)
    }

    /// Reads the next value if it is a number that `convert` takes, and else leaves it.
    #[inline(never)]
    pub(super) fn number_as<T>(
        &mut self,
        convert: impl FnOnce(Numeral<'t>) -> Option<T>,
    ) -> Option<T> {
        let number = Numeral::read_usual(self.bytes().get(self.at..)?)?;
        let value = convert(number)?;
        self.at += number.width();
        Some(value)
    }

    /// Reads the string whose opening quote comes next.
    #[inline(always)]
    pub(super) fn string(&mut self) -> Result<Text<'a, 't>> {
        match internal::tiny_string(self.payload.text(), self.at) {
            Some(text) => Ok(self.take_plain(text)),
            None => self.any_string(),
        }
    }

    #[inline(always)]
    fn take_plain(&mut self, text: &'t str) -> Text<'a, 't> {
        self.at += text.len() + 2;
        Text::Plain(text)
    }

    #[inline(never)]
    fn any_string(&mut self) -> Result<Text<'a, 't>> {
        match internal::plain_string(self.payload.kernel(), self.payload.text(), self.at) {
            Some(text) => Ok(self.take_plain(text)),
            None => self.escaped_string(),
        }
    }

    #[inline(never)]
    fn escaped_string(&mut self) -> Result<Text<'a, 't>> {
        let string = internal::unescape(
            self.payload.kernel(),
            self.payload.text(),
            self.at,
            self.arena.take(),
        );
        let string = string.map_err(|cause| self.malformed(cause))?;
        self.arena.give_back(string.unused);
        self.at = string.end;
        Ok(if string.has_lone_surrogate && !self.lossy {
            Text::Damaged(string.text)
        } else {
            Text::Unescaped(string.text)
        })
    }

    /// `text`, for as long as the decoded value lives.
    #[inline]
    pub(super) fn lend(&mut self, text: Text<'a, 't>) -> Result<&'a str> {
        match (text, self.lasting) {
            (Text::Plain(text), Some(lasting)) => {
                let start = text.as_ptr().addr() - lasting.as_ptr().addr();
                Ok(&lasting[start..start + text.len()])
            }
            (Text::Plain(text), None) => Ok(self.arena.copy(text)),
            (Text::Unescaped(text), _) => Ok(text),
            (Text::Damaged(_), _) => Err(DecodeError::lone_surrogate()),
        }
    }

    /// Reads a key and its colon.
    #[inline(always)]
    pub(super) fn key(&mut self) -> Result<Text<'a, 't>> {
        if self.peek() != b'"' {
            return Err(self.unexpected());
        }
        let key = self.string()?;
        if self.peek() != b':' {
            return Err(self.unexpected());
        }
        self.at += 1;
        Ok(key)
    }

    /// Refuses a key that stands twice among the [`keys`](Self::keys) from index `first` on.
    pub(super) fn refuse_repeats(&mut self, first: usize) -> Result<()> {
        match self.keys.repeated(first, self.payload) {
            Some(key) => Err(DecodeError::repeated_key(key.chars())),
            None => Ok(()),
        }
    }

    /// Reads the opening bracket that comes next.
    #[inline(always)]
    pub(super) fn open(&mut self) -> Result<()> {
        if self.depth == MAX_DEPTH {
            return Err(self.fail(DecodeError::too_deep()));
        }
        self.depth += 1;
        self.at += 1;
        Ok(())
    }

    /// Whether the open container has another entry. If not, reads its `closer`.
    #[inline(always)]
    pub(super) fn has_entry(&mut self, is_first: bool, closer: u8) -> Result<bool> {
        let byte = self.peek();
        if byte == b',' && !is_first {
            self.at += 1;
            Ok(true)
        } else if byte == closer {
            self.at += 1;
            self.depth -= 1;
            Ok(false)
        } else if is_first {
            Ok(true)
        } else {
            Err(self.unexpected())
        }
    }
}
