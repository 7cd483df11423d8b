//! Judges a server's messages by the rules of their revision, for `check`, `call` and `inspect`.

mod question;
mod results;
mod rules;
mod schemas;
mod shape;
mod walk;

pub use question::{INPUT_METHODS, Question};
pub use results::{Judge, message};
pub use schemas::string_properties;
pub use walk::{Severity, Violation};
