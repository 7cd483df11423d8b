//! The server.
//!
//! The engine hands each request to the `router`, which reads its `params`, runs the `middleware`
//! and finds its handler in the `catalog`. A `builtin` method or a tool on the loop is answered at
//! once. Any other call becomes a `job`, which runs on the `pool` or on the user's runtime. Either
//! way the handler answers through an `exchange`, which is the only writer of replies.

mod asking;
mod audience;
mod builtin;
mod catalog;
mod completion;
mod context;
mod elicit;
mod exchange;
mod executor;
mod extensions;
mod failure;
mod inline;
mod job;
mod middleware;
mod offers;
mod params;
mod plan;
mod pool;
mod registry;
mod returns;
pub(crate) mod router;
mod seal;
mod serve;
mod settings;
mod state;
mod template;
mod tools;
mod typed;

pub use self::completion::Completion;
pub use self::elicit::Answer;
pub use self::executor::Task;
pub use self::extensions::Extensions;
pub use self::failure::Failure;
pub use self::inline::{InlineCall, Text};
pub use self::middleware::Incoming;
pub use self::offers::TemplateOffer;
pub use self::returns::{IntoReply, Structured};
pub use self::state::{Context, Server};
