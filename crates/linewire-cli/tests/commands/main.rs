//! `call`, `tap` and `inspect`, as real processes.

mod call;
#[cfg(unix)]
mod config;
mod inspect;
mod logs;
mod serve;
mod support;
#[cfg(unix)]
mod tap;
mod timeline;
