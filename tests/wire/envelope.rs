//! What a line is taken for.

use linewire::{Cause, Config, Connection, Dialect, Problem, Request};
use linewire_tests::message::{cancel, notification, ping, request, result, summary};

use crate::rig::Side::{Client, Server};
use crate::rig::{End, SIDES, results};

fn orders(members: &[&str]) -> Vec<Vec<String>> {
    if members.is_empty() {
        return vec![vec![]];
    }
    let starting_with = |first: usize| {
        let rest = [&members[..first], &members[first + 1..]].concat();
        orders(&rest)
            .into_iter()
            .map(move |rest| [vec![members[first].to_owned()], rest].concat())
    };
    (0..members.len()).flat_map(starting_with).collect()
}

const DECOYS: &str = r#"{"id":2,"method":"no","a":[{"id":3}],"s":"}],\"id\":4,\"method\":\"{["}"#;

#[test]
fn the_top_level_id_and_method_are_found_in_any_layout() {
    let (params, outcome) = (
        format!(r#""params"~:~{DECOYS}"#),
        format!(r#""result"~:~{DECOYS}"#),
    );
    let (version, id) = (r#""jsonrpc"~:~"2.0""#, r#""id"~:~1"#);
    let unknown = r#""ids"~:~{"id":5},~"x":"\"id\":6",~"n":-1.5e3,~"t":null"#;
    let layouts = |members: &[&str]| -> Vec<String> {
        let layouts = orders(members)
            .into_iter()
            .enumerate()
            .flat_map(|(index, order)| {
                let mut spaced = order.clone();
                spaced.insert(index % (order.len() + 1), unknown.to_owned());
                [(order, ""), (spaced, " \t")]
            });
        layouts
            .map(|(order, space)| format!("{{~{}~}}", order.join("~,~")).replace('~', space))
            .collect()
    };
    for line in layouts(&[version, id, r#""method"~:~"echo""#, &params]) {
        for side in SIDES {
            let served = side.run(&line);
            assert_eq!(served.dispatched, [format!("1 echo {DECOYS}")], "{line}");
            assert_eq!(
                (served.lines, served.ended),
                (vec![result(1, DECOYS)], vec![])
            );
        }
    }
    for line in layouts(&[version, id, &outcome]) {
        assert_eq!(Client.run(&line), results(&[(1, DECOYS)]), "{line}");
    }
    let only_inner_ids = Server.run(notification("tick", DECOYS));
    assert_eq!(only_inner_ids.dispatched, [format!("- tick {DECOYS}")]);
    assert!(only_inner_ids.lines.is_empty());
}

#[test]
fn escapes_in_keys_and_methods_are_read_as_json_defines() {
    let line = r#"{"jsonrpc":"2\u002e0","\u0069d":1,"\u006dethod":"tools\/call","p\u0061rams":[]}"#;
    for side in SIDES {
        assert_eq!(side.run(line).dispatched, ["1 tools/call []"]);
    }
    let line = r#"{"jsonrpc":"2.0","res\u0075lt":5,"i\u0064":1}"#;
    assert_eq!(Client.run(line), results(&[(1, "5")]));
}

#[test]
fn runs_of_backslashes_at_every_offset_of_a_block() {
    for run in [1, 2, 3, 4, 5, 63, 64, 65] {
        // An odd run escapes the quote after it, and the decoy stays inside the string.
        let close = if run % 2 == 1 {
            r#""],\"id\":9}"]"#
        } else {
            r#""]"#
        };
        let payload = |offset| format!(r#"["{}{}{close}"#, "x".repeat(offset), "\\".repeat(run));
        let lines = |start: &str| -> String {
            let line = |offset| {
                format!(
                    r#"{{{start}:{},"jsonrpc":"2.0","id":{}}}"#,
                    payload(offset),
                    offset % 8 + 1
                )
            };
            (0..64).map(line).collect::<Vec<_>>().join("\n")
        };
        let echoes: Vec<_> = (0..64)
            .map(|offset| result(offset % 8 + 1, payload(offset)))
            .collect();
        assert_eq!(
            Server.run(lines(r#""method":"echo","params""#)).lines,
            echoes
        );
        // A call ends once, so each eight replies need a client of their own.
        let replies = lines(r#""result""#);
        for (eight, replies) in replies.lines().collect::<Vec<_>>().chunks(8).enumerate() {
            let ended = (0..8).map(|i| (i as u64 + 1, End::Result(payload(8 * eight + i))));
            assert_eq!(
                Client.run(replies.join("\n")).ended,
                ended.collect::<Vec<_>>()
            );
        }
    }
}

#[test]
fn ids_are_echoed_byte_for_byte() {
    let ids = [
        "0",
        "-1",
        r#""""#,
        r#""1""#,
        "1.0",
        "1E0",
        "9007199254740993",
        "18446744073709551616",
        r#""\u0061""#,
    ];
    for side in SIDES {
        for id in ids {
            assert_eq!(side.run(ping(id)).lines, [result(id, r#""pong""#)]);
            assert_eq!(
                side.run(request(id, "later", "[]")).lines,
                [result(id, "[]")]
            );
        }
    }
}

#[test]
fn ids_are_compared_by_value() {
    let pairs = [
        ("9007199254740992", "9007199254740993", false),
        ("18446744073709551616", "18446744073709551617", false),
        ("18446744073709551616", "0", false),
        ("1", r#""1""#, false),
        ("1", "-1", false),
        (r#""a""#, r#""\u0061""#, true),
        ("1.0", "1", true),
    ];
    for (first, second, equal) in pairs {
        for (first, second) in [(first, second), (second, first)] {
            let mut output = Vec::new();
            let (sender, started) = std::sync::mpsc::channel();
            let mut hold = |request: Request<'_>| {
                let sender = sender.clone();
                request.defer(move |responder| sender.send(responder).unwrap());
            };
            let mut server = Connection::server(Config::new());
            let input = format!("{}\n{}\n{}\n", ping(first), ping(second), cancel(second));
            server.read_from(&mut input.as_bytes()).unwrap();
            server.process(&mut hold, std::time::Instant::now());
            server.write_to(&mut output).unwrap();
            let held: Vec<_> = started
                .try_iter()
                .map(|call| call.context().is_cancelled())
                .collect();
            if equal {
                assert_eq!(held, [true], "{first} and {second}");
                assert_eq!(
                    summary(str::from_utf8(&output).unwrap().trim_end()),
                    "null -> error -32600"
                );
            } else {
                assert_eq!(
                    (held, output),
                    (vec![false, true], vec![]),
                    "{first} and {second}"
                );
            }
        }
    }
    assert_eq!(Client.run(result("1.0", 5)), results(&[(1, "5")]));
    for other in ["-1", "1.5", "18446744073709551617", "4294967297"] {
        Client
            .run(result(other, 5))
            .assert_only_reported(Problem::UnexpectedResponse);
    }
}

#[test]
fn a_dialect_without_null_ids_leaves_an_unusable_id_out() {
    let problem = Problem::Invalid(Cause::BadId);
    let without_null = Config::new().dialect(Dialect::new().null_id(false));
    for id in ["null", "true", r#"{"id":1}"#, "[1]"] {
        Server
            .with(without_null.clone())
            .run(ping(id))
            .assert_refused(problem, "- -> error -32600");
    }
}

#[test]
fn the_halves_of_a_torn_line_are_not_joined() {
    for (side, message) in [
        (Server, request(1, "echo", "[1,2]")),
        (Client, result(1, "[1,2]")),
    ] {
        let outcome = side.run(message.replace(",2]", ",\n2]"));
        assert_eq!(outcome.diagnostics.len(), 2);
        assert!(outcome.dispatched.is_empty());
        assert!(
            outcome
                .ended
                .iter()
                .all(|(_, end)| matches!(end, End::BadReply(_)))
        );
    }
}

#[test]
fn a_client_reports_json_that_is_no_message_and_does_not_answer_it() {
    for line in ["42", r#"{"level":"info","id":1}"#, "[1,2]", "[]"] {
        let outcome = Client.run(line);
        assert!(!outcome.diagnostics.is_empty());
        assert_eq!((outcome.lines, outcome.ended), (vec![], vec![]), "{line}");
    }
}

#[test]
fn a_diagnostic_has_the_line_the_offset_and_a_safe_excerpt() {
    for side in SIDES {
        let outcome = side.run(format!("\r\n{}\n\x1b[2Joops", notification("tick", "[]")));
        let [diagnostic] = &outcome.diagnostics[..] else {
            panic!("{outcome:?}")
        };
        assert_eq!((diagnostic.line, diagnostic.offset), (3, 48));
        assert_eq!(diagnostic.excerpt, r"\u{1b}[2Joops");
    }
}

#[test]
fn a_batch_gets_one_array_of_replies() {
    let tick = notification("tick", "[]");
    let members = [
        ping(1),
        tick.clone(),
        request(2, "nope", "[]"),
        request(3, "later", "[3]"),
    ];
    for side in SIDES {
        let served = side.run(format!("[{}]", members.join(" , ")));
        assert_eq!(
            served.answers(),
            [r#"[1 -> "pong", 2 -> error -32601, 3 -> [3]]"#]
        );
        let served = side.run(format!("[{tick},{tick}]"));
        assert_eq!((served.dispatched.len(), served.lines), (2, vec![]));
    }
    let served = Server.run(format!("[7,{}]", ping(1)));
    assert_eq!(served.answers(), [r#"[null -> error -32600, 1 -> "pong"]"#]);
    let replies = format!("[{},{}]", result(2, 6), result(1, 5));
    assert_eq!(Client.run(replies), results(&[(2, "6"), (1, "5")]));
}

#[test]
fn an_empty_batch_and_one_in_a_dialect_without_them_are_refused() {
    let later = Config::new().dialect(Dialect::new().batches(false));
    let outcome = Server.with(later.clone()).run(format!("[{}]", ping(1)));
    outcome.assert_refused(Problem::BatchNotAllowed, "null -> error -32600");
    let outcome = Client
        .with(later.clone())
        .run(format!("[{}]", result(1, 5)));
    outcome.assert_failed(1, Problem::BatchNotAllowed);
    for config in [Config::new(), later] {
        let outcome = Server.with(config).run("[ ]");
        outcome.assert_refused(Problem::Invalid(Cause::EmptyBatch), "null -> error -32600");
    }
    let outcome = Server
        .with(Config::new().batch_limit(2))
        .run(format!("[{}]", [1, 2, 3].map(ping).join(",")));
    outcome.assert_refused(Problem::BatchTooLong(2), "null -> error -32600");
}

#[test]
fn an_unknown_method_is_refused_and_an_unknown_notification_ignored() {
    for side in SIDES {
        assert_eq!(
            side.run(request(1, "nope", "{}")).answers(),
            ["1 -> error -32601"]
        );
        let outcome = side.run(notification("nope", "{}"));
        assert_eq!((outcome.lines, outcome.diagnostics), (vec![], vec![]));
    }
    let error = r#"{"jsonrpc":"2.0","id":1,"error":{"code":-32601,"message":"no"}}"#;
    assert_eq!(Client.run(error).ended, [(1, End::Rpc(-32601))]);
}

#[test]
fn a_response_that_answers_no_call_is_reported_and_not_answered() {
    let lines = [
        r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}"#,
        r#"{"jsonrpc":"2.0","id":99,"error":"text"}"#,
        r#"[{"jsonrpc":"2.0","id":99,"result":5}]"#,
        r#"log: {"jsonrpc":"2.0","id":1,"result":5}"#,
    ];
    for side in SIDES {
        for line in lines {
            let outcome = side.run(line);
            assert_eq!(outcome.diagnostics.len(), 1, "{line}");
            assert_eq!((outcome.lines, outcome.ended), (vec![], vec![]), "{line}");
        }
    }
}
