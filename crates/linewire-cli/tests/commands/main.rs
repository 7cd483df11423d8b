//! `call`, `tap` and `inspect`, as real processes.

mod call;
mod inspect;
mod logs;
mod serve;
mod support;
#[cfg(unix)]
mod tap;
mod timeline;
