//! Framing and envelopes, on a server's and a client's connection in memory.

mod allocation;
mod calling;
mod counter;
mod cuts;
mod dialects;
mod ending;
mod envelope;
mod flow;
mod framing;
mod loop_memory;
mod manual;
mod payloads;
mod rig;
mod streaming;
mod table;
mod ways;
