//! Makes a failing stream as small as it can be while it still fails.

use super::stream::CutLine;

/// The smallest stream that was found for which `fails` holds.
pub fn shrink(mut lines: Vec<CutLine>, mut fails: impl FnMut(&[CutLine]) -> bool) -> Vec<CutLine> {
    let mut attempt = |lines: &mut Vec<CutLine>, change: &dyn Fn(&mut Vec<CutLine>)| {
        let mut smaller = lines.clone();
        change(&mut smaller);
        let is_kept = smaller != *lines && !smaller.is_empty() && fails(&smaller);
        if is_kept {
            *lines = smaller;
        }
        is_kept
    };

    attempt(&mut lines, &|lines| {
        lines.iter_mut().for_each(|line| line.cuts.clear())
    });
    // Runs of lines are dropped, from half of the stream down to single lines.
    let mut run = lines.len();
    while run > 1 {
        run = run.min(lines.len()).div_ceil(2);
        let mut end = lines.len();
        while end > 0 {
            let start = end.saturating_sub(run);
            attempt(&mut lines, &|lines| drop(lines.drain(start..end)));
            end = start;
        }
    }
    for index in 0..lines.len() {
        for cut in (0..lines[index].cuts.len()).rev() {
            attempt(&mut lines, &|lines| _ = lines[index].cuts.remove(cut));
        }
        // The middle of a long line is dropped, and less of it each time that this goes too far.
        let mut length = lines[index].bytes.len() / 2;
        while length >= 100 && lines[index].bytes.len() > 400 {
            if !attempt(&mut lines, &|lines| drop_middle(&mut lines[index], length)) {
                length /= 2;
            }
            length = length.min(lines[index].bytes.len() / 2);
        }
    }
    lines
}

/// Drops about `length` bytes. Both edges move to a letter of the filler, where that cuts neither
/// an escape nor a character in two.
fn drop_middle(line: &mut CutLine, length: usize) {
    let edge = |at: usize| {
        at + memchr::memchr(b'w', &line.bytes[at..])
            .filter(|&step| step < 200)
            .unwrap_or(0)
    };
    let start = (line.bytes.len() - length) / 2;
    let (start, end) = (edge(start), edge(start + length));
    let end = end.max(start);
    line.bytes.drain(start..end);
    for cut in &mut line.cuts {
        *cut = if *cut >= end {
            *cut - (end - start)
        } else {
            start.min(*cut)
        };
    }
    line.cuts.dedup();
}

#[cfg(test)]
mod tests {
    use super::super::stream::generate;
    use super::*;

    #[test]
    fn two_lines_that_fail_together_are_all_that_is_left() {
        let lines = generate(2, "ping", |params| params);
        let ids = Vec::from_iter(lines.iter().filter_map(CutLine::good_id));
        let has = |lines: &[CutLine], id: &String| {
            lines.iter().any(|it| it.good_id().as_ref() == Some(id))
        };
        let left = shrink(lines, |lines| has(lines, &ids[3]) && has(lines, &ids[20]));
        assert_eq!(left.len(), 2);
        assert!(left.iter().all(|line| line.cuts.is_empty()));
    }

    #[test]
    fn a_long_good_line_is_shortened_and_stays_good() {
        let mut lines = generate(0, "ping", |params| params);
        lines.retain(|line| line.bytes.len() > 5000);
        let left = shrink(lines, |lines| lines[0].good_id().is_some());
        assert!(left.len() == 1 && left[0].bytes.len() < 1000);
    }
}
