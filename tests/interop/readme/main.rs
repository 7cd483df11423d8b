//! The README's server, for the official clients to call.

include!(concat!(env!("OUT_DIR"), "/server.rs"));
