//! Turns a user's typed function into a handler. Every kind of handler decodes something, calls the
//! function, and sends what it returns.

use super::exchange::Exchange;
use super::failure::Failure;
use super::returns::IntoReply;
use super::state::{Blocking, Context, Finish, Run};

/// Gets a handler's first argument from its call.
pub(super) trait Decode<A>:
    Fn(&Exchange<'_>, &Context) -> Result<A, Failure> + Send + Sync + 'static
{
}

impl<A, F> Decode<A> for F where
    F: Fn(&Exchange<'_>, &Context) -> Result<A, Failure> + Send + Sync + 'static
{
}

pub(super) fn blocking<A, Kind, R: IntoReply<Kind>>(
    decode: impl Decode<A>,
    function: impl Fn(A, Context) -> R + Send + Sync + 'static,
) -> Box<Blocking> {
    Box::new(move |exchange, cx| {
        let returned = function(decode(exchange, cx)?, cx.clone());
        cx.end_on_loop();
        returned.send(exchange)
    })
}

pub(super) fn pooled<A, Kind, R: IntoReply<Kind>>(
    decode: impl Decode<A>,
    function: impl Fn(A, Context) -> R + Send + Sync + 'static,
) -> Run {
    Run::Pooled(blocking(decode, function))
}

pub(super) fn asynchronous<A, Kind, F>(
    decode: impl Decode<A>,
    function: impl Fn(A, Context) -> F + Send + Sync + 'static,
) -> Run
where
    F: Future<Output: IntoReply<Kind>> + Send + 'static,
{
    Run::Async(Box::new(move |exchange, cx| {
        let future = function(decode(exchange, cx)?, cx.clone());
        Ok(Box::pin(async move {
            let returned = future.await;
            Box::new(move |exchange: &mut Exchange<'_>| returned.send(exchange)) as Finish
        }))
    }))
}
