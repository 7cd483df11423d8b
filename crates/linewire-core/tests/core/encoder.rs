//! The encoder writes one valid line, or nothing.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use linewire_core::{Encoder, ErrorId, Id, Json, Kernel, Raw, SliceSink};
use serde::ser::{Error as _, SerializeMap, SerializeSeq};
use serde::{Serialize, Serializer};
use serde_json::json;
use serde_json::value::RawValue;

use crate::support::{TightSink, encode};

fn id() -> Id<'static> {
    Id::parse("1.0").unwrap()
}

#[test]
fn floats_with_few_digits_are_written_as_serde_json_writes_them() {
    let mut random = fastrand::Rng::with_seed(1);
    let edges = [
        0.0,
        9e-6,
        1e-5,
        1.1e-5,
        0.999999,
        99_999_999.999999,
        1e8,
        2e-6,
        1e300,
    ];
    let decimals = (0..30_000)
        .map(|_| (random.u64(..) >> random.u32(12..64)) as f64 / 10_f64.powi(random.i32(0..9)));
    for value in edges.into_iter().chain(decimals) {
        let values = [value, -value, value.next_up(), value.next_down()];
        assert_eq!(
            crate::support::encode(&values).unwrap(),
            serde_json::to_string(&values).unwrap()
        );
    }
}

#[test]
fn each_kind_of_message_is_one_line() {
    let (encoder, sink) = (Encoder::default(), &mut TightSink::default());
    encoder.request(sink, id(), "a\"", &[1]).unwrap();
    encoder.request(sink, id(), "b", &()).unwrap();
    encoder.notification(sink, "c", &json!({})).unwrap();
    encoder
        .notification(sink, "d", &Json::parse("null").unwrap())
        .unwrap();
    encoder.result(sink, id(), &()).unwrap();
    for id in [ErrorId::Known(id()), ErrorId::Null, ErrorId::Absent] {
        encoder.error(sink, id, &json!({ "code": 1 })).unwrap();
    }
    for scalar in [json!(1), json!("null"), json!(true)] {
        let error = encoder.notification(sink, "e", &scalar).unwrap_err();
        assert_eq!(error.to_string(), "params must be an object or an array");
    }
    let expected = r#"{"jsonrpc":"2.0","id":1.0,"method":"a\"","params":[1]}
{"jsonrpc":"2.0","id":1.0,"method":"b"}
{"jsonrpc":"2.0","method":"c","params":{}}
{"jsonrpc":"2.0","method":"d"}
{"jsonrpc":"2.0","id":1.0,"result":null}
{"jsonrpc":"2.0","id":1.0,"error":{"code":1}}
{"jsonrpc":"2.0","id":null,"error":{"code":1}}
{"jsonrpc":"2.0","error":{"code":1}}
"#;
    assert_eq!(sink.text(), expected);
}

#[track_caller]
fn assert_as_serde_json(value: impl Serialize) {
    assert_eq!(encode(&value).ok(), serde_json::to_string(&value).ok());
}

#[test]
fn all_of_serdes_data_model_is_written_as_serde_json_writes_it() {
    #[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
    enum Variant {
        Unit,
        #[serde(rename = "new\"type")]
        Newtype(u8),
        Tuple(u8, char),
        Struct {
            #[serde(rename = "a\nkey that is longer than most keys")]
            field: Option<()>,
        },
    }
    #[derive(Serialize)]
    struct Unit;
    #[derive(Serialize)]
    struct Pair(u8, Unit);
    #[derive(Serialize)]
    struct Empty {}
    struct Bytes;
    impl Serialize for Bytes {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.serialize_bytes(b"\0a")
        }
    }

    let variants = || {
        [
            Variant::Unit,
            Variant::Newtype(1),
            Variant::Tuple(2, '\n'),
            Variant::Struct { field: None },
        ]
    };
    assert_as_serde_json((
        variants(),
        Pair(1, Unit),
        Empty {},
        Bytes,
        [0u8; 0],
        Some(true),
    ));
    assert_as_serde_json((
        i8::MIN,
        i16::MIN,
        i32::MIN,
        i64::MIN,
        i128::MIN,
        u16::MAX,
        u32::MAX,
        u64::MAX,
        u128::MAX,
    ));
    assert_as_serde_json((0.1f32, -0.0, 1e300, 0.21291890726713458, 5e-324));
    assert_as_serde_json(format_args!("{}\n{}", "\"", 1));
    assert_as_serde_json((
        BTreeMap::from([(-1, 1), (2, 2)]),
        BTreeMap::from([(true, 1)]),
        BTreeMap::from([('"', 1)]),
    ));
    for variant in variants() {
        assert_as_serde_json(BTreeMap::from([(variant, 1)]));
    }
    assert_as_serde_json(BTreeMap::from([((), 1)]));
    assert_as_serde_json(BTreeMap::from([([1], 1)]));
}

#[test]
fn every_character_is_escaped_at_every_offset() {
    for character in ('\0'..='\u{80}').chain(['\u{2028}', '🚚']) {
        for offset in 0..70 {
            assert_as_serde_json(format!(
                "{}{character}{}",
                "a".repeat(offset),
                "b".repeat(offset % 3 * 40)
            ));
        }
        assert_as_serde_json(character.to_string().repeat(5000));
    }
    for character in ['"', '\\', '\x1f'] {
        for (before, after) in (0..36).flat_map(|before| (0..36).map(move |after| (before, after)))
        {
            assert_as_serde_json(format!(
                "{}{character}{}",
                "a".repeat(before),
                "b".repeat(after)
            ));
        }
    }
}

#[test]
fn raw_json_loses_its_line_breaks() {
    let pretty = "{\r\n \"a\":\r[1,\n\"\\n\"]\n}";
    let flat = r#"{ "a":[1,"\n"]}"#;
    let raw = Raw::new(pretty, Kernel::detect());
    assert_eq!(encode(&raw).unwrap(), flat);
    assert_eq!(encode(&raw.to_json_unchecked()).unwrap(), flat);
    assert_eq!(
        encode(&serde_json::from_str::<&RawValue>(pretty).unwrap()).unwrap(),
        flat
    );
}

#[test]
fn malformed_json_is_written_only_when_taken_unchecked() {
    let raw = Raw::new("[\"\n\",]", Kernel::detect());
    assert!(
        encode(&[raw])
            .unwrap_err()
            .to_string()
            .contains("at byte 2")
    );
    assert_eq!(encode(&raw.to_json_unchecked()).unwrap(), "[\"\",]");
}

#[derive(Clone, Copy, Debug)]
enum Unruly {
    Fails,
    Panics,
    IgnoresAnError,
    CatchesAPanic,
    KeyWithoutValue,
    ValueWithoutKey,
    TwoKeys,
    DisplayFails,
}

impl std::fmt::Display for Unruly {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("half").and(Err(std::fmt::Error))
    }
}

impl Serialize for Unruly {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Fails => Err(S::Error::custom("é".repeat(100))),
            Self::Panics => std::panic::resume_unwind(Box::new(())),
            Self::DisplayFails => serializer.collect_str(self),
            Self::IgnoresAnError | Self::CatchesAPanic => {
                let inner = if matches!(self, Self::CatchesAPanic) {
                    Self::Panics
                } else {
                    Self::Fails
                };
                let mut list = serializer.serialize_seq(None)?;
                let _ = catch_unwind(AssertUnwindSafe(|| list.serialize_element(&[inner])));
                let _ = list.serialize_element(&1);
                list.end()
            }
            Self::KeyWithoutValue | Self::ValueWithoutKey | Self::TwoKeys => {
                let mut map = serializer.serialize_map(None)?;
                let _ = match self {
                    Self::ValueWithoutKey => map.serialize_value(&1),
                    Self::TwoKeys => map
                        .serialize_key("a")
                        .and_then(|()| map.serialize_entry("b", &1)),
                    _ => map.serialize_key("a"),
                };
                map.end()
            }
        }
    }
}

#[test]
fn a_value_that_fails_halfway_writes_nothing() {
    use Unruly::*;
    let (encoder, mut sink) = (Encoder::default(), TightSink::default());
    encoder.result(&mut sink, id(), &1).unwrap();
    let before = sink.text().to_owned();
    for unruly in [
        Fails,
        Panics,
        IgnoresAnError,
        CatchesAPanic,
        KeyWithoutValue,
        ValueWithoutKey,
        TwoKeys,
        DisplayFails,
    ] {
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            encoder.result(&mut sink, id(), &("text", unruly))
        }));
        assert_eq!(outcome.is_err(), matches!(unruly, Panics));
        assert!(!matches!(outcome, Ok(Ok(()))), "{unruly:?}");
        assert_eq!(sink.text(), before, "{unruly:?}");
    }
    assert_eq!(encode(&Fails).unwrap_err().to_string(), "é".repeat(59));
}

#[test]
fn a_fixed_sink_takes_a_line_exactly_when_it_fits() {
    let value = ("a\u{1}\"é".repeat(60), Json::parse("[1,\n2]").unwrap(), 12);
    let line = format!(
        "{{\"jsonrpc\":\"2.0\",\"id\":1.0,\"result\":{}}}\n",
        encode(&value).unwrap()
    );
    for kernel in Kernel::available() {
        for capacity in 0..line.len() + 500 {
            let mut buffer = vec![0; capacity];
            let mut sink = SliceSink::new(&mut buffer);
            match Encoder::new(kernel).result(&mut sink, id(), &value) {
                Ok(()) => assert_eq!(sink.written(), line.as_bytes()),
                Err(error) => {
                    assert!(error.is_full() && capacity < line.len() && sink.written().is_empty())
                }
            }
        }
    }
}

#[test]
fn nan_and_infinity_are_refused_by_their_path() {
    #[derive(Serialize)]
    struct Row<T> {
        score: T,
    }
    let path = |result: Result<String, linewire_core::EncodeError>| {
        let message = result.unwrap_err().to_string();
        let cause = "the number is NaN or infinite, which JSON cannot hold";
        message.strip_suffix(cause).unwrap().to_owned()
    };
    assert_eq!(path(encode(&f32::NAN)), "");
    let rows = [1.0, f64::NEG_INFINITY].map(|score| Row { score });
    assert_eq!(
        path(encode(&BTreeMap::from([("rows", &rows)]))),
        "rows[1].score: "
    );
    let long = || "k".repeat(60);
    let deep = BTreeMap::from([(long(), BTreeMap::from([(long(), &rows[1])]))]);
    assert_eq!(path(encode(&deep)), format!("….{}.score: ", long()));
}

#[test]
fn encoded_bytes_are_quoted_as_their_text_would_be() {
    let json = encode(&json!({ "a": ["é\n", 1] })).unwrap().repeat(500);
    let mut sink = TightSink::default();
    Encoder::default()
        .quoted(&mut sink, json.as_bytes())
        .unwrap();
    assert_eq!(sink.text(), serde_json::to_string(&json).unwrap());
}
