//! Framing and envelopes, on a server's and a client's connection in memory.

mod allocation;
mod counter;
mod cuts;
mod envelope;
mod framing;
mod manual;
mod payloads;
mod rig;
mod streaming;
mod table;
mod ways;
