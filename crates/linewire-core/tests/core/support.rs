//! Runs every kernel on each input, and says what serde_json makes of it.

use std::collections::BTreeMap;

use linewire_core::{EncodeError, Encoder, Frame, Invalid, Kernel, Kind, Message, Parser, Sink};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

pub const PING: &str = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;

pub type Outcome<'a> = Result<Vec<Result<Message<'a>, Invalid<'a>>>, Invalid<'a>>;

/// What all kernels agree that the line holds.
pub fn parse(line: &[u8], strict: bool) -> Outcome<'_> {
    let with = |kernel| {
        Parser::new(kernel)
            .strict(strict)
            .parse(line)
            .map(|frame| match frame {
                Frame::Blank => Vec::new(),
                Frame::Message(message) => vec![Ok(message)],
                Frame::Batch(batch) => batch.collect(),
            })
    };
    let expected = with(Kernel::portable());
    for kernel in Kernel::available() {
        assert_eq!(with(kernel), expected, "{kernel}: {}", line.escape_ascii());
    }
    expected
}

/// The one message of a line that both modes accept.
#[track_caller]
pub fn message(line: &str) -> Message<'_> {
    let lazy = parse(line.as_bytes(), false);
    assert_eq!(lazy, parse(line.as_bytes(), true));
    match lazy.as_deref() {
        Ok([Ok(message)]) => *message,
        other => panic!("{line}: {other:?}"),
    }
}

pub fn is_json(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| serde_json::from_str::<&RawValue>(text).is_ok())
}

/// Asserts that `message` is what serde_json finds in `line`.
pub fn assert_as_serde_json(message: Message<'_>, line: &str) {
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(line).unwrap();
    let member = |key: &str| members.get(key).map(|value| value.get());
    let not_null = |key| member(key).filter(|&text| text != "null");
    let (kind, payload) = match (member("method"), member("id"), member("result")) {
        (Some(_), Some(_), _) => (Kind::Request, not_null("params")),
        (Some(_), None, _) => (Kind::Notification, not_null("params")),
        (None, _, Some(result)) => (Kind::Result, Some(result)),
        (None, _, None) => (Kind::Error, member("error")),
    };
    assert_eq!(message.kind(), kind, "{line}");
    assert_eq!(message.id().map(|id| id.text()), not_null("id"), "{line}");
    assert_eq!(
        message.method().map(|method| method.as_json().text()),
        member("method"),
        "{line}"
    );
    assert_eq!(
        message.payload().map(|payload| payload.text()),
        payload,
        "{line}"
    );
}

/// Grows by just what is asked for, and fills new room with rubbish.
#[derive(Default)]
pub struct TightSink {
    bytes: Vec<u8>,
    len: usize,
}

impl TightSink {
    pub fn text(&self) -> &str {
        str::from_utf8(&self.bytes[..self.len]).unwrap()
    }
}

impl Sink for TightSink {
    fn position(&self) -> usize {
        self.len
    }

    fn truncate(&mut self, position: usize) {
        self.len = position;
    }

    fn spare(&mut self, want: usize) -> &mut [u8] {
        assert!(want <= 4096);
        self.bytes.truncate(self.len);
        self.bytes.resize(self.len + want, b'\n');
        &mut self.bytes[self.len..]
    }

    fn commit(&mut self, count: usize) {
        self.len += count;
    }
}

/// What all kernels agree that the value encodes to.
pub fn encode(value: &(impl Serialize + ?Sized)) -> Result<String, EncodeError> {
    let with = |kernel| {
        let mut sink = TightSink::default();
        let outcome = Encoder::new(kernel).value(&mut sink, value);
        assert_eq!(outcome.is_err(), sink.text().is_empty());
        outcome.map(|()| sink.text().to_owned())
    };
    let expected = with(Kernel::portable());
    for kernel in Kernel::available() {
        assert_eq!(with(kernel), expected, "{kernel}");
    }
    expected
}

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

pub fn any_text() -> impl Strategy<Value = String> {
    let tricky = prop::sample::select(vec![
        '"', '\\', '\\', '{', '}', '[', ']', '\n', '\0', 'é', '倉', '🚚', 'a', 'u',
    ]);
    let character = prop_oneof![4 => tricky, 4 => prop::char::range(' ', '~'), 1 => any::<char>()];
    let len = prop_oneof![4 => 0..8usize, 1 => 0..200usize];
    len.prop_flat_map(move |len| prop::collection::vec(character.clone(), len))
        .prop_map(String::from_iter)
}

pub fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        any_text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 5, |inner| {
        let key = prop_oneof![any_text(), Just("id".into()), Just("method".into())];
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            prop::collection::vec((key, inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

/// A valid message of any kind, with its members in any order, with or without spaces.
pub fn any_message() -> impl Strategy<Value = String> {
    let id = prop_oneof![
        any::<i32>().prop_map(Value::from),
        any_text().prop_map(Value::from)
    ];
    let method = prop_oneof![Just("tools/call".into()), any_text()].prop_map(Value::from);
    let parts = (
        0..4,
        id,
        method,
        any_value(),
        prop::option::weighted(0.2, any_value()),
    );
    let members = parts.prop_map(|(kind, id, method, value, extra)| {
        let params = if value.is_object() || value.is_null() {
            value.clone()
        } else {
            Value::from(vec![value.clone()])
        };
        let mut members = match kind {
            0 => vec![("id", id), ("method", method), ("params", params)],
            1 => vec![("method", method), ("params", params)],
            2 => vec![("id", id), ("result", value)],
            _ => vec![("id", id), ("error", value)],
        };
        members.push(("jsonrpc", "2.0".into()));
        members.extend(extra.map(|value| ("identity", value)));
        members
    });
    (
        members.prop_shuffle(),
        prop::sample::select(vec!["", "", "", " ", "\t\r "]),
    )
        .prop_map(|(members, space)| {
            let member = |(key, value): &(&str, Value)| {
                format!("{space}\"{key}\"{space}:{space}{value}{space}")
            };
            format!(
                "{{{}}}",
                members.iter().map(member).collect::<Vec<_>>().join(",")
            )
        })
}

/// A message with up to three bytes changed, added or removed, or cut short.
pub fn any_mutant() -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![4 => prop::sample::select(b"{}[]\",:\\ 01e".to_vec()), 1 => any::<u8>()];
    let edits = prop::collection::vec((any::<prop::sample::Index>(), 0..10, byte), 0..4);
    (any_message(), edits).prop_map(|(message, edits)| {
        let mut line = message.into_bytes();
        for (index, edit, byte) in edits {
            let at = index.index(line.len());
            match edit {
                0..3 => line.insert(at, byte),
                3..6 if at > 0 => drop(line.remove(at)),
                6 => line.truncate(at + 1),
                _ => line[at] = byte,
            }
        }
        line
    })
}
