//! The harness that the tests of every crate share. It uses no code of linewire's, so that it can
//! judge that code.
//!
//! | Module | Holds |
//! |---|---|
//! | [`server`] | A process that a test talks to, line by line |
//! | `stream` | Pipes, sockets, named pipes and terminals to put under it (Unix) |
//! | [`process`] | Running, signalling and watching any process |
//! | [`message`] | JSON-RPC messages as text |
//! | [`cases`] | Odd and bad input, with what a receiver must do about it |

pub mod cases;
pub mod message;
pub mod process;
#[cfg(target_os = "linux")]
pub mod procfs;
pub mod server;
#[cfg(unix)]
pub mod stream;
mod wait;

pub use wait::{NEVER, PATIENCE, wait_for, wait_until};

/// The full count in an optimized build, and a tenth of it in one that is not.
pub const fn scaled(full: usize) -> usize {
    if cfg!(debug_assertions) {
        full / 10
    } else {
        full
    }
}
