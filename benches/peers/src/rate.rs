//! The work on which clients are compared: `echo` calls of 40 bytes, many in flight, each
//! made from a typed value, decoded into a typed result and checked.

use std::time::{Duration, Instant};

use crate::Failure;

/// The calls in flight.
pub const DEPTH: u64 = 1024;

const WARM_UP: Duration = Duration::from_millis(100);
const MEASURED: Duration = Duration::from_millis(400);

/// The text of call `n`.
pub fn text(n: u64) -> String {
    format!("{n:010} is the number of this message")
}

/// Fails unless `reply` is the text that was sent.
pub fn check(sent: &str, reply: Option<&str>) -> Result<(), Failure> {
    if reply == Some(sent) {
        return Ok(());
    }
    Err(format!("{sent:?} was answered with {reply:?}").into())
}

/// Prints the calls a second of `run`, which starts calls until the given time, waits for
/// their replies, and says how many there were.
pub fn report(mut run: impl FnMut(Instant) -> Result<u64, Failure>) -> Result<(), Failure> {
    run(Instant::now() + WARM_UP)?;
    let start = Instant::now();
    let calls = run(start + MEASURED)?;
    println!("{:.0}", calls as f64 / start.elapsed().as_secs_f64());
    Ok(())
}
