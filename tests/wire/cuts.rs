//! What a connection does is independent of how its input is cut, and of where the ring wraps.

use linewire::Config;
use linewire_tests::cases::CALLS;
use linewire_tests::message::{cancel, notification, ping, progress, request, result};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::rig::SIDES;
use crate::ways::{PAGE, Way};

fn payload() -> impl Strategy<Value = String> {
    let piece = select(&["x", "\\\\", "\\\"", "}]", "🦀", "\\n", "\\ud83d"][..]);
    let count = prop_oneof![8 => 0..30usize, 1 => 0..PAGE];
    vec((piece, count), 0..4).prop_map(|runs| {
        let text: String = runs
            .iter()
            .map(|(piece, count)| piece.repeat(*count))
            .collect();
        format!(r#"{{"text":"{text}"}}"#)
    })
}

fn message() -> impl Strategy<Value = String> {
    (1..=CALLS, payload(), 0..9).prop_map(|(id, payload, kind)| match kind {
        0 => request(id, "echo", payload),
        1 => request(id, "text", payload),
        2 => format!(r#"{{"method":"echo","params":{payload},"jsonrpc":"2.0","id":{id}}}"#),
        3 => result(id, payload),
        4 => format!(r#"{{"result":{payload},"jsonrpc":"2.0","id":{id}}}"#),
        5 => notification("tick", payload),
        6 => format!("[{},{}]", ping(id), notification("tick", payload)),
        7 => cancel(id),
        _ => progress(id, 1),
    })
}

fn junk() -> impl Strategy<Value = Vec<u8>> {
    let pieces: &[&[u8]] = &[
        b"\n",
        b"\r",
        b" ",
        b"\xEF\xBB\xBF",
        b"\xEF",
        b"\xFF\xFE",
        b"\0",
        b"{",
        b"\"",
        b"\\",
        b"oops",
        b"Content-Length: 3\r\n",
    ];
    vec(select(pieces), 0..4).prop_map(|pieces| pieces.concat())
}

fn line() -> impl Strategy<Value = Vec<u8>> {
    let spoiled = (message(), any::<Index>(), junk(), any::<bool>());
    prop_oneof![
        3 => message().prop_map(String::into_bytes),
        1 => junk(),
        1 => (junk(), message(), junk()).prop_map(|(a, b, c)| [a, b.into(), c].concat()),
        1 => spoiled.prop_map(|(message, at, junk, torn)| {
            let (front, back) = message.as_bytes().split_at(at.index(message.len()));
            [front, &junk, if torn { b"" } else { back }].concat()
        }),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_outcome_is_independent_of_cuts_and_wraps(
        lines in vec(line(), 0..12),
        limit in prop_oneof![Just(usize::MAX), 50..200usize, 50..3 * PAGE],
        side in select(&SIDES[..]),
        (strict, at_eof) in any::<(bool, bool)>(),
        seeds in any::<[u64; 4]>(),
    ) {
        let case = side.with(Config::new().line_limit(limit).strict(strict));
        let case = if at_eof { case.at_eof() } else { case };
        let input = lines.join(&b'\n');
        let whole = case.run_one_way(&input, Way::Whole);
        for way in seeds.map(Way::Seeded).into_iter().chain([Way::Writes(1 + input.len() / 3000)]) {
            prop_assert_eq!(&case.run_one_way(&input, way), &whole, "{:?}", way);
        }
    }
}
