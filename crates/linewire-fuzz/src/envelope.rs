//! Holds a JSON-RPC envelope parser to what a full JSON parser finds.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use crate::report::{Mismatch, bytes_source, excerpt, first_difference};

/// What a parser found in one line. Ids and payloads are JSON text, in any spelling of the value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Envelope {
    /// A message with a method and an id.
    Request {
        /// The id, as JSON: `7`, or `"a"` with its quotes.
        id: String,
        /// The method's name, unescaped.
        method: String,
        /// The params, as JSON.
        params: Option<String>,
    },
    /// A message with a method and no id.
    Notification {
        /// The method's name, unescaped.
        method: String,
        /// The params, as JSON.
        params: Option<String>,
    },
    /// A successful response.
    Result {
        /// The id, as JSON.
        id: String,
        /// The result, as JSON.
        result: String,
    },
    /// An error response.
    Error {
        /// The id, as JSON, or `None` if it is null.
        id: Option<String>,
        /// The error object, as JSON.
        error: String,
    },
}

impl Envelope {
    /// Each part by name, in one spelling.
    fn parts(&self) -> [(&'static str, String); 4] {
        let (kind, id, method, payload) = match self {
            Self::Request { id, method, params } => {
                ("request", Some(id), Some(method), params.as_ref())
            }
            Self::Notification { method, params } => {
                ("notification", None, Some(method), params.as_ref())
            }
            Self::Result { id, result } => ("result", Some(id), None, Some(result)),
            Self::Error { id, error } => ("error", id.as_ref(), None, Some(error)),
        };
        let respell = |json: &String| match serde_json::from_str::<Value>(json) {
            Ok(mut value) => {
                value.sort_all_objects();
                value.to_string()
            }
            Err(_) => format!("{json} (not JSON)"),
        };
        [
            ("kinds", kind.into()),
            ("ids", id.map(respell).unwrap_or_default()),
            ("methods", method.cloned().unwrap_or_default()),
            ("payloads", payload.map(respell).unwrap_or_default()),
        ]
    }

    /// The envelope of an object that is a valid JSON-RPC 2.0 message, if it is one.
    fn of(message: &Map<String, Value>) -> Option<Self> {
        let members = ["id", "method", "params", "result", "error"].map(|name| message.get(name));
        let [id, _, params, ..] = members;
        let is_id = |id: &Value| id.is_string() || id.is_i64() || id.is_u64();
        if message.get("jsonrpc")? != "2.0"
            || params.is_some_and(|p| !p.is_object() && !p.is_array())
        {
            return None;
        }
        let (id, params) = (
            id.filter(|id| is_id(id)).map(Value::to_string),
            params.map(Value::to_string),
        );
        Some(match members {
            [None, Some(Value::String(method)), _, None, None] => Self::Notification {
                method: method.clone(),
                params,
            },
            [_, Some(Value::String(method)), _, None, None] => Self::Request {
                id: id?,
                method: method.clone(),
                params,
            },
            [_, None, None, Some(result), None] => Self::Result {
                id: id?,
                result: result.to_string(),
            },
            [Some(given), None, None, None, Some(error)]
                if (id.is_some() || given.is_null())
                    && error["code"].is_i64()
                    && error["message"].is_string() =>
            {
                let error = error.to_string();
                Self::Error { id, error }
            }
            _ => return None,
        })
    }
}

/// Reading a message as this fails if one of its members is given twice.
#[derive(Deserialize)]
#[allow(dead_code)]
struct Unrepeated {
    jsonrpc: Option<IgnoredAny>,
    id: Option<IgnoredAny>,
    method: Option<IgnoredAny>,
    params: Option<IgnoredAny>,
    result: Option<IgnoredAny>,
    error: Option<IgnoredAny>,
}

/// Gives one line of any bytes to `parse`, which returns `None` for a line that it refuses. This
/// can be the body of a fuzz target.
///
/// # Errors
/// - If the line is a valid JSON-RPC message, and `parse` refuses it or finds another kind, id,
///   method or payload than serde_json does. If a member is given twice, it may refuse the line or
///   take the last.
/// - If the line is cut short or has more after its value, and `parse` accepts it. A lazy parser may
///   accept other malformed JSON, since it does not read the payload.
pub fn check_envelope(
    line: &[u8],
    parse: impl FnOnce(&[u8]) -> Option<Envelope>,
) -> Result<(), Mismatch> {
    judge(line, parse(line)).map_err(|difference| mismatch(difference, line))
}

pub(crate) fn mismatch(difference: String, line: &[u8]) -> Mismatch {
    let statements = [
        format!("let line = {};", bytes_source(line)),
        "linewire_fuzz::check_envelope(&line, parse).unwrap();".into(),
    ];
    Mismatch::new(difference, &statements)
}

pub(crate) fn judge(line: &[u8], found: Option<Envelope>) -> Result<(), String> {
    let mut reader = serde_json::Deserializer::from_slice(line);
    let message = match Map::deserialize(&mut reader) {
        Ok(message) if reader.end().is_ok() => message,
        Err(error) if !error.is_eof() => return Ok(()),
        _ if found.is_none() => return Ok(()),
        Ok(_) => return Err("a line with more after its message was accepted".into()),
        Err(_) => return Err("a line that is cut short was accepted".into()),
    };
    match (Envelope::of(&message), found) {
        (None, _) => Ok(()),
        (Some(_), None) if serde_json::from_slice::<Unrepeated>(line).is_err() => Ok(()),
        (Some(_), None) => Err(format!(
            "the valid message {} was refused",
            excerpt(line, 0)
        )),
        (Some(expected), Some(found)) => {
            let mut parts = expected.parts().into_iter().zip(found.parts());
            parts
                .find(|(a, b)| a != b)
                .map_or(Ok(()), |((name, a), (_, b))| {
                    Err(format!(
                        "the {name} {}",
                        first_difference(a.as_bytes(), b.as_bytes())
                    ))
                })
        }
    }
}
