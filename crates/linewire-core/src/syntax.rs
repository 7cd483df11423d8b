//! JSON's grammar, a byte at a time: the authority that the block scans are held equal to.

use core::fmt;

/// The deepest nesting of objects and arrays that validation accepts in one value.
pub const MAX_DEPTH: usize = 1024;

/// The byte order mark, which some Windows programs put before their first line.
pub(crate) const BOM: &[u8] = "\u{FEFF}".as_bytes();

/// Why a payload could not be read, and where.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JsonError {
    pub(crate) fault: Fault,
    pub(crate) offset: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(usize)] // Leaves no padding, so that a `Result` of ours moves in whole words.
pub(crate) enum Fault {
    Truncated,
    Unexpected,
    BadString,
    TooDeep,
    NotAnObject,
    NotAnArray,
    RepeatedKey,
}

impl Fault {
    pub(crate) fn at(self, offset: usize) -> JsonError {
        JsonError {
            fault: self,
            offset,
        }
    }
}

impl JsonError {
    /// The error for the byte at `at`, or for its absence.
    #[cold]
    #[doc(hidden)]
    pub fn unexpected(bytes: &[u8], at: usize) -> Self {
        if at < bytes.len() {
            Fault::Unexpected.at(at)
        } else {
            Fault::Truncated.at(bytes.len())
        }
    }

    /// The byte offset of the fault in the text that was read.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Whether the text nests deeper than its reader allows.
    #[doc(hidden)]
    pub fn is_too_deep(&self) -> bool {
        self.fault == Fault::TooDeep
    }

    /// True for text that is malformed or too deep; false for a wrong shape or a repeated key.
    pub fn is_syntax(&self) -> bool {
        !matches!(
            self.fault,
            Fault::NotAnObject | Fault::NotAnArray | Fault::RepeatedKey
        )
    }
}

impl fmt::Display for JsonError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.fault {
            Fault::Truncated => f.write_str("the JSON ends early"),
            Fault::Unexpected => f.write_str("unexpected character in JSON"),
            Fault::BadString => f.write_str("a control character or bad escape in a JSON string"),
            Fault::TooDeep => write!(f, "JSON nested more than {MAX_DEPTH} deep"),
            Fault::NotAnObject => f.write_str("expected an object"),
            Fault::NotAnArray => f.write_str("expected an array"),
            Fault::RepeatedKey => f.write_str("a repeated key"),
        }?;
        write!(f, " at byte {}", self.offset)
    }
}

impl core::error::Error for JsonError {}

/// Whether `byte` is whitespace in JSON.
#[inline(always)]
pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

/// Whether `byte` can follow a value.
#[inline(always)]
pub(crate) fn is_delimiter(byte: u8) -> bool {
    matches!(byte, b',' | b'}' | b']') || is_space(byte)
}

#[inline(always)]
pub(crate) fn skip_spaces(bytes: &[u8], mut at: usize) -> usize {
    while bytes.get(at).is_some_and(|&byte| is_space(byte)) {
        at += 1;
    }
    at
}

/// The end of a run of one or more digits.
#[inline(always)]
fn digits_end(bytes: &[u8], start: usize) -> Result<usize, JsonError> {
    let mut at = start;
    while bytes.get(at).is_some_and(u8::is_ascii_digit) {
        at += 1;
    }
    if at == start {
        Err(JsonError::unexpected(bytes, at))
    } else {
        Ok(at)
    }
}

#[inline(always)]
pub(crate) fn number_end(bytes: &[u8], mut at: usize) -> Result<usize, JsonError> {
    at += usize::from(bytes.get(at) == Some(&b'-'));
    at = if bytes.get(at) == Some(&b'0') {
        at + 1
    } else {
        digits_end(bytes, at)?
    };
    if bytes.get(at) == Some(&b'.') {
        at = digits_end(bytes, at + 1)?;
    }
    if matches!(bytes.get(at), Some(b'e' | b'E')) {
        let sign = usize::from(matches!(bytes.get(at + 1), Some(b'+' | b'-')));
        at = digits_end(bytes, at + 1 + sign)?;
    }
    Ok(at)
}

/// The end of the number or literal at `at`.
#[inline(always)]
pub(crate) fn scalar_end(bytes: &[u8], at: usize) -> Result<usize, JsonError> {
    let rest = bytes.get(at..).unwrap_or_default();
    if matches!(rest, [b'-' | b'0'..=b'9', ..]) {
        return number_end(bytes, at);
    }
    // No short circuits: which literal comes next cannot be predicted.
    let is_false = rest.starts_with(b"false");
    if is_false | rest.starts_with(b"true") | rest.starts_with(b"null") {
        Ok(at + 4 + usize::from(is_false))
    } else {
        Err(bad_literal(rest, at))
    }
}

#[cold]
fn bad_literal(rest: &[u8], at: usize) -> JsonError {
    if ["true", "false", "null"]
        .iter()
        .any(|word| word.as_bytes().starts_with(rest))
    {
        Fault::Truncated.at(at + rest.len())
    } else {
        Fault::Unexpected.at(at)
    }
}

/// The byte that a backslash and `letter` stand for, unless `letter` is `u` or makes no escape.
#[inline(always)]
pub(crate) fn short_escape(letter: u8) -> Option<u8> {
    static MEANINGS: [u8; 256] = {
        let (letters, meanings) = (br#""\/bfnrt"#, b"\"\\/\x08\x0C\n\r\t");
        let (mut table, mut index) = ([0; 256], 0);
        while index < letters.len() {
            table[letters[index] as usize] = meanings[index];
            index += 1;
        }
        table
    };
    Some(MEANINGS[usize::from(letter)]).filter(|&byte| byte != 0)
}

/// The UTF-16 unit of a leading `\uXXXX`.
#[inline(always)]
fn code_unit(bytes: &[u8]) -> Option<u32> {
    let digits: &[u8; 4] = bytes.strip_prefix(b"\\u")?.first_chunk()?;
    digits.iter().try_fold(0, |unit, &digit| {
        Some(unit << 4 | char::from(digit).to_digit(16)?)
    })
}

/// The code point that the escape at the front of `bytes` stands for, and the escape's length.
/// A surrogate pair counts as one escape. A lone surrogate is returned as it is.
#[inline]
pub fn read_escape(bytes: &[u8]) -> Option<(u32, usize)> {
    if let [b'\\', letter, ..] = *bytes
        && let Some(byte) = short_escape(letter)
    {
        return Some((byte.into(), 2));
    }
    let unit = code_unit(bytes)?;
    if (0xD800..0xDC00).contains(&unit)
        && let Some(low @ 0xDC00..0xE000) = code_unit(&bytes[6..])
    {
        return Some((0x10000 + ((unit - 0xD800) << 10) + (low - 0xDC00), 12));
    }
    Some((unit, 6))
}

/// The end of the escape whose backslash is just before `at`, if it is valid.
#[inline(always)]
pub(crate) fn escape_end(bytes: &[u8], at: usize) -> Option<usize> {
    match *bytes.get(at)? {
        b'u' => bytes
            .get(at + 1..at + 5)?
            .iter()
            .all(u8::is_ascii_hexdigit)
            .then_some(at + 5),
        letter => short_escape(letter).map(|_| at + 1),
    }
}

/// The end of the string whose opening quote is at `start`, and whether it has escapes.
pub(crate) fn string_end(bytes: &[u8], start: usize) -> Result<(usize, bool), JsonError> {
    let (mut at, mut has_escapes) = (start + 1, false);
    loop {
        match bytes.get(at) {
            Some(b'"') => return Ok((at + 1, has_escapes)),
            Some(b'\\') => {
                has_escapes = true;
                at = escape_end(bytes, at + 1).ok_or_else(|| bad_escape(bytes, at))?;
            }
            Some(b' '..) => at += 1,
            Some(_) => return Err(Fault::BadString.at(at)),
            None => return Err(Fault::Truncated.at(at)),
        }
    }
}

fn bad_escape(bytes: &[u8], at: usize) -> JsonError {
    match &bytes[at + 1..] {
        [] => Fault::Truncated.at(bytes.len()),
        [b'u', digits @ ..] if digits.iter().all(u8::is_ascii_hexdigit) => {
            Fault::Truncated.at(bytes.len())
        }
        _ => Fault::BadString.at(at),
    }
}

/// The offset after the colon that follows the key at `at`.
fn key_end(bytes: &[u8], at: usize) -> Result<usize, JsonError> {
    if bytes.get(at) != Some(&b'"') {
        return Err(JsonError::unexpected(bytes, at));
    }
    let colon = skip_spaces(bytes, string_end(bytes, at)?.0);
    match bytes.get(colon) {
        Some(b':') => Ok(colon + 1),
        _ => Err(JsonError::unexpected(bytes, colon)),
    }
}

/// The end of the value at `at`, all of which is checked. `max_depth` is at most [`MAX_DEPTH`].
pub(crate) fn value_end(bytes: &[u8], mut at: usize, max_depth: usize) -> Result<usize, JsonError> {
    let closers = &mut [0; MAX_DEPTH][..max_depth];
    let mut depth = 0;
    loop {
        if closers[..depth].last() == Some(&b'}') {
            at = skip_spaces(bytes, key_end(bytes, at)?);
        }
        match bytes.get(at) {
            Some(&opener @ (b'{' | b'[')) => {
                let closer = if opener == b'{' { b'}' } else { b']' };
                *closers.get_mut(depth).ok_or(Fault::TooDeep.at(at))? = closer;
                depth += 1;
                at = skip_spaces(bytes, at + 1);
                if bytes.get(at) != Some(&closer) {
                    continue;
                }
            }
            Some(b'"') => at = string_end(bytes, at)?.0,
            _ => at = scalar_end(bytes, at)?,
        }
        loop {
            let Some(closer) = closers[..depth].last() else {
                return Ok(at);
            };
            at = skip_spaces(bytes, at);
            match bytes.get(at) {
                Some(b',') => break,
                Some(byte) if byte == closer => (at, depth) = (at + 1, depth - 1),
                _ => return Err(JsonError::unexpected(bytes, at)),
            }
        }
        at = skip_spaces(bytes, at + 1);
    }
}
