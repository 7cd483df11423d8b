//! The `linewire` command.

fn main() {}
