use clap::Parser;
use serde_json::{Value, json};

use super::Args;
use super::pace::{Length, Pace};
use super::report::Spread;
use super::template::{FIRST, digits};
use super::verify::Verifier;
use super::workload::{Outbox, Workload};

#[derive(Parser)]
struct Cli {
    #[command(flatten)]
    args: Args,
}

fn workload(flags: &[&str], size: Option<usize>) -> Workload {
    Workload::new(&Cli::parse_from(["bench"].iter().chain(flags)).args, size)
}

/// Enters `count` calls, each with its index as its time, and gives their lines.
fn send(workload: &Workload, verifier: &mut Verifier, count: u64) -> Vec<String> {
    let mut outbox = Outbox::new(workload);
    let mut lines = Vec::new();
    while (lines.len() as u64) < count {
        let (done, next) = (lines.len() as u64, verifier.next());
        let ready = outbox.ready(workload, next, (count - done).min(7));
        verifier.sent(done..done + ready);
        lines.extend(
            str::from_utf8(outbox.unsent())
                .unwrap()
                .lines()
                .map(String::from),
        );
    }
    lines
}

fn reply(request: &str) -> Value {
    let request: Value = serde_json::from_str(request).unwrap();
    let content = json!([{"type": "text", "text": request["params"]["arguments"]["text"]}]);
    json!({"jsonrpc": "2.0", "id": request["id"], "result": {"content": content}})
}

fn verdict(verifier: &mut Verifier, line: &impl ToString) -> Result<Option<u64>, String> {
    let outcome = verifier.line(line.to_string().as_bytes());
    outcome.map_err(|fault| fault.message)
}

/// Gives `test` a verifier that knows every variant's reply, and the right reply that is next.
fn when_warm(test: impl FnOnce(&mut Verifier, Value)) {
    let workload = workload(&[], Some(40));
    let mut verifier = Verifier::new(&workload);
    let requests = send(&workload, &mut verifier, 34);
    for request in &requests[..32] {
        verdict(&mut verifier, &reply(request)).unwrap();
    }
    test(&mut verifier, reply(&requests[32]));
}

#[test]
fn right_replies_pass_in_any_order_at_any_size() {
    for size in [0, 9, 10, 11, 40, 4096, 70_000] {
        let workload = workload(&["--protocol", "2026-07-28"], Some(size));
        let mut verifier = Verifier::new(&workload);
        let requests = send(&workload, &mut verifier, 40);
        let mut order: Vec<_> = (0..).zip(requests).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut order);
        for (index, request) in order {
            let reply = reply(&request);
            assert_eq!(reply["id"], FIRST + index);
            assert_eq!(
                reply["result"]["content"][0]["text"]
                    .as_str()
                    .unwrap()
                    .len(),
                size
            );
            assert_eq!(verdict(&mut verifier, &reply), Ok(Some(index)));
        }
        assert_eq!(verifier.in_flight(), 0);
    }
}

#[test]
fn a_change_to_any_byte_of_a_known_reply_is_caught() {
    when_warm(|verifier, reply| {
        let line = reply.to_string().into_bytes();
        for at in 0..line.len() {
            let mut changed = line.clone();
            changed[at] ^= 1;
            let shown = String::from_utf8_lossy(&changed);
            assert!(verifier.line(&changed).is_err(), "{shown}");
        }
        assert_eq!(verdict(verifier, &reply), Ok(Some(32)));
    });
}

#[test]
fn each_kind_of_wrong_reply_is_named() {
    type Spoil = fn(&mut Value);
    let cases: [(&str, Spoil); 7] = [
        ("a reply with the wrong text", |it| {
            it["id"] = json!(FIRST + 16)
        }),
        ("a reply to no call", |it| it["id"] = json!(FIRST + 34)),
        ("a reply to no call", |it| {
            it["id"] = json!(it["id"].to_string())
        }),
        ("a tool error", |it| it["result"]["isError"] = json!(true)),
        ("a reply without one text", |it| it["result"] = json!({})),
        ("an error reply", |it| {
            *it = json!({"jsonrpc": "2.0", "id": it["id"], "error": {"code": 1, "message": ""}});
        }),
        ("a line that is no message", |it| *it = json!("debug")),
    ];
    for (expected, spoil) in cases {
        when_warm(|verifier, mut reply| {
            spoil(&mut reply);
            let message = verdict(verifier, &reply).unwrap_err();
            assert!(message.starts_with(expected), "{message}");
        });
    }
}

#[test]
fn repeated_and_missing_replies_are_caught() {
    let workload = workload(&[], Some(40));
    let mut verifier = Verifier::new(&workload);
    let requests = send(&workload, &mut verifier, 3);
    for index in [0, 2] {
        let reply = reply(&requests[index]);
        assert_eq!(verdict(&mut verifier, &reply), Ok(Some(index as u64)));
        let again = verdict(&mut verifier, &reply).unwrap_err();
        assert!(again.starts_with("a repeated reply"), "{again}");
    }
    assert_eq!(verifier.missing(), "no reply to call 1000000001");
}

#[test]
fn a_reply_may_be_spelled_in_any_way() {
    when_warm(|verifier, reply| {
        let note = json!({"jsonrpc": "2.0", "method": "notifications/message"});
        assert_eq!(verdict(verifier, &note), Ok(None));
        let spelled = format!("{reply:#}").replace('\n', "");
        let spelled = spelled.replace("\"1000", "\"\\u0031000");
        assert_eq!(verdict(verifier, &spelled), Ok(Some(32)));
    });
}

#[test]
fn a_mirror_must_copy_exactly() {
    let workload = workload(&[], Some(40));
    let mut verifier = Verifier::new(&workload);
    assert!(
        verifier
            .opens(workload.opening.trim_end().as_bytes())
            .unwrap()
    );
    let requests = send(&workload, &mut verifier, 2);
    assert_eq!(verdict(&mut verifier, &requests[0]), Ok(Some(0)));
    assert!(verdict(&mut verifier, &requests[1].replace("echo", "ecko")).is_err());
}

#[test]
fn a_users_words_stay_text_in_the_request() {
    let odd = "a\"b\\\n{\"name\":";
    let workload = workload(&["--tool", odd, "--argument", odd], Some(10));
    let requests = send(&workload, &mut Verifier::new(&workload), 2);
    let request: Value = serde_json::from_str(&requests[1]).unwrap();
    assert_eq!(
        request["params"],
        json!({"name": odd, "arguments": {odd: "1000000001"}})
    );
}

#[test]
fn a_fixed_rate_spares_a_late_server_no_call() {
    let pace = Pace {
        depth: 8,
        rate: Some(1000),
        length: Length::Time(10_000_000),
    };
    assert_eq!(pace.allowed(1, 0, 999_999), 0);
    assert_eq!(pace.allowed(1, 1, 3_000_000), 3);
    assert_eq!(pace.allowed(4, 0, 5_000_000_000), 6);
    assert_eq!(pace.due(4), Some(4_000_000));
}

#[test]
fn a_spread_has_the_median_and_the_range() {
    let Spread { median, min, max } = Spread::of(&[9.0, 1.0, 4.0, 2.0]).unwrap();
    assert_eq!((median, min, max), (3.0, 1.0, 9.0));
    assert_eq!(Spread::of(&[]), None);
}

#[test]
fn digits_are_those_of_the_number() {
    for number in (FIRST..10 * FIRST).step_by(999_983) {
        assert_eq!(digits(number), number.to_string().as_bytes());
    }
}

#[test]
fn a_timed_turn_widens_its_window_as_replies_come() {
    let pace = Pace {
        depth: 100,
        rate: None,
        length: Length::Time(1000),
    };
    assert_eq!(pace.allowed(0, 0, 0), 16);
    assert_eq!(pace.allowed(16, 15, 1), 2);
    assert_eq!(pace.allowed(500, 10, 999), 90);
    assert_eq!(pace.allowed(500, 10, 1000), 0);
}
