//! Prints a result: a tool's as its content, any other as indented JSON.

use std::fmt::Write;

use linewire_core::{Kernel, Raw};
use serde_json::value::RawValue;

use crate::exit::Exit;
use crate::term::{self, Paint};

/// Deeper values are not indented further, so that the output stays near the input's size.
const MAX_INDENT: usize = 32;

/// Prints a result, and says whether it is a tool's failure.
pub fn result(result: &RawValue, is_tool: bool, is_compact: bool) -> Exit {
    let raw = Raw::new(result.get(), Kernel::detect());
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

fn block(block: Raw<'_>) {
    let string = |key| Some(block.get(key).ok()??.as_str()?.to_string());
    match (string("type").as_deref(), string("text"), string("data")) {
        (Some("text"), Some(text), _) => {
            let text = term::escape_block(&text);
            outln!("{}", text.strip_suffix('\n').unwrap_or(&text));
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

fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    const MARKS: [char; 6] = ['{', '}', '[', ']', ':', ','];
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let length = match rest.chars().next()? {
            '"' => {
                let mut is_escaped = true;
                rest.bytes().position(|byte| {
                    let is_end = byte == b'"' && !is_escaped;
                    is_escaped = byte == b'\\' && !is_escaped;
                    is_end
                })? + 1
            }
            first if MARKS.contains(&first) => 1,
            _ => rest.find(MARKS).unwrap_or(rest.len()),
        };
        let (token, after) = rest.split_at(length);
        rest = after;
        Some(token.trim_ascii_end())
    })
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
