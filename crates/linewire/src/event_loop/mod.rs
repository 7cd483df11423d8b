//! The mio loop: one thread for any number of connections, processes, timers and descriptors.
//!
//! The [`scheduler`] asks the [`poller`] what is ready, and gives each [`task`] that it concerns one
//! turn. A [`driver`] is the task of one connection. Other threads reach a loop through
//! [`wakeups`], and code on its own thread through a [`handle`]. [`stdio`] is a smaller loop for a
//! single driver.

#[cfg(target_os = "linux")]
mod alarm;
mod claim;
pub(crate) mod driver;
#[cfg(all(test, not(linewire_loom)))]
mod faults;
mod handle;
mod local;
pub(crate) mod poller;
#[cfg(all(test, linewire_loom))]
mod races;
mod registration;
mod requests;
mod scheduler;
mod signal;
mod stdio;
pub(crate) mod task;
mod thread;
mod timer;
mod wakeups;
#[cfg(unix)]
mod watch;
mod width;

pub use self::claim::claim_stdio;
pub use self::handle::LoopHandle;
pub use self::local::LocalConnection;
pub use self::registration::Registration;
pub use self::scheduler::EventLoop;
#[doc(hidden)]
pub use self::stdio::StdioLoop;
pub use self::stdio::{serve_stdio, serve_stdio_with};
pub use self::thread::LoopThread;
