//! Launching a server, and owning its life.
//!
//! [`launch`] has the settings and the ways to start. A [`run`] is one process from its start
//! until its whole tree is gone, and the [`supervisor`] is the task that ties runs to a connection.
//! The caller's [`handles`] reach both through the shared [`status`].

mod handles;
mod launch;
mod recipe;
mod restart;
mod run;
mod starter;
mod status;
mod supervisor;

pub use self::handles::{Child, Process};
pub use self::launch::Launch;
pub use self::restart::Restart;
