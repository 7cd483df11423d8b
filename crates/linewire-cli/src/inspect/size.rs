//! A message's size, whichever way it was saved.

use crate::json::{raw, tokens};

/// The length of valid JSON as the official SDKs write it: no space between tokens, raw
/// UTF-8, and only the escapes that JSON demands.
pub fn compact(json: &[u8]) -> u64 {
    let json = simdutf8::basic::from_utf8(json).unwrap_or_default();
    let sizes = tokens(json.trim_start_matches('\u{feff}')).map(|token| {
        // Only `\u` and `\/` can have a shorter spelling.
        let may_shrink = token.contains("\\u") || token.contains("\\/");
        match may_shrink.then(|| raw(token).as_str()).flatten() {
            Some(text) => 2 + text.chars().map(shortest_spelling).sum::<usize>(),
            None => token.len(),
        }
    });
    sizes.sum::<usize>() as u64
}

fn shortest_spelling(c: char) -> usize {
    match c {
        '"' | '\\' | '\x08' | '\x0c' | '\n' | '\r' | '\t' => 2,
        ..' ' => 6,
        _ => c.len_utf8(),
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
    fn a_lone_surrogate_counts_as_the_replacement_character() {
        assert_eq!(compact(br#""\ud83d\u0041""#), 6);
    }
}
