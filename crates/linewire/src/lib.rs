//! A fast engine for newline-delimited JSON-RPC over stdio, pipes and sockets.
