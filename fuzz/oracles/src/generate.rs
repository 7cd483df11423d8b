//! Writes valid JSON that is hard on a block scanner: long runs, escapes and odd spellings.

use std::fmt::Write;

use crate::choices::Choices;

/// Several of these are equal in value, and several are neighbours that must not be.
#[rustfmt::skip]
const NUMBERS: &[&str] = &[
    "1", "0", "-0", "-1", "1.0", "10e-1", "0.1E+1", "0e99", "100", "1e2", "1.5", "15e-1", "-1.50",
    "9007199254740992", "9007199254740993", "18446744073709551615", "18446744073709551616",
    "1.8446744073709551616e19", "-9223372036854775808", "-9223372036854775809", "1e400", "10e399",
    "1e-400", "1e999999999999999999999999999999999999999999",
];

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "a", "1", "id", r"\u0061", r"\\", r#"\""#, r"\/", "/", r"\n", r"\r", r"\t", r"\b", r"\f",
    r"\u0000", r"\uD83D", r"\ude00", "\u{1F600}", "é", "語", "\u{2028}", "\u{7F}", "\u{FFFD}",
    "{", "}", "[", "]", ",", ":", " ", r#"\"id\":1}"#,
];

const KEYS: &[&str] = &["a", "b", "id", "method", r"\u0061", "text", "list", "kind"];

pub(crate) fn number(choices: &mut Choices<'_>, out: &mut String) {
    if !choices.one_in(4) {
        return out.push_str(choices.pick(NUMBERS));
    }
    let whole = i64::from_le_bytes(choices.bytes()) >> choices.below(64);
    write!(out, "{whole}").unwrap();
    if choices.one_in(2) {
        write!(out, ".{:02}", choices.byte()).unwrap();
    }
    if choices.one_in(2) {
        write!(out, "e{}", choices.byte() as i8).unwrap();
    }
}

pub(crate) fn string(choices: &mut Choices<'_>, out: &mut String) {
    out.push('"');
    for _ in 0..choices.below(6) {
        let fragment = choices.pick(FRAGMENTS);
        let count = if choices.one_in(4) {
            choices.below(140)
        } else {
            1
        };
        out.push_str(&fragment.repeat(count));
    }
    out.push('"');
}

pub(crate) fn id(choices: &mut Choices<'_>, out: &mut String) {
    if choices.one_in(3) {
        string(choices, out);
    } else {
        number(choices, out);
    }
}

pub(crate) fn space(choices: &mut Choices<'_>, out: &mut String) {
    match choices.below(32) {
        ..30 => {}
        30 => out.push(choices.pick(&[' ', '\t', '\r', '\n'])),
        _ => out.push_str(&" ".repeat(choices.below(140))),
    }
}

/// A value that branches at most `depth` times.
pub(crate) fn value(choices: &mut Choices<'_>, depth: usize, out: &mut String) {
    match choices.below(8) {
        0 => out.push_str(choices.pick(&["null", "true", "false"])),
        1 => number(choices, out),
        4.. if depth > 0 => container(choices, depth - 1, out),
        _ => string(choices, out),
    }
}

pub(crate) fn container(choices: &mut Choices<'_>, depth: usize, out: &mut String) {
    let is_object = choices.one_in(2);
    if choices.one_in(32) {
        // Around each depth at which some layer changes its method or gives up.
        let levels = choices.pick(&[1, 60, 124, 1020]) + choices.below(8);
        out.push_str(&if is_object { r#"{"a":"# } else { "[" }.repeat(levels));
        value(choices, 0, out);
        return out.push_str(&if is_object { "}" } else { "]" }.repeat(levels));
    }
    out.push(if is_object { '{' } else { '[' });
    for index in 0..choices.below(5) {
        if index > 0 {
            out.push(',');
        }
        space(choices, out);
        if is_object {
            key(choices, out);
            space(choices, out);
            out.push(':');
        }
        value(choices, depth, out);
    }
    space(choices, out);
    out.push(if is_object { '}' } else { ']' });
}

fn key(choices: &mut Choices<'_>, out: &mut String) {
    if choices.one_in(4) {
        string(choices, out);
    } else {
        write!(out, "\"{}\"", choices.pick(KEYS)).unwrap();
    }
}

/// An object that is usually a sound message, with its members in any order.
pub(crate) fn message(choices: &mut Choices<'_>, out: &mut String) {
    const SHAPES: &[&[&str]] = &[
        &["jsonrpc", "id", "method", "params"],
        &["jsonrpc", "id", "result"],
        &["jsonrpc", "method", "params"],
        &["jsonrpc", "id", "method"],
        &["jsonrpc", "id", "error"],
        &["jsonrpc", "error"],
    ];
    let mut names = choices.pick(SHAPES).to_vec();
    if choices.one_in(8) {
        names.push(choices.pick(&["other", r"\u0069d", "method", "params", "result", "error"]));
    }
    if choices.one_in(16) {
        names.remove(choices.below(names.len()));
    }
    out.push('{');
    while let Some(index) = choices.recent(names.len()) {
        let name = names.remove(index);
        write!(out, "\"{name}\":").unwrap();
        space(choices, out);
        match (name, choices.one_in(16)) {
            (_, true) => value(choices, 2, out),
            ("jsonrpc", _) if choices.one_in(16) => out.push_str(r#""2\u002e0""#),
            ("jsonrpc", _) => out.push_str(r#""2.0""#),
            ("id" | r"\u0069d", _) => id(choices, out),
            ("method", _) => string(choices, out),
            _ => container(choices, 3, out),
        }
        space(choices, out);
        if !names.is_empty() {
            out.push(',');
        }
    }
    out.push('}');
}

/// Changes, adds or removes one byte, or cuts off the end.
pub(crate) fn damage(choices: &mut Choices<'_>, bytes: &mut Vec<u8>) {
    let at = usize::from(u16::from_le_bytes(choices.bytes())) % (bytes.len() + 1);
    let byte = if choices.one_in(2) {
        choices.byte()
    } else {
        choices.pick(b"\"\\{}[],: 0-e.u\t\x80")
    };
    match choices.below(4) {
        0 if at < bytes.len() => bytes[at] = byte,
        1 if at < bytes.len() => drop(bytes.remove(at)),
        2 => bytes.truncate(at),
        _ => bytes.insert(at, byte),
    }
}
