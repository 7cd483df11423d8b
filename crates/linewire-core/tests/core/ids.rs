//! Ids compare by their exact value.

use std::hash::{BuildHasher, RandomState};

use linewire_core::Id;

use crate::support::{encode, message};

/// Each row has one value, and no two rows have the same.
const SPELLINGS: &[&[&str]] = &[
    &[
        "0",
        "-0",
        "0.00",
        "0e99999999999999999999999999999999999999999999",
        "-0.0E-5",
    ],
    &["1", "1.0", "1e0", "10e-1", "0.001E+3", "1e-00"],
    &["-1", "-1.0", "-0.1e1"],
    &["10", "1e1", "10.00", "0.10e2"],
    &["101", "1.01e2", "10.1e1"],
    &["1.5", "15e-1", "0.150e1"],
    &["0.015", "15e-3"],
    &["9007199254740992"],
    &[
        "9007199254740993",
        "9007199254740993.0",
        "9.007199254740993e15",
    ],
    &["18446744073709551615", "1.8446744073709551615e19"],
    &["18446744073709551616", "184467440737095516160e-1"],
    &["1e400", "10e399"],
    &["1e-400", "0.1e-399"],
    &["1e18446744073709551616"],
    &[
        "1e1000000000000000000000000000000000000000000",
        "10e999999999999999999999999999999999999999999",
    ],
    &[
        "1e1000000000000000000000000000000000000000001",
        "100e0999999999999999999999999999999999999999999",
    ],
    &[
        "1e-1000000000000000000000000000000000000000000",
        "0.1e-999999999999999999999999999999999999999999",
    ],
    &[r#""""#],
    &[r#""1""#, r#""\u0031""#],
    &[r#""1.0""#],
    &[r#""a/\n""#, r#""\u0061\/\u000A""#],
    &[r#""🚚""#, r#""\ud83d\uDE9A""#],
    &[r#""\ud83d""#, r#""\uD83D""#],
    &[r#""\ud83e""#],
    &[r#""\ufffd""#, "\"\u{FFFD}\""],
    &[r#""\\u0061""#, r#""\u005cu0061""#],
];

fn id(json: &str) -> Id<'_> {
    Id::parse(json).unwrap()
}

#[test]
fn ids_are_equal_exactly_when_their_values_are() {
    let hasher = RandomState::new();
    let all = || {
        SPELLINGS
            .iter()
            .enumerate()
            .flat_map(|(row, texts)| texts.iter().map(move |text| (row, id(text))))
    };
    for (row, a) in all() {
        for (other_row, b) in all() {
            assert_eq!(a == b, row == other_row, "{a} {b}");
            assert_eq!(
                hasher.hash_one(a) == hasher.hash_one(b),
                row == other_row,
                "{a} {b}"
            );
        }
    }
}

#[test]
fn ids_are_echoed_byte_for_byte() {
    for text in SPELLINGS.concat() {
        let line = format!(r#"{{"jsonrpc":"2.0","method":"m","id":{text}}}"#);
        let parsed = message(&line).id().unwrap();
        assert_eq!(encode(&parsed).unwrap(), text);
        assert_eq!(serde_json::to_string(&parsed).unwrap(), text);
        assert_eq!(parsed.to_string(), text);
        assert_eq!(parsed.as_str().is_some(), text.starts_with('"'));
    }
}

#[test]
fn whole_numbers_in_range_convert() {
    for row in SPELLINGS {
        for text in *row {
            assert_eq!(id(text).as_u64(), row[0].parse().ok(), "{text}");
        }
    }
}

#[test]
fn only_strings_and_numbers_are_ids() {
    for text in [
        "", "null", "true", "[]", "a", "01", "+1", "1.", "-", "1 2", "\"", "\"a\"b", "\"\\x\"",
        "\"\n\"",
    ] {
        assert_eq!(Id::parse(text), None, "{text}");
    }
}
