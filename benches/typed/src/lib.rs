//! The tools on which servers are compared, and the work that is sent to them.
//!
//! Every server calls the same plain functions in [`tools`]. The servers are in `src/bin`, and
//! those on other SDKs in `benches/peers`.

pub mod text;
pub mod tools;
pub mod tuned;
pub mod work;

/// Why a program stops.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;
