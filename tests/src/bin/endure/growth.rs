//! How the time for one call grows from a line of 6 MiB to one of 60 MiB.

use std::path::Path;
use std::time::Instant;

use crate::subject::{MIB, Subject, tool};

const RUNS: usize = 7;

/// From a length to the `text` of an echo, and to an argument that the tool does not use.
type Shape = fn(usize) -> (String, String);

const SHAPES: [(&str, Shape); 4] = [
    ("text", |len| {
        ("Some words 漢\\n".repeat(len / 16), "0".into())
    }),
    ("backslashes", |len| ("\\".repeat(len), "0".into())),
    ("nested brackets", |len| {
        ("t".into(), "[".repeat(len / 2) + &"]".repeat(len / 2))
    }),
    ("flat brackets", |len| {
        ("t".into(), format!("[{}0]", "[{}],".repeat(len / 5)))
    }),
];

/// Milliseconds from the first byte of the call to the last of its reply, on a fresh server.
fn time(program: &Path, (line, text): &(String, String), buffer: &mut Vec<u8>) -> (f64, String) {
    let mut subject = Subject::start(program);
    std::mem::swap(&mut subject.line, buffer);
    let start = Instant::now();
    subject.send(line.as_bytes());
    assert!(subject.read_line(), "the server has ended");
    let elapsed = start.elapsed().as_secs_f64() * 1e3;
    let reply = subject.parse_line();
    assert_eq!(reply.number(), Some(1));
    let answer = match reply.outcome() {
        Ok(result) => {
            let start = result.find(r#""text":"#).expect("a text") + 7;
            assert!(result[start..].starts_with(text), "{result:.200}");
            "echoed".to_owned()
        }
        Err(code) => format!("error {code}"),
    };
    std::mem::swap(&mut subject.line, buffer);
    subject.finish();
    (elapsed, answer)
}

pub fn run(program: &Path) {
    // Its pages are touched here, so that our own page faults are not timed.
    let mut buffer = vec![1; 61 * MIB];
    println!("median of {RUNS} in ms (least to most); the goal is growth of at most 12-fold");
    for (name, shape) in SHAPES {
        let calls = [6, 60].map(|mib| {
            let (text, unused) = shape(mib * MIB);
            let text = format!(r#""{text}""#);
            (
                tool(
                    1,
                    "echo",
                    format_args!(r#"{{"unused":{unused},"text":{text}}}"#),
                ) + "\n",
                text,
            )
        });
        let runs = [(); RUNS].map(|()| {
            calls
                .each_ref()
                .map(|call| time(program, call, &mut buffer))
        });
        let [small, large] = [0, 1].map(|size| {
            let mut times = runs.each_ref().map(|run| run[size].0);
            times.sort_by(f64::total_cmp);
            times
        });
        let show =
            |ms: [f64; RUNS]| format!("{:6.1} ({:.1} to {:.1})", ms[RUNS / 2], ms[0], ms[RUNS - 1]);
        println!(
            "{name:16} 6 MiB {}  60 MiB {}  {:.1}-fold, {}",
            show(small),
            show(large),
            large[RUNS / 2] / small[RUNS / 2],
            runs[0][1].1
        );
    }
}
