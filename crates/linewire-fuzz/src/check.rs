//! Runs a framer beside the model.

use std::fmt;

use crate::{Case, Frame, Rules};

/// The framer under test. See the [crate's front page](crate) for an example.
pub trait Framer {
    /// Takes one read, and appends the frames that it completes.
    ///
    /// [`Frame::TooLong`] may come before its line has ended, once the limit has been passed.
    fn feed(&mut self, bytes: &[u8], frames: &mut Vec<Frame>);

    /// Takes the end of the input, and appends what is left.
    fn finish(&mut self, frames: &mut Vec<Frame>);
}

/// The first difference between a framer and the model.
#[derive(Clone, PartialEq, Eq)]
pub struct Mismatch {
    /// How many bytes had been fed; `None` after the end of the input.
    fed: Option<usize>,
    index: usize,
    expected: Option<Frame>,
    found: Option<Frame>,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.fed {
            Some(fed) => write!(f, "after {fed} bytes")?,
            None => f.write_str("at the end of the input")?,
        }
        let show = |frame: &Option<Frame>| {
            let shown = frame.as_ref().map(|frame| format!("{frame:?}"));
            shown.unwrap_or_else(|| "nothing".into())
        };
        let (expected, found) = (show(&self.expected), show(&self.found));
        let number = self.index + 1;
        write!(f, ", frame {number}: expected {expected}, found {found}")
    }
}

/// The same as `Display`, since `unwrap` is how a fuzz target reports it.
impl fmt::Debug for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Mismatch {}

impl Case {
    /// Feeds the case to a new `framer` whose line limit is [`limit`](Self::limit).
    ///
    /// # Errors
    /// At the first frame that is wrong, missing or extra. A line is due with the read that brings
    /// its LF: a framer that waits for more input would hang its peer.
    pub fn check(&self, mut framer: impl Framer, rules: Rules) -> Result<(), Mismatch> {
        let mut ledger = Ledger::default();
        let mut frames = Vec::new();
        let (mut fed, mut line_start) = (0, 0);
        for read in self.reads() {
            for at in memchr::memchr_iter(b'\n', read).map(|at| fed + at) {
                let line = &self.stream()[line_start..at];
                ledger.due.extend(rules.frame(line, self.limit(), false));
                line_start = at + 1;
            }
            fed += read.len();
            framer.feed(read, &mut frames);
            let unfinished = &self.stream()[line_start..fed];
            let early = || {
                rules
                    .delivers_last_line(false)
                    .frame(unfinished, self.limit(), true)
            };
            ledger.settle(&mut frames, early, Some(fed))?;
        }
        let last = &self.stream()[line_start..];
        ledger.due.extend(rules.frame(last, self.limit(), true));
        framer.finish(&mut frames);
        ledger.settle(&mut frames, || None, None)
    }
}

#[derive(Default)]
struct Ledger {
    due: Vec<Frame>,
    /// How many frames the framer has given; one more than are due after an early refusal.
    given: usize,
}

impl Ledger {
    /// Takes new frames. `early` is the one that may come before it is due.
    fn settle(
        &mut self,
        frames: &mut Vec<Frame>,
        early: impl Fn() -> Option<Frame>,
        fed: Option<usize>,
    ) -> Result<(), Mismatch> {
        frames.retain(|frame| !matches!(frame, Frame::Line(line) if line.is_empty()));
        let mut frames = frames.drain(..);
        loop {
            let (index, found) = (self.given, frames.next());
            let expected = match self.due.get(index) {
                None if found.is_none() => return Ok(()),
                None if index == self.due.len() => early(),
                due => due.cloned(),
            };
            if expected != found {
                return Err(Mismatch {
                    fed,
                    index,
                    expected,
                    found,
                });
            }
            self.given += 1;
        }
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
        outcome.map_or_else(|mismatch| mismatch.to_string(), |()| "ok".into())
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
    fn each_rule_changes_what_is_expected() {
        let plain = Rules::new();
        for (stream, rules, usual, changed) in [
            (&b"a\r\n"[..], plain.strips_cr(true), "a\r", "a"),
            (b"abc\r\n", plain.limit_counts_cr(false), "!", "|abc\r"),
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
