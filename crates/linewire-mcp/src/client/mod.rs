//! The client.
//!
//! A request takes this path: `handle` encodes its params into a `draft`, `call` hands the draft to
//! `runs`, and `reading` turns the reply into a typed result. `runs` knows whether the server is
//! ready, and keeps drafts in the `queue` while it is not.
//!
//! `builder` starts a server and attaches `lifecycle` to it on the loop. For each run of the
//! server, `lifecycle` performs a `handshake`, whose messages are in `opening`, and renews the
//! `feeds` that each `subscription` reads.

mod builder;
mod call;
mod canceller;
mod draft;
mod error;
mod feeds;
mod handle;
mod handshake;
mod lifecycle;
pub(crate) mod opening;
mod owner;
mod queue;
mod reading;
mod runs;
mod settings;
mod subscription;
mod wait;

pub use self::builder::ClientBuilder;
pub use self::call::{Call, CallBuilder};
pub use self::canceller::Canceller;
pub use self::draft::Progress;
pub use self::error::Error;
pub use self::handle::Client;
pub use self::settings::ServerEvent;
pub use self::subscription::Subscription;
