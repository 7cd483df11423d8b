//! Prints a result: a tool's as its content, any other as indented JSON.

use std::fmt::Write;
use std::fs::File;
use std::io;

use linewire_core::Raw;
use serde_json::value::RawValue;

use crate::exit::Exit;
use crate::json::{self, string_member, tokens};
use crate::judge::{Severity, Violation};
use crate::term::{self, Paint};

/// Deeper values are not indented further, so that the output stays near the input's size.
const MAX_INDENT: usize = 32;

/// Prints a result, and says whether it is a tool's failure.
pub fn result(result: &RawValue, is_tool: bool, is_compact: bool) -> Exit {
    let raw = json::raw(result.get());
    let members = raw
        .get_many(["content", "structuredContent", "isError"])
        .ok();
    let [content, structured, is_error] = members.filter(|_| is_tool).unwrap_or_default();
    let blocks = content.and_then(|content| content.elements().collect::<Result<Vec<_>, _>>().ok());
    match blocks.filter(|blocks| !is_compact && !blocks.is_empty()) {
        Some(blocks) => blocks.into_iter().for_each(block),
        None => json(
            structured.filter(|_| !is_compact).unwrap_or(raw).text(),
            is_compact,
        ),
    }
    if is_error.is_none_or(|flag| flag.text() != "true") {
        return Exit::Success;
    }
    errln!("{} the tool failed", "error:".bad());
    Exit::Fault
}

/// Prints the first violations of a result's rules, and says whether it is valid enough to use.
pub fn violations(violations: &[Violation]) -> bool {
    const SHOWN: usize = 10;
    let is_breach = |violation: &&Violation| violation.severity == Severity::Breach;
    let (breaches, others): (Vec<_>, Vec<_>) = violations.iter().partition(is_breach);
    for violation in breaches.iter().chain(&others).take(SHOWN) {
        let label = if is_breach(violation) {
            "error:".bad()
        } else {
            "warning:".warn()
        };
        let found = term::escape(format!("{} {}", violation.path, violation.rule));
        errln!("{label} {found}\n  {}", violation.cure);
    }
    if violations.len() > SHOWN {
        errln!("and {} more", violations.len() - SHOWN);
    }
    breaches.is_empty()
}

fn stdout_is_file() -> bool {
    #[cfg(unix)]
    let copy = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned();
    #[cfg(windows)]
    let copy = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned();
    // On Windows the metadata of a pipe says "file" too, but only a real file has a time.
    let metadata = copy.and_then(|copy| File::from(copy).metadata());
    metadata.is_ok_and(|it| {
        it.is_file() && it.modified().is_ok_and(|time| time > std::time::UNIX_EPOCH)
    })
}

fn block(block: Raw<'_>) {
    let string = |key| string_member(block, key);
    match (string("type").as_deref(), string("text"), string("data")) {
        (Some("text"), Some(mut text), _) => {
            text.extend((!text.ends_with('\n')).then_some('\n'));
            match stdout_is_file() {
                true => term::write_raw(text.into_bytes()),
                // A pipe often leads to a terminal.
                false => out!("{}", term::escape_block(&text)),
            }
        }
        (Some(kind @ ("image" | "audio")), _, Some(data)) => {
            let size = term::bytes(data.trim_end_matches('=').len() as u64 * 3 / 4);
            let format = term::escape(string("mimeType").unwrap_or_else(|| kind.to_owned()));
            outln!(
                "{}",
                format!("[{format}, {size}; --json has the data]").dim()
            );
        }
        _ => json(block.text(), false),
    }
}

/// Prints valid JSON, on one line or indented.
pub fn json(text: &str, is_compact: bool) {
    let text = term::json(text);
    outln!("{}", if is_compact { text } else { indent(&text) });
}

/// Lays out the text itself, which keeps the order of members and the digits of numbers.
fn indent(json: &str) -> String {
    let mut output = String::new();
    let mut depth = 0_usize;
    let mut previous = "";
    let mut tokens = tokens(json).peekable();
    while let Some(token) = tokens.next() {
        let (follows_open, is_close) = (matches!(previous, "{" | "["), matches!(token, "}" | "]"));
        depth = depth.saturating_sub(usize::from(is_close));
        if previous == "," || follows_open != is_close {
            output.push('\n');
            output.push_str(&"  ".repeat(depth.min(MAX_INDENT)));
        }
        depth += usize::from(matches!(token, "{" | "["));
        let _ = match token {
            ":" => write!(output, ": "),
            _ if tokens.peek() == Some(&":") => write!(output, "{}", token.accent()),
            _ if token.starts_with('"') => write!(output, "{}", token.good()),
            _ => write!(output, "{token}"),
        };
        previous = token;
    }
    output
}

#[cfg(test)]
mod tests {
    use super::indent;

    fn plain(json: &str) -> String {
        anstream::adapter::strip_str(&indent(json)).to_string()
    }

    #[test]
    fn the_layout_is_that_of_serde_json() {
        let json = r#" {"a" : [1 , -2.5, {}, [], [null]], "b\\":{"c":"\"{,:é\\"}, "d":""} "#;
        let value: serde_json::Value = serde_json::from_str(json).unwrap();
        assert_eq!(plain(json), format!("{value:#}"));
    }

    #[test]
    fn order_and_digits_are_kept() {
        let expected = "{\n  \"b\": 18446744073709551617,\n  \"a\": 1.10\n}";
        assert_eq!(plain(r#"{"b":18446744073709551617,"a":1.10}"#), expected);
    }
}
