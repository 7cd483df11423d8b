//! Reading parts of a payload.

use linewire_core::{Json, Kernel, Raw};
use serde_json::json;

fn raw(text: &str) -> Raw<'_> {
    Raw::new(text, Kernel::detect())
}

#[test]
fn members_are_found_by_what_their_keys_mean() {
    let object = raw(r#" { "a" : {"b":1} , "\u0062":"x\n", "c\"":null, "z":1, "z":2 } "#);
    let found = object.get_many(["a", "b", "c\"", "d", "a"]).unwrap();
    let expected = [
        Some(r#"{"b":1}"#),
        Some(r#""x\n""#),
        Some("null"),
        None,
        Some(r#"{"b":1}"#),
    ];
    assert_eq!(found.map(|value| value.map(|value| value.text())), expected);
    assert_eq!(raw("{}").get("a"), Ok(None));
}

#[test]
fn a_key_is_never_matched_across_its_quotes() {
    let object = raw(r#"{"a":"b","c\\":1}"#);
    assert_eq!(object.get_many([r#"a":"b"#, r"c\\"]), Ok([None, None]));
    assert!(object.get("c\\").unwrap().is_some());
}

#[test]
fn a_lookup_finds_what_a_walk_over_all_members_finds() {
    let long = "k".repeat(18);
    let mut names: Vec<_> = (0..=long.len()).map(|len| &long[..len]).collect();
    names.extend(["é", "k\"", "k\\", "k\\\\", "k\0", "k\":1,\"j", "\\u006b"]);
    let spellings = names.iter().flat_map(|name| {
        let quoted = json!(name).to_string();
        [format!(" {quoted}"), format!("{quoted} "), quoted]
    });
    let keys: Vec<_> = spellings.chain([r#""\u006b""#.into()]).collect();
    for (first, second) in keys.iter().flat_map(|a| keys.iter().map(move |b| (a, b))) {
        let text = format!(r#"{{{first}:1,"j":[0,0,0,0,0,0],{second}:"0123456789abc"}}"#);
        for &name in &names {
            let members = raw(&text).members().map(Result::unwrap);
            let walked: Vec<_> = members.filter(|(key, _)| key == name).collect();
            let expected = (walked.len() < 2).then(|| walked.first().map(|member| member.1));
            assert_eq!(raw(&text).get(name).ok(), expected, "{name:?} in {text}");
        }
    }
}

#[test]
fn lookups_tell_bad_syntax_from_a_wrong_shape() {
    for (text, is_syntax, offset) in [
        ("[1]", false, 0),
        (r#"{"a":1,"\u0061":2}"#, false, 7),
        (r#"{"a":1,}"#, true, 7),
        (r#"{"a":1"#, true, 6),
        (r#"{"a":1}x"#, true, 7),
        (r#"{"a":1,"b":tru}"#, true, 11),
        (r#"{"a" 1}"#, true, 5),
        (r#"{"a":"\q"}"#, true, 6),
    ] {
        let error = raw(text).get("a").unwrap_err();
        assert_eq!(
            (error.is_syntax(), error.offset()),
            (is_syntax, offset),
            "{text}: {error}"
        );
    }
}

#[test]
fn iterators_end_at_their_first_error() {
    let elements = |text| {
        raw(text)
            .elements()
            .map(|item| item.ok().map(|value| value.text()))
            .collect::<Vec<_>>()
    };
    assert_eq!(elements("[ ]"), []);
    assert_eq!(elements("[1, [2,3] ]"), [Some("1"), Some("[2,3]")]);
    assert_eq!(elements("[1,,2]"), [Some("1"), None]);
    assert_eq!(elements("[1]2"), [Some("1"), None]);
    assert_eq!(elements("{}"), [None]);
    assert_eq!(
        raw("[]")
            .members()
            .map(|item| item.is_ok())
            .collect::<Vec<_>>(),
        [false]
    );
}

#[test]
fn strings_are_checked_before_they_are_read() {
    for text in [
        "1",
        "\"",
        "\"a",
        "\"a\"b\"",
        "\"\\\"",
        "\"\\u12\"",
        "\"\\u+123\"",
        "\"\t\"",
    ] {
        assert_eq!(raw(text).as_str(), None, "{text}");
    }
    let string = raw(r#""\b\f\ud83d\ude9a\ud83d!\udc00""#).as_str().unwrap();
    let lossy = "\x08\x0C🚚\u{FFFD}!\u{FFFD}";
    assert_eq!(string.to_string(), lossy);
    assert_eq!(string.chars().collect::<String>(), lossy);
    assert_ne!(string, lossy);
    assert_eq!(raw("\"é\"").as_str().unwrap().as_plain(), Some("é"));
}

#[test]
fn errors_are_located_in_the_text_that_was_given() {
    let error = Json::parse("  [1,x]").unwrap_err();
    assert_eq!(error.to_string(), "unexpected character in JSON at byte 5");
    let error = Json::parse(&"[".repeat(100_000)).unwrap_err();
    assert_eq!(
        error.to_string(),
        "JSON nested more than 1024 deep at byte 1024"
    );
}

#[test]
fn our_types_go_through_serde_json() {
    let (object, string) = (raw(r#"{"a": [1]}"#), raw(r#""\u0061""#));
    let value = json!([
        object,
        object.validate().unwrap(),
        string.as_str(),
        string.as_id()
    ]);
    assert_eq!(value, json!([{ "a": [1] }, { "a": [1] }, "a", "a"]));
    assert!(serde_json::to_string(&raw("[,]")).is_err());
}

#[test]
fn numbers_and_booleans_are_read_exactly() {
    let raw = |text| Raw::new(text, Kernel::detect());
    for (text, signed, unsigned, float) in [
        ("3", Some(3), Some(3), Some(3.0)),
        ("30.0e-1", Some(3), Some(3), Some(3.0)),
        ("-0", Some(0), Some(0), Some(0.0)),
        ("-1E2", Some(-100), None, Some(-100.0)),
        ("3.5", None, None, Some(3.5)),
        (
            "9007199254740993.0",
            Some((1 << 53) + 1),
            Some((1 << 53) + 1),
            Some(9007199254740992.0),
        ),
        (
            "-9223372036854775808.0",
            Some(i64::MIN),
            None,
            Some(i64::MIN as f64),
        ),
        (
            "18446744073709551615",
            None,
            Some(u64::MAX),
            Some(u64::MAX as f64),
        ),
        ("18446744073709551616", None, None, Some(u64::MAX as f64)),
    ] {
        let value = raw(text);
        assert_eq!(
            (value.as_i64(), value.as_u64(), value.as_f64()),
            (signed, unsigned, float),
            "{text}"
        );
    }
    for text in [
        "", "+1", "01", "1.", ".5", "1e999", "NaN", "inf", "\"1\"", "true", "1 2",
    ] {
        let value = raw(text);
        assert_eq!(
            (value.as_i64(), value.as_u64(), value.as_f64()),
            (None, None, None),
            "{text}"
        );
    }
    let flags = ["true", " false ", "1", "\"true\""].map(|text| raw(text).as_bool());
    assert_eq!(flags, [Some(true), Some(false), None, None]);
    assert!(raw(" []").is_array() && !raw("{}").is_array());
}
