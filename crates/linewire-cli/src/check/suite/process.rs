//! How the process is started, and how it ends.

use std::process::ExitStatus;

use super::check::{Check, Needs, Test};
use super::eras::shake_hands;
use super::expect::require;
use crate::check::finding::{Checked, Stop, Verdict};
use crate::check::tested::TestedServer;
use crate::term;

pub const CHECKS: &[Check] = &[
    Check {
        name: "eof-exit",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "the server exits with 0 when stdin ends",
        fix: "Leave the main loop at EOF, and stop timers and workers that keep the process alive.",
        test: Test::Undisturbed(eof_exit),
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
        name: "sockets",
        worst: Verdict::Fragile,
        needs: Needs::Unix,
        expects: "stdin and stdout may be sockets",
        fix: "Use descriptors 0 and 1 as they are: Node passes sockets, and `/dev/stdin` cannot open those.",
        test: Test::OnSockets(sockets),
    },
    Check {
        name: "closed-stdout",
        worst: Verdict::Fragile,
        needs: Needs::Nothing,
        expects: "the server exits when nobody reads stdout",
        fix: "Exit when a write to stdout fails: the client is gone.",
        test: Test::Running(closed_stdout),
    },
    // This one is last, since a signal may leave a lock behind that stops the next start.
    Check {
        name: "sigterm",
        worst: Verdict::Fragile,
        needs: Needs::Unix,
        expects: "the server exits on SIGTERM",
        fix: "Exit from your SIGTERM handler, or install none.",
        test: Test::Running(sigterm),
    },
];

fn exits(server: &mut TestedServer<'_>) -> Checked<ExitStatus> {
    let time = server.args.timeout;
    let found = || Stop::breach(format!("still running after {}", term::duration(time)));
    server.exit(time).ok_or_else(found)
}

fn eof_exit(server: &mut TestedServer<'_>) -> Checked {
    server.close_stdin();
    let status = exits(server)?;
    require(
        status.success(),
        format!("the server ended with a failure ({status})"),
    )
}

/// A server that drops its unfinished work at EOF can win the race for a few requests. FastMCP often
/// does for three, while it loses about half of thirty.
fn eof_replies(server: &mut TestedServer<'_>) -> Checked {
    let (ids, lines): (Vec<_>, Vec<_>) = (0..100).map(|_| server.probe()).unzip();
    server.send(lines.join("\n"));
    server.close_stdin();
    ids.iter().try_for_each(|id| server.reply(id).map(drop))
}

fn last_line(server: &mut TestedServer<'_>) -> Checked {
    let (id, probe) = server.probe();
    server.log_sent(probe.as_bytes());
    server.queue(probe.as_bytes());
    server.note("no newline");
    server.close_stdin();
    server.reply(&id).map(drop)
}

fn closed_stdout(server: &mut TestedServer<'_>) -> Checked {
    server.close_stdout();
    let (_, probe) = server.probe();
    server.send(probe);
    exits(server).map(drop)
}

fn sigterm(server: &mut TestedServer<'_>) -> Checked {
    server.terminate();
    exits(server).map(drop)
}

fn sockets(server: &mut TestedServer<'_>) -> Checked {
    shake_hands(server)?;
    server.settle()
}
