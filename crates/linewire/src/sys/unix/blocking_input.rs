//! Lets the stdio loop sleep in `read`, which saves the poll that each round trip would make.
//!
//! To end that sleep, another thread sets `O_NONBLOCK` on the pipe and then sends SIGURG to the
//! reading thread. A read that has not begun sees the flag, and one that has is restarted by the
//! signal and sees it then, so no wake-up can be missed. SIGURG is ignored by default, and
//! debuggers pass it on without stopping.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use rustix::io::ioctl_fionbio;

use super::action::replace_action;
use crate::sys::end::WireReader;

const IDLE: u8 = 0;
const READING: u8 = 1;
/// Another thread is using `PIPE` and `THREAD`, so the reading thread must not go on yet.
const INTERRUPTING: u8 = 2;

// These are statics because a signal handler needs them. A process has only one stdin.
static STATE: AtomicU8 = AtomicU8::new(IDLE);
static PIPE: AtomicI32 = AtomicI32::new(-1);
static THREAD: AtomicUsize = AtomicUsize::new(0);
static HAS_SIGNAL_COME: AtomicBool = AtomicBool::new(false);

/// While it lives, reads of stdin block. At most one exists at a time.
pub(crate) struct BlockingInput(OwnedFd);

impl BlockingInput {
    /// It gives `None` unless `stdin` is a pipe whose flag is ours, and SIGURG is seen to reach
    /// this thread. The program may have blocked that signal, or have a use of its own for it.
    pub(crate) fn begin(stdin: &WireReader) -> Option<Self> {
        extern "C" fn note(_: c_int) {
            HAS_SIGNAL_COME.store(true, SeqCst);
        }

        let pipe = stdin.0.pollable_fd().filter(|_| stdin.0.may_block())?;
        HAS_SIGNAL_COME.store(false, SeqCst);
        if replace_action(libc::SIGURG, None, Some(note)) {
            // SAFETY: this thread is running. It takes the signal before the call returns.
            unsafe { libc::pthread_kill(this_thread() as _, libc::SIGURG) };
        }
        let pipe = HAS_SIGNAL_COME
            .load(SeqCst)
            .then(|| pipe.try_clone_to_owned())?
            .ok()?;
        ioctl_fionbio(&pipe, false).ok()?;
        PIPE.store(pipe.as_raw_fd(), SeqCst);
        THREAD.store(this_thread(), SeqCst);
        Some(Self(pipe))
    }

    /// Runs `read`, which [`interrupt_input`] can end. It gives itself back if nothing did, and if
    /// this is still the thread that began it. Otherwise reads no longer block.
    #[inline]
    pub(crate) fn run(self, read: impl FnOnce()) -> Option<Self> {
        if THREAD.load(SeqCst) != this_thread() {
            return None;
        }
        STATE.store(READING, SeqCst);
        read();
        let is_undisturbed = STATE
            .compare_exchange(READING, IDLE, SeqCst, SeqCst)
            .is_ok();
        is_undisturbed.then_some(self)
    }
}

impl Drop for BlockingInput {
    fn drop(&mut self) {
        // The state is still `READING` if `read` has panicked.
        while STATE.compare_exchange(READING, IDLE, SeqCst, SeqCst) == Err(INTERRUPTING) {
            // A real-time thread that only yielded would never let the other one run.
            thread::sleep(Duration::from_micros(1));
        }
        // A signal that is still pending is taken on the way out of this call, before users' code.
        let _ = ioctl_fionbio(&self.0, true);
    }
}

/// Ends the read that a [`BlockingInput`] is running, if any. A signal handler may call it.
pub(crate) fn interrupt_input() {
    if STATE
        .compare_exchange(READING, INTERRUPTING, SeqCst, SeqCst)
        .is_ok()
    {
        // SAFETY: in this state the thread is within `run` or `drop`, and keeps the pipe open.
        unsafe {
            let _ = ioctl_fionbio(BorrowedFd::borrow_raw(PIPE.load(SeqCst)), true);
            libc::pthread_kill(THREAD.load(SeqCst) as _, libc::SIGURG);
        }
        STATE.store(IDLE, SeqCst);
    }
}

fn this_thread() -> usize {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() as usize }
}
