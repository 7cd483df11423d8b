//! Generates JSON-RPC messages in the spellings on which envelope parsers go wrong.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::envelope::{Envelope, judge, mismatch};
use crate::search::{UNREPEATABLE, catch, find_failure};

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "a", "1", r#"\""#, r"\\", r"\/", r"\n", r"\u0061", r"\ud83d\ude00", "é", "}", "]", "{", "[",
    ",", ":", " ", r#"\"id\":9,"#,
];
#[rustfmt::skip]
const INTEGERS: &[&str] = &[
    "1", "0", "-1", "4294967296", "9007199254740993", "9223372036854775807", "-9223372036854775808",
];
/// These are also the keys inside a payload, where a parser must not take them for the envelope's.
const NAMES: &[&str] = &["a", "id", "method", "params", "result", "error", "jsonrpc"];

/// Tests a parser of JSON-RPC envelopes under plain `cargo test`, on a thousand generated lines.
/// `parse` gets a line without its LF, and returns `None` if it refuses the line.
///
/// The inputs are the same on each run. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` choose others.
///
/// ```should_panic
/// // A parser that refuses everything fails on the simplest message.
/// linewire_fuzz::test_envelope_parser(|_line| None);
/// ```
///
/// # Panics
/// If the parser panics or [`check_envelope`](crate::check_envelope) fails. The message has the first difference, and the
/// smallest failing line that was found, as a test to paste.
#[track_caller]
pub fn test_envelope_parser(parse: impl Fn(&[u8]) -> Option<Envelope>) {
    let damages = prop_oneof![
        8 => Just(Damage::Nothing),
        1 => any::<Index>().prop_map(Damage::Cut),
        1 => Just(Damage::LastByteMissing),
        1 => select(&["}", "x", r#"{"jsonrpc":"2.0","method":"a"}"#][..]).prop_map(Damage::Followed),
    ];
    let lines = (message(), damages).prop_map(|(message, damage)| {
        let mut line = message.clone().into_bytes();
        match damage {
            Damage::Nothing => {}
            Damage::Cut(at) => line.truncate(at.index(line.len())),
            Damage::LastByteMissing => line.truncate(message.trim_end().len() - 1),
            Damage::Followed(more) => line.extend(more.bytes()),
        }
        line
    });
    let run = |line: &[u8]| judge(line, catch(|| parse(line))?);
    if let Some(line) = find_failure(lines, |line| run(line).is_ok()) {
        let difference = run(&line).err().unwrap_or(UNREPEATABLE.into());
        panic!("{}", mismatch(difference, &line));
    }
}

#[derive(Clone, Debug)]
enum Damage {
    Nothing,
    Cut(Index),
    LastByteMissing,
    Followed(&'static str),
}

fn one_of(texts: &'static [&'static str]) -> impl Strategy<Value = String> + Clone {
    select(texts).prop_map(String::from)
}

/// The long runs put escapes on both sides of the blocks in which a SIMD parser reads.
fn string() -> BoxedStrategy<String> {
    let counts = prop_oneof![100 => Just(1), 20 => 2..140_usize, 1 => Just(66_000)];
    let runs = (select(PIECES), counts).prop_map(|(piece, count)| match piece.len() {
        1 => piece.repeat(count),
        _ => piece.repeat(count.min(140)),
    });
    vec(runs, 0..4)
        .prop_map(|runs| format!("\"{}\"", runs.concat()))
        .boxed()
}

fn id() -> BoxedStrategy<String> {
    let digits = one_of(INTEGERS).prop_map(|digits| format!("\"{digits}\""));
    prop_oneof![2 => one_of(INTEGERS), 1 => digits, 2 => string()].boxed()
}

fn object(values: BoxedStrategy<String>) -> impl Strategy<Value = String> {
    prop::collection::btree_map(select(NAMES), values, 0..3).prop_map(|members| {
        let members = members
            .iter()
            .map(|(name, value)| format!("\"{name}\":{value}"));
        format!("{{{}}}", Vec::from_iter(members).join(","))
    })
}

fn value() -> BoxedStrategy<String> {
    let scalars = prop_oneof![one_of(&["null", "true", "false", "-1.5e+3"]), id()];
    let values = scalars.prop_recursive(3, 8, 3, |inner| {
        prop_oneof![
            8 => object(inner.clone()),
            8 => vec(inner.clone(), 0..3).prop_map(|all| format!("[{}]", all.join(" , "))),
            1 => inner.prop_map(|inner| format!("{}{inner}{}", "[".repeat(33), "]".repeat(33))),
        ]
    });
    values.boxed()
}

fn message() -> impl Strategy<Value = String> {
    let params = || {
        prop_oneof![
            object(value()),
            value().prop_map(|only| format!("[{only}]"))
        ]
    };
    let error = (string(), value())
        .prop_map(|(message, data)| format!(r#"{{"code":-1,"message":{message},"data":{data}}}"#));
    let null_or_id = prop_oneof![id(), Just("null".to_owned())];
    let kinds = prop_oneof![
        string().prop_map(|method| vec![("method", method)]),
        (string(), id()).prop_map(|(method, id)| vec![("id", id), ("method", method)]),
        (string(), params())
            .prop_map(|(method, params)| vec![("method", method), ("params", params)]),
        (string(), id(), params()).prop_map(|(method, id, params)| vec![
            ("id", id),
            ("method", method),
            ("params", params)
        ]),
        (id(), value()).prop_map(|(id, result)| vec![("id", id), ("result", result)]),
        (null_or_id, error).prop_map(|(id, error)| vec![("id", id), ("error", error)]),
    ];
    let extras = prop_oneof![
        (select(&["other", "i", "idx", "ID"][..]), value()),
        (Just("id"), id())
    ];
    let members = (kinds, prop::option::weighted(0.25, extras)).prop_map(|(mut members, extra)| {
        members.insert(0, ("jsonrpc", r#""2.0""#.into()));
        members.extend(extra);
        members
    });
    let space = prop_oneof![3 => Just(""), 1 => select(&[" ", "\t", "\r"][..])];
    let escaped_key = prop::option::weighted(0.15, 0..4_usize);
    (members.prop_shuffle(), space, escaped_key).prop_map(|(members, space, escaped_key)| {
        let members = members.iter().enumerate().map(|(index, (name, value))| {
            let name = match escaped_key == Some(index) {
                true => format!("\\u{:04x}{}", name.as_bytes()[0], &name[1..]),
                false => (*name).into(),
            };
            format!("{space}\"{name}\"{space}:{space}{value}{space}")
        });
        format!("{space}{{{}}}{space}", Vec::from_iter(members).join(","))
    })
}
