//! Makes a peer's bytes safe to show: they cannot move the cursor, reorder or hide text.

use std::fmt::Write;

/// Whether a terminal may act on a character, or draw nothing for it.
///
/// The joiners U+200C and U+200D stay, since scripts and emoji need them.
fn is_unsafe(c: char) -> bool {
    c.is_control() // C0, DEL and C1
        || matches!(c,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{206f}' // bidi
            | '\u{2028}' | '\u{2029}' // line and paragraph separators
            | '\u{200b}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{fff9}'..='\u{fffb}' // invisible
            | '\u{e0000}'..='\u{e007f}' // tags
        )
}

fn escape_except(text: &[u8], keep: &[char]) -> String {
    let mut shown = String::with_capacity(text.len());
    for chunk in text.utf8_chunks() {
        for c in chunk.valid().chars() {
            if !is_unsafe(c) || keep.contains(&c) {
                shown.push(c);
            } else {
                shown.extend(c.escape_default());
            }
        }
        for byte in chunk.invalid() {
            let _ = write!(shown, "\\x{byte:02x}");
        }
    }
    shown
}

/// Text as one line, with controls as `\n` or `\u{1b}` and invalid UTF-8 as `\xff`.
pub fn escape(text: impl AsRef<[u8]>) -> String {
    escape_except(text.as_ref(), &[])
}

/// Like [`escape`], but line breaks (LF or CRLF) and tabs keep their meaning.
pub fn escape_block(text: &str) -> String {
    let lines = text
        .split("\r\n")
        .map(|line| escape_except(line.as_bytes(), &['\n', '\t']));
    Vec::from_iter(lines).join("\r\n")
}

/// Like [`escape`], but cut to about `limit` bytes, with `…` where it was cut.
pub fn excerpt(text: impl AsRef<[u8]>, limit: usize) -> String {
    let text = text.as_ref();
    if text.len() <= limit {
        return escape(text);
    }
    let is_continuation = |at: &usize| text[*at] & 0xc0 == 0x80;
    let end = (limit.saturating_sub(3)..=limit)
        .rev()
        .find(|at| !is_continuation(at))
        .unwrap_or(limit);
    escape(&text[..end]) + "…"
}

/// Valid JSON text with the same value, in which unsafe characters are `\uXXXX` escapes.
///
/// `--json` output goes through this, since it too may land on a terminal.
pub fn json(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            // In valid JSON these stand only between tokens.
            '\n' | '\t' => safe.push(c),
            '\r' => {}
            _ if is_unsafe(c) => {
                for unit in c.encode_utf16(&mut [0; 2]) {
                    let _ = write!(safe, "\\u{unit:04x}");
                }
            }
            _ => safe.push(c),
        }
    }
    safe
}

/// One of our own reports as a line of JSON, made safe by [`json`].
pub fn to_json(report: &impl serde::Serialize) -> String {
    json(&serde_json::to_string(report).expect("reports have only string keys"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_bidi_and_invalid_bytes_are_spelled_out() {
        assert_eq!(escape("a\x1b[2J\r\n"), r"a\u{1b}[2J\r\n");
        assert_eq!(escape("\u{9b}1m\u{202e}\x7f"), r"\u{9b}1m\u{202e}\u{7f}");
        assert_eq!(escape(b"\xff\xe4\xb8"), r"\xff\xe4\xb8");
        assert_eq!(escape("naïve \"世界\" 👩‍💻"), "naïve \"世界\" 👩‍💻");
    }

    #[test]
    fn a_block_keeps_its_lines_but_no_bare_carriage_return() {
        assert_eq!(escape_block("a\r\n\tb\rc"), "a\r\n\tb\\rc");
    }

    #[test]
    fn an_excerpt_ends_between_characters() {
        assert_eq!(excerpt("世界", 6), "世界");
        assert_eq!(excerpt("世界", 5), "世…");
        assert_eq!(excerpt([0x80; 9], 1), "\\x80…");
    }

    #[test]
    fn json_keeps_its_value() {
        let value = "\u{9b}\u{202e}\u{e0041}\x7f\x1b\\é";
        let safe = json(&serde_json::to_string(value).unwrap());
        assert!(!safe.chars().any(is_unsafe));
        assert_eq!(serde_json::from_str::<String>(&safe).unwrap(), value);
    }
}
