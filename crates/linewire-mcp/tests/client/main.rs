//! The client against servers that are written line by line, so that they can misbehave.

mod load;
mod restarts;
mod results;
mod script;
mod subscriptions;
mod types;

use linewire_tests::PATIENCE;
