//! Where lines begin and end.

use linewire::{Cause, Config, Problem};
use linewire_tests::message::{ping, request, result, sized};
use linewire_tests::scaled;

use crate::counter;
use crate::rig::Side::{Client, Server};
use crate::rig::{End, Outcome, Rig, SIDES, Side, results};
use crate::ways::{PAGE, Way};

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
fn lines_around_the_ring_size_are_delivered() {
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
fn five_mib_in_4_kib_writes_is_delivered() {
    assert_delivered(5 * MIB, |side, line| {
        side.with(Config::new())
            .run_one_way(line.as_bytes(), Way::Writes(PAGE))
    });
}

/// The time itself is measured by the `endure` program.
#[test]
fn a_line_that_trickles_in_is_not_copied_over_and_over() {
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
fn only_lf_ends_a_line_and_characters_stay_whole() {
    let text = "\"🦀 \u{2028} \u{2029} \u{85} 漢\"";
    let served = Server.run(request(text, "text", format!(r#"{{"text":{text}}}"#)));
    assert_eq!(served.lines, [result(text, text)]);
    assert_eq!(Client.run(result(1, text)), results(&[(1, text)]));
    let with_cr = "{\"jsonrpc\":\"2.0\",\r\"id\":1,\r\"method\":\"ping\"}";
    assert_eq!(Server.run(with_cr).answers(), [r#"1 -> "pong""#]);
}

#[test]
fn a_line_of_exactly_the_limit_is_served_with_its_neighbours() {
    for limit in [100, PAGE - 1, PAGE, PAGE + 1, 3 * PAGE + 7] {
        for (before, after) in [("", ""), ("", "\r"), ("\u{FEFF}", "\r")] {
            assert_delivered(limit, |side, line| {
                side.with(Config::new().line_limit(limit))
                    .run(format!("{before}{line}{after}"))
            });
        }
    }
}

#[test]
fn a_gib_without_a_newline_stays_within_the_limit() {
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
fn a_whole_last_message_needs_no_newline() {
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
fn a_last_message_that_is_cut_off_anywhere_is_reported_as_that() {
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
fn a_pretty_printed_message_is_named() {
    let message: serde_json::Value =
        serde_json::from_str(&request(1, "echo", r#"{"a":1}"#)).unwrap();
    assert_named(
        format!("{message:#}").as_bytes(),
        Cause::PrettyPrinted,
        "pretty-printed",
    );
}

#[test]
fn utf16_is_named() {
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        for bom in ["", "\u{FEFF}"] {
            let text = format!("{bom}{}\r\n{}\n", ping(1), ping(2));
            assert_named(&utf16(&text, order), Cause::Utf16, "UTF-16");
        }
    }
}

#[test]
fn the_cause_is_named_before_the_rest_arrives() {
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
