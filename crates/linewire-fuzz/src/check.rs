//! Runs a framer beside the model.

use crate::case::Case;
use crate::model::{Frame, Rules};
use crate::report::{Mismatch, first_difference};

/// While it refuses a line, a framer's heap may grow by this much and by four times the limit and
/// the longest read.
const SPARE_MEMORY: usize = 64 * 1024;

/// The framer under test. See the [crate's front page](crate) for an example.
pub trait Framer {
    /// Takes one read, and appends the frames that it completes.
    ///
    /// [`Frame::TooLong`] may come before its line has ended, once the limit has been passed.
    fn feed(&mut self, bytes: &[u8], frames: &mut Vec<Frame>);

    /// Takes the end of the input, and appends what is left.
    fn finish(&mut self, frames: &mut Vec<Frame>);
}

impl Case {
    /// Feeds the case to a new `framer` whose line limit is [`limit`](Self::limit).
    ///
    /// # Errors
    /// At the first frame that is wrong, missing or extra. A line is due with the read that brings
    /// its LF: a framer that waits for more input would hang its peer. With the `memory` feature,
    /// also if the framer keeps the bytes of a line that has passed the limit.
    pub fn check(&self, framer: impl Framer, rules: Rules) -> Result<(), Mismatch> {
        let outcome = self.run(framer, rules);
        outcome.map_err(|difference| self.mismatch(difference, rules))
    }

    pub(crate) fn mismatch(&self, difference: String, rules: Rules) -> Mismatch {
        let (case, rules) = (self.to_source(), rules.to_source());
        let statements = [
            format!("let case = {case};"),
            format!("let rules = {rules};"),
            "case.check(new_framer(case.limit()), rules).unwrap();".into(),
        ];
        Mismatch::new(difference, &statements)
    }

    pub(crate) fn run(&self, mut framer: impl Framer, rules: Rules) -> Result<(), String> {
        let (stream, limit) = (self.stream(), self.limit());
        let longest_read = self.reads().map(<[u8]>::len).max().unwrap_or(0);
        let may_keep = limit.saturating_add(longest_read).saturating_mul(4);
        let mut ledger = Ledger::default();
        let mut frames = Vec::new();
        let (mut fed, mut line_start, mut kept) = (0, 0, 0);
        for read in self.reads() {
            let was_refusing = rules.is_too_long(&stream[line_start..fed], limit);
            for at in memchr::memchr_iter(b'\n', read).map(|at| fed + at) {
                ledger
                    .due
                    .extend(rules.frame(&stream[line_start..at], limit, false));
                line_start = at + 1;
            }
            let growth = heap_growth(|| framer.feed(read, &mut frames));
            kept = if was_refusing && line_start < fed {
                kept + growth
            } else {
                0
            };
            fed += read.len();

            let is_refusing = rules.is_too_long(&stream[line_start..fed], limit);
            let settled = ledger.settle(&mut frames, is_refusing, rules);
            if settled.map_err(|why| format!("after {fed} bytes, {why}"))? == Progress::Stopped {
                return Ok(());
            }
            if usize::try_from(kept).is_ok_and(|kept| kept.saturating_sub(SPARE_MEMORY) > may_keep)
            {
                return Err(format!(
                    "after {fed} bytes, the heap has grown by {kept} bytes since the line passed \
                     the limit of {limit}"
                ));
            }
        }
        ledger
            .due
            .extend(rules.frame(&stream[line_start..], limit, true));
        framer.finish(&mut frames);
        let settled = ledger.settle(&mut frames, false, rules);
        settled
            .map(drop)
            .map_err(|why| format!("at the end of the input, {why}"))
    }
}

/// Runs `code`, and returns the bytes that it allocated less those that it freed.
#[cfg(feature = "memory")]
fn heap_growth(code: impl FnOnce()) -> i64 {
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

    // A panic that passed through `measure` would leave the counter one level deeper for good.
    let mut outcome = Ok(());
    let used = allocation_counter::measure(|| outcome = catch_unwind(AssertUnwindSafe(code)));
    outcome.unwrap_or_else(|payload| resume_unwind(payload));
    used.bytes_current
}

#[cfg(not(feature = "memory"))]
fn heap_growth(code: impl FnOnce()) -> i64 {
    code();
    0
}

#[derive(Default)]
struct Ledger {
    due: Vec<Frame>,
    /// How many frames the framer has given; one more than are due after an early refusal.
    given: usize,
}

#[derive(PartialEq)]
enum Progress {
    Going,
    /// The framer has refused a long line, and by its rules it goes no further.
    Stopped,
}

impl Ledger {
    /// Takes new frames. If the unfinished line `is_too_long`, its refusal may come before it is due.
    fn settle(
        &mut self,
        frames: &mut Vec<Frame>,
        is_too_long: bool,
        rules: Rules,
    ) -> Result<Progress, String> {
        frames.retain(|frame| !matches!(frame, Frame::Line(line) if line.is_empty()));
        let mut frames = frames.drain(..);
        loop {
            let (index, found) = (self.given, frames.next());
            let expected = match self.due.get(index) {
                None if found.is_none() => return Ok(Progress::Going),
                None if index == self.due.len() && is_too_long => Some(&Frame::TooLong),
                due => due,
            };
            if expected != found.as_ref() {
                return Err(format!(
                    "frame {}: {}",
                    index + 1,
                    compare(expected, found.as_ref())
                ));
            } else if rules.stops_after_long_line && found == Some(Frame::TooLong) {
                return Ok(Progress::Stopped);
            }
            self.given += 1;
        }
    }
}

fn compare(expected: Option<&Frame>, found: Option<&Frame>) -> String {
    let show = |frame: Option<&Frame>| frame.map_or("nothing".into(), |frame| format!("{frame:?}"));
    match (expected, found) {
        (Some(Frame::Line(expected)), Some(Frame::Line(found))) => {
            format!("the lines {}", first_difference(expected, found))
        }
        _ => format!("expected {}, found {}", show(expected), show(found)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives these frames at each read in turn, and the last at the end.
    struct Scripted(std::vec::IntoIter<Vec<Frame>>);

    impl Framer for Scripted {
        fn feed(&mut self, _: &[u8], frames: &mut Vec<Frame>) {
            self.finish(frames);
        }

        fn finish(&mut self, frames: &mut Vec<Frame>) {
            frames.extend(self.0.next().into_iter().flatten());
        }
    }

    /// With a limit of 3 and reads of 4 bytes. In `script`, `|` ends a read and `!` is a refusal.
    fn verdict(stream: &[u8], rules: Rules, script: &str) -> String {
        let frame = |word: &str| match word {
            "!" => Frame::TooLong,
            "?" => Frame::NotUtf8,
            line => Frame::Line(line.into()),
        };
        let reads = script.split('|');
        let reads = Vec::from_iter(reads.map(|read| read.split(' ').map(frame).collect()));
        let case = Case::new(&[&[2, 0, 3, 3, 3, 3, 3, 3], stream].concat());
        let outcome = case.check(Scripted(reads.into_iter()), rules);
        outcome.map_or_else(|mismatch| mismatch.difference, |()| "ok".into())
    }

    #[test]
    fn a_line_must_be_whole_on_time_and_given_once() {
        let verdict = |script| verdict(b"a\nbc\nd", Rules::new(), script);
        assert_eq!(verdict("a|bc|d"), "ok");
        assert_eq!(
            verdict("|a bc|d"),
            r#"after 4 bytes, frame 1: expected Line(1 bytes: "a"), found nothing"#
        );
        assert!(verdict("a bc||d").contains("expected nothing"));
        assert!(verdict("a|b|d").starts_with("after 6 bytes, frame 2"));
        assert!(verdict("a|bc").starts_with("at the end of the input, frame 3"));
        assert!(verdict("a|bc|d d").starts_with("at the end of the input, frame 4"));
    }

    #[test]
    fn a_refusal_comes_once_between_passing_the_limit_and_the_lf() {
        let verdict = |script| verdict(b"a\nbcdefghi\nj", Rules::new(), script);
        assert_eq!(verdict("a|!||j"), "ok");
        assert_eq!(verdict("a||!|j"), "ok");
        for wrong in ["a !|||j", "a|! !||j", "a|!|!|j", "a|||! j", "a|!|hi|j"] {
            assert_ne!(verdict(wrong), "ok", "{wrong}");
        }
    }

    #[test]
    fn a_report_shows_the_first_difference_and_a_test() {
        let line = |last: &[u8]| [&b"a".repeat(149), last].concat();
        let case = Case::from_parts(line(b"b\n"), 200, &[3]);
        let script = vec![vec![], vec![Frame::Line(line(b"c"))]];
        let rules = Rules::new().trims(true);
        let report = case
            .check(Scripted(script.into_iter()), rules)
            .unwrap_err()
            .to_string();
        for part in [
            r#"differ at byte 149: expected …"aaaaaaaaaaaaaaaaaaaab", found …"aaaaaaaaaaaaaaaaaaaac""#,
            r#"Case::from_parts([b"a".repeat(149), b"b\n".to_vec()].concat(), 200, &[3]);"#,
            "linewire_fuzz::Rules::new().trims(true)",
        ] {
            assert!(report.contains(part), "{report}");
        }
    }

    #[test]
    fn each_rule_changes_what_is_expected() {
        let plain = Rules::new();
        for (stream, rules, usual, changed) in [
            (&b"a\r\n"[..], plain.strips_cr(true), "a\r", "a"),
            (b"abc\r\n", plain.limit_counts_cr(false), "!", "|abc\r"),
            (b"\ta\t\n", plain.trims(true), "\ta\t", "a"),
            (b"abcd\n", plain.has_limit(false), "!", "|abcd"),
            (b"a", plain.delivers_last_line(false), "|a", ""),
        ] {
            assert_eq!(verdict(stream, plain, usual), "ok");
            assert_eq!(verdict(stream, rules, changed), "ok");
            assert_ne!(verdict(stream, plain, changed), "ok");
            assert_ne!(verdict(stream, rules, usual), "ok");
        }
        assert_eq!(verdict(b"\xff\n", plain.requires_utf8(true), "?"), "ok");
        assert_ne!(verdict(b"\xff\n", plain, "?"), "ok");
    }
}
