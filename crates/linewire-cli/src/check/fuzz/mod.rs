//! `check --fuzz`: whatever surrounds a good request, and however the bytes are cut, that request
//! is answered exactly once and the server lives.

mod shrink;
mod stream;

use std::time::Duration;

use indicatif::ProgressBar;

use self::stream::CutLine;
pub use self::stream::load;
use super::args::Era;
use super::finding::{Checked, Judgement, Stop, Verdict};
use super::runner::{Runner, check_interrupt};
use super::suite::{Check, Needs, Test};
use super::tested::TestedServer;
use super::transcript::Evidence;
use super::watch::Rule;
use crate::exit::Failure;
use crate::term;

/// The most streams that are tried while one is shrunk. Each needs a new process.
const SHRINK_LIMIT: usize = 100;

pub static CHECK: Check = Check {
    name: "fuzz",
    worst: Verdict::Breach,
    needs: Needs::Nothing,
    expects: "each good request gets one reply, and the server lives",
    fix: "Collect bytes up to a newline, then decode and parse that line alone, catching its errors.",
    test: Test::Handshake,
};

/// Sends the stream to `replay`, or else the streams of the user's seeds until one fails.
pub fn run(
    runner: &mut Runner<'_>,
    era: Era,
    replay: Option<Vec<CutLine>>,
    progress: &ProgressBar,
) -> Result<Judgement, Failure> {
    if let Some(lines) = replay {
        return judge(runner.open(era, CHECK.name)?, &lines);
    }
    let args = runner.args;
    progress.set_length(args.streams);
    for seed in (0..args.streams).map(|offset| args.seed.wrapping_add(offset)) {
        progress.set_message(format!("seed {seed}"));
        let server = runner.open(era, CHECK.name)?;
        let lines = stream::generate(seed, server.probe.method, |params| server.params(params));
        let mut failed = judge(server, &lines)?;
        if failed.findings.is_empty() {
            progress.inc(1);
            continue;
        }

        runner.prove_stable(era, lines.len())?;
        let mut tries = 0;
        let lines = shrink::shrink(lines, |lines| {
            tries += 1;
            progress.set_message(format!(
                "seed {seed} fails; shrinking, at {} lines",
                lines.len()
            ));
            let retry = || judge(runner.open(era, CHECK.name).ok()?, lines).ok();
            let again = (tries <= SHRINK_LIMIT).then(retry).flatten();
            // A breach must not shrink to a stream that is merely bad input.
            let worst = |it: &Judgement| it.findings.iter().map(|finding| finding.verdict).max();
            again
                .filter(|again| worst(again) >= worst(&failed))
                .map(|again| failed = again)
                .is_some()
        });
        check_interrupt()?;
        let path = stream::save(&lines, &args.save).map_err(|error| {
            Failure::usage(format!("cannot write {}: {error}", args.save.display()))
        })?;
        let (path, length) = (path.display(), term::plural(lines.len() as u64, "line"));
        failed.findings[0].found += &format!(" (seed {seed}, shrunk to {length} in {path})");
        let again = format!(
            "to send it again: --revision {} --replay {path}",
            args.offer(era)
        );
        failed.evidence.push(Evidence::Note(term::escape(again)));
        return Ok(failed);
    }
    Ok(Judgement::default())
}

fn judge(mut server: TestedServer<'_>, lines: &[CutLine]) -> Result<Judgement, Failure> {
    let mut checked = send(&mut server, lines);
    check_interrupt()?;
    let mut evidence = server.evidence();
    let mut twice = std::mem::take(&mut server.close().broken[Rule::OneReply as usize]);
    if checked.is_ok() && !twice.findings.is_empty() {
        checked = Err(Stop::breach("a good request got a second reply"));
        evidence.append(&mut twice.evidence);
    }
    if lines.iter().any(|line| line.good_id().is_none()) {
        checked = checked.map_err(Stop::at_most_fragile);
    }
    Judgement {
        evidence,
        ..Judgement::default()
    }
    .end(checked)
}

fn send(server: &mut TestedServer<'_>, lines: &[CutLine]) -> Checked {
    let ids = Vec::from_iter(lines.iter().filter_map(CutLine::good_id));
    ids.iter().for_each(|id| server.expect(id));
    lines.iter().for_each(|line| server.log_sent(line.text()));
    let writes = stream::writes(lines);
    server.note(format!(
        "sent in {}",
        term::plural(writes.len() as u64, "write")
    ));
    // The pause lets the server read each write by itself. Few writes can afford longer ones.
    let pause = (Duration::from_millis(200) / writes.len() as u32)
        .clamp(Duration::from_millis(2), Duration::from_millis(50));
    for write in writes {
        server.queue(&write);
        server.pause(pause);
    }
    for id in ids {
        // An error would do: a server may limit the rate.
        server.reply(&id)?;
    }
    server.settle()
}
