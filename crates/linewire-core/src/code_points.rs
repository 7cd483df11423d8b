//! Reads a checked string one code point at a time.

use crate::syntax;

#[inline]
pub(crate) fn unquote(token: &str) -> &str {
    &token[1..token.len() - 1]
}

/// Whether `token`, a string with valid escapes, means `text`.
pub(crate) fn token_spells(token: &[u8], text: &str) -> bool {
    const LONGEST_ESCAPE_OF_A_BYTE: usize = 6;
    token.len() - 2 <= text.len().saturating_mul(LONGEST_ESCAPE_OF_A_BYTE)
        && core::str::from_utf8(token)
            .is_ok_and(|token| CodePoints::new(token).eq(text.chars().map(u32::from)))
}

/// What a checked string means, with lone surrogates kept apart.
#[derive(Clone)]
pub(crate) struct CodePoints<'a>(pub(crate) &'a str);

impl<'a> CodePoints<'a> {
    pub(crate) fn new(token: &'a str) -> Self {
        Self(unquote(token))
    }
}

impl Iterator for CodePoints<'_> {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        let (code_point, width) = match self.0.chars().next()? {
            '\\' => syntax::read_escape(self.0.as_bytes())?,
            plain => (plain.into(), plain.len_utf8()),
        };
        self.0 = &self.0[width..];
        Some(code_point)
    }
}
