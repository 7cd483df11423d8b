//! How a failure is told: the first difference, and a test that repeats it.

use std::fmt;

/// How much of a text is shown, and how much of that comes before a difference.
const SHOWN: usize = 100;
const LEAD: usize = 20;
/// The shortest run that is written as a `repeat`, and the longest piece that it may repeat.
const LONG_RUN: usize = 24;
const LONGEST_PIECE: usize = 16;

/// The first difference from the model. It displays with a test that can be pasted.
#[derive(Clone, PartialEq, Eq)]
pub struct Mismatch {
    pub(crate) difference: String,
    test: String,
}

impl Mismatch {
    pub(crate) fn new(difference: String, statements: &[String]) -> Self {
        let body = statements.join("\n    ");
        let test = format!("#[test]\nfn found_by_linewire_fuzz() {{\n    {body}\n}}");
        Self { difference, test }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n\n{}\n", self.difference, self.test)
    }
}

/// The same as `Display`, since `unwrap` is how a fuzz target reports it.
impl fmt::Debug for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Mismatch {}

/// The part of `text` that starts at `start`, in quotes, with `…` for what is left out.
pub(crate) fn excerpt(text: &[u8], start: usize) -> String {
    let end = text.len().min(start + SHOWN);
    let dots = |is_cut| if is_cut { "…" } else { "" };
    let shown = text[start..end].escape_ascii();
    format!("{}\"{shown}\"{}", dots(start > 0), dots(end < text.len()))
}

pub(crate) fn first_difference(expected: &[u8], found: &[u8]) -> String {
    let at = expected
        .iter()
        .zip(found)
        .take_while(|(a, b)| a == b)
        .count();
    let [expected, found] = [expected, found].map(|text| excerpt(text, at.saturating_sub(LEAD)));
    format!("differ at byte {at}: expected {expected}, found {found}")
}

/// A Rust expression of type `Vec<u8>` for `bytes`, in which long runs are written as repeats.
pub(crate) fn bytes_source(bytes: &[u8]) -> String {
    let literal = |bytes: &[u8]| format!("b\"{}\"", bytes.escape_ascii());
    let mut parts = Vec::new();
    let (mut written, mut at) = (0, 0);
    while at < bytes.len() {
        let rest = &bytes[at..];
        let run = (1..=LONGEST_PIECE.min(rest.len())).find_map(|length| {
            let count = rest
                .chunks(length)
                .take_while(|piece| *piece == &rest[..length])
                .count();
            (count > 2 && count * length >= LONG_RUN).then_some((length, count))
        });
        let Some((length, count)) = run else {
            at += 1;
            continue;
        };
        parts.extend((written < at).then(|| literal(&bytes[written..at]) + ".to_vec()"));
        parts.push(format!("{}.repeat({count})", literal(&rest[..length])));
        at += length * count;
        written = at;
    }
    parts.extend((written < at || at == 0).then(|| literal(&bytes[written..]) + ".to_vec()"));
    match &parts[..] {
        [only] => only.clone(),
        _ => format!("[{}].concat()", parts.join(", ")),
    }
}
