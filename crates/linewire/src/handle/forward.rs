//! Answers a request with what another connection's peer answers to it.

use std::time::Duration;

use super::outgoing::Completion;
use crate::{CallBuilder, Error, Responder};

/// Sends `call`, and ties its reply to `responder`. `progress` is the method of
/// the progress notifications, if the request asks for any.
#[inline]
pub(crate) fn forward(call: CallBuilder<'_>, responder: Responder, progress: Option<&'static str>) {
    // The sender has a timeout of its own, and cancels the call when that passes.
    let call = call.timeout(Duration::MAX);
    let call = match progress {
        Some(method) => {
            let context = responder.context().clone();
            call.on_progress(move |params| drop(context.notify(method, &params)))
        }
        None => call.without_token(),
    };
    call.post(Completion::Callback(Box::new(
        move |outcome| match outcome {
            Ok(result) => responder.reply(&result),
            Err(Error::Cancelled) => responder.abandon(),
            Err(error) => responder.fail(error),
        },
    )));
}
