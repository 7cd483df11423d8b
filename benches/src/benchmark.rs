//! Checks each contender on each input, has criterion time it, and prints one table.

use std::env;
use std::hint::black_box;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode, Throughput};
use linewire_typed::Failure;

use crate::builtin;
use crate::contender::Contender;
use crate::findings::Findings;
use crate::input::Input;

/// Criterion as the command line sets it, and otherwise with a second for each measurement.
pub fn criterion() -> Criterion {
    Criterion::default()
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_millis(800))
        .sample_size(20)
        .nresamples(2000)
        .configure_from_args()
}

/// The contenders, and what they are given.
#[derive(Debug)]
pub struct Benchmark {
    contenders: Vec<Contender>,
    files: Vec<PathBuf>,
    read_size: Option<usize>,
}

impl Default for Benchmark {
    fn default() -> Self {
        Self::new()
    }
}

impl Benchmark {
    /// linewire, naive serde, serde_json with borrowed fields, simd-json, and `memchr` as the limit.
    pub fn new() -> Self {
        Self::of(builtin::all())
    }

    /// Only these contenders.
    pub fn of(contenders: Vec<Contender>) -> Self {
        Self {
            contenders,
            files: Vec::new(),
            read_size: None,
        }
    }

    /// Adds a contender.
    pub fn contender(mut self, contender: Contender) -> Self {
        self.contenders.push(contender);
        self
    }

    /// Adds a JSON Lines file, or a folder of `.jsonl` files, to the input called `files`. So does
    /// the variable `LINEWIRE_BENCH_FILES`, whose paths are separated as those in `PATH` are.
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.files.push(path.into());
        self
    }

    /// Gives the input out in reads of this many bytes, which every contender must copy and join.
    /// The variable `LINEWIRE_BENCH_READ_SIZE` overrides it.
    pub fn read_size(self, bytes: usize) -> Self {
        Self {
            read_size: Some(bytes),
            ..self
        }
    }

    /// Runs the benchmark, with criterion's command line. A contender that gets a line wrong is
    /// named with that line and not timed on that input, and the exit code is then a failure.
    pub fn run(self) -> ExitCode {
        let failures = self
            .measure()
            .unwrap_or_else(|error| vec![error.to_string()]);
        failures
            .iter()
            .for_each(|failure| eprintln!("error: {failure}"));
        ExitCode::from(u8::from(!failures.is_empty()))
    }

    fn inputs(&mut self) -> Result<Vec<Input>, Failure> {
        if let Some(paths) = env::var_os("LINEWIRE_BENCH_FILES") {
            self.files.extend(env::split_paths(&paths));
        }
        let mut inputs = Input::standard()?;
        if !self.files.is_empty() {
            inputs.push(Input::read("files", &self.files)?);
        }
        for input in &inputs {
            input
                .left_out
                .iter()
                .for_each(|line| eprintln!("left out: {line}"));
            if input.expected.is_empty() {
                return Err(format!("the input `{}` holds no JSON-RPC message", input.name).into());
            }
        }
        Ok(inputs)
    }

    fn measure(mut self) -> Result<Vec<String>, Failure> {
        if let Ok(text) = env::var("LINEWIRE_BENCH_READ_SIZE") {
            self.read_size = Some(
                text.parse()
                    .map_err(|_| format!("{text:?} is not a read size in bytes"))?,
            );
        }
        if self.read_size == Some(0) {
            return Err("a read size must be at least one byte".into());
        }
        let (inputs, mut criterion, mut failures) = (self.inputs()?, criterion(), Vec::new());
        let mut table = vec![vec!["GB/s".to_owned()]];
        table[0].extend(self.contenders.iter().map(|it| it.name.clone()));
        for mut input in inputs {
            let reads = self.read_size.map(|size| format!(" in reads of {size}"));
            let mut group =
                criterion.benchmark_group(input.name.clone() + &reads.unwrap_or_default());
            group
                .throughput(Throughput::BytesDecimal(input.len() as u64))
                .sampling_mode(SamplingMode::Flat);
            let mut row = vec![input.name.clone()];
            for contender in &mut self.contenders {
                if let Err(why) = contender.check(&input, self.read_size) {
                    failures.push(format!("{} fails on {why}", contender.name));
                    row.push("failed".into());
                    continue;
                }
                let mut rates = Vec::new();
                group.bench_function(contender.name.clone(), |bencher| {
                    bencher.iter_custom(|passes| {
                        let start = Instant::now();
                        for _ in 0..passes {
                            let bytes = black_box(&mut input.bytes);
                            let pass =
                                contender.pass(bytes, self.read_size, &mut Findings::default());
                            pass.expect("it passed this input before");
                        }
                        let time = start.elapsed();
                        rates.push(passes as f64 * input.len() as f64 / time.as_secs_f64() / 1e9);
                        time
                    });
                });
                rates.sort_by(f64::total_cmp);
                row.push(
                    rates
                        .get(rates.len() / 2)
                        .map(|it| format!("{it:.2}"))
                        .unwrap_or_default(),
                );
            }
            if row[1..].iter().any(|cell| !cell.is_empty()) {
                table.push(row);
            }
        }
        print(&table);
        Ok(failures)
    }
}

fn print(table: &[Vec<String>]) {
    let width = |column: usize| table.iter().map(|row| row[column].len()).max().unwrap_or(0);
    for row in table {
        let cells = row
            .iter()
            .enumerate()
            .map(|(column, cell)| format!("{cell:>0$}", width(column)));
        println!("{}", Vec::from_iter(cells).join("  "));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::findings::Member;

    fn input(lines: &[&str]) -> Input {
        Input::new("test", [("test".into(), lines.join("\r\n").into_bytes())])
    }

    const AWKWARD: [&str; 6] = [
        r#"{"method":"a","params":{"id":1},"jsonrpc":"2.0"}"#,
        r#"{"result":{"method":"b\n"},"jsonrpc":"2.0","id":"\u0063"}"#,
        r#"{"jsonrpc":"2.0","id":2,"result":null}"#,
        r#"{"jsonrpc":"2.0","id":null,"error":{"code":1,"message":""}}"#,
        r#"{"jsonrpc":"2.0", "id": -3 , "method":"tools\/call","params":null}"#,
        r#"{"jsonrpc":"2.0","method":"d"}"#,
    ];

    #[test]
    fn every_contender_finds_what_is_there_in_reads_of_any_size() {
        let long = format!(
            r#"{{"jsonrpc":"2.0","id":1,"result":"{}"}}"#,
            "x".repeat(150_000)
        );
        let input = input(&[&AWKWARD[..], &[&long], &AWKWARD].concat());
        assert_eq!((input.expected.len(), input.left_out.len()), (13, 0));
        for mut contender in builtin::all() {
            for read_size in [None, Some(7), Some(4096), Some(usize::MAX)] {
                assert_eq!(contender.check(&input, read_size), Ok(()), "{contender:?}");
            }
        }
    }

    #[test]
    fn a_contender_that_is_wrong_fails_with_the_line() {
        let lines = [1, 2, 3].map(|id| format!(r#"{{"jsonrpc":"2.0","id":{id},"result":0}}"#));
        let input = input(&[&lines[0], "", &lines[1], &lines[2]]);
        let always_one = Contender::parser("", |_, findings| {
            findings.add(Some(Member::Integer(1)), None, Some(Member::Other));
            Ok(())
        });
        for (mut contender, verdict) in [
            (
                always_one,
                "test, line 3: the id is 2, but it found Some(Integer(1))",
            ),
            (
                Contender::parser("", |_, _| Err("no".into())),
                "test, line 1: no",
            ),
            (
                Contender::parser("", |_, _| panic!()),
                "test, line 1: it panicked",
            ),
            (
                Contender::framer("", |_, _| Ok(())),
                "test, line 1: it stopped before this line",
            ),
        ] {
            assert_eq!(contender.check(&input, None), Err(verdict.into()));
        }
    }

    #[test]
    fn a_line_that_some_cannot_read_stays_in_the_input_for_the_others() {
        let input = input(&[r#"{"jsonrpc":"2.0","id":123456789012345678901234,"result":0}"#]);
        let mut failing = builtin::all();
        failing.retain_mut(|contender| contender.check(&input, None).is_err());
        assert_eq!(format!("{failing:?}"), "[naive serde, simd-json tape]");
    }

    #[test]
    fn a_line_that_is_no_message_is_named_with_the_reason() {
        let batch = format!("[{}]", AWKWARD[0]);
        let input = input(&[
            &batch,
            r#"{"a":1}"#,
            "oops",
            r#"{"jsonrpc":"2.0","id":null,"method":"a"}"#,
        ]);
        let reasons = [
            "1: it is a batch",
            "2: it is JSON, but not JSON-RPC",
            "3: it is not a JSON",
            "4: it is a request",
        ];
        assert_eq!(input.left_out.len(), reasons.len());
        for (line, reason) in input.left_out.iter().zip(reasons) {
            assert!(line.contains(reason), "{line}");
        }
    }

    #[test]
    fn contenders_validate_as_the_docs_say() {
        let mut input = input(&[r#"{"jsonrpc":"2.0","id":1,"result":[1,22]}"#]);
        let comma = input.bytes.iter().rposition(|&byte| byte == b',').unwrap();
        input.bytes[comma + 1] = b',';
        let mut lenient = builtin::all();
        lenient.retain_mut(|it| {
            it.pass(&mut input.bytes, None, &mut Findings::default())
                .is_ok()
        });
        assert_eq!(format!("{lenient:?}"), "[linewire, memchr]");
    }
}
