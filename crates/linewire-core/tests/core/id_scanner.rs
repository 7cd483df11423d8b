//! The id of a line that is seen only in pieces.

use linewire_core::{IdScanner, Intent, Kernel};
use proptest::prelude::*;

use crate::support::{any_message, any_mutant, message, seeded};

/// What all kernels find, fed whole or `step` bytes at a time.
fn scan(line: &[u8], step: usize) -> (Intent, Option<String>) {
    let with = |kernel, step| {
        let mut scanner = IdScanner::new(kernel);
        line.chunks(step).for_each(|piece| scanner.feed(piece));
        (scanner.intent(), scanner.id().map(|id| id.to_string()))
    };
    let expected = with(Kernel::portable(), usize::MAX);
    for kernel in Kernel::available() {
        assert_eq!(with(kernel, step), expected);
    }
    expected
}

#[test]
fn the_id_counts_only_when_it_is_single_delimited_and_short() {
    let long = |len| format!("\"{}\"", "a".repeat(len));
    for (line, intent, id) in [
        (
            "\u{FEFF} {\"\\u0069d\" : -1.5 ,\"method\":\"".into(),
            Intent::Request,
            Some("-1.5".into()),
        ),
        (r#"{"method":"m","id":12"#.into(), Intent::Request, None),
        (
            r#"{"method":"m","id":1,"id":2}"#.into(),
            Intent::Request,
            None,
        ),
        (r#"{"method":"m","id":null}"#.into(), Intent::Request, None),
        (r#"{"method":"m","id":1x}"#.into(), Intent::Request, None),
        (
            r#"{"method":"m","params":{"id":1}},"id":2}"#.into(),
            Intent::Notification,
            None,
        ),
        (r#"[{"method":"m","id":1}]"#.into(), Intent::Unknown, None),
        (r#"log {"method":"m","id":1}"#.into(), Intent::Unknown, None),
        (
            format!(r#"{{{}:1,"error":1,"id":{}}}"#, long(999), long(256)),
            Intent::Response,
            Some(long(256)),
        ),
        (
            format!(r#"{{"result":1,"id":{}}}"#, long(257)),
            Intent::Response,
            None,
        ),
    ] {
        for step in 1..70 {
            assert_eq!(scan(line.as_bytes(), step), (intent, id.clone()), "{line}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn it_finds_what_the_parser_finds(line in any_message(), step in 1..140usize) {
        let parsed = message(&line);
        let intent = match (parsed.method(), parsed.id()) {
            (Some(_), Some(_)) => Intent::Request,
            (Some(_), None) => Intent::Notification,
            (None, _) => Intent::Response,
        };
        let id = parsed.id().map(|id| id.to_string()).filter(|id| id.len() <= 258);
        prop_assert_eq!(scan(line.as_bytes(), step), (intent, id));
    }

    #[test]
    fn cuts_do_not_matter_in_a_broken_line(line in any_mutant(), step in 1..140usize) {
        prop_assert_eq!(scan(&line, step), scan(&line, 1));
    }
}

#[test]
fn only_a_request_has_an_id_that_an_error_may_carry() {
    for (line, expected) in [
        (r#"{"level":"info","id":77}"#, None),
        (r#"{"result":1,"id":77}"#, None),
        (r#"{"method":"m","id":77}"#, Some("77")),
    ] {
        let parsed = linewire_core::Parser::default().parse(line.as_bytes());
        let (invalid, mut scanner) = (parsed.unwrap_err(), IdScanner::new(Kernel::detect()));
        scanner.feed(line.as_bytes());
        assert!(invalid.id().is_some() && scanner.id().is_some());
        for id in [invalid.request_id(), scanner.request_id()] {
            assert_eq!(id.map(|id| id.text()), expected, "{line}");
        }
    }
}
