//! Tests across the linewire crates, on real processes.
