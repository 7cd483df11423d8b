//! A message's size, whichever way it was saved.

/// The length of valid JSON as the official SDKs write it: no space between tokens, raw
/// UTF-8, and only the escapes that JSON demands.
pub fn compact(json: &[u8]) -> u64 {
    let mut rest = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    let mut size = 0;
    while let [byte, tail @ ..] = rest {
        rest = tail;
        size += usize::from(!byte.is_ascii_whitespace());
        if *byte == b'"' {
            size += string(&mut rest);
        }
    }
    size as u64
}

/// Measures a string up to and with its closing quote, and moves past it.
fn string(rest: &mut &[u8]) -> usize {
    let mut size = 0;
    while let Some(at) = memchr::memchr2(b'"', b'\\', rest) {
        let (written, needed) = match rest[at] {
            b'"' => (1, 1),
            _ => escape(&rest[at..]),
        };
        let is_end = rest[at] == b'"';
        *rest = rest.get(at + written..).unwrap_or_default();
        size += at + needed;
        if is_end {
            break;
        }
    }
    size
}

/// The length of the escape that starts `text`, and that of its shortest spelling.
fn escape(text: &[u8]) -> (usize, usize) {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u32::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    match unit(0) {
        None if text.get(1) == Some(&b'/') => (2, 1),
        None => (2, 2),
        Some(0xd800..0xdc00) if matches!(unit(6), Some(0xdc00..0xe000)) => (12, 4),
        Some(unit) => match char::from_u32(unit) {
            Some('"' | '\\' | '\x08' | '\x0c' | '\n' | '\r' | '\t') => (6, 2),
            Some(..' ') | None => (6, 6),
            Some(c) => (6, c.len_utf8()),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::compact;

    #[test]
    fn the_size_is_that_of_serde_jsons_spelling() {
        for json in [
            r#"{"a":[1,true,null],"b":"x y"}"#,
            "\u{feff} { \"a\" :\t[ 1 , \" \\\" \\\\\" ] }\r",
            r#""\u00e9\u4e16\ud83d\ude00 é世😀 \u0041\/""#,
            r#""\u000a\n\u0001\u0022\u005c\\u0041\u007f""#,
        ] {
            let value: serde_json::Value =
                serde_json::from_str(json.trim_start_matches('\u{feff}')).unwrap();
            assert_eq!(compact(json.as_bytes()), value.to_string().len() as u64);
        }
    }

    #[test]
    fn a_lone_surrogate_has_no_shorter_spelling() {
        assert_eq!(compact(br#""\ud83d\u0041""#), 9);
    }
}
