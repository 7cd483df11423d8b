use linewire_fuzz::{Case, Frame, Framer, Rules, test_framer};

use crate::report;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Bug {
    RefusesAtTheLimit,
    AllowsOneByteMore,
    LimitsEachReadAlone,
    DeliversTheTailOfALongLine,
    RefusesALongLineAtEachRead,
    LosesTheLineAfterALongOne,
    KeepsARefusedLine,
    CountsInSixteenBits,
    TakesAThousandLinesFromARead,
    KeepsACrThatEndsARead,
    StripsEveryTrailingCr,
    ChecksUtf8ForEachRead,
    EndsALineAtNul,
    DropsTheLastLine,
    PanicsOnAnEmptyLine,
    // These three are sound under other rules.
    HasNoLimit,
    StopsAfterALongLine,
    Trims,
}

const RULES: Rules = Rules::new().strips_cr(true).requires_utf8(true);

#[derive(Default)]
struct Planted {
    bug: Option<Bug>,
    limit: usize,
    line: Vec<u8>,
    is_refused: bool,
    is_damaged: bool,
    is_silent: bool,
}

impl Planted {
    fn new(bug: Option<Bug>, limit: usize) -> Self {
        let limit = match bug {
            Some(Bug::RefusesAtTheLimit) => limit - 1,
            Some(Bug::AllowsOneByteMore) => limit + 1,
            Some(Bug::HasNoLimit) => usize::MAX,
            _ => limit,
        };
        Self {
            bug,
            limit,
            ..Self::default()
        }
    }

    fn has(&self, bug: Bug) -> bool {
        self.bug == Some(bug)
    }

    fn extend(&mut self, piece: &[u8], frames: &mut Vec<Frame>) {
        let before = if self.has(Bug::LimitsEachReadAlone) {
            0
        } else {
            self.line.len()
        };
        let is_too_long = self.is_refused || before + piece.len() > self.limit;
        if is_too_long && (!self.is_refused || self.has(Bug::RefusesALongLineAtEachRead)) {
            frames.push(Frame::TooLong);
            self.line.clear();
        }
        self.is_refused = is_too_long;
        self.is_damaged |= self.has(Bug::ChecksUtf8ForEachRead) && str::from_utf8(piece).is_err();
        if !is_too_long || self.has(Bug::KeepsARefusedLine) {
            self.line.extend_from_slice(piece);
        }
    }

    fn end_line(&mut self, cr_is_in_this_read: bool, frames: &mut Vec<Frame>) {
        let mut line = std::mem::take(&mut self.line);
        let is_damaged = std::mem::take(&mut self.is_damaged);
        if std::mem::take(&mut self.is_refused) {
            self.is_silent =
                self.has(Bug::LosesTheLineAfterALongOne) || self.has(Bug::StopsAfterALongLine);
            return;
        } else if self.is_silent {
            self.is_silent = self.has(Bug::StopsAfterALongLine);
            return;
        }
        assert!(
            !(self.has(Bug::PanicsOnAnEmptyLine) && line.is_empty()),
            "no last byte"
        );
        if cr_is_in_this_read || !self.has(Bug::KeepsACrThatEndsARead) {
            line.pop_if(|last| *last == b'\r');
        }
        match self.bug {
            Some(Bug::StripsEveryTrailingCr) => {
                while line.pop_if(|last| *last == b'\r').is_some() {}
            }
            Some(Bug::CountsInSixteenBits) => line.truncate(usize::from(line.len() as u16)),
            Some(Bug::EndsALineAtNul) => {
                line = line.split(|&byte| byte == 0).next().unwrap().into()
            }
            Some(Bug::Trims) => line = line.trim_ascii().into(),
            _ => {}
        }
        let is_text = !is_damaged && str::from_utf8(&line).is_ok();
        frames.push(if is_text {
            Frame::Line(line)
        } else {
            Frame::NotUtf8
        });
    }
}

impl Framer for Planted {
    fn feed(&mut self, mut bytes: &[u8], frames: &mut Vec<Frame>) {
        while let Some(at) = memchr::memchr(b'\n', bytes) {
            if self.has(Bug::TakesAThousandLinesFromARead) && frames.len() == 1000 {
                return;
            }
            self.extend(&bytes[..at], frames);
            self.end_line(at > 0, frames);
            bytes = &bytes[at + 1..];
        }
        self.extend(bytes, frames);
        self.is_refused &= !self.has(Bug::DeliversTheTailOfALongLine);
    }

    fn finish(&mut self, frames: &mut Vec<Frame>) {
        if !self.has(Bug::DropsTheLastLine) {
            self.end_line(true, frames);
        }
    }
}

fn run(bug: Bug, rules: Rules) -> Option<String> {
    report(|| test_framer(rules, |limit| Planted::new(Some(bug), limit)))
}

#[test]
fn a_sound_framer_passes() {
    test_framer(RULES, |limit| Planted::new(None, limit));
}

#[test]
fn each_planted_bug_is_found_and_shrunk() {
    let bugs = [
        (Bug::RefusesAtTheLimit, "found TooLong"),
        (Bug::AllowsOneByteMore, "expected TooLong"),
        (Bug::LimitsEachReadAlone, "expected TooLong"),
        (Bug::DeliversTheTailOfALongLine, "frame"),
        (Bug::RefusesALongLineAtEachRead, "found TooLong"),
        (Bug::LosesTheLineAfterALongOne, "frame 2"),
        #[cfg(feature = "memory")]
        (Bug::KeepsARefusedLine, "the heap has grown"),
        (Bug::CountsInSixteenBits, ".repeat("),
        (Bug::TakesAThousandLinesFromARead, "frame 100"),
        (Bug::KeepsACrThatEndsARead, r"\r"),
        (Bug::StripsEveryTrailingCr, r"\r\r"),
        (Bug::ChecksUtf8ForEachRead, "found NotUtf8"),
        (Bug::EndsALineAtNul, r"\x00"),
        (Bug::DropsTheLastLine, "at the end of the input"),
        (Bug::PanicsOnAnEmptyLine, "it panicked: no last byte"),
    ];
    for (bug, sign) in bugs {
        let report = run(bug, RULES).unwrap_or_else(|| panic!("{bug:?} was not found"));
        assert!(
            report.contains(sign) && report.contains("#[test]"),
            "{bug:?}: {report}"
        );
        assert!(report.len() < 800, "{bug:?}: {report}");
    }
}

#[test]
fn rules_describe_framers_that_have_no_limit_stop_or_trim() {
    for (habit, rules) in [
        (Bug::HasNoLimit, RULES.has_limit(false)),
        (Bug::StopsAfterALongLine, RULES.stops_after_long_line(true)),
        (Bug::Trims, RULES.trims(true)),
    ] {
        assert_eq!(run(habit, rules), None);
        assert!(run(habit, RULES).is_some(), "{habit:?}");
    }
}

#[test]
fn the_printed_test_repeats_the_failure() {
    macro_rules! pasted {
        ($($test:tt)*) => {
            (stringify!($($test)*), report(|| { $($test)* }))
        };
    }
    fn new_framer(limit: usize) -> Planted {
        Planted::new(Some(Bug::AllowsOneByteMore), limit)
    }
    let (source, failure) = pasted! {
        let case = linewire_fuzz::Case::from_parts(b"aa\n".to_vec(), 1, &[1]);
        let rules = linewire_fuzz::Rules::new().strips_cr(true).requires_utf8(true);
        case.check(new_framer(case.limit()), rules).unwrap();
    };
    let bare = |text: &str| String::from_iter(text.split_whitespace());
    assert!(bare(&failure.unwrap()).contains(&bare(source)));
    assert!(
        Case::from_parts(b"a\n", 1, &[1])
            .check(new_framer(1), RULES)
            .is_ok()
    );
}
