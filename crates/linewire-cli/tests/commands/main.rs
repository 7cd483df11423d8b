//! `call`, `tap` and `inspect`, as real processes.

mod inspect;
mod support;
#[cfg(unix)]
mod tap;
