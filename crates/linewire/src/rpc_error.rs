//! The error object of a JSON-RPC response.

use std::borrow::Cow;
use std::fmt;

use linewire_core::{JsonError, Raw};
use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::diagnostic::Escaped;
use crate::{DecodeError, Payload, Problem};

/// The error object of a JSON-RPC response: ours to send, or a peer's.
///
/// One that came from a peer is sent on as it came, with any members of its own.
///
/// ```
/// use linewire::RpcError;
///
/// let error = RpcError::new(404, "no such parcel").with_data(&["a", "b"]);
/// assert_eq!(error.data().unwrap().text(), r#"["a","b"]"#);
/// ```
#[derive(Clone, Debug)]
pub struct RpcError(Box<Parts>);

#[derive(Clone, Debug)]
struct Parts {
    code: i64,
    message: Cow<'static, str>,
    data: Option<Payload>,
    received: Option<Payload>,
}

impl RpcError {
    /// The line is not JSON.
    pub const PARSE_ERROR: i64 = -32700;
    /// The line is JSON, but no request that can be served.
    pub const INVALID_REQUEST: i64 = -32600;
    /// There is no such method.
    pub const METHOD_NOT_FOUND: i64 = -32601;
    /// The params are not what the method needs.
    pub const INVALID_PARAMS: i64 = -32602;
    /// The server failed.
    pub const INTERNAL_ERROR: i64 = -32603;

    /// An error with any code.
    pub fn new(code: i64, message: impl Into<Cow<'static, str>>) -> Self {
        Self(Box::new(Parts {
            code,
            message: message.into(),
            data: None,
            received: None,
        }))
    }

    /// Error -32601.
    pub fn method_not_found() -> Self {
        Self::new(Self::METHOD_NOT_FOUND, "Method not found")
    }

    /// Error -32602.
    pub fn invalid_params(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(Self::INVALID_PARAMS, message)
    }

    /// Error -32603.
    pub fn internal(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(Self::INTERNAL_ERROR, message)
    }

    /// Sets `data`. If it cannot be encoded, the message says so instead.
    #[must_use]
    pub fn with_data(mut self, data: &(impl Serialize + ?Sized)) -> Self {
        self.0.received = None;
        match Payload::encode(data) {
            Ok(data) => self.0.data = Some(data),
            Err(error) => self.0.message = format!("{} (no data: {error})", self.0.message).into(),
        }
        self
    }

    /// The `code` member.
    pub fn code(&self) -> i64 {
        self.0.code
    }

    /// The `message` member. A peer's may hold control characters; `Display` escapes them.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The `data` member.
    pub fn data(&self) -> Option<&Payload> {
        self.0.data.as_ref()
    }

    /// Reads a peer's error object; `None` if it is malformed.
    pub(crate) fn received(object: Raw<'_>) -> Option<Self> {
        object.validate().ok()?;
        let [code, message, data] = object.get_many(["code", "message", "data"]).ok()?;
        let code = code?.text();
        Some(Self(Box::new(Parts {
            code: code.strip_suffix(".0").unwrap_or(code).parse().ok()?,
            message: message?.as_str()?.chars().collect::<String>().into(),
            data: data.map(Payload::from),
            received: Some(object.into()),
        })))
    }

    pub(crate) fn unencodable(error: impl fmt::Display) -> Self {
        Self::internal(format!("the reply could not be encoded: {error}"))
    }

    pub(crate) fn unanswered() -> Self {
        Self::internal("the handler panicked or gave no reply")
    }
}

impl Serialize for RpcError {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some(received) = &self.0.received {
            return received.serialize(serializer);
        }
        let members = 2 + usize::from(self.0.data.is_some());
        let mut object = serializer.serialize_struct("RpcError", members)?;
        object.serialize_field("code", &self.0.code)?;
        object.serialize_field("message", self.message())?;
        if let Some(data) = &self.0.data {
            object.serialize_field("data", data)?;
        }
        object.end()
    }
}

impl fmt::Display for RpcError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} (error {})",
            Escaped(self.message().as_bytes()),
            self.0.code
        )
    }
}

impl std::error::Error for RpcError {}

/// Params that are malformed are -32700; params of the wrong shape are -32602.
impl From<DecodeError> for RpcError {
    fn from(error: DecodeError) -> Self {
        let code = if error.is_syntax() {
            Self::PARSE_ERROR
        } else {
            Self::INVALID_PARAMS
        };
        Self::new(code, format!("invalid params: {error}"))
    }
}

/// Params in which a member could not be looked up are -32602.
impl From<JsonError> for RpcError {
    fn from(error: JsonError) -> Self {
        Self::invalid_params(format!("invalid params: {error}"))
    }
}

/// The answer to a line that cannot be served.
impl From<Problem> for RpcError {
    fn from(problem: Problem) -> Self {
        let code = match problem {
            _ if problem.is_syntax() => Self::PARSE_ERROR,
            Problem::Overloaded | Problem::Panicked => Self::INTERNAL_ERROR,
            _ => Self::INVALID_REQUEST,
        };
        Self::new(code, problem.to_string())
    }
}
