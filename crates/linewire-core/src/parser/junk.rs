//! Names the likely cause of a line that does not start as a message.

use super::envelope::starts_as_message;
use super::settings::Parser;
use crate::cursor::Cursor;
use crate::scan::utf8;
use crate::{Cause, Intent, Invalid, Kernel};

/// How many braces of a line are tried as the start of a message, which keeps the time linear.
const MOST_TRIES: usize = 8;

/// Replaces a syntax error with a more helpful cause, if there is one. The line's content begins
/// at `start`.
#[cold]
pub(super) fn explain<'a>(
    parser: Parser,
    line: &'a [u8],
    start: usize,
    invalid: Invalid<'a>,
) -> Invalid<'a> {
    let cursor = Cursor::new(line, start);
    if !invalid.cause.is_syntax() || invalid.intent != Intent::Unknown || starts_as_message(cursor)
    {
        return invalid;
    }
    let content = line[start..].trim_ascii_end();
    if is_utf16(line) {
        return Cause::Utf16.at(0);
    }
    if is_header(content) {
        return Cause::ContentLength.at(start);
    }
    if is_pretty_printed(parser.kernel, content) {
        return Cause::PrettyPrinted.at(start);
    }
    if let Some(glued) = glued_message(parser, line, start) {
        return glued;
    }
    if let Err(offset) = utf8::check(parser.kernel, line) {
        return Cause::InvalidUtf8.at(offset);
    }
    let mut cursor = cursor;
    match line[start] {
        b'{' | b'[' if matches!(invalid.cause, Cause::Torn | Cause::TooDeep) => invalid,
        b'{' | b'[' => Cause::NotJson.at(start),
        _ if cursor.value(parser.kernel).is_ok() && cursor.finish().is_ok() => {
            Cause::NotAnObject.at(start)
        }
        _ => Cause::NotJson.at(start),
    }
}

fn is_utf16(line: &[u8]) -> bool {
    matches!(
        line,
        [0xFF, 0xFE, ..]
            | [0xFE, 0xFF, ..]
            | [1..0x80, 0, 1..0x80, 0, ..]
            | [0, 1..0x80, 0, 1..0x80, ..]
            | [b'{' | b'[', 0, ..]
            | [0, b'{' | b'[', 0, ..]
    )
}

fn is_header(content: &[u8]) -> bool {
    ["content-length:", "content-type:"].iter().any(|name| {
        content
            .get(..name.len())
            .is_some_and(|front| front.eq_ignore_ascii_case(name.as_bytes()))
    })
}

/// Whether this is a lone bracket, or starts with a key.
fn is_pretty_printed(kernel: Kernel, content: &[u8]) -> bool {
    matches!(content, [b'{' | b'[' | b'}' | b']'] | [b'}' | b']', b','])
        || Cursor::new(content, 0).key(kernel).is_ok()
}

fn glued_message(parser: Parser, line: &[u8], start: usize) -> Option<Invalid<'static>> {
    let braces = memchr::memchr_iter(b'{', line).filter(|&at| at > start);
    braces.take(MOST_TRIES).find_map(|at| {
        let message = parser.message(Cursor::new(&line[at..], 0)).ok()?;
        // No id: a log line that quotes a message must not end the call that it names.
        let intent = if message.method().is_some() {
            Intent::Unknown
        } else {
            Intent::Response
        };
        Some(Invalid {
            intent,
            ..Cause::TextBefore.at(at)
        })
    })
}
