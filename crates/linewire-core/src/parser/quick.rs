//! The fast path: one pass over a sound message with no whitespace or surprise at its top level.

#![allow(unsafe_code)]

use super::frame::Frame;
use super::settings::Parser;
use crate::cursor::Known;
use crate::scan::skip::Skip;
use crate::scan::utf8::{self, Utf8};
use crate::scan::{grammar, skip, string};
use crate::simd::{BLOCK, Simd, Task};
use crate::{Id, Invalid, JsonStr, Kernel, Message, Raw, syntax};

impl Parser {
    /// Parses one line. A byte order mark before it and whitespace around it are ignored.
    ///
    /// # Errors
    /// If the line is neither blank, a message nor a batch.
    #[inline]
    pub fn parse<'a>(&self, line: &'a [u8]) -> Result<Frame<'a>, Invalid<'a>> {
        if self.strict {
            self.kernel.run(Parse::<STRICT>(*self, line))
        } else if (BLOCK..=LONGEST_SHORT).contains(&line.len()) {
            self.kernel.run(Parse::<SHORT>(*self, line))
        } else {
            self.kernel.run(Parse::<LAZY>(*self, line))
        }
    }

    #[inline(never)]
    fn parse_lazily<'a>(self, line: &'a [u8]) -> Result<Frame<'a>, Invalid<'a>> {
        self.kernel.run(Parse::<LAZY>(self, line))
    }
}

/// The ways to cross a payload: check all of it, count its brackets, or confirm a guess at its end.
const STRICT: u8 = 0;
const LAZY: u8 = 1;
const SHORT: u8 = 2;

/// In a longer line, it pays to cross long strings in strides.
const LONGEST_SHORT: usize = 6 * BLOCK;

struct Parse<'a, const WAY: u8>(Parser, &'a [u8]);

impl<'a, const WAY: u8> Task for Parse<'a, WAY> {
    type Output = Result<Frame<'a>, Invalid<'a>>;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let Self(parser, line) = self;
        match message::<S, WAY>(simd, parser.kernel, line) {
            Some(message) => Ok(Frame::Message(message)),
            None if WAY == SHORT => parser.parse_lazily(line),
            None => parser.walk(line),
        }
    }
}

#[derive(Clone, Copy)]
enum Role {
    Params,
    Result,
    Error,
}

#[inline(always)]
fn message<S: Simd, const WAY: u8>(simd: S, kernel: Kernel, line: &[u8]) -> Option<Message<'_>> {
    let mut rest = line.strip_prefix(b"{")?;
    let (mut has_version, mut id, mut method, mut payload) = (false, None, None, None);
    loop {
        match *rest.get(1)? {
            b'j' if !has_version => {
                rest = rest.strip_prefix(br#""jsonrpc":"2.0""#)?;
                has_version = true;
            }
            b'i' if id.is_none() => {
                rest = rest.strip_prefix(br#""id":"#)?;
                id = Some(take_id(simd, &mut rest)?);
            }
            b'm' if method.is_none() => {
                rest = rest.strip_prefix(br#""method":"#)?;
                method = Some(take_simple_string(simd, &mut rest)?);
            }
            letter if payload.is_none() => {
                let role;
                (role, rest) = match letter {
                    b'p' => (Role::Params, rest.strip_prefix(br#""params":"#)?),
                    b'r' => (Role::Result, rest.strip_prefix(br#""result":"#)?),
                    _ => (Role::Error, rest.strip_prefix(br#""error":"#)?),
                };
                payload = Some((
                    role,
                    if WAY == SHORT {
                        take_guessed_container(simd, kernel, line, &mut rest)?
                    } else {
                        take_container::<S, WAY>(simd, &mut rest)?
                    },
                ));
            }
            _ => return None,
        }
        match rest {
            [b',', after @ ..] => rest = after,
            [b'}'] | [b'}', b'\r'] if has_version => break,
            _ => return None,
        }
    }

    let known = if WAY == STRICT {
        Known::Valid
    } else {
        Known::Nothing
    };
    let raw = |text| Raw::known(text, kernel, known);
    let method = method.map(|text| JsonStr::new(Raw::known(text, kernel, Known::PlainString)));
    let id = id.map(Id::from_token);
    Some(match (method, payload) {
        (Some(method), None | Some((Role::Params, _))) => {
            let params = payload.map(|(_, text)| raw(text));
            match id {
                Some(id) => Message::Request { id, method, params },
                None => Message::Notification { method, params },
            }
        }
        (None, Some((Role::Result, text))) => Message::Result {
            id: id?,
            result: raw(text),
        },
        (None, Some((Role::Error, text))) => Message::Error {
            id,
            error: raw(text),
        },
        _ => return None,
    })
}

#[inline(always)]
fn take_simple_string<'a, S: Simd>(simd: S, rest: &mut &'a [u8]) -> Option<&'a str> {
    let token = rest.split_off(..string::simple_len(simd, rest)?)?;
    // SAFETY: `simple_len` admits only ASCII.
    Some(unsafe { core::str::from_utf8_unchecked(token) })
}

#[inline(always)]
fn take_id<'a, S: Simd>(simd: S, rest: &mut &'a [u8]) -> Option<&'a str> {
    if rest.first() == Some(&b'"') {
        return take_simple_string(simd, rest);
    }
    let token = rest.split_off(..syntax::number_end(rest, 0).ok()?)?;
    // SAFETY: a number is ASCII.
    Some(unsafe { core::str::from_utf8_unchecked(token) })
}

#[inline(always)]
fn take_container<'a, S: Simd, const WAY: u8>(simd: S, rest: &mut &'a [u8]) -> Option<&'a str> {
    let [b'{' | b'[', inside @ ..] = *rest else {
        return None;
    };
    let mut utf8 = Utf8::new(simd);
    let len = if WAY == STRICT {
        grammar::container_len(simd, rest, &mut utf8)?
    } else {
        1 + Skip::container().advance(simd, inside, &mut utf8)?
    };
    let token = rest.split_off(..len)?;
    // SAFETY: `utf8` has seen all that follows the opening bracket, up to the closing one.
    utf8.accepts(token)
        .then(|| unsafe { core::str::from_utf8_unchecked(token) })
}

/// In nearly every message, the payload ends at the last closing bracket but one. `rest` is an end
/// of `line`.
///
/// ```text
/// line      …"params":{"a":[1]},"id":7}
/// closing   .................11.......1
/// guess     ..................1........
/// ```
#[inline(always)]
fn take_guessed_container<'a, S: Simd>(
    simd: S,
    kernel: Kernel,
    line: &'a [u8],
    rest: &mut &'a [u8],
) -> Option<&'a str> {
    let [b'{' | b'[', ..] = *rest else {
        return None;
    };
    let start = line.len() - rest.len();
    let (_, closing) = skip::brackets(simd, simd.load(line.last_chunk()?));
    let last = line.len() - BLOCK + (closing & u64::MAX >> 1).checked_ilog2()? as usize;
    let token = rest.split_off(..last.checked_sub(start + 1)? + 2)?;
    match skip::ends_at(simd, line, start + 1, last) {
        // SAFETY: ASCII is UTF-8.
        (true, true) => Some(unsafe { core::str::from_utf8_unchecked(token) }),
        (true, false) => utf8::check(kernel, token).ok(),
        (false, _) => None,
    }
}
