//! Ctrl-C for commands that must stop a server before they leave.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};

static RAISED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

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
        let _ = signal_hook::flag::register(signal, Arc::clone(&RAISED));
    }
}

/// Whether the user wants us to stop.
pub fn is_raised() -> bool {
    RAISED.load(Ordering::Relaxed)
}
