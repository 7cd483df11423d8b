//! F1 to F10: where lines begin and end.

use linewire::{Cause, Config, Problem};
use linewire_tests::message::{notification, ping, request, result};
use linewire_tests::scaled;

use crate::counter;
use crate::harness::{PAGE, Way, sized};
use crate::rig::Side::{Client, Server};
use crate::rig::{End, Outcome, Rig, SIDES, Side, results};

const MIB: usize = 1 << 20;

fn echo_of(len: usize) -> String {
    sized(len, |x| request(1, "echo", format!(r#"["{x}"]"#)))
}

fn reply_of(len: usize) -> String {
    sized(len, |x| result(1, format!(r#""{x}""#)))
}

/// Checks that both sides take a message of this length, in the way that `run` sends it.
#[track_caller]
fn assert_delivered(len: usize, run: impl Fn(Side, &str) -> Outcome) {
    let (echo, reply) = (echo_of(len), reply_of(len));
    let params = &echo[echo.find('[').unwrap()..len - 1];
    let served = run(Server, &echo);
    assert_eq!(served.problems(), []);
    assert!(served.lines == [result(1, params)], "a request of {len}");
    let text = &reply[reply.find("\"x").unwrap()..len - 1];
    assert!(
        run(Client, &reply) == results(&[(1, text)]),
        "a reply of {len}"
    );
}

#[test]
fn f1_crlf_blank_lines_and_spaces_are_as_clean() {
    let wrappings = [
        ("", "\r"),
        ("\n\n", "\n"),
        ("\r\n", "\r\n\r"),
        (" \t ", "\t \r"),
        (" \n\t\n", " "),
    ];
    for (before, after) in wrappings {
        let served = Server.run(format!("{before}{}{after}", ping(1)));
        assert_eq!(served, Server.run(ping(1)));
        assert_eq!(
            served.lines,
            [r#"{"jsonrpc":"2.0","id":1,"result":"pong"}"#]
        );
        assert_eq!(
            Client.run(format!("{before}{}{after}", result(1, 5))),
            results(&[(1, "5")])
        );
    }
}

#[test]
fn f2_a_bom_before_any_line_is_as_clean() {
    let served = Server.run(format!(
        "\u{FEFF}{}\n\u{FEFF}\n\u{FEFF} {}\r",
        ping(1),
        ping(2)
    ));
    assert_eq!(served.answers(), [r#"1 -> "pong""#, r#"2 -> "pong""#]);
    assert_eq!(served.problems(), []);
    let replies = format!(
        "\u{FEFF}{}\n\u{FEFF}\n\u{FEFF} {}\r",
        result(1, 5),
        result(2, 6)
    );
    assert_eq!(Client.run(replies), results(&[(1, "5"), (2, "6")]));
}

#[test]
fn f3_lines_around_the_ring_size_are_delivered() {
    for ring in [PAGE, 4 * PAGE] {
        for len in [
            ring - 2,
            ring - 1,
            ring,
            ring + 1,
            2 * ring - 1,
            2 * ring,
            2 * ring + 1,
        ] {
            assert_delivered(len, |side, line| {
                side.with(Config::new()).ring_size(ring).run(line)
            });
        }
    }
    let default_ring = 16 * PAGE;
    for len in [default_ring - 1, default_ring, default_ring + 1] {
        assert_delivered(len, |side, line| side.run(line));
    }
}

#[test]
fn f3_five_mib_in_4_kib_writes_is_delivered() {
    assert_delivered(5 * MIB, |side, line| {
        side.with(Config::new())
            .run_one_way(line.as_bytes(), Way::Writes(PAGE))
    });
}

/// The time itself is measured by the `endure` program.
#[test]
fn f3_a_line_that_trickles_in_is_not_copied_over_and_over() {
    for side in SIDES {
        let (mut rig, line) = (Rig::new(side, Config::new()), echo_of(5 * MIB));
        counter::reset();
        line.as_bytes()
            .chunks(PAGE)
            .for_each(|write| rig.feed(write));
        let total = counter::usage().total;
        assert!((line.len()..4 * line.len()).contains(&total), "{total}");
    }
}

#[test]
fn f4_only_lf_ends_a_line_and_characters_stay_whole() {
    let text = "\"🦀 \u{2028} \u{2029} \u{85} 漢\"";
    let served = Server.run(request(text, "text", format!(r#"{{"text":{text}}}"#)));
    assert_eq!(served.lines, [result(text, text)]);
    assert_eq!(Client.run(result(1, text)), results(&[(1, text)]));
    let with_cr = "{\"jsonrpc\":\"2.0\",\r\"id\":1,\r\"method\":\"ping\"}";
    assert_eq!(Server.run(with_cr).answers(), [r#"1 -> "pong""#]);
}

#[test]
fn f5_a_line_of_exactly_the_limit_is_served_with_its_neighbours() {
    for limit in [100, PAGE - 1, PAGE, PAGE + 1, 3 * PAGE + 7] {
        for (before, after) in [("", ""), ("", "\r"), ("\u{FEFF}", "\r")] {
            assert_delivered(limit, |side, line| {
                side.with(Config::new().line_limit(limit))
                    .run(format!("{before}{line}{after}"))
            });
        }
    }
}

const LIMITS: [usize; 3] = [400, PAGE, 2 * PAGE + 9];

#[test]
fn f6_a_request_over_the_limit_is_refused_with_its_id() {
    let longest_id = sized(2 + 256, |x| format!(r#""{x}""#));
    for (side, limit) in SIDES
        .into_iter()
        .flat_map(|side| LIMITS.map(|limit| (side, limit)))
    {
        let case = side.with(Config::new().line_limit(limit));
        for (id, len) in [
            ("7", limit + 1),
            (r#""a\"}""#, 2 * limit),
            (&longest_id, limit + 9),
        ] {
            let params = |x: &str| format!(r#"{{"id":9,"text":"\"}}\\{x}"}}"#);
            let id_first = sized(len, |x| request(id, "echo", params(x)));
            let id_last = sized(len, |x| {
                format!(
                    r#"{{"method":"echo","params":{},"jsonrpc":"2.0","id":{id}}}"#,
                    params(x)
                )
            });
            for line in [id_first, id_last] {
                let outcome = case.run(line);
                outcome.assert_refused(
                    Problem::LineTooLong(limit),
                    &format!("{id} -> error -32600"),
                );
                assert!(outcome.lines[0].contains(&format!("limit of {limit} bytes")));
            }
        }
    }
}

#[test]
fn f6_an_id_past_256_bytes_is_left_out_not_cut_short() {
    let id = sized(2 + 257, |x| format!(r#""{x}""#));
    let line = sized(500, |x| request(&id, "echo", format!(r#"["{x}"]"#)));
    let outcome = Server.with(Config::new().line_limit(400)).run(line);
    outcome.assert_refused(Problem::LineTooLong(400), "null -> error -32600");
}

#[test]
fn f6_a_response_over_the_limit_fails_its_call() {
    for limit in LIMITS {
        let (config, problem) = (Config::new().line_limit(limit), Problem::LineTooLong(limit));
        let id_last = sized(3 * limit, |x| {
            format!(r#"{{"result":{{"id":2,"text":"{x}"}},"jsonrpc":"2.0","id":1}}"#)
        });
        let error = sized(limit + 1, |x| {
            format!(r#"{{"jsonrpc":"2.0","error":{{"code":1,"message":"{x}"}},"id":1}}"#)
        });
        for line in [reply_of(limit + 1), id_last, error] {
            Client
                .with(config.clone())
                .run(&line)
                .assert_failed(1, problem);
            Server
                .with(config.clone())
                .run(&line)
                .assert_only_reported(problem);
        }
    }
}

#[test]
fn f6_a_notification_over_the_limit_is_not_answered() {
    let line = sized(401, |x| notification("tick", format!(r#"["{x}"]"#)));
    for side in SIDES {
        let outcome = side.with(Config::new().line_limit(400)).run(&line);
        outcome.assert_only_reported(Problem::LineTooLong(400));
    }
}

#[test]
fn f7_a_gib_without_a_newline_stays_within_the_limit() {
    let (limit, write) = (64 * MIB, vec![b'x'; MIB]);
    for side in SIDES {
        let mut rig = Rig::new(side, Config::new());
        counter::reset();
        rig.feed(br#"{"jsonrpc":"2.0","method":"echo","params":[""#);
        (0..scaled(1024)).for_each(|_| rig.feed(&write));
        let usage = counter::usage();
        assert!(usage.peak < (limit + MIB) as isize, "{usage:?}");
        assert!(usage.live < MIB as isize, "{usage:?}");
        assert_eq!(rig.outcome().problems(), [Problem::LineTooLong(limit)]);
        rig.feed(format!("\"],\"id\":1}}\n{}\n", ping(2)).as_bytes());
        assert_eq!(
            rig.outcome().answers(),
            ["1 -> error -32600", r#"2 -> "pong""#]
        );
    }
}

#[test]
fn f8_all_messages_of_one_write_are_served_while_the_input_stays_open() {
    let served = Server.run([1, 2, 3].map(ping).join("\n"));
    assert_eq!(served.lines, [1, 2, 3].map(|id| result(id, r#""pong""#)));
    let replies = [3, 1, 2].map(|id| result(id, id * 10)).join("\n");
    assert_eq!(
        Client.run(replies),
        results(&[(3, "30"), (1, "10"), (2, "20")])
    );
}

#[test]
fn f9_a_whole_last_message_needs_no_newline() {
    for len in [80, PAGE, 5 * PAGE] {
        for after in ["", "\r"] {
            assert_delivered(len, |side, line| {
                side.with(Config::new())
                    .at_eof()
                    .run(format!("{line}{after}"))
            });
        }
    }
}

#[test]
fn f9_a_last_message_that_is_cut_off_anywhere_is_reported_as_that() {
    let echo = request(1, "echo", r#"{"a":[true,-1.5e3,"🦀\u00e9"]}"#);
    let reply = result(1, r#"{"a":[null,"🦀\n"]}"#);
    for (side, line) in [(Server, echo), (Client, reply)] {
        for len in 1..line.len() {
            let outcome = side
                .with(Config::new())
                .at_eof()
                .run(&line.as_bytes()[..len]);
            assert_eq!(
                outcome.problems(),
                [Problem::CutOff],
                "{side:?} after {len} bytes"
            );
            assert!(
                outcome.diagnostics[0]
                    .problem
                    .to_string()
                    .contains("cut off")
            );
            assert!(outcome.dispatched.is_empty());
            assert!(
                outcome
                    .ended
                    .iter()
                    .all(|end| *end == (1, End::BadReply(Problem::CutOff)))
            );
        }
    }
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

/// Checks that every line of `input` is reported as `cause`, and that a client answers none.
#[track_caller]
fn assert_named(input: &[u8], cause: Cause, named: &str) {
    for side in SIDES {
        let outcome = side.run(input);
        let problems = outcome.problems();
        assert!(
            problems
                .iter()
                .all(|&problem| problem == Problem::Invalid(cause)),
            "{problems:?}"
        );
        assert!(outcome.diagnostics[0].problem.to_string().contains(named));
        assert!(outcome.dispatched.is_empty());
        let errors = if side == Server { problems.len() } else { 0 };
        assert_eq!(outcome.answers(), vec!["null -> error -32700"; errors]);
    }
}

#[test]
fn f10_a_content_length_header_is_named_and_not_honoured() {
    assert_named(
        b"Content-Length: 999999\r\n\r",
        Cause::ContentLength,
        "Content-Length",
    );
    let served = Server.run(format!("Content-Length: 40\r\n\r\n{}", ping(1)));
    assert_eq!(served.answers(), ["null -> error -32700", r#"1 -> "pong""#]);
    let called = Client.run(format!("Content-Length: 5\r\n\r\n{}", result(1, 5)));
    assert_eq!(called.ended, results(&[(1, "5")]).ended);
}

#[test]
fn f10_a_pretty_printed_message_is_named() {
    let message: serde_json::Value =
        serde_json::from_str(&request(1, "echo", r#"{"a":1}"#)).unwrap();
    assert_named(
        format!("{message:#}").as_bytes(),
        Cause::PrettyPrinted,
        "pretty-printed",
    );
}

#[test]
fn f10_utf16_is_named() {
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        for bom in ["", "\u{FEFF}"] {
            let text = format!("{bom}{}\r\n{}\n", ping(1), ping(2));
            assert_named(&utf16(&text, order), Cause::Utf16, "UTF-16");
        }
    }
}

#[test]
fn f10_the_cause_is_named_before_the_rest_arrives() {
    let starts = [
        (b"Content-Length: 40\r\n".to_vec(), Cause::ContentLength),
        (b"{\n".to_vec(), Cause::PrettyPrinted),
        (utf16("{", u16::to_le_bytes), Cause::Utf16),
        (utf16("\u{FEFF}", u16::to_be_bytes), Cause::Utf16),
    ];
    for side in SIDES {
        for (start, cause) in &starts {
            let mut rig = Rig::new(side, Config::new());
            rig.feed(start);
            assert_eq!(rig.outcome().problems(), [Problem::Invalid(*cause)]);
        }
    }
}
