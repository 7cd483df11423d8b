//! Tries generated inputs until one fails, and shrinks that one.

use std::panic::{AssertUnwindSafe, catch_unwind};

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};

/// The number of inputs, unless `PROPTEST_CASES` gives one.
const CASES: u32 = 1000;

/// The smallest input that was found not to pass.
pub(crate) fn find_failure<S: Strategy>(
    inputs: S,
    passes: impl Fn(&S::Value) -> bool,
) -> Option<S::Value> {
    // The default has read proptest's environment variables.
    let mut config = Config {
        failure_persistence: None,
        ..Config::default()
    };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = CASES;
    }
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(0);
    }
    let test = |input| {
        passes(&input)
            .then_some(())
            .ok_or(TestCaseError::fail("it fails"))
    };
    match TestRunner::new(config).run(&inputs, test) {
        Ok(()) => None,
        Err(TestError::Fail(_, input)) => Some(input),
        Err(TestError::Abort(why)) => panic!("proptest gave up: {why}"),
    }
}

/// The report for an input that failed once and passes when it is run again.
pub(crate) const UNREPEATABLE: &str = "this input failed once, and then passed";

/// Runs the code under test. If it panics, the error is a sentence with the panic's message.
pub(crate) fn catch<T>(code: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(code)).map_err(|payload| {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or_else(|| payload.downcast_ref::<&str>().copied());
        format!("it panicked: {}", message.unwrap_or("(no message)"))
    })
}
