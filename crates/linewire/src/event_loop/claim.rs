//! Takes the process's stdin and stdout for the protocol, once.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::sync::Mutex;
use std::{env, io, mem, panic, thread};

use crate::sync::unpoisoned;
use crate::sys::wire::Wire;
use crate::{log, sys};

/// What the standard library's report of a panic adds to its message, with and without a backtrace.
const REPORT_BYTES: usize = 512;
const BACKTRACE_BYTES: usize = 32 * 1024;

enum Stdio {
    Untouched,
    Claimed(Wire),
    Taken,
}

static STDIO: Mutex<Stdio> = Mutex::new(Stdio::Untouched);

/// Reserves stdin and stdout for the protocol. Call it at the top of `main`, so that nothing which
/// the program or its libraries print while they start can reach the client.
///
/// The two streams move to private descriptors that subprocesses do not inherit, where
/// [`serve_stdio`](crate::serve_stdio) and [`Wire::stdio`] find them. From then on, for the life of
/// the process, what is printed to stdout goes to stderr, and stdin is empty. If stderr is the wire
/// itself (`2>&1`) and is not a terminal, what is printed to either is dropped. Calling it again
/// does nothing.
///
/// It also wraps the panic hook, so that a panic cannot hang a call: when stderr has no room for
/// the report, a background thread writes it, and the earlier hook is not called.
///
/// ```
/// fn main() -> std::io::Result<()> {
///     linewire::claim_stdio()?;
///     println!("This banner goes to stderr.");
///     linewire::serve_stdio(|request: linewire::Request<'_>| request.reply("pong"))
/// }
/// ```
pub fn claim_stdio() -> io::Result<()> {
    let mut stdio = unpoisoned(STDIO.lock());
    if let Stdio::Untouched = *stdio {
        // After a failure stdout may already lead to stderr, so there is no second attempt.
        *stdio = Stdio::Taken;
        *stdio = Stdio::Claimed(Wire::join(sys::take_stdio()?));
        keep_panics_from_blocking();
    }
    Ok(())
}

impl Wire {
    /// Takes this process's stdin and stdout. It works once in a process, and calls
    /// [`claim_stdio`] if the program has not.
    pub fn stdio() -> io::Result<Self> {
        claim_stdio()?;
        match mem::replace(&mut *unpoisoned(STDIO.lock()), Stdio::Taken) {
            Stdio::Claimed(wire) => Ok(wire),
            _ => Err(io::Error::new(
                io::ErrorKind::AlreadyExists,
                "stdin and stdout have already been taken",
            )),
        }
    }
}

/// The default hook writes to stderr on the thread that panics, and some hosts never read stderr.
fn keep_panics_from_blocking() {
    static REPORTING: Mutex<()> = Mutex::new(());
    if thread::panicking() {
        return;
    }
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let message = panic.to_string();
        let has_backtrace = env::var_os("RUST_BACKTRACE").is_some_and(|value| value != "0");
        let needed = message.len() + REPORT_BYTES + usize::from(has_backtrace) * BACKTRACE_BYTES;
        // Two threads must not both count on the same room.
        let turn = unpoisoned(REPORTING.lock());
        let room = sys::stderr_room();
        if room >= needed {
            return previous(panic);
        }
        drop(turn);
        log::write(&format_args!("a thread {message:.4000}"));
        // Windows reports no room while the reader is waiting, so there the attempt is always made.
        if room > 0 || cfg!(windows) {
            let backtrace = Backtrace::capture();
            if backtrace.status() == BacktraceStatus::Captured {
                log::write(&backtrace);
            }
            // The process may be about to end.
            log::flush();
        }
    }));
}
