//! The client against servers that are written line by line, so that they can misbehave.

mod load;
mod restarts;
mod results;
mod script;
mod subscriptions;
mod types;

use std::time::Duration;

/// How long a test waits for something that is bound to happen.
const PATIENCE: Duration = Duration::from_secs(60);
