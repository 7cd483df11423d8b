//! Pinning, and a server's CPU time and memory. Only Linux has them; elsewhere they are absent.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod other;

#[cfg(target_os = "linux")]
pub use linux::{Placement, Tree};
#[cfg(not(target_os = "linux"))]
pub use other::{Placement, Tree};
