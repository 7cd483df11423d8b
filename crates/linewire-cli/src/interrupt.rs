//! Ctrl-C for commands that must stop a server before they exit.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};

static RAISED: OnceLock<Arc<AtomicBool>> = OnceLock::new();

/// From now on, a request to end only sets the flag that [`is_raised`] reads.
pub fn catch() {
    let signals = [
        SIGINT,
        SIGTERM,
        #[cfg(unix)]
        signal_hook::consts::SIGHUP,
    ];
    for signal in signals {
        // Without a handler the signal ends us, and the server sees EOF.
        let _ = signal_hook::flag::register(signal, RAISED.get_or_init(Arc::default).clone());
    }
}

/// Whether [`catch`] has been called.
pub fn is_caught() -> bool {
    RAISED.get().is_some()
}

/// Whether the user wants us to stop.
pub fn is_raised() -> bool {
    RAISED
        .get()
        .is_some_and(|flag| flag.load(Ordering::Relaxed))
}

/// Runs `work`, which may block for ever, on a thread of its own, so that Ctrl-C can abandon it.
/// Gives `None` in that case, and an error if no thread can be started.
pub fn abandonable<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<Option<T>> {
    let (sender, done) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(work()))?;
    loop {
        match done.recv_timeout(Duration::from_millis(250)) {
            Err(RecvTimeoutError::Timeout) if !is_raised() => {}
            outcome => return Ok(outcome.ok()),
        }
    }
}
