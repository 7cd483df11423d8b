//! linewire-tokio's rmcp transports, on real processes.
#![cfg(unix)]

mod child;
mod fixture;
mod input;
mod socket;
mod stdio;
