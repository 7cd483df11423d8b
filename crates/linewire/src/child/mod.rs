//! Launching a server, and owning its life.
//!
//! [`launch`] is the recipe, [`run`] one process from its start until its whole tree is gone,
//! [`supervisor`] the task that ties runs to a connection, and [`process`] the caller's handles.

pub(crate) mod exit;
pub(crate) mod launch;
pub(crate) mod process;
pub(crate) mod restart;
mod run;
mod supervisor;

pub use self::exit::Exit;
pub use self::launch::Launch;
pub use self::process::{Child, Process};
pub use self::restart::Restart;
