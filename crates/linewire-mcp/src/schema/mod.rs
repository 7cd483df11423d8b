//! JSON Schemas: deriving them from Rust types, and enforcing them on JSON text.
//!
//! `derive` gives a type's exact schema, which is the one enforced, and `portable` turns it into
//! the form that is listed. `outline` indexes a schema for the walks in `plain`, `rewrite`,
//! `aliases` and `probe`. `rules` puts these together for one tool, with `validator` for all that is
//! not plain.

mod aliases;
mod derive;
mod keywords;
mod number;
mod outline;
mod plain;
mod portable;
mod probe;
mod rewrite;
mod rules;
#[cfg(test)]
mod tests;
#[cfg(feature = "validation")]
mod text;
mod types;
#[cfg(feature = "validation")]
mod validator;
mod violation;

pub(crate) use derive::takes_nothing;
pub(crate) use plain::Member;
pub(crate) use portable::{input_schema, output_schema};
pub(crate) use rules::{InputRules, InputSource, OutputRules};
pub(crate) use violation::Refusal;

/// What the `linewire` command needs.
pub(crate) mod internal {
    pub use super::outline::property_types;
    pub use super::portable::portability_problems;
    pub use super::types::Types;
    #[cfg(feature = "validation")]
    pub use super::validator::Validator;
    pub use super::violation::Violation;
}
