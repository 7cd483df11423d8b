//! Sound envelopes around awkward payloads.

use linewire::internal::Decoder;
use linewire::{Cause, Config, Kernel, Payload, Problem, Raw};
use linewire_tests::message::{notification, request, result};
use serde_json::Value;

use crate::rig::Side::{Client, Server};
use crate::rig::{SIDES, results};

fn unreadable() -> [(String, Cause); 5] {
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    [
        (r#"{"count":tru}"#.into(), Cause::MalformedPayload),
        (r#"{"count":1,}"#.into(), Cause::MalformedPayload),
        (
            r#"{"count":1,"unread":["\q"]}"#.into(),
            Cause::MalformedPayload,
        ),
        ("[1 2]".into(), Cause::MalformedPayload),
        (deep, Cause::TooDeep),
    ]
}

fn payload(text: &str) -> Payload {
    Raw::new(text, Kernel::detect()).into()
}

#[test]
fn unreadable_params_are_an_error_with_the_id_when_they_are_read() {
    for (params, _) in unreadable() {
        let lines = [(1, "ping"), (2, "value")].map(|(id, method)| request(id, method, &params));
        let served = Server.run(lines.join("\n"));
        assert_eq!(
            served.answers(),
            [r#"1 -> "pong""#, "2 -> error -32700"],
            "{params:.40}"
        );
        assert!(Client.run(result(1, &params)) == results(&[(1, &params)]));
        assert!(payload(&params).decode::<Value>().unwrap_err().is_syntax());
    }
}

#[test]
fn strict_mode_refuses_unreadable_params_before_dispatch() {
    let strict = Config::new().strict(true);
    for (params, cause) in unreadable() {
        let problem = Problem::Invalid(cause);
        for side in SIDES {
            let case = side.with(strict.clone());
            case.run(request(1, "ping", &params))
                .assert_refused(problem, "1 -> error -32700");
            case.run(notification("tick", &params))
                .assert_only_reported(problem);
        }
        Client
            .with(strict.clone())
            .run(result(1, &params))
            .assert_failed(1, problem);
    }
}

#[test]
fn malformed_json_reaches_the_output_only_unchecked() {
    for (params, _) in &unreadable()[..4] {
        for side in SIDES {
            for method in ["echo", "later"] {
                assert_eq!(
                    side.run(request(1, method, params)).answers(),
                    ["1 -> error -32603"]
                );
            }
            assert_eq!(
                side.run(request(1, "echo_unchecked", params)).lines,
                [result(1, params)]
            );
        }
    }
}

const SURROGATE: &str = r#"{"text":"a\ud83db","count":7}"#;
const BIG: &str = r#"{"text":"t","count":123456789012345678901234567890}"#;

#[test]
fn lone_surrogates_and_big_integers_are_forwarded_unharmed() {
    for config in [Config::new(), Config::new().strict(true)] {
        for params in [SURROGATE, BIG] {
            for method in ["echo", "later"] {
                let served = Server.with(config.clone()).run(request(1, method, params));
                assert_eq!(served.lines, [result(1, params)]);
            }
            assert_eq!(
                Client.with(config.clone()).run(result(1, params)),
                results(&[(1, params)])
            );
        }
    }
}

#[test]
fn decoding_a_lone_surrogate_or_a_big_integer_names_the_cause() {
    for (method, params, cause) in [
        ("text", SURROGATE, "lone surrogate"),
        ("count", BIG, "64 bits"),
    ] {
        for side in SIDES {
            let served = side.run(request(1, method, params));
            assert_eq!(served.answers(), ["1 -> error -32602"]);
            assert!(served.lines[0].contains(cause), "{}", served.lines[0]);
        }
    }
    let error = payload(r#""\ud83d""#).decode::<String>().unwrap_err();
    assert!(error.to_string().contains("lone surrogate"), "{error}");
}

#[test]
fn lossy_strings_are_an_option() {
    for side in SIDES {
        let served = side
            .with(Config::new().lossy_strings(true))
            .run(request(1, "text", SURROGATE));
        assert_eq!(served.answers(), ["1 -> \"a\u{FFFD}b\""]);
    }
    let (mut decoder, result) = (Decoder::new().lossy_strings(true), payload(r#""\ud83d""#));
    assert_eq!(decoder.decode::<&str>(result.as_raw()), Ok("\u{FFFD}"));
}

#[test]
fn lone_surrogates_and_big_integers_do_no_harm_in_a_field_that_nobody_reads() {
    for side in SIDES {
        assert_eq!(
            side.run(request(1, "count", SURROGATE)).answers(),
            ["1 -> 7"]
        );
        assert_eq!(side.run(request(1, "text", BIG)).answers(), [r#"1 -> "t""#]);
    }
}

#[test]
fn params_may_be_absent_null_or_an_array() {
    for side in SIDES {
        for (member, seen) in [
            ("", "-"),
            (r#","params":null"#, "-"),
            (r#","params":[]"#, "[]"),
        ] {
            let line =
                |method| format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}"{member}}}"#);
            let served = side.run(line("ping"));
            assert_eq!(served.dispatched, [format!("1 ping {seen}")]);
            assert_eq!(served.answers(), [r#"1 -> "pong""#]);
            assert_eq!(side.run(line("text")).answers(), ["1 -> error -32602"]);
        }
    }
    assert_eq!(Client.run(result(1, "null")), results(&[(1, "null")]));
}
