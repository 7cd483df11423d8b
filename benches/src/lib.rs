//! Benchmarks of linewire and its peers.
