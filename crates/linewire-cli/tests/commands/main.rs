//! `call`, `tap` and `inspect`, as real processes.

mod call;
mod inspect;
mod serve;
mod support;
#[cfg(unix)]
mod tap;
