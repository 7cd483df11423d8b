//! Waiting for things on a machine that may be loaded.

use std::time::{Duration, Instant};

/// How long a test waits for what must happen. It is reached only by a failure.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// A wait so long that a test would fail before it ends.
pub const NEVER: Duration = Duration::from_secs(3600);
/// Asks until there is an answer, and panics with `what` if none comes in time.
#[track_caller]
pub fn wait_for<T>(what: &str, mut ask: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(answer) = ask() {
            return answer;
        }
        assert!(start.elapsed() < PATIENCE, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(3));
    }
}

/// Waits until `holds`, and panics with `what` if it does not in time.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}
