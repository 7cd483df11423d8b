//! Reads parts of a peer's JSON from its text, so that no tree is built of it.

use linewire_core::{Kernel, Raw};
use serde_json::Value;

pub fn raw(text: &str) -> Raw<'_> {
    Raw::new(text, Kernel::detect())
}

/// The member of this name, if the value is an object that has it exactly once.
pub fn member<'a>(object: Raw<'a>, name: &str) -> Option<Raw<'a>> {
    object.get(name).ok()?
}

/// The value that these members lead to.
pub fn nested<'a>(object: Raw<'a>, names: &[&str]) -> Option<Raw<'a>> {
    names
        .iter()
        .try_fold(object, |object, name| member(object, name))
}

/// The values of the member of this name, if that is an array.
pub fn entries<'a>(object: Raw<'a>, name: &str) -> impl Iterator<Item = Raw<'a>> + use<'a> {
    let list = member(object, name).into_iter();
    list.flat_map(|list| list.elements().map_while(Result::ok))
}

/// The value with its escapes read, if it is a string.
pub fn string(value: Raw<'_>) -> Option<String> {
    Some(value.as_str()?.to_string())
}

/// The member of this name, if it is a string.
pub fn string_member(object: Raw<'_>, name: &str) -> Option<String> {
    string(member(object, name)?)
}

pub fn is_true(value: Option<Raw<'_>>) -> bool {
    value.and_then(|value| value.as_bool()) == Some(true)
}

/// Splits valid JSON into its strings, numbers, words and marks.
pub fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    let is_mark = |byte: u8| b"{}[]:,".contains(&byte);
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let bytes = rest.as_bytes();
        let length = match *bytes.first()? {
            b'"' => {
                let mut end = 1;
                loop {
                    end += memchr::memchr2(b'"', b'\\', bytes.get(end..)?)? + 1;
                    match bytes[end - 1] {
                        b'"' => break end,
                        _ => end += 1,
                    }
                }
            }
            first if is_mark(first) => 1,
            _ => rest.bytes().position(is_mark).unwrap_or(rest.len()),
        };
        let (token, after) = rest.split_at(length);
        rest = after;
        Some(token.trim_ascii_end())
    })
}

/// Valid JSON without spaces or needless escapes, cut at about `limit` bytes.
pub fn abridged(value: Raw<'_>, limit: usize) -> String {
    let mut text = String::new();
    for token in tokens(value.text()) {
        match raw(token).as_str() {
            Some(string) => {
                text += &Value::String(string.chars().take(limit).collect()).to_string()
            }
            None => text.extend(token.chars().take(limit)),
        }
        if text.len() > limit {
            let end = (0..=limit).rfind(|&at| text.is_char_boundary(at));
            text.truncate(end.unwrap_or(0));
            return text + "…";
        }
    }
    text
}

/// A string's text, or the JSON of any other value, cut at `limit` characters.
pub fn wording(value: Raw<'_>, limit: usize) -> String {
    let Some(string) = value.as_str() else {
        return abridged(value, limit);
    };
    let mut rest = string.chars();
    let start = String::from_iter(rest.by_ref().take(limit));
    start + rest.next().map_or("", |_| "…")
}
