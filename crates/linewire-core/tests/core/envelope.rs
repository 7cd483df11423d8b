//! The parser's side of the wire cases.

use linewire_core::{Cause, Intent, Invalid, Kind, MAX_DEPTH, Message};

use crate::support::{PING, assert_as_serde_json, message, parse};

#[track_caller]
fn refused(line: &[u8]) -> Invalid<'_> {
    let lazy = parse(line, false);
    assert_eq!(lazy, parse(line, true));
    lazy.expect_err(&line.escape_ascii().to_string())
}

/// `V` in the line stands for the version member.
#[track_caller]
fn assert_refused(line: &str, cause: Cause, intent: Intent, id: Option<&str>) {
    let line = line.replace('V', r#""jsonrpc":"2.0""#);
    let invalid = refused(line.as_bytes());
    let found = (
        invalid.cause(),
        invalid.intent(),
        invalid.id().map(|id| id.text()),
    );
    assert_eq!(found, (cause, intent, id), "{line}");
}

fn with_params(params: &str) -> String {
    format!(r#"{{"method":"m","params":{params},"jsonrpc":"2.0","id":7}}"#)
}

#[test]
fn whitespace_and_a_byte_order_mark_change_nothing() {
    for before in ["", " ", "\t \r", "\u{FEFF}", "\u{FEFF} "] {
        for after in ["", "\r", " \t\r"] {
            assert_eq!(message(&format!("{before}{PING}{after}")), message(PING));
            assert_eq!(
                parse(format!("{before}{after}").as_bytes(), false),
                Ok(vec![])
            );
        }
    }
}

#[test]
fn unicode_line_separators_are_text() {
    let params = "[\"\u{2028}\u{2029}\u{85}🚚\"]";
    assert_eq!(
        message(&with_params(params)).payload().unwrap().text(),
        params
    );
}

#[test]
fn other_framings_are_named() {
    for header in [
        "Content-Length: 40\r",
        "content-length:2",
        "Content-Type: application/json",
    ] {
        assert_refused(header, Cause::ContentLength, Intent::Unknown, None);
    }
    for part in ["{", "{\r", "[", "  V,", r#"  "params": {"#, "  },", "}"] {
        assert_refused(part, Cause::PrettyPrinted, Intent::Unknown, None);
    }
    for text in [
        PING.to_owned(),
        format!("\u{FEFF}{PING}"),
        format!(" {PING}"),
        format!("[{PING}]"),
    ] {
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let line: Vec<_> = text.encode_utf16().flat_map(order).collect();
            assert_eq!(refused(&line).cause(), Cause::Utf16);
        }
    }
}

#[test]
fn only_the_top_level_counts() {
    for line in [
        r#"{"params":{"id":2,"method":"x","s":"}]\"id\":3"},"method":"m","id":1,"jsonrpc":"2.0"}"#,
        r#"{ "id" : 1 , "x" : [{"id":2}] , "method" : "m" , "ids":"}", "jsonrpc" : "2.0" }"#,
        r#"{"jsonrpc":"2.0","i":2,"":3,"methods":4,"id":1,"method":"m","x":1,"x":2}"#,
    ] {
        assert_as_serde_json(message(line), line);
        assert_eq!(message(line).id().unwrap().as_u64(), Some(1));
    }
}

#[test]
fn escapes_are_read_as_json_defines() {
    let line = r#"{"jsonrpc":"2\u002e0","\u0069d":5,"m\u0065thod":"tools\/call"}"#;
    assert_eq!(message(line).id().unwrap().as_u64(), Some(5));
    assert_eq!(message(line).method().unwrap(), "tools/call");

    for offset in 0..130 {
        for run in [1, 2, 3, 4, 63, 64, 65, 128, 129] {
            let quote = if run % 2 == 1 { "\"}]" } else { "" };
            let string = format!("\"{}{}{quote}\"", "a".repeat(offset), "\\".repeat(run));
            let line =
                format!(r#"{{"method":{string},"params":[{string}],"jsonrpc":"2.0","id":7}}"#);
            assert_as_serde_json(message(&line), &line);
            let line = with_params(&format!("[{string}]"));
            assert_as_serde_json(message(&line), &line);
        }
    }
}

#[test]
fn a_bad_id_is_never_a_notification() {
    for id in ["null", "true", "{}", "[1]"] {
        assert_refused(
            &format!(r#"{{V,"id":{id},"method":"m"}}"#),
            Cause::BadId,
            Intent::Request,
            None,
        );
        assert_refused(
            &format!(r#"{{V,"id":{id},"result":1}}"#),
            Cause::BadId,
            Intent::Response,
            None,
        );
    }
    for line in [
        r#"{"jsonrpc":"2.0","id":null,"error":{}}"#,
        r#"{"jsonrpc":"2.0","error":{}}"#,
    ] {
        assert!(matches!(message(line), Message::Error { id: None, .. }));
    }
}

#[test]
fn ambiguous_messages_are_refused() {
    use Cause::*;
    use Intent::*;
    for (line, cause, intent, id) in [
        (
            r#"{V,"id":1,"method":"m","id":2}"#,
            RepeatedMember,
            Request,
            None,
        ),
        (
            r#"{V,"id":1,"method":"m","\u0069d":1}"#,
            RepeatedMember,
            Request,
            None,
        ),
        (
            r#"{V,"method":"m","method":"n","id":1}"#,
            RepeatedMember,
            Request,
            Some("1"),
        ),
        (
            r#"{V,"method":"m","params":[],"params":[]}"#,
            RepeatedMember,
            Notification,
            None,
        ),
        (
            r#"{V,"result":{},"result":{},"id":1}"#,
            RepeatedMember,
            Response,
            Some("1"),
        ),
        (
            r#"{V,"error":{},"error":{},"id":1}"#,
            RepeatedMember,
            Response,
            Some("1"),
        ),
        (
            r#"{V,V,"method":"m","id":1}"#,
            RepeatedMember,
            Request,
            Some("1"),
        ),
        (
            r#"{"method":"m","id":"a"}"#,
            BadVersion,
            Request,
            Some("\"a\""),
        ),
        (
            r#"{"jsonrpc":"1.0","method":"m","id":1}"#,
            BadVersion,
            Request,
            Some("1"),
        ),
        (
            r#"{"jsonrpc":2.0,"method":"m"}"#,
            BadVersion,
            Notification,
            None,
        ),
        (r#"{V,"method":5,"id":1}"#, BadMethod, Request, Some("1")),
        (
            r#"{V,"method":"m","result":{},"id":1}"#,
            MethodWithResponse,
            Request,
            Some("1"),
        ),
        (
            r#"{V,"method":"m","error":{}}"#,
            MethodWithResponse,
            Notification,
            None,
        ),
        (
            r#"{V,"result":{},"error":{},"id":1}"#,
            ResultWithError,
            Response,
            Some("1"),
        ),
        (
            r#"{V,"method":"m","params":3,"id":1}"#,
            BadParams,
            Request,
            Some("1"),
        ),
        (r#"{V,"result":{}}"#, MissingId, Response, None),
        (
            r#"{V,"params":{},"id":1}"#,
            MissingMethod,
            Unknown,
            Some("1"),
        ),
        ("{}", BadVersion, Unknown, None),
        ("42", NotAnObject, Unknown, None),
        ("\"text\"", NotAnObject, Unknown, None),
    ] {
        assert_refused(line, cause, intent, id);
        assert!(!cause.is_syntax());
    }
}

#[test]
fn broken_lines_are_never_repaired() {
    use Cause::*;
    use Intent::*;
    for (line, cause, intent, id) in [
        (r#"{V,"method":"m","id":12"#, Torn, Request, None),
        (r#"{V,"method":"m","id":12 "#, Torn, Request, None),
        (r#"{V,"id":12,"meth"#, Torn, Unknown, Some("12")),
        (r#"{V,"id":12,"result":{"a":["#, Torn, Response, Some("12")),
        (
            r#"{V,"method":"m","id":12{V,"method":"n"}"#,
            MalformedEnvelope,
            Request,
            None,
        ),
        (
            r#"{V,"id":1,"method":"m",}"#,
            MalformedEnvelope,
            Request,
            Some("1"),
        ),
        (
            r#"{V,"method":"m","id":01}"#,
            MalformedEnvelope,
            Request,
            None,
        ),
        (
            r#"{V,"id":1,"method":"\x"}"#,
            MalformedEnvelope,
            Request,
            Some("1"),
        ),
        (
            "{V,\"id\":1,\"method\":\"a\tb\"}",
            MalformedEnvelope,
            Request,
            Some("1"),
        ),
        (
            r#"{V,"id":1,"method":"m"}{V,"id":2,"method":"m"}"#,
            TwoMessages,
            Request,
            Some("1"),
        ),
        (
            r#"{V,"id":1,"result":{}} done"#,
            TextAfter,
            Response,
            Some("1"),
        ),
        (r#"{V,"id":1,"result":{}}}"#, TextAfter, Response, Some("1")),
    ] {
        assert_refused(line, cause, intent, id);
        assert!(cause.is_syntax());
    }
}

#[test]
fn a_line_is_torn_wherever_it_is_cut() {
    let line =
        r#"{"jsonrpc":"2.0","x":true,"method":"é\u00e9","params":{"a":["🚚\""]},"id":-1.5e+3}"#;
    for len in 2..line.len() {
        let invalid = refused(&line.as_bytes()[..len]);
        assert_eq!(
            (invalid.cause(), invalid.offset(), invalid.id()),
            (Cause::Torn, len, None)
        );
    }
}

#[test]
fn invalid_utf8_is_found_anywhere() {
    let line = with_params(&format!("[\"{}\"]", "a".repeat(200)));
    for at in 0..line.len() {
        for bad in [
            &b"\xFF"[..],
            b"\x80",
            b"\xE5\x80",
            b"\xED\xA0\x80",
            b"\xC0\xAF",
        ] {
            let broken = [&line.as_bytes()[..at], bad, &line.as_bytes()[at..]].concat();
            let invalid = refused(&broken);
            if at > 0 {
                assert_eq!(
                    (invalid.cause(), invalid.offset()),
                    (Cause::InvalidUtf8, at)
                );
            }
            if (25..225).contains(&at) {
                assert_eq!(invalid.id().unwrap().as_u64(), Some(7));
            }
        }
    }
}

#[test]
fn log_lines_are_named() {
    for line in [
        "oops",
        "[INFO] ready",
        "[2026-01-01 10:00] up",
        "[[main] ready]",
        "{level: 1}",
        "12 files",
        "nul",
    ] {
        assert_refused(line, Cause::NotJson, Intent::Unknown, None);
    }
}

#[test]
fn text_before_a_message_says_where_the_message_starts() {
    let reply = r#"{"jsonrpc":"2.0","id":1,"result":{}}"#;
    for text in ["Loading...", "[INFO] ", "{x} ", "\x1b[2K"] {
        for (glued, intent) in [(PING, Intent::Unknown), (reply, Intent::Response)] {
            let line = format!("{text}{glued}");
            assert_refused(&line, Cause::TextBefore, intent, None);
            assert_eq!(refused(line.as_bytes()).offset(), text.len());
        }
    }
}

#[test]
fn bad_params_fail_when_read_or_in_strict_mode() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    for (params, cause) in [
        (r#"{"a":tru}"#.into(), Cause::MalformedPayload),
        ("[1,}".into(), Cause::MalformedPayload),
        (r#"["\x"]"#.into(), Cause::MalformedPayload),
        (nested(MAX_DEPTH + 1), Cause::TooDeep),
        (nested(100_000), Cause::TooDeep),
    ] {
        let line = with_params(&params);
        let routed = parse(line.as_bytes(), false).unwrap()[0].unwrap();
        assert!(
            routed
                .payload()
                .unwrap()
                .validate()
                .unwrap_err()
                .is_syntax()
        );
        let invalid = parse(line.as_bytes(), true).unwrap_err();
        assert_eq!(
            (invalid.cause(), invalid.intent(), invalid.id()),
            (cause, Intent::Request, routed.id())
        );
    }
    for depth in (55..70).chain([MAX_DEPTH]) {
        message(&with_params(&nested(depth)));
        let mismatched = with_params(&format!("[{}}}", nested(depth - 1)));
        assert_eq!(
            parse(mismatched.as_bytes(), true).unwrap_err().cause(),
            Cause::MalformedPayload
        );
    }
}

#[test]
fn a_malformed_unknown_member_is_refused_in_both_modes() {
    for (line, intent) in [
        (
            r#"{"jsonrpc":"2.0","x":[,],"method":"m","id":1}"#,
            Intent::Request,
        ),
        (
            r#"{"jsonrpc":"2.0","x":[tru],"result":{},"id":1}"#,
            Intent::Response,
        ),
    ] {
        for strict in [false, true] {
            let invalid = parse(line.as_bytes(), strict).unwrap_err();
            assert_eq!(
                (invalid.cause(), invalid.offset()),
                (Cause::MalformedPayload, 22)
            );
            assert_eq!(
                (invalid.intent(), invalid.id().unwrap().text()),
                (intent, "1")
            );
        }
    }
}

#[test]
fn lone_surrogates_and_huge_numbers_are_forwarded_unharmed() {
    let params = r#"["\ud83d",123456789012345678901234567890,1e999]"#;
    let line = with_params(params);
    assert_eq!(
        crate::support::encode(&message(&line).payload()).unwrap(),
        params
    );
}

#[test]
fn null_params_are_absent() {
    assert_eq!(message(PING).payload(), None);
    assert_eq!(message(&with_params("null")).payload(), None);
    assert_eq!(message(&with_params("[]")).payload().unwrap().text(), "[]");
}

#[test]
fn each_element_of_a_batch_stands_alone() {
    let line = format!(
        r#" [ {PING} ,1,[{PING}],{{"id":2,"method":"m"}},{}]"#,
        with_params("[,]")
    );
    let verdicts = |strict| {
        let items = parse(line.as_bytes(), strict).unwrap().into_iter();
        items
            .map(|item| {
                item.map(|message| message.kind())
                    .map_err(|invalid| invalid.cause())
            })
            .collect::<Vec<_>>()
    };
    let mut expected = [
        Ok(Kind::Request),
        Err(Cause::NotAnObject),
        Err(Cause::NotAnObject),
        Err(Cause::BadVersion),
        Ok(Kind::Request),
    ];
    assert_eq!(verdicts(false), expected);
    expected[4] = Err(Cause::MalformedPayload);
    assert_eq!(verdicts(true), expected);
}

#[test]
fn a_broken_batch_yields_nothing() {
    let nested = "[".repeat(100_000) + &"]".repeat(100_000);
    assert_refused(&nested, Cause::TooDeep, Intent::Unknown, None);
    assert_refused("[ ]", Cause::EmptyBatch, Intent::Unknown, None);
    assert_refused(&format!("[{PING},"), Cause::Torn, Intent::Request, None);
    assert_refused(&format!("[{PING}"), Cause::Torn, Intent::Request, None);
    assert_refused(&format!("[1,{PING}"), Cause::Torn, Intent::Request, None);
    assert_refused(
        &format!("[{PING},]"),
        Cause::MalformedEnvelope,
        Intent::Request,
        None,
    );
    assert_refused(
        &format!(r#"[{PING},{{"a" 1}}]"#),
        Cause::MalformedEnvelope,
        Intent::Request,
        None,
    );
    assert_refused(
        &format!("[{PING}]x"),
        Cause::TextAfter,
        Intent::Request,
        None,
    );
    assert_refused(
        r#"[{V,"id":1,"result":1},{V,"#,
        Cause::Torn,
        Intent::Response,
        None,
    );
}
