//! Holds each scan equal to plain code. A scan that refused good input would only be slow, so
//! no test of the public API could tell.

use std::vec::Vec;

use fastrand::Rng;

use super::skip::{self, Skip};
use super::{grammar, string, utf8};
use crate::simd::{BLOCK, Kernel, Simd, Task};
use crate::syntax;

#[derive(Debug, PartialEq)]
struct Ends {
    container: Option<usize>,
    string: Option<(usize, bool)>,
    skipped: Option<usize>,
}

/// Reads the bytes as a container, and as a string that the first byte opens.
struct Scan<'a>(&'a [u8]);

impl Task for Scan<'_> {
    type Output = Ends;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Ends {
        if self.0.len() >= BLOCK {
            let end = skip_plainly(&self.0[1..]);
            for last in [end.unwrap_or(1), self.0.len() / 2, self.0.len() - 1] {
                let (ends, is_ascii) = skip::ends_at(simd, self.0, 1, last);
                assert_eq!(ends, end == Some(last), "{}", self.0.escape_ascii());
                assert!(!is_ascii || self.0[1..last].is_ascii());
            }
        }
        Ends {
            container: grammar::container_len(simd, self.0, &mut ()),
            string: string::checked_end(simd, self.0, 0),
            skipped: Skip::container().advance(simd, &self.0[1..], &mut ()),
        }
    }
}

fn skip_plainly(inside: &[u8]) -> Option<usize> {
    let (mut depth, mut in_string, mut escaped) = (1, false, false);
    for (at, &byte) in inside.iter().enumerate() {
        match byte {
            b'"' if !escaped => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth -= 1,
            _ => {}
        }
        escaped = byte == b'\\' && !escaped;
        if depth == 0 {
            return Some(at + 1);
        }
    }
    None
}

fn compare(bytes: &[u8]) -> bool {
    let expected = Ends {
        container: syntax::value_end(bytes, 0, syntax::MAX_DEPTH).ok(),
        string: syntax::string_end(bytes, 0).ok(),
        skipped: skip_plainly(&bytes[1..]),
    };
    for kernel in Kernel::available() {
        assert_eq!(
            kernel.run(Scan(bytes)),
            expected,
            "{kernel}: {}",
            bytes.escape_ascii()
        );
    }
    expected.container.is_some()
}

#[test]
fn every_short_run_of_tokens_across_a_block_boundary() {
    const TOKENS: [&str; 9] = ["{", "}", "[", "]", ",", ":", "\"a\"", "1", " "];
    let mut valid = 0;
    for mut code in 0..TOKENS.len().pow(5) * 2 {
        let mut text = Vec::from(if code % 2 == 0 { "[" } else { "{" });
        text.resize(56 + code % 11, b' ');
        code /= 2;
        for _ in 0..5 {
            text.extend(TOKENS[code % TOKENS.len()].bytes());
            code /= TOKENS.len();
        }
        text.push(text[0] + 2);
        valid += usize::from(compare(&text));
    }
    assert!(valid > 2000, "{valid}");
}

fn push_value(rng: &mut Rng, text: &mut Vec<u8>, depth: usize) {
    const SCALARS: [&str; 12] = [
        "0",
        "-0",
        "7",
        "-12",
        "10.05",
        "0.5",
        "1e9",
        "-2.5E-07",
        "1234567890123456789012",
        "true",
        "false",
        "null",
    ];
    let kind = if depth == 0 {
        rng.u8(..2)
    } else {
        rng.u8(if depth < 4 { 0..6 } else { 2..6 })
    };
    match kind {
        0 | 1 => {
            text.push(b"{["[usize::from(kind)]);
            for index in 0..rng.usize(..5) {
                text.extend(&b","[..index.min(1)]);
                if kind == 0 {
                    push_spaces(rng, text);
                    push_string(rng, text);
                    push_spaces(rng, text);
                    text.push(b':');
                }
                push_spaces(rng, text);
                push_value(rng, text, depth + 1);
                push_spaces(rng, text);
            }
            text.push(b"}]"[usize::from(kind)]);
        }
        2 => push_string(rng, text),
        _ => text.extend(SCALARS[rng.usize(..SCALARS.len())].bytes()),
    }
}

fn push_spaces(rng: &mut Rng, text: &mut Vec<u8>) {
    let count = if rng.u8(..40) == 0 {
        rng.usize(..140)
    } else {
        usize::from(rng.u8(..6) == 0)
    };
    text.extend((0..count).map(|_| b"   \t\r\n"[rng.usize(..6)]));
}

fn push_string(rng: &mut Rng, text: &mut Vec<u8>) {
    const PARTS: [&str; 11] = [
        "a", "word ", "\\\\", "\\\"", "\\n", "\\/", "\\u00e9", "é", "{[", "]}", ":,",
    ];
    text.push(b'"');
    let longest = if rng.u8(..8) == 0 { 120 } else { 4 };
    let kinds = rng.usize(1..=PARTS.len());
    for _ in 0..rng.usize(..longest) {
        text.extend(PARTS[rng.usize(..kinds)].bytes());
    }
    text.push(b'"');
}

#[test]
fn generated_documents_and_their_mutants() {
    const BYTES: &[u8] = b"{}[],:\"\\ \t\0\x1f0019.-+eEtfnux";
    let mut rng = Rng::with_seed(1);
    for _ in 0..5000 {
        let mut text = Vec::new();
        push_value(&mut rng, &mut text, 0);
        assert!(compare(&text));
        for _ in 0..8 {
            let mut mutant = text.clone();
            let (at, byte) = (rng.usize(1..text.len()), BYTES[rng.usize(..BYTES.len())]);
            match rng.u8(..8) {
                0 => mutant.truncate(at),
                1 | 2 => drop(mutant.remove(at)),
                3 | 4 => mutant.insert(at, byte),
                _ => mutant[at] = byte,
            }
            compare(&mutant);
        }
        let mut string = Vec::new();
        push_string(&mut rng, &mut string);
        string[0] = b'[';
        compare(&string);
    }
}

#[test]
fn every_ending_at_every_offset_of_a_long_string() {
    for filler in ["a", r"\\", r#"\""#, r#"\\\"x"#, r"ab\n"] {
        for ending in [
            "\"", r#"\""#, r#"\\""#, r#"\\\""#, r"\x", r"\\x", r"\u00e9", r"\u00g9", "\t",
        ] {
            for offset in 120..330 {
                let middle =
                    "a".repeat(offset % filler.len()) + &filler.repeat(offset / filler.len());
                let tail = "b".repeat(140);
                for before in ["[", "[\""] {
                    compare(std::format!("{before}{middle}{ending}{tail}\"]").as_bytes());
                    compare(std::format!("{before}{middle}{ending},\"{tail}\"]").as_bytes());
                }
            }
        }
    }
}

#[test]
fn every_short_scalar_across_a_block_boundary() {
    const BYTES: &[u8] = b"01.-+e,x";
    for code in 0..BYTES.len().pow(5) {
        for indent in [1, 59 + code % 5] {
            let mut text = Vec::from("[");
            text.resize(indent, b' ');
            text.extend((0..5).map(|place| BYTES[code >> (3 * place) & 7]));
            text.push(b']');
            compare(&text);
        }
    }
}

#[test]
fn utf8_is_proven_exactly_when_it_is_valid() {
    const EDGES: [u8; 22] = [
        0, 0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0, 0xC1, 0xC2, 0xDF, 0xE0, 0xE1, 0xED,
        0xEF, 0xF0, 0xF1, 0xF4, 0xF5, 0xF8, 0xFF,
    ];
    let shuffling = |kernel: &Kernel| !matches!(kernel.name(), "sse2" | "portable");
    let kernels: Vec<_> = Kernel::available().filter(shuffling).collect();
    let check = |sequence: &[u8], at: usize, after: usize| {
        let mut text = [b'a'; 140];
        text[at..][..sequence.len()].copy_from_slice(sequence);
        let text = &text[..at + sequence.len() + after];
        for kernel in &kernels {
            let valid = core::str::from_utf8(text).is_ok();
            assert_eq!(
                kernel.run(utf8::Prove(text)),
                valid,
                "{kernel}: {sequence:x?} at {at}"
            );
        }
    };
    for code in 0..EDGES.len().pow(4) {
        let sequence = [0, 1, 2, 3].map(|place| EDGES[code / EDGES.len().pow(place) % EDGES.len()]);
        for at in [code % 59, 60 + code % 7 % 4] {
            check(&sequence, at, code % 3 * 35);
        }
    }
    for pair in 0..=u16::MAX {
        let [first, second] = pair.to_be_bytes();
        for len in 2..=4 {
            check(
                &[first, second, 0x80, 0x80][..len],
                usize::from(pair % 67),
                1,
            );
        }
    }
}
