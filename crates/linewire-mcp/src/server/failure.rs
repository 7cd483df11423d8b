//! Why a handler did not finish.

use std::any::Any;
use std::fmt::Display;

use linewire::RpcError;

use crate::redaction::without_stderr;
use crate::schema::Refusal;
use crate::types::InputRequired;

/// Why a handler did not finish. `?` and `.into()` make one from any `'static` error or text.
///
/// | Made from | A tool's caller gets | Any other caller gets |
/// |---|---|---|
/// | [`RpcError`] | that error | that error |
/// | [`InputRequired`] | the questions | the questions |
/// | anything else | a result with `isError` and the text | error -32603 with the text |
///
/// An `RpcError` that is wrapped in another error, such as a client's [`Error`](crate::Error),
/// counts as anything else. To pass it on as it is, unwrap it first.
#[derive(Debug)]
pub struct Failure(pub(super) Box<Reason>);

#[derive(Debug)]
pub(super) enum Reason {
    Text(String),
    Rpc(RpcError),
    Input(InputRequired),
    ResourceNotFound,
}

impl<E: Display + 'static> From<E> for Failure {
    #[cold]
    fn from(error: E) -> Self {
        let any = &error as &dyn Any;
        Self(Box::new(
            if let Some(error) = any.downcast_ref::<RpcError>() {
                Reason::Rpc(error.clone())
            } else {
                // The alternate form is how `anyhow` and its like show the chain of causes.
                Reason::Text(without_stderr(|| format!("{error:#}")))
            },
        ))
    }
}

impl From<InputRequired> for Failure {
    fn from(input: InputRequired) -> Self {
        Self(Box::new(Reason::Input(input)))
    }
}

impl Failure {
    pub(super) fn resource_not_found() -> Self {
        Self(Box::new(Reason::ResourceNotFound))
    }

    pub(super) fn panicked() -> Self {
        RpcError::internal("the handler panicked").into()
    }

    /// Malformed JSON is a fault of the client, so it gets a protocol error. Arguments of the wrong
    /// shape come from a model, which reads the result and can try again.
    #[cold]
    pub(super) fn of_tool_arguments(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Malformed(cause) => malformed(cause).into(),
            Refusal::Invalid(sentence) => sentence.into(),
        }
    }

    #[cold]
    pub(super) fn of_prompt_arguments(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Malformed(cause) => malformed(cause).into(),
            Refusal::Invalid(sentence) => RpcError::invalid_params(sentence).into(),
        }
    }
}

#[cold]
pub(super) fn malformed(cause: impl Display) -> RpcError {
    RpcError::new(RpcError::PARSE_ERROR, format!("invalid params: {cause}"))
}
