//! A server's questions to its client.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Object, Shaped};
use crate::Revision;

/// A server's answer that it needs more before it can finish a request.
///
/// A handler returns it as its error, and runs again with the answers in
/// [`Context::input`](crate::Context::input). That holds in both eras: a modern client gets an
/// `input_required` result and retries, and a legacy client is sent each question as a request. A
/// client meets it as [`Error::InputRequired`](crate::Error::InputRequired).
///
/// ```
/// use linewire_mcp::{Context, Failure, InputRequired};
/// use serde_json::json;
///
/// fn count_roots(_: (), cx: Context) -> Result<String, Failure> {
///     let Some(answer) = cx.input("roots") else {
///         return Err(InputRequired::new().with_request("roots", "roots/list", json!({})).into());
///     };
///     Ok(answer["roots"].as_array().map_or(0, Vec::len).to_string())
/// }
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InputRequired {
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    input_requests: BTreeMap<String, InputRequest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    request_state: Option<String>,
}

impl InputRequired {
    /// Asks nothing yet. Add a request, a state or both.
    pub fn new() -> Self {
        Self::default()
    }

    /// Asks a question, whose answer comes back under `key`. `method` is `elicitation/create`,
    /// `sampling/createMessage` or `roots/list`.
    #[must_use]
    pub fn with_request(mut self, key: &str, method: &str, params: Value) -> Self {
        let request = InputRequest {
            method: method.to_owned(),
            params,
        };
        self.input_requests.insert(key.to_owned(), request);
        self
    }

    /// Sets a text that comes back with the answers. It passes through the client, so the handler
    /// must not trust it.
    #[must_use]
    pub fn with_state(mut self, state: impl Into<String>) -> Self {
        self.request_state = Some(state.into());
        self
    }

    /// The questions, with their keys.
    pub fn requests(&self) -> impl Iterator<Item = (&str, &InputRequest)> {
        self.input_requests
            .iter()
            .map(|(key, request)| (key.as_str(), request))
    }

    /// The text that must come back with the answers.
    pub fn state(&self) -> Option<&str> {
        self.request_state.as_deref()
    }
}

impl Shaped for InputRequired {
    fn shape(self, _: Revision) -> Object {
        match json!(self) {
            Value::Object(members) => members,
            _ => unreachable!("a struct is an object"),
        }
    }
}

/// One question from a server to its client.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InputRequest {
    method: String,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    params: Value,
}

impl InputRequest {
    /// What kind of question it is, such as `elicitation/create`.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// The question, or null.
    pub fn params(&self) -> &Value {
        &self.params
    }

    /// The capability that this question needs, if it is not among those `declared`.
    pub(crate) fn lacking_capability(&self, declared: &Value) -> Option<(String, Value)> {
        let (name, part) = match self.method.as_str() {
            "roots/list" => ("roots", None),
            "sampling/createMessage" => ("sampling", self.params.get("tools").map(|_| "tools")),
            "elicitation/create" if self.params["mode"] == "url" => ("elicitation", Some("url")),
            // A bare `elicitation` means forms.
            "elicitation/create" => (
                "elicitation",
                declared["elicitation"].get("url").map(|_| "form"),
            ),
            _ => return None,
        };
        match part {
            None if declared[name].is_null() => Some((name.into(), json!({}))),
            Some(part) if declared[name][part].is_null() => Some((name.into(), json!({part: {}}))),
            _ => None,
        }
    }
}
