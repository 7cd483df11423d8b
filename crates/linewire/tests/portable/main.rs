//! Stdio and launched servers on real processes, with nothing that only one platform has.
//!
//! The servers are this very binary: see [`fixture`]. Under an emulator that the OS does not
//! start by itself, name it in `LINEWIRE_TEST_EMULATOR`.

mod children;
mod event_loop;
mod fixture;
mod stdio;
mod support;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;
