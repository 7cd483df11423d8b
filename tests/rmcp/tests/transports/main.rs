//! linewire-tokio's rmcp transports, on real processes.
#![cfg(unix)]

mod child;
mod framing;
mod harness;
mod stdio;
