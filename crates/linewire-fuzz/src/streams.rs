//! Generates streams, limits and cuts at the places where framers go wrong.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;

use crate::case::Case;
use crate::check::Framer;
use crate::model::Rules;
use crate::search::{UNREPEATABLE, catch, find_failure};

/// How far a line that floods the framer goes past the limit. Reads are then at most 64 KiB.
const FLOOD: usize = 1 << 20;
/// Even reads cut a stream into at most this many.
const MOST_EVEN_READS: usize = 200;

/// What may stand at either end of a line. The characters that Unicode counts as whitespace have
/// letters around them, so that a framer may trim by either definition.
const EDGES: &[&[u8]] = &[
    b"",
    b"b",
    b" ",
    b"\t",
    b"\r",
    b"\r\r",
    b"b\rb",
    b"\0",
    b"\"",
    b"\\",
    b"{",
    b"\xff",
    b"\xc3",
    "é".as_bytes(),
    "😀".as_bytes(),
    "b\u{2028}\u{85}\x0b\x0cb".as_bytes(),
];

/// Tests a line framer under plain `cargo test`, on a thousand generated streams, limits and cuts.
/// `new_framer` makes a framer with the given line limit. The [front page](crate) has an example.
///
/// The inputs are the same on each run. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` choose others.
///
/// # Panics
/// If the framer panics or [`Case::check`] fails. The message has the first difference, and the
/// smallest failing case that was found, as a test to paste.
#[track_caller]
pub fn test_framer<F: Framer>(rules: Rules, new_framer: impl Fn(usize) -> F) {
    let limits = prop_oneof![6 => 1..=12_usize, 3 => 1..=300_usize, 1 => near_a_power_of_two()];
    let read_sizes = prop_oneof![1..=8_usize, near_a_power_of_two()];
    let plans = (
        limits,
        vec(line(), 0..6),
        option::of(read_sizes),
        any::<bool>(),
    );
    let cases = plans.prop_map(|(limit, lines, read_size, lacks_last_lf)| {
        build(rules, limit, &lines, read_size, lacks_last_lf)
    });
    let run = |case: &Case| catch(|| case.run(new_framer(case.limit()), rules))?;
    let Some(mut case) = find_failure(cases, |case| run(case).is_ok()) else {
        return;
    };
    // Even reads shrink as a whole, though a failure seldom needs more than one of their cuts.
    for index in (0..case.cuts.len()).rev() {
        let cut = case.cuts.remove(index);
        if run(&case).is_ok() {
            case.cuts.insert(index, cut);
        }
    }
    let difference = run(&case).err().unwrap_or(UNREPEATABLE.into());
    panic!("{}", case.mismatch(difference, rules));
}

#[derive(Clone, Debug)]
struct Line {
    length: Length,
    start: &'static [u8],
    end: &'static [u8],
    has_cr: bool,
    /// A short line comes this many times.
    count: usize,
    /// Cuts at these distances from the line's start, from the limit and from its end.
    cuts: [Option<usize>; 3],
}

#[derive(Clone, Copy, Debug)]
enum Length {
    Exactly(usize),
    /// This much more than four bytes below the limit.
    AroundLimit(usize),
    TimesLimit(usize),
    Flood,
}

/// Sizes at which buffers fill and narrow counters overflow, up to 128 KiB.
fn near_a_power_of_two() -> impl Strategy<Value = usize> {
    let exponents = prop_oneof![3 => 4..=15_u32, 1 => 16..=17_u32];
    (exponents, 0..=4_usize).prop_map(|(exponent, offset)| (1 << exponent) + offset - 2)
}

fn line() -> impl Strategy<Value = Line> {
    let lengths = prop_oneof![
        80 => (0..8_usize).prop_map(Length::Exactly),
        80 => (0..8_usize).prop_map(Length::AroundLimit),
        15 => (0..200_usize).prop_map(Length::Exactly),
        15 => (2..4_usize).prop_map(Length::TimesLimit),
        10 => near_a_power_of_two().prop_map(Length::Exactly),
        1 => Just(Length::Flood),
    ];
    let edge = || prop_oneof![Just(EDGES[0]), select(EDGES)];
    let counts = prop_oneof![15 => Just(1), 1 => 2..1100_usize];
    let cuts = [(); 3].map(|()| option::weighted(0.3, 0..5_usize));
    let fields = (
        lengths,
        edge(),
        edge(),
        prop::bool::weighted(0.3),
        counts,
        cuts,
    );
    fields.prop_map(|(length, start, end, has_cr, count, cuts)| Line {
        length,
        start,
        end,
        has_cr,
        count,
        cuts,
    })
}

fn build(
    rules: Rules,
    limit: usize,
    lines: &[Line],
    mut read_size: Option<usize>,
    lacks_last_lf: bool,
) -> Case {
    let (mut stream, mut cuts) = (Vec::new(), Vec::new());
    for line in lines {
        let length = match line.length {
            Length::Exactly(length) => length,
            Length::AroundLimit(offset) => (limit + offset).saturating_sub(4),
            Length::TimesLimit(times) => times * limit,
            Length::Flood => {
                read_size = Some(read_size.unwrap_or(usize::MAX).min(64 * 1024));
                limit + FLOOD
            }
        };
        let quote: &[u8] = if rules.requires_json && length > 1 {
            b"\""
        } else {
            b""
        };
        let filling = length.saturating_sub(line.start.len() + line.end.len() + 2 * quote.len());
        let ending: &[u8] = if line.has_cr { b"\r\n" } else { b"\n" };
        let text = [
            quote,
            line.start,
            &b"a".repeat(filling),
            line.end,
            quote,
            ending,
        ]
        .concat();

        let [from_start, from_limit, from_end] = line.cuts;
        let from_limit = from_limit.map(|offset| (limit + offset).saturating_sub(2));
        let from_end = from_end.map(|offset| text.len().saturating_sub(offset));
        let own_cuts = [from_start, from_limit, from_end].into_iter().flatten();
        cuts.extend(own_cuts.map(|cut| stream.len() + cut));
        stream.extend(text.repeat(if text.len() <= 16 { line.count } else { 1 }));
    }
    if lacks_last_lf {
        stream.pop();
    }
    if let Some(size) = read_size {
        cuts.extend((0..stream.len()).step_by(size.max(stream.len() / MOST_EVEN_READS)));
    }
    Case::from_parts(stream, limit, &cuts)
}
