//! Diagnostics on stderr: rate-limited, and written by a thread, since nobody may be reading.

use std::ffi::c_int;
use std::fmt::{Display, Write as _};
use std::sync::{Condvar, Mutex, MutexGuard, Once};
use std::time::{Duration, Instant};
use std::{mem, thread};

use crate::sync::unpoisoned;

const LINES_A_SECOND: u32 = 20;
const QUEUE_BYTES: usize = 16 * 1024;
const FLUSH_WAIT: Duration = Duration::from_millis(200);

struct Log {
    queue: String,
    writing: bool,
    second: Option<Instant>,
    lines: u32,
    dropped: u64,
}

static LOG: Mutex<Log> = Mutex::new(Log {
    queue: String::new(),
    writing: false,
    second: None,
    lines: 0,
    dropped: 0,
});
static WRITTEN: Condvar = Condvar::new();

fn lock() -> MutexGuard<'static, Log> {
    unpoisoned(LOG.lock())
}

/// Queues one line for stderr. It never blocks, and lines past the rate limit are only counted.
pub fn write(line: &dyn Display) {
    let mut log = lock();
    if log
        .second
        .is_none_or(|start| start.elapsed() >= Duration::from_secs(1))
    {
        (log.second, log.lines) = (Some(Instant::now()), 0);
    }
    if log.lines >= LINES_A_SECOND || log.queue.len() >= QUEUE_BYTES {
        log.dropped += 1;
        return;
    }
    log.lines += 1;
    log.count_dropped();
    let _ = writeln!(log.queue, "linewire: {line}");
    log.start_writer();
}

/// Gives queued lines a moment to reach stderr, for a process that is about to exit.
pub(crate) fn flush() {
    let mut log = lock();
    log.count_dropped();
    log.start_writer();
    drop(WRITTEN.wait_timeout_while(log, FLUSH_WAIT, |log| log.writing));
}

impl Log {
    fn count_dropped(&mut self) {
        if self.dropped > 0 {
            let dropped = mem::take(&mut self.dropped);
            let _ = writeln!(
                self.queue,
                "linewire: {dropped} more diagnostics were not shown"
            );
        }
    }

    fn start_writer(&mut self) {
        if !self.writing && !self.queue.is_empty() {
            flush_at_exit();
            let builder = thread::Builder::new().name("linewire-log".into());
            self.writing = builder.stack_size(64 * 1024).spawn(write_queue).is_ok();
        }
    }
}

/// Without this, the process could exit before the thread has written its last lines.
#[allow(unsafe_code)]
fn flush_at_exit() {
    // SAFETY: this is the signature that ISO C gives `atexit`, which takes any function.
    unsafe extern "C" {
        safe fn atexit(function: extern "C" fn()) -> c_int;
    }
    extern "C" fn at_exit() {
        drop(WRITTEN.wait_timeout_while(lock(), FLUSH_WAIT, |log| log.writing));
    }
    static REGISTERED: Once = Once::new();
    if cfg!(not(miri)) {
        REGISTERED.call_once(|| _ = atexit(at_exit));
    }
}

fn write_queue() {
    loop {
        let mut log = lock();
        let text = mem::take(&mut log.queue);
        if text.is_empty() {
            log.writing = false;
            WRITTEN.notify_all();
            return;
        }
        drop(log);
        crate::sys::write_stderr(text.as_bytes());
    }
}
