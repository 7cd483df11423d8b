use std::collections::BTreeMap;
use std::fmt::Debug;

use linewire_core::{Kernel, Raw};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use serde_json::value::RawValue;

use super::*;

fn raw(text: &str) -> Raw<'_> {
    Raw::new(text, Kernel::detect())
}

/// Decodes `text`, having checked that every kernel gives the same, from a copy or not.
fn decode<T: DeserializeOwned + Debug>(text: &str) -> Result<T, DecodeError> {
    let borrowed = Decoder::new().decode_borrowed::<T>(raw(text));
    for kernel in Kernel::available() {
        let copied = Decoder::new().decode::<T>(Raw::new(text, kernel));
        assert_eq!(format!("{copied:?}"), format!("{borrowed:?}"), "{text}");
    }
    borrowed
}

fn message<T: DeserializeOwned + Debug>(text: &str) -> String {
    let error = decode::<T>(text).unwrap_err();
    assert!(!error.is_syntax(), "{error}");
    error.to_string()
}

#[derive(Debug, Deserialize, PartialEq)]
struct One<T> {
    a: T,
}

#[test]
fn escaped_strings_can_be_borrowed() {
    let long = "x".repeat(300_000);
    for unread in [
        "0",
        r#""\ud83d""#,
        "18446744073709551616",
        "1e999",
        &format!("\"{long}\""),
    ] {
        let text = format!(r#"{{"b":{unread},"\udc00":1,"\u0061":"1\n\"\u00e9\ud83d\ude00\/"}}"#);
        for text in [text.replace(r#""\udc00":1,"#, ""), text] {
            assert_eq!(
                Decoder::new().decode(raw(&text)),
                Ok(One { a: "1\n\"é😀/" })
            );
        }
    }
}

#[test]
fn lone_surrogates_are_named_or_replaced() {
    for (escaped, lossy) in [
        (r"\ud83d", "\u{FFFD}"),
        (r"\ude00x", "\u{FFFD}x"),
        (r"\ud83d\n", "\u{FFFD}\n"),
        (r"\ud83d\u0041", "\u{FFFD}A"),
        (r"\ud83d\ud83d\ude00", "\u{FFFD}😀"),
    ] {
        let text = format!(r#"{{"a":["{escaped}"]}}"#);
        assert!(
            message::<One<Vec<String>>>(&text)
                .starts_with("a[0]: the string holds a lone surrogate")
        );
        assert_eq!(
            Decoder::new().lossy_strings(true).decode(raw(&text)),
            Ok(One { a: [lossy] })
        );
    }
    assert!(message::<BTreeMap<String, u8>>(r#"{"\ud83d":1}"#).contains("lone surrogate"));
}

#[test]
fn big_integers_fit_or_are_named() {
    assert_eq!(
        decode(&format!("[{},{},7]", u128::MAX, i128::MIN)),
        Ok((u128::MAX, i128::MIN, 7_i128))
    );
    let text = r#"{"a":18446744073709551616}"#;
    assert_eq!(decode(text), Ok(One { a: 2_f64.powi(64) }));
    let expected = "a: the integer 18446744073709551616 is past 64 bits and does not fit";
    assert_eq!(message::<One<u64>>(text), expected);
    let untyped = decode::<Value>(text).unwrap();
    assert_eq!(untyped, serde_json::from_str::<Value>(text).unwrap());
    assert_eq!(untyped["a"].as_f64(), Some(2_f64.powi(64)));
    assert_eq!(message::<f64>("1e999"), "the number 1e999 is out of range");
}

#[test]
fn raw_values_are_the_text_as_sent() {
    let text = r#"[["\n", []], {"k" : "\u0041", "n": [1.50]} , "\t", null]"#;
    for lasts in [true, false] {
        let mut decoder = Decoder::new();
        let (first, kept, after, last): ((&str, Value), &RawValue, &str, Box<RawValue>) =
            if lasts {
                decoder.decode_borrowed(raw(text))
            } else {
                decoder.decode(raw(text))
            }
            .unwrap();
        assert_eq!(kept.get(), r#"{"k" : "\u0041", "n": [1.50]}"#);
        assert_eq!((first.0, after, last.get()), ("\n", "\t", "null"));
    }
}

#[test]
fn nesting_stops_at_128_levels_read_or_not() {
    let nested = |depth: usize| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(decode::<Value>(&nested(128)).is_ok());
    assert!(decode::<IgnoredAny>(&nested(128)).is_ok());
    for depth in [129, 100_000] {
        assert!(decode::<Value>(&nested(depth)).unwrap_err().is_syntax());
        assert!(
            decode::<IgnoredAny>(&nested(depth))
                .unwrap_err()
                .is_syntax()
        );
    }
}

#[test]
fn malformed_json_is_an_error_read_or_not() {
    for text in [
        "",
        " ",
        r#"{"a":1,"b":tru}"#,
        r#"{"a":1,"b":[1,]}"#,
        r#"{"a":1}x"#,
        r#"{"a":"x","b":01}"#,
        r#"{"a":[{}],"b":"\x"}"#,
        r#"{"a":1,"a":2,}"#,
        r#"{"a":1.}"#,
        r#"{,"a":1}"#,
        r#"[1,2,nul]"#,
    ] {
        assert!(decode::<One<u8>>(text).unwrap_err().is_syntax(), "{text}");
        assert!(
            decode::<Lenient<One<Lenient<u8>>>>(text)
                .unwrap_err()
                .is_syntax(),
            "{text}"
        );
    }
}

#[test]
fn errors_name_the_path_and_stay_short() {
    assert_eq!(
        message::<One<Vec<One<String>>>>(r#"{"a":[{"a":""},{"a":null}]}"#),
        "a[1].a: invalid type: null, expected a string"
    );
    assert_eq!(
        message::<One<One<u8>>>(r#"{"a":{}}"#),
        "a: missing field `a`"
    );
    assert_eq!(
        message::<Vec<(u8, u8)>>("[[1,2,[3]],[4,5]]"),
        "[0]: too many elements: found 3, expected 2"
    );
    let long = r"\u001b".repeat(10_000);
    let error = message::<BTreeMap<String, u8>>(&format!(r#"{{"{long}":"{long}"}}"#));
    assert!(error.len() < 1000 && !error.contains('\x1b') && error.ends_with("expected u8"));
}

/// Swallows the error of a value that is not a `T`.
#[derive(Debug, PartialEq)]
struct Lenient<T>(Option<T>);

impl<'a, T: Deserialize<'a>> Deserialize<'a> for Lenient<T> {
    fn deserialize<D: serde::Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(T::deserialize(deserializer).ok()))
    }
}

/// Never looks at its value.
#[derive(Debug, PartialEq)]
struct Idle;

impl<'a> Deserialize<'a> for Idle {
    fn deserialize<D: serde::Deserializer<'a>>(_: D) -> Result<Self, D::Error> {
        Ok(Self)
    }
}

#[derive(Debug, Deserialize, PartialEq)]
enum Shape {
    #[serde(rename = "a")]
    Unit,
    #[serde(rename = "b")]
    Newtype(Option<Box<Shape>>),
    #[serde(rename = "1")]
    Tuple(i64, bool),
    #[serde(rename = "true")]
    Struct { a: Value },
}

#[test]
fn keys_spell_numbers_flags_and_variants() {
    assert_eq!(
        decode(r#"{"-3":1,"7":2}"#),
        Ok(BTreeMap::from([(-3_i8, 1_u8), (7, 2)]))
    );
    assert_eq!(decode(r#"{"true":1}"#), Ok(BTreeMap::from([(true, 1_u8)])));
    assert!(message::<BTreeMap<u8, u8>>(r#"{"07":1}"#).contains("expected u8"));
    assert_eq!(
        decode(r#"{"b":{"1":[-1,true]}}"#),
        Ok(Shape::Newtype(Some(Box::new(Shape::Tuple(-1, true)))))
    );
    assert!(message::<Shape>(r#"{"a":null}"#).contains("name as a string"));
    assert!(message::<BTreeMap<u8, u8>>(r#"{"1":1,"1.0":1}"#).contains("expected u8"));
    assert!(message::<Shape>(r#"{"b":null,"a":null}"#).contains("too many members"));
}

#[test]
fn large_payloads_leave_memory_to_trim() {
    let mut decoder = Decoder::new().lossy_strings(true);
    decoder
        .decode::<&str>(raw(&format!("\"{}\"", "x".repeat(256 << 10))))
        .unwrap();
    assert!(!decoder.has_spare_memory());
    decoder
        .decode::<&str>(raw(&format!("\"{}\"", "x".repeat(1 << 20))))
        .unwrap();
    assert!(decoder.has_spare_memory());
    decoder.trim();
    assert!(!decoder.has_spare_memory());
    assert_eq!(decoder.decode(raw(r#""\ud83d""#)), Ok("\u{FFFD}"));
}

#[test]
fn whole_numbers_are_integers_however_they_are_spelled() {
    assert_eq!(decode("[3.0,3e0,300e-2,-0,-0.0]"), Ok([3_u16, 3, 3, 0, 0]));
    assert_eq!(
        decode("[-0,-0,-1e1,1e30]"),
        Ok((0_i128, 0_u128, -10_i8, 10_u128.pow(30)))
    );
    assert_eq!(decode("9007199254740993.0"), Ok((1_u64 << 53) + 1));
    for number in [
        "3.5",
        "65536.0",
        "-1.0",
        "3.0000000000000000000001",
        "1e30",
        "1e999999999999",
        "1e-400",
    ] {
        let error = message::<One<u16>>(&format!(r#"{{"a":{number}}}"#));
        assert!(
            error.starts_with("a: invalid ") && error.ends_with("expected u16"),
            "{error}"
        );
    }
}

#[derive(Debug, Deserialize, PartialEq)]
struct Flattened {
    own: u8,
    #[serde(flatten)]
    inner: Tagged,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(tag = "kind")]
enum Tagged {
    Counted { count: u16, note: Option<String> },
    Nested { rows: Vec<One<Shape>> },
}

#[test]
fn whole_numbers_are_integers_in_flattened_structs_and_tagged_enums() {
    let long = r"\n".repeat(5000);
    for (number, count) in [("3.0", 3), ("3e0", 3), ("-0", 0)] {
        let text = format!(r#"{{"note":"{long}","count":{number},"own":1.0,"kind":"Counted"}}"#);
        let inner = || Tagged::Counted {
            count,
            note: Some("\n".repeat(5000)),
        };
        assert_eq!(decode(&text), Ok(inner()));
        assert_eq!(
            decode(&text),
            Ok(Flattened {
                own: 1,
                inner: inner()
            })
        );
    }
    assert!(decode::<Value>("3.0").unwrap().is_f64());
}

#[test]
fn errors_name_the_field_in_flattened_structs_and_tagged_enums() {
    for (members, start) in [
        (
            r#""Counted","count":3.5"#,
            "a.count: invalid type: floating point `3.5`",
        ),
        (
            r#""Counted","count":7e4"#,
            "a.count: invalid value: integer `70000`",
        ),
        (r#""Counted","count":"x""#, "a.count: invalid type: string"),
        (
            r#""Counted","count":2,"note":[]"#,
            "a.note: invalid type: array",
        ),
        (
            r#""Counted","note":null,"count":null"#,
            "a.note or count: invalid type: null",
        ),
        (
            r#""Counted","b":true,"c":true,"d":true,"count":true"#,
            "a.b or c or d or another field: ",
        ),
        (
            r#""Nested","rows":[{"a":"a"},{"a":"z"}]"#,
            "a.rows[1].a: unknown variant `z`",
        ),
        (r#""Other""#, "a.kind: unknown variant `Other`"),
    ] {
        let text = format!(r#"{{"a":{{"own":1,"kind":{members}}}}}"#);
        for error in [
            message::<One<Tagged>>(&text),
            message::<One<Flattened>>(&text),
        ] {
            assert!(error.starts_with(start), "{error}");
        }
    }
    let error = message::<One<u8>>(r#"{"a":{"b":{}}}"#);
    assert_eq!(error, "a: invalid type: object, expected u8");
}

#[test]
fn a_thread_has_one_scratch_for_all_its_connections() {
    let address = |lossy| {
        let mut scratch = Scratch::of_thread();
        let text = scratch.decode::<&str>(raw(r#""\ud83d""#), lossy).0;
        text.ok().map(|text| text.as_ptr().addr())
    };
    let first = address(true).unwrap();
    let _in_between = vec![1_u8; 4096];
    assert_eq!([address(false), address(true)], [None, Some(first)]);
}

#[test]
fn a_float_out_of_range_is_refused_by_name() {
    assert_eq!(
        message::<One<f32>>(r#"{"a":1e39}"#),
        "a: the number 1e39 is out of range"
    );
    assert_eq!(decode("[3.4028235e38,1e-60,7]"), Ok([f32::MAX, 0.0, 7.0]));
    assert_eq!(decode("0.21291890726713458"), Ok(0.21291890726713458));
}

#[test]
fn a_float_out_of_range_is_refused_where_serde_copies_it_first() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Flat<T> {
        #[serde(flatten)]
        inner: T,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(tag = "kind")]
    enum Tagged {
        Star { masses: Vec<f64>, glow: Option<f32> },
    }
    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(untagged)]
    enum Untagged {
        Narrow(f32),
        Text(String),
    }

    let digits = format!("1{}", "0".repeat(39));
    for number in ["1e39", "-3.5E38", &digits] {
        let (text, refusal) = (
            format!(r#"{{"a":{number}}}"#),
            format!("a: the number {number} would be an infinite f32"),
        );
        assert_eq!(message::<Flat<One<f32>>>(&text), refusal);
        assert_eq!(message::<One<Untagged>>(&text), refusal);
        let wide = decode::<Flat<One<f64>>>(&text).map(|flat| flat.inner.a);
        assert_eq!(wide, Ok(number.parse().unwrap()));
    }
    let star =
        |glow| format!(r#"{{"kind":"Star","masses":[2e40,3e40],"x":"\n","y":1e50,"glow":{glow}}}"#);
    assert_eq!(
        message::<Tagged>(&star("1e39")),
        "glow: the number 1e39 would be an infinite f32"
    );
    let (masses, glow) = (vec![2e40, 3e40], Some(f32::MAX));
    assert_eq!(
        decode(&star("3.4028235e38")),
        Ok(Tagged::Star { masses, glow })
    );
}

#[test]
fn only_the_whole_payload_can_give_a_struct_by_position() {
    assert_eq!(decode("[1]"), Ok(One { a: 1 }));
    assert_eq!(
        message::<One<One<u8>>>(r#"{"a":[1]}"#),
        "a: invalid type: array, expected struct One"
    );
}

#[test]
fn a_key_given_twice_is_refused() {
    assert_eq!(
        message::<Value>(r#"{"a":[{"b":1,"c":{"b":2},"\u0062":3}]}"#),
        "a[0]: duplicate key `b`"
    );
    assert!(decode::<Value>(r#"{"a":{"a":1},"b":{"a":1,"b":2}}"#).is_ok());
    // So many keys share some hashes.
    let keys = String::from_iter((0..20_000).map(|key| format!(r#""{key}":0,"#)));
    let read = |last| Decoder::new().decode::<BTreeMap<u32, u8>>(raw(&format!("{{{keys}{last}}}")));
    assert_eq!(read(r#""20000":0"#).unwrap().len(), 20_001);
    assert_eq!(
        read(r#""7":0"#).unwrap_err().to_string(),
        "duplicate key `7`"
    );

    let mut decoder = Decoder::new();
    let flood = format!(r#"{{{}"":0}}"#, r#""":0,"#.repeat(100_000));
    assert!(
        !decoder
            .decode::<BTreeMap<String, u8>>(raw(&flood))
            .unwrap_err()
            .is_syntax()
    );
    assert!(!decoder.has_spare_memory());
}

#[test]
fn plain_strings_are_borrowed_from_a_payload_that_lasts() {
    let (mut decoder, text) = (Decoder::new(), r#"{"a":"plain"}"#);
    let one: One<&str> = decoder.decode_borrowed(raw(text)).unwrap();
    assert!(std::ptr::eq(one.a, &text[6..11]));
}

#[test]
fn every_escape_is_undone_at_every_offset() {
    for escape in [
        r"\n",
        r#"\""#,
        r"\\",
        r"\\\\\/",
        r"\u00e9",
        r"\ud83d\ude00",
        "😀",
    ] {
        for (before, after) in (0..140).flat_map(|before| [(before, 0), (before, 150)]) {
            let text = format!(
                r#""\t{}{escape}{escape}{}""#,
                "a".repeat(before),
                "b".repeat(after)
            );
            assert_eq!(
                decode::<String>(&text).ok(),
                serde_json::from_str(&text).ok()
            );
            assert!(
                decode::<String>(&text[..text.len() - 1])
                    .unwrap_err()
                    .is_syntax()
            );
        }
    }
}

/// The value that a tape holds.
fn from_tape(node: Node<'_>) -> Value {
    if node.is_object() {
        Value::from_iter(
            node.members()
                .map(|(key, _)| (key, from_tape(node.get(key).unwrap()))),
        )
    } else if node.is_array() {
        Value::from_iter(node.elements().map(from_tape))
    } else if let Some(number) = node.as_number() {
        decode(number.text()).unwrap()
    } else if node.is_null() {
        Value::Null
    } else {
        node.as_str()
            .map_or_else(|| node.as_bool().unwrap().into(), Value::from)
    }
}

#[test]
fn a_tape_keeps_digits_and_has_limits() {
    let mut reader = TapeReader::new();
    let digits = |root: Node<'_>| {
        Vec::from_iter(
            root.elements()
                .map(|n| Some(n.as_number()?.text().to_owned())),
        )
    };
    let found = reader
        .read(raw(r#"[1e999,"1",-1000000000000000000000]"#), digits)
        .unwrap();
    assert_eq!(
        found,
        [
            Some("1e999".into()),
            None,
            Some("-1000000000000000000000".into())
        ]
    );

    let mut error = |text: &str| {
        reader
            .read(raw(text), |_| ())
            .err()
            .map(|error| error.to_string())
    };
    let nested = |depth: usize| format!("{}1{}", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(error(&nested(128)), None);
    assert!(error(&nested(129)).unwrap().contains("128 levels"));
    for lone in [r#"["\ud83d"]"#, r#"["\ude00"]"#, r#"["\ud83d\u0041"]"#] {
        assert!(error(lone).unwrap().contains("lone surrogate"));
    }
    assert!(
        error(&format!("\"{}\"", "x".repeat(1 << 20)))
            .unwrap()
            .contains("1 MiB")
    );
}

fn json() -> impl Strategy<Value = String> {
    let key = prop::sample::select(vec!["a", "b", "1", "true", r"\u0061", ""]);
    let piece = prop::sample::select(vec![
        "a",
        "é",
        "😀",
        "]",
        ",",
        r"\\",
        r#"\""#,
        r"\n",
        r"\u0000",
        r"\ud83d\ude00",
        "xxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
    ]);
    let leaf = prop_oneof![
        prop::sample::select(vec![
            "null", "true", "false", "0", "-0", "-0.0", "1E2", "5e-324"
        ])
        .prop_map(String::from),
        any::<u64>().prop_map(|n| n.to_string()),
        any::<i64>().prop_map(|n| n.to_string()),
        (any::<i64>(), any::<u64>(), -340..280).prop_map(|(a, b, e)| format!("{a}.{b}e{e}")),
        (any::<i16>(), any::<u32>()).prop_map(|(a, b)| format!("{a}.{b}")),
        prop::collection::vec(piece, 0..6).prop_map(|pieces| format!("\"{}\"", pieces.concat())),
    ];
    leaf.prop_recursive(4, 24, 4, move |inner| {
        let member =
            (key.clone(), inner.clone()).prop_map(|(key, value)| format!("\"{key}\" :{value}"));
        prop_oneof![
            prop::collection::vec(inner, 0..4).prop_map(|items| format!("[{}]", items.join(", "))),
            prop::collection::vec(member, 0..3)
                .prop_map(|items| format!("{{{}\n}}", items.join(","))),
        ]
    })
}

/// Equal but for the last digits of floats, which serde_json rounds less carefully.
fn alike(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| alike(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| alike(a, b))
        }
        (Value::Number(a), Value::Number(b)) if a.is_f64() && b.is_f64() => {
            let (a, b) = (a.as_f64().unwrap(), b.as_f64().unwrap());
            (a - b).abs() <= a.abs() * 1e-14 + 1e-320
        }
        _ => ours == theirs,
    }
}

/// The verdicts are the same, unless we refuse for a reason that `Decoder` documents.
fn agrees_with_serde_json<T: DeserializeOwned + Debug>(text: &str) {
    let stricter = [
        "duplicate key",
        "name as a string",
        "array, expected struct",
    ];
    match (decode::<T>(text), serde_json::from_str::<T>(text)) {
        (Err(error), Ok(_)) => assert!(
            stricter
                .iter()
                .any(|reason| error.to_string().contains(reason)),
            "{text}"
        ),
        (Ok(_), Err(error)) => assert!(error.to_string().contains("floating point"), "{text}"),
        _ => {}
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn values_are_those_of_serde_json(text in json()) {
        let value = decode::<Value>(&text).ok();
        prop_assert_eq!(&value, &TapeReader::new().read(raw(&text), from_tape).ok());
        prop_assert!(value.is_none_or(|value| alike(&value, &serde_json::from_str(&text).unwrap())));
        agrees_with_serde_json::<Value>(&text);
        agrees_with_serde_json::<Shape>(&text);
        agrees_with_serde_json::<One<Option<f64>>>(&text);
        agrees_with_serde_json::<(IgnoredAny, Box<RawValue>, Value)>(&text);
        agrees_with_serde_json::<BTreeMap<u8, Vec<String>>>(&text);
    }

    #[test]
    fn no_way_of_reading_a_value_shifts_the_next(text in json()) {
        type Row = (Lenient<(u8,)>, Idle, Lenient<Shape>, Lenient<One<Box<RawValue>>>, Lenient<bool>, u8);
        let row = format!("[{text},{text},{text},{text},{text},7]");
        prop_assert_eq!(decode::<Row>(&row).unwrap().5, 7);
    }

    #[test]
    fn damage_is_refused_as_serde_json_refuses_it(
        text in json(),
        at in any::<prop::sample::Index>(),
        junk in prop::sample::select(vec!["", "\0", "\"", "\\", "\\u", ",", "]", "}", "-", ".", "e", "0", "\t", "\x0c"]),
        replace in any::<bool>(),
    ) {
        let mut characters: Vec<String> = text.chars().map(String::from).collect();
        let at = at.index(characters.len());
        characters.splice(at..at + usize::from(replace), [junk.to_owned()]);
        let text = characters.concat();
        let malformed = decode::<Value>(&text).is_err_and(|error| error.is_syntax());
        let on_tape = TapeReader::new().read(raw(&text), |_| ());
        prop_assert_eq!(malformed, on_tape.is_err_and(|error| error.is_syntax()), "{}", text);
        prop_assert_eq!(malformed, serde_json::from_str::<IgnoredAny>(&text).is_err(), "{}", text);
    }
}
