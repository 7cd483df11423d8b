//! The inputs and the contenders of the in-memory benchmarks.

pub mod contenders;
pub mod corpus;
pub mod replies;
pub mod shapes;
