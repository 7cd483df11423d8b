//! Ten million calls of every kind, with junk between them.

use std::io::{self, Write};
use std::path::Path;
use std::sync::mpsc::{Receiver, channel};

use fastrand::Rng;
use linewire_tests::message::{cancel, notification, ping, request, result};

use crate::subject::{Input, Ledger, Subject, tool};

const CALLS: usize = 10_000_000;
/// Calls are sent in rounds of this many, at most four ahead, so that none need be refused.
const ROUND: usize = 2500;
/// What the allocator may add in the second half. A leak of two bytes a call adds more.
const SLACK_MIB: f64 = 5.0;
const PEAK_MIB: f64 = 64.0;

#[derive(Clone, Copy)]
enum Call {
    Ping,
    Echo { tool: &'static str, filling: usize },
    Blob(usize),
    Sleep,
    Unknown,
    Torn,
}

impl Call {
    fn of(number: usize) -> Self {
        let mut random = Rng::with_seed(number as u64);
        let filling = if random.u32(..20_000) == 0 {
            200_000
        } else {
            random.usize(..100)
        };
        match random.u32(..1000) {
            0..200 => Self::Ping,
            200..750 => Self::Echo {
                tool: "echo",
                filling,
            },
            750..800 => Self::Echo {
                tool: "echo_pooled",
                filling,
            },
            800..900 => Self::Blob(1 + filling % 26),
            900..905 => Self::Sleep,
            905..970 => Self::Unknown,
            _ => Self::Torn,
        }
    }

    fn line(self, number: usize) -> String {
        let id = if number.is_multiple_of(3) {
            format!(r#""{number}""#)
        } else {
            number.to_string()
        };
        match self {
            Self::Ping => ping(id),
            Self::Echo { tool, filling } => {
                let params = format!(
                    r#"{{"name":"{tool}","arguments":{{"text":{}}}}}"#,
                    text(number, filling)
                );
                format!(r#"{{"method":"tools/call","params":{params},"jsonrpc":"2.0","id":{id}}}"#)
            }
            Self::Blob(bytes) => tool(id, "blob", format_args!(r#"{{"bytes":{bytes}}}"#)),
            Self::Sleep => tool(id, "sleep", r#"{"ms":1}"#),
            Self::Unknown => request(id, "nope", "{}"),
            Self::Torn => request(id, "tools/call", r#"{"name":"ec"#),
        }
    }

    fn accepts(self, number: usize, outcome: Result<&str, i64>) -> bool {
        let has = |part: &str| outcome.is_ok_and(|result| result.contains(part));
        match self {
            Self::Ping => outcome == Ok("{}"),
            Self::Echo { filling, .. } => has(&text(number, filling)),
            Self::Blob(bytes) => has(&format!(r#""{}""#, &"abcdefghijklmnopqrstuvwxyz"[..bytes])),
            Self::Sleep => has("slept 1 ms"),
            Self::Unknown => outcome == Err(-32601),
            Self::Torn => outcome == Err(-32700),
        }
    }
}

fn text(number: usize, filling: usize) -> String {
    format!(r#""{number}\n\"漢\\{}""#, "x".repeat(filling))
}

/// Lines that are no calls, and whether each is answered with an error that has no id.
fn junk() -> [(Vec<u8>, bool); 10] {
    [
        ("[INFO] a log line".into(), true),
        (b"\xFF\xC0 not UTF-8".into(), true),
        (r#"{"jsonrpc":"2.0","method":"ping","id":12"#.into(), true),
        (ping("null").into(), true),
        ("Content-Length: 40\r".into(), true),
        ("[]".into(), true),
        (" \r".into(), false),
        (result(1, "{}").into(), false),
        (notification("nope", "{}").into(), false),
        (cancel(-1).into(), false),
    ]
}

fn junk_after(number: usize) -> Option<usize> {
    Some(Rng::with_seed(!(number as u64)).usize(..80)).filter(|&index| index < 10)
}

fn send(input: &mut Input, rounds_done: &Receiver<()>) -> io::Result<()> {
    let junk = junk();
    for number in 0..CALLS {
        if number >= 4 * ROUND && number.is_multiple_of(ROUND) {
            input.flush()?;
            rounds_done.recv().map_err(io::Error::other)?;
        }
        writeln!(input, "{}", Call::of(number).line(number))?;
        if let Some(index) = junk_after(number) {
            input.write_all(&junk[index].0)?;
            input.write_all(b"\n")?;
        }
    }
    Ok(())
}

pub fn run(program: &Path) {
    let (mut subject, (round_done, rounds_done)) = (Subject::start(program), channel());
    let sender =
        subject.send_meanwhile(move |input| send(input, &rounds_done).expect("the server reads"));
    let (junk, sent_junk) = (junk(), || (0..CALLS).filter_map(junk_after));
    let mut errors_due = sent_junk().filter(|&index| junk[index].1).count();
    let (mut ledger, mut memory) = (Ledger::new(CALLS), Vec::new());
    while ledger.open > 0 || errors_due > 0 {
        let reply = subject.receive();
        let Some(number) = reply.number() else {
            assert!(matches!(reply.outcome(), Err(-32700 | -32600)), "{reply:?}");
            errors_due = errors_due.checked_sub(1).expect("no more errors than junk");
            continue;
        };
        assert!(
            Call::of(number).accepts(number, reply.outcome()),
            "{reply:?}"
        );
        ledger.enter(number);
        if ledger.open.is_multiple_of(ROUND) {
            let _ = round_done.send(());
        }
        if ledger.open.is_multiple_of(1_000_000) {
            memory.push(subject.resident_mib());
        }
    }
    subject.join(sender);
    println!(
        "{CALLS} mixed calls and {} junk lines: each answered once and rightly; peak {:.1} MiB, \
         after each million {memory:.1?}",
        sent_junk().count(),
        subject.peak_mib()
    );
    // Memory rises and falls by some MiB with the number of workers, since each keeps its buffers.
    // A leak shows in that even the least of the late figures stands above all the early ones.
    let early = memory[..5].iter().copied().fold(0.0, f64::max);
    let late = memory[7..].iter().copied().fold(f64::MAX, f64::min);
    assert!(late <= early + SLACK_MIB, "memory is not flat");
    assert!(subject.peak_mib() <= PEAK_MIB, "the peak is too high");
    subject.finish();
}
