//! Catches the signals that ask a process to end.
//!
//! signal-hook cannot give a signal its default action back, and a program that goes on after its
//! loop has ended needs that.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};

use rustix::time::{ClockId, clock_gettime};

use super::action::replace_action;
use super::blocking_input::interrupt_input;
use crate::sync::unpoisoned;
use crate::sys::end::End;

/// A wrapper often passes on a signal that its whole group has got, so a repeat that comes within
/// this many milliseconds is the same request. A later one kills, in case the loop is stuck.
const SAME_REQUEST: u32 = 1000;

/// The ends that loops poll and that the handler writes to. No loop reads, so all of them see it.
static PIPE: OnceLock<(PipeReader, PipeWriter)> = OnceLock::new();
/// The process that is catching. A fork of it has the handler too, but not the loop.
static OWNER: AtomicU32 = AtomicU32::new(0);
/// When the first signal came, in wrapping milliseconds, or zero.
static CAUGHT_AT: AtomicU32 = AtomicU32::new(0);
static USERS: Mutex<usize> = Mutex::new(0);

/// Becomes ready when the process has been asked to end.
pub(crate) struct EndSignal(OwnedFd);

impl EndSignal {
    /// Catches SIGTERM, and SIGINT if `with_ctrl_c` is set. A signal that the program handles or
    /// ignores is left alone, and with none left this gives `None`.
    pub(crate) fn catch(with_ctrl_c: bool) -> io::Result<Option<Self>> {
        let mut users = unpoisoned(USERS.lock());
        let (polled, _) = pipe()?;
        let copy = polled.try_clone()?.into();
        if *users == 0 {
            CAUGHT_AT.store(0, SeqCst);
            let _ = (&mut &*polled).read(&mut [0; 8]);
        }
        OWNER.store(process::id(), SeqCst);
        let catch = |signal| replace_action(signal, None, Some(on_signal));
        let is_caught = catch(libc::SIGTERM) | (with_ctrl_c && catch(libc::SIGINT));
        *users += usize::from(is_caught);
        Ok(is_caught.then(|| Self(copy)))
    }

    pub(crate) fn has_come(&self) -> bool {
        CAUGHT_AT.load(SeqCst) != 0
    }
}

impl End for EndSignal {
    fn pollable_fd(&self) -> Option<BorrowedFd<'_>> {
        Some(self.0.as_fd())
    }
}

impl Drop for EndSignal {
    fn drop(&mut self) {
        let mut users = unpoisoned(USERS.lock());
        *users -= 1;
        // After a signal the handler stays, so that a quick repeat cannot spoil the exit.
        if *users == 0 && !self.has_come() {
            for signal in [libc::SIGTERM, libc::SIGINT] {
                replace_action(signal, Some(on_signal), None);
            }
        }
    }
}

fn pipe() -> io::Result<&'static (PipeReader, PipeWriter)> {
    if let Some(pipe) = PIPE.get() {
        return Ok(pipe);
    }
    let (polled, written) = io::pipe()?;
    rustix::io::ioctl_fionbio(&polled, true)?;
    Ok(PIPE.get_or_init(|| (polled, written)))
}

/// It uses only atomics and calls that signal-safety(7) lists. None of them can fail, so `errno`
/// stays as it was.
extern "C" fn on_signal(signal: c_int) {
    if OWNER.load(SeqCst) == process::id() {
        let time = clock_gettime(ClockId::Monotonic);
        let now = (time.tv_sec * 1000 + time.tv_nsec as i64 / 1_000_000) as u32 | 1;
        match (
            CAUGHT_AT.compare_exchange(0, now, SeqCst, SeqCst),
            PIPE.get(),
        ) {
            (Ok(_), Some((_, written))) => {
                let _ = rustix::io::write(written, b"!");
                return interrupt_input();
            }
            (Err(first), _) if now.abs_diff(first) < SAME_REQUEST => return,
            _ => {}
        }
    }
    // A handler that was installed after ours may be calling us, and then the signal is its own.
    if replace_action(signal, Some(on_signal), None) {
        // SAFETY: it takes only a number. The signal is delivered once this handler has returned.
        unsafe { libc::raise(signal) };
    }
}
