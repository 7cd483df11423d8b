//! URI templates (RFC 6570): matching a URI, and reading its variables into a type.

mod pattern;
#[cfg(test)]
mod tests;
mod uri;
mod variables;

pub(crate) use pattern::Template;
pub(crate) use uri::normalize_uri;
pub(crate) use variables::{Variables, from_strings};
