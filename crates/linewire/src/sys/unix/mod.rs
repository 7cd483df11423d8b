//! Linux, macOS and the other Unixes.

mod descriptor;
mod heap;
mod process;
mod stdio;

pub(crate) use descriptor::{private_reader, private_writer};
pub(crate) use heap::release_free_memory;
pub(crate) use process::ProcessTree;
pub(crate) use stdio::{take_stdio, write_stderr};
