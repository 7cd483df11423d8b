//! Servers, clients and the gateway example, on real processes.

mod calls;
mod client;
#[cfg(unix)]
mod descriptors;
mod ending;
mod examples;
mod gateway;
mod life;
mod pressure;
mod replies;
mod restart;
mod scale;
mod serving;
#[cfg(unix)]
mod shutdown;
mod support;
