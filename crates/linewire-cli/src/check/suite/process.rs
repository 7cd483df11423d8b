//! How the process is started, and how it ends.

use std::process::ExitStatus;

use super::{Check, Checked, Needs, Test, require, shake_hands};
use crate::check::session::Session;
use crate::check::{Finding, Verdict};
use crate::term;

pub const CHECKS: &[Check] = &[
    Check {
        name: "eof-exit",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "the server exits with 0 when stdin ends",
        fix: "Leave the main loop at EOF, and stop timers and workers that keep the process alive.",
        test: Test::Running(eof_exit),
    },
    Check {
        name: "eof-replies",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "requests just before EOF are answered",
        fix: "At EOF, finish the requests that you have read and flush before you exit.",
        test: Test::Running(eof_replies),
    },
    Check {
        name: "last-line",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "a last line without a newline is served",
        fix: "At EOF, handle what is left in the buffer as a line.",
        test: Test::Running(last_line),
    },
    Check {
        name: "closed-stdout",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "the server exits when nobody reads stdout",
        fix: "Exit when a write to stdout fails: the client is gone.",
        test: Test::Running(closed_stdout),
    },
    Check {
        name: "sigterm",
        worst: Verdict::Fragile,
        needs: Needs::Unix,
        expects: "the server exits on SIGTERM",
        fix: "Exit from your SIGTERM handler, or install none.",
        test: Test::Running(sigterm),
    },
    Check {
        name: "sockets",
        worst: Verdict::Fragile,
        needs: Needs::Unix,
        expects: "stdin and stdout may be sockets",
        fix: "Use descriptors 0 and 1 as they are: Node passes sockets, and `/dev/stdin` cannot open those.",
        test: Test::OnSockets(sockets),
    },
];

fn exits(session: &mut Session<'_>) -> Result<ExitStatus, Finding> {
    let time = session.setup.timeout;
    let found = || Finding::new(format!("still running after {}", term::duration(time)));
    session.exit(time).ok_or_else(found)
}

fn close_stdin(session: &mut Session<'_>) {
    session.wait(session.setup.timeout, |link| link.is_flushed());
    session.link.close_stdin();
    session.note("stdin closed");
}

fn eof_exit(session: &mut Session<'_>) -> Checked {
    close_stdin(session);
    let status = exits(session)?;
    require(
        status.success(),
        format!("the server ended with a failure ({status})"),
    )
}

fn eof_replies(session: &mut Session<'_>) -> Checked {
    let (ids, lines): (Vec<_>, Vec<_>) = (0..3).map(|_| session.probe()).unzip();
    session.send(lines.join("\n"));
    close_stdin(session);
    ids.iter().try_for_each(|id| session.reply(id).map(drop))
}

fn last_line(session: &mut Session<'_>) -> Checked {
    let (id, probe) = session.probe();
    session.send_bytes(probe.as_bytes());
    session.note("no newline");
    close_stdin(session);
    session.reply(&id).map(drop)
}

fn closed_stdout(session: &mut Session<'_>) -> Checked {
    session.link.close_stdout();
    session.note("stdout closed, stdin left open");
    let (_, probe) = session.probe();
    session.send(probe);
    exits(session).map(drop)
}

fn sigterm(session: &mut Session<'_>) -> Checked {
    session.link.terminate();
    session.note("SIGTERM sent, stdin left open");
    exits(session).map(drop)
}

fn sockets(session: &mut Session<'_>) -> Checked {
    shake_hands(session)?;
    session.settle()
}
