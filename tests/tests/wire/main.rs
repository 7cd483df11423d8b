//! The framing (F) and envelope (E) cases, on a server's and a client's connection in memory.

mod allocation;
mod counter;
mod cuts;
mod envelope;
mod framing;
mod harness;
mod payloads;
mod rig;
