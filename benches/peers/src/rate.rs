//! The work on which clients are compared: `record` calls, many in flight, each made from a typed
//! value, decoded into a typed result and checked.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use linewire_typed::tools::{self, Order, Record};
use linewire_typed::{Failure, work};

/// The calls in flight.
pub const DEPTH: usize = 256;

const WARM_UP: Duration = Duration::from_millis(100);
const MEASURED: Duration = Duration::from_millis(400);

static CALLS: LazyLock<Vec<(Order, Record)>> = LazyLock::new(|| {
    let mut rng = fastrand::Rng::with_seed(0);
    let orders = (0..DEPTH).map(|_| work::order(&mut rng));
    orders
        .map(|order| (order.clone(), tools::record(order)))
        .collect()
});

/// The arguments of the call with this number.
pub fn order(number: usize) -> &'static Order {
    &CALLS[number % DEPTH].0
}

/// Fails unless `reply` is the result of the call with this number.
pub fn check(number: usize, reply: &Record) -> Result<(), Failure> {
    match &CALLS[number % DEPTH] {
        (_, wanted) if reply == wanted => Ok(()),
        (order, _) => Err(format!("{order:?} was answered with {reply:?}").into()),
    }
}

/// Prints the calls a second of `run`, which starts calls until the given time, waits for
/// their replies, and says how many there were.
pub fn report(mut run: impl FnMut(Instant) -> Result<usize, Failure>) -> Result<(), Failure> {
    run(Instant::now() + WARM_UP)?;
    let start = Instant::now();
    let calls = run(start + MEASURED)?;
    println!("{:.0}", calls as f64 / start.elapsed().as_secs_f64());
    Ok(())
}
